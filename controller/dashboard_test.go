package controller_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/version"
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
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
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
		"/history/of?name=nightly":     "Latest runs",
		"/history/report?name=nightly": "nightly",
		own:                            "Block 1",
		own + "/report":                "nightly",
		own + "/files/bundle.zip":      "SHA256SUMS",
		own + "/files/rows.csv":        "measured",
		own + "/files/rows.jsonl":      `"measured"`,
		own + "/files/rows.parquet":    "PAR1",
		own + "/files/summary.md":      "nightly",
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

func TestEachBlockHasItsOwnBuildLog(t *testing.T) {
	s := serve(t)
	built := strings.Replace(plan, "{command: x}", "{command: x, build: make}", 1) + "blocks: 2"
	e, err := s.Submit(t.Context(), &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte(built)}}, "")
	Must(t, err)
	building := func(output string) *pb.Record {
		log := &pb.Record_Log{Log: &pb.Log{Data: []byte(output)}}
		return &pb.Record{Sequence: 1, Incarnation: "build-b", Body: log}
	}
	first, second := s.assigned(), s.assigned()
	_, err = first.deliver(first.Key, []*pb.Record{building("still compiling")})
	Must(t, err)
	failure := &pb.Failure{Message: "exit 2", LogTail: []byte("fatal")}
	_, err = second.deliver(second.Key, []*pb.Record{
		building("nvcc: fatal"),
		{Sequence: 2, Incarnation: "build-b", Body: &pb.Record_Failure{Failure: failure}},
		endRecord(3, experiment.AttemptFailed),
	})
	Must(t, err)

	own := "/experiments/" + e.Id
	page := s.page(own).body
	Says(t, page, "nvcc: fatal", "the build of b, in block 2")
	s.result(e.Id)
	Says(t, s.page(own+"/files/report.txt").body, "orchestrator logs "+e.Id, "--controller "+s.address)
	for what, link := range map[string]string{
		"the chip":     `href="([^"]*)"\s+data-word="failed"`,
		"the download": `href="([^"]*)">Download,`,
		"scrolling":    `data-page="([^"]*)"`,
	} {
		opened := s.page(regexp.MustCompile(link).FindStringSubmatch(page)[1]).body
		Equal(t, what+" opens the log that failed", strings.Contains(opened, "nvcc: fatal"), true)
	}
	Equal(t, "the other block's", s.page(own+"/files/logs/1-1/build-b").body, "still compiling")
	Equal(t, "with no block", s.page(own+"/files/logs/1/build-b").body, "nvcc: fatal")
}

func TestTheOverviewLeadsWithWhatIsCurrent(t *testing.T) {
	s := serve(t)
	endsLast := s.submit("blocks: 1")
	endsFirst := s.submit("blocks: 1")
	for _, id := range []string{endsFirst, endsLast} {
		_, err := s.Experiments.Cancel(t.Context(), &pb.CancelRequest{Id: id})
		Must(t, err)
	}
	s.leave(8)
	s.submit("blocks: 1")
	busy := s.assigned()

	page := s.page("/").body
	AtMost(t, "the place of the one that ended last", strings.Index(page, endsLast), strings.Index(page, endsFirst))
	open, folded, _ := strings.Cut(page, `<details id="gone"`)
	Says(t, open, busy.key)
	Says(t, folded, "8 disconnected")
	Omits(t, folded, busy.key)
}

func TestTheListOfHistoriesFollowsEachRun(t *testing.T) {
	s := serve(t)
	night := func(candidateUs int64) string {
		id := s.submit("name: nightly\nblocks: 1")
		a := s.assigned()
		Must(t, a.stream.CloseSend())
		a.complete(candidateUs)
		s.result(id)
		return id
	}
	for range 5 {
		night(1e6)
	}
	const suspect = `data-word="inconclusive">suspect`
	Omits(t, s.page("/history").body, suspect)
	slow := night(2e6)
	Says(t, s.page("/history").body, suspect)
	Says(t, s.page("/history?name="+slow).body, suspect)
	_, err := s.Fleet.Delete(t.Context(), &pb.DeleteRequest{Id: slow})
	Must(t, err)
	Omits(t, s.page("/history").body, suspect)
}

// leave has some agents connect and go away.
func (s *served) leave(count int) {
	for range count {
		a := s.connect(rand.Text(), version.Protocol)
		_, err := a.stream.Recv()
		Must(s, err)
		Must(s, a.stream.CloseSend())
	}
	Await(s, "the agents are gone", func() bool {
		return strings.Contains(s.page("/").body, fmt.Sprintf("<b>%d</b> disconnected", count))
	})
}
