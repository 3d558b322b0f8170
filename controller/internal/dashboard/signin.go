package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	passwordPrompt = `Basic realm="orchestrator: any user name, and a token as the password"`
	// A browser has no prompt for this scheme, and so shows the page that comes with it.
	noPrompt     = `Bearer realm="orchestrator"`
	maxFormBytes = 16 << 10
)

var errNoToken = errors.New("this needs a token")

// viewer is who is looking.
type viewer struct {
	*pb.Token
	// CanSignOut is not set for a password, which only the browser can forget.
	CanSignOut bool
}

type viewerKey struct{}

func viewerOf(r *http.Request) viewer {
	found, _ := r.Context().Value(viewerKey{}).(viewer)
	return found
}

// forViewers answers a browser that is not signed in with the form, at the address that it asked for.
func (d dashboard) forViewers(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := d.identify(r)
		switch {
		case err == nil:
			pages.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), viewerKey{}, who)))
		case strings.Contains(r.Header.Get("Accept"), "text/html"):
			refuse(w, r, pageBehind(r), err)
		default:
			w.Header().Set("WWW-Authenticate", passwordPrompt)
			http.Error(w, messageOf(err)+"; give one as the password", statusOf(err))
		}
	})
}

// pageBehind is where signing in leads. For an action, that is the page with its button: it has to be pressed again.
func pageBehind(r *http.Request) string {
	if r.Method == http.MethodPost {
		return path.Dir(r.URL.EscapedPath())
	}
	return r.URL.RequestURI()
}

// identify takes a session first, so that signing in gets past a wrong password that the browser remembers.
func (d dashboard) identify(r *http.Request) (viewer, error) {
	refusal := errNoToken
	if cookie, err := r.Cookie(sessionName(r)); err == nil {
		token, err := d.Tokens.SessionViewer(cookie.Value, time.Now())
		if err == nil {
			return viewer{Token: token, CanSignOut: true}, nil
		}
		refusal = err
	}
	spelled := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, password, ok := r.BasicAuth(); ok {
		spelled = password
	}
	if spelled == "" {
		return viewer{}, refusal
	}
	token, err := d.Tokens.Viewer(spelled)
	return viewer{Token: token}, err
}

type signInForm struct {
	// Next is the page to go on to.
	Next    string
	Problem string
}

func (f signInForm) view() view { return view{Template: "sign-in.html", Title: "Sign in", Content: f} }

func showSignIn(w http.ResponseWriter, r *http.Request) {
	signInForm{Next: "/"}.view().write(w, r)
}

func refuse(w http.ResponseWriter, r *http.Request, next string, cause error) {
	form := signInForm{Next: ownPage(next)}
	if !errors.Is(cause, errNoToken) {
		form.Problem = messageOf(cause)
	}
	v := form.view()
	v.Status = statusOf(cause)
	w.Header().Set("WWW-Authenticate", noPrompt)
	v.write(w, r)
}

func (d dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	next := r.PostFormValue("next")
	session, err := d.newSession(r.PostFormValue("token"))
	if err != nil {
		refuse(w, r, next, err)
		return
	}
	setSession(w, r, session, int(auth.SessionLife.Seconds()))
	http.Redirect(w, r, ownPage(next), http.StatusSeeOther)
}

func (d dashboard) newSession(spelled string) (string, error) {
	token, err := d.Tokens.Viewer(strings.TrimPrefix(spelled, "\uFEFF"))
	if err != nil {
		return "", err
	}
	return d.Tokens.NewSession(token, time.Now())
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, "", -1)
	http.Redirect(w, r, "/sign-in", http.StatusSeeOther)
}

// promptForPassword lies in the root folder, so the browser goes on to send what was typed with every request.
func (d dashboard) promptForPassword(w http.ResponseWriter, r *http.Request) {
	next := ownPage(r.URL.Query().Get("next"))
	if _, err := d.identify(r); err != nil {
		v := signInForm{Next: next, Problem: messageOf(err)}.view()
		v.Status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", passwordPrompt)
		v.write(w, r)
		return
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

// sessionName has the port, since a browser shares cookies among the controllers of a host.
func sessionName(r *http.Request) string {
	return "__Host-orchestrator" + (&url.URL{Host: r.Host}).Port()
}

func setSession(w http.ResponseWriter, r *http.Request, session string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionName(r), Value: session, MaxAge: seconds,
		Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

// plainPath has no second slash or backslash at its start, which a browser would take for another host.
var plainPath = regexp.MustCompile(`^/\w[^\\\s]*$`)

// ownPage returns the address if it is one of the dashboard's and holds no token, and otherwise the first page.
func ownPage(address string) string {
	if !plainPath.MatchString(address) || strings.Contains(address, "orc1.") {
		return "/"
	}
	return address
}
