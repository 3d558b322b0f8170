package controller_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type answer struct {
	status int
	header http.Header
	body   string
}

// ask sends a request with headers given as name and value in turn.
func (s *served) ask(method, path, body string, headers ...string) answer {
	s.Helper()
	request, err := http.NewRequest(method, "https://"+s.address+path, strings.NewReader(body))
	Must(s, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	transport := &http.Transport{TLSClientConfig: s.firstToken("admin").TLS("127.0.0.1"), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	Must(s, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Must(s, err)
	return answer{status: response.StatusCode, header: response.Header, body: string(content)}
}

func (s *served) page(path string, headers ...string) answer {
	s.Helper()
	headers = append(headers, "Authorization", "Bearer "+s.firstToken("admin").String())
	return s.ask(http.MethodGet, path, "", headers...)
}

func TestEveryPageNeedsAViewerAndChangesNothing(t *testing.T) {
	s := serve(t)
	id := s.submit("name: nightly\nblocks: 1")
	s.assigned().complete(1e6)
	s.result(id)
	own := "/experiments/" + id
	for path, phrase := range map[string]string{
		"/":                            id,
		"/experiments?name=NIGHT":      id,
		"/studies":                     "no study yet",
		"/agents?state=idle":           "1–1 of 1",
		"/history":                     "nightly",
		"/history/of?name=nightly":     "Latest points",
		"/history/report?name=nightly": "nightly",
		own:                            "Block 1",
		own + "/report":                "nightly",
		own + "/files/bundle.zip":      "SHA256SUMS",
		own + "/files/rows.csv":        "measured",
		own + "/files/rows.jsonl":      `"measured"`,
		own + "/files/report.md":       "nightly",
		own + "/files/analysis.json":   "orchestrator-analysis/v1",
		own + "/files/plan.yaml":       "name: nightly",
	} {
		shown := s.page(path)
		Equal(t, path, shown.status, http.StatusOK)
		Says(t, shown.body, phrase)
		refused := s.ask(http.MethodGet, path, "")
		Equal(t, path+" with no token", refused.status, http.StatusUnauthorized)
		Says(t, refused.header.Get("WWW-Authenticate"), "Basic")
		posted := s.ask(http.MethodPost, path, "", "Authorization", "Bearer "+s.firstToken("admin").String())
		Equal(t, "posting to "+path, posted.status, http.StatusMethodNotAllowed)
	}
	for _, path := range []string{"/none", "/studies/s0", own + "/files/none", own + "/files/artifacts/1-1/1-a/none"} {
		Equal(t, path, s.page(path).status, http.StatusNotFound)
	}
}

func TestSigningIn(t *testing.T) {
	s := serve(t)
	signIn := func(token, site string) answer {
		form := url.Values{"token": {token}, "next": {"/agents"}}.Encode()
		return s.ask(http.MethodPost, "/sign-in", form,
			"Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", site)
	}
	admin := s.firstToken("admin")
	Says(t, signIn("admin.token", "same-origin").body, "Not a token")
	Equal(t, "an agent's", signIn(s.firstToken("agent").String(), "same-origin").status, http.StatusForbidden)
	Equal(t, "from another site", signIn(admin.String(), "cross-site").status, http.StatusForbidden)

	signedIn := signIn("\uFEFF"+admin.String()+" \r\n", "same-origin")
	Equal(t, "where it leads", signedIn.header.Get("Location"), "/agents")
	cookie := signedIn.header.Get("Set-Cookie")
	Says(t, cookie, "HttpOnly", "Secure", "SameSite=Lax")
	Omits(t, cookie, admin.Secret)
	session, _, _ := strings.Cut(cookie, ";")
	shown := s.ask(http.MethodGet, "/agents", "", "Cookie", session, "Authorization", "Bearer wrong")
	Says(t, shown.body, "Sign out")

	form := s.ask(http.MethodGet, "/agents?token="+admin.String(), "", "Accept", "text/html")
	Equal(t, "a token in the address", form.status, http.StatusUnauthorized)
	Omits(t, form.body, admin.Secret)
}

func TestARunningExperimentHasOnePage(t *testing.T) {
	s := serve(t)
	own := "/experiments/" + s.submit("blocks: 2")
	Equal(t, "opened alone", s.page(own+"/report", "Sec-Fetch-Dest", "document").header.Get("Location"), own)
	Equal(t, "in its frame", s.page(own+"/report", "Sec-Fetch-Dest", "iframe").status, http.StatusOK)

	// The launch that failed is not the last that began.
	a := s.assigned()
	first, second := a.Block.Incarnations[0].Name, a.Block.Incarnations[1].Name
	_, err := a.deliver(a.Key, []*pb.Record{
		{Sequence: 1, Incarnation: second, Body: &pb.Record_Launch{Launch: &pb.Launch{}}},
		{Sequence: 2, Incarnation: first, Body: &pb.Record_Failure{Failure: &pb.Failure{Message: "<crash>"}}},
		endRecord(3, experiment.AttemptFailed),
	})
	Must(t, err)
	Says(t, s.page(own).body, "Log of "+first, "&lt;crash&gt;")
}
