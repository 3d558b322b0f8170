package dashboard

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"sync"

	"github.com/klauspost/compress/gzhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/results/render"
)

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// templates holds each page with the layout and the parts that pages share.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(wording).ParseFS(files, "templates/shared/*"))
	// The pattern is well formed.
	names, _ := fs.Glob(files, "templates/*.html")
	all := map[string]*template.Template{}
	for _, name := range names {
		all[path.Base(name)] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// view is a page that is ready to be written.
type view struct {
	Template string
	Title    string
	// Section is the entry of the menu that it belongs to.
	Section string
	// Status is 200 unless set. Any other page is not kept up to date.
	Status int
	// Content is of the type that the template expects.
	Content any
	Viewer  viewer
}

// IsLive reports whether the browser should keep the page up to date.
func (v view) IsLive() bool { return v.Status == 0 && v.Viewer.Token != nil }

func (v view) write(w http.ResponseWriter, r *http.Request) {
	v.Viewer = viewerOf(r)
	var content bytes.Buffer
	if err := templates()[v.Template].ExecuteTemplate(&content, "layout.html", v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	sendHTML(w, r, cmp.Or(v.Status, http.StatusOK), contentPolicy, &content)
}

func sendHTML(w http.ResponseWriter, r *http.Request, code int, policy string, content *bytes.Buffer) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cache-Control", "no-store")
	gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		// The browser may have left.
		_, _ = content.WriteTo(w)
	})).ServeHTTP(w, r)
}

// page answers with a view, or with a page about its error.
type page func(*http.Request) (view, error)

func (p page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v, err := p(r)
	if err != nil {
		v = errorView(err)
	}
	v.write(w, r)
}

func errorView(err error) view {
	code := statusOf(err)
	return view{Template: "error.html", Title: http.StatusText(code), Status: code, Content: messageOf(err)}
}

func noSuchPage(*http.Request) (view, error) {
	return view{}, status.Error(codes.NotFound, "there is no such page")
}

// reportPage answers with a report as `orchestrator report` writes it, for a frame of the experiment's page.
type reportPage func(io.Writer, *http.Request) error

func (p reportPage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var content bytes.Buffer
	if err := p(&content, r); err != nil {
		http.Error(w, messageOf(err), statusOf(err))
		return
	}
	sendHTML(w, r, http.StatusOK, render.ContentPolicy+"; frame-ancestors 'self'", &content)
}

func messageOf(err error) string { return status.Convert(err).Message() }

func statusOf(err error) int {
	switch code := status.Code(err); {
	case code == codes.Unauthenticated, errors.Is(err, errNoToken):
		return http.StatusUnauthorized
	case code == codes.PermissionDenied:
		return http.StatusForbidden
	case code == codes.FailedPrecondition:
		return http.StatusConflict
	case code == codes.NotFound, code == codes.InvalidArgument:
		return http.StatusNotFound
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, store.ErrDeleted):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
