package controller_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/rpc/client"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/study"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const formType = "application/x-www-form-urlencoded"

// visitor is a browser that has signed in with a token of its own.
type visitor struct {
	*served
	token  connect.Token
	cookie string
}

func (s *served) visitor(name string, role pb.Role) visitor {
	created, err := s.Fleet.CreateToken(s.Context(), &pb.CreateTokenRequest{Name: name, Role: role})
	Must(s, err)
	v := visitor{served: s}
	v.token, err = connect.ParseToken(created.Token)
	Must(s, err)
	signedIn := s.ask(http.MethodPost, "/sign-in", "token="+url.QueryEscape(created.Token), "Content-Type", formType)
	v.cookie, _, _ = strings.Cut(signedIn.header.Get("Set-Cookie"), ";")
	return v
}

func (v visitor) get(path string, headers ...string) answer {
	return v.ask(http.MethodGet, path, "", append(headers, "Cookie", v.cookie)...)
}

func (v visitor) post(path, form string, headers ...string) answer {
	return v.ask(http.MethodPost, path, form, append(headers, "Cookie", v.cookie, "Content-Type", formType)...)
}

var actionForm = regexp.MustCompile(`action="/\w+/\w+/(\w+)">\s*<p>[^<]*</p>\s*<input [^>]* value="(\w+)"`)

// buttons lists the actions that a page offers.
func (v visitor) buttons(path string, headers ...string) string {
	var offered []string
	for _, form := range actionForm.FindAllStringSubmatch(v.get(path, headers...).body, -1) {
		offered = append(offered, form[1])
	}
	return strings.Join(offered, " ")
}

// start submits an experiment and a study, and returns their pages.
func (v visitor) start(rest string) []string {
	own, err := client.Dial(connect.Target{Address: v.address, Token: v.token})
	Must(v, err)
	defer own.Close()
	text := &pb.Plan{Text: []byte(plan + rest)}
	e, err := own.Experiments.Submit(v.Context(), &pb.SubmitRequest{Plan: text})
	Must(v, err)
	tuning, err := own.Studies.SubmitStudy(v.Context(),
		&pb.SubmitStudyRequest{Spec: &pb.StudySpec{Kind: "tune", Plan: text}})
	Must(v, err)
	return []string{"/experiments/" + e.Experiment.Id, "/studies/" + tuning.Study.Id}
}

func TestActionsFollowTheRulesOfTheAPI(t *testing.T) {
	s := serve(t)
	owner, other := s.visitor("owner", pb.Role_ROLE_SUBMIT), s.visitor("other", pb.Role_ROLE_SUBMIT)
	viewer, admin := s.visitor("viewer", pb.Role_ROLE_VIEW), s.visitor("root", pb.Role_ROLE_ADMIN)
	offered := func(page string) string {
		return fmt.Sprint(viewer.buttons(page), "|", other.buttons(page), "|", owner.buttons(page), "|",
			admin.buttons(page))
	}
	for _, page := range owner.start("") {
		Equal(t, "while it waits", offered(page), "||cancel|cancel")
		Equal(t, "a viewer cancels", viewer.post(page+"/cancel", "").status, http.StatusForbidden)
		Says(t, other.post(page+"/cancel", "").body, "only that token or an admin")
		Says(t, viewer.get(page).body, `data-word="waiting"`)
		for range 2 {
			Equal(t, "where cancelling leads", owner.post(page+"/cancel", "").header.Get("Location"), page)
		}
		Says(t, viewer.get(page).body, "Cancelled by owner")

		Equal(t, "once cancelled", offered(page), "|rerun|resume rerun|resume rerun")
		Equal(t, "another resumes", other.post(page+"/resume", "").status, http.StatusForbidden)
		Equal(t, "a viewer reruns", viewer.post(page+"/rerun", "").status, http.StatusForbidden)
		again := other.post(page+"/rerun", "").header.Get("Location")
		Says(t, viewer.get(again).body, `rerun of <a href="`+page, "submitter=other")
		Equal(t, "an admin resumes", admin.post(page+"/resume", "").status, http.StatusSeeOther)
		Says(t, viewer.get(page).body, `data-word="waiting"`)
	}
	for _, page := range owner.start("vars: {key: hf_abcdefghijklmnopqrstuvwxyzABCDEFGH}") {
		owner.post(page+"/cancel", "")
		Equal(t, "with a credential", offered(page), "||resume rerun|resume rerun")
		Says(t, other.post(page+"/rerun", "").body, "holds credentials of owner")
	}
}

func TestABisectionIsRerunAsAStudy(t *testing.T) {
	s := serve(t)
	bisection := &pb.Bisection{Variable: "v", Arm: "b", Revisions: []*pb.Revision{{Value: "1"}, {Value: "2"}}}
	text := strings.Replace(plan, "{command: x}", "{command: 'x ${v}'}", 1) + "vars: {v: 0}"
	first, err := s.Studies.SubmitStudy(t.Context(), &pb.SubmitStudyRequest{Spec: &pb.StudySpec{
		Kind: study.Bisect, Bisection: bisection,
		Plan: &pb.Plan{Text: []byte(text), Selection: study.BisectedArm(bisection)},
	}})
	Must(t, err)
	again := s.visitor("other", pb.Role_ROLE_SUBMIT).post("/studies/"+first.Study.Id+"/rerun", "")
	Equal(t, again.body, again.status, http.StatusSeeOther)
	Says(t, s.page(again.header.Get("Location")).body, "bisect", "rerun of")
}

func TestADoubleClickRerunsOnce(t *testing.T) {
	s := serve(t)
	owner := s.visitor("owner", pb.Role_ROLE_SUBMIT)
	for _, page := range owner.start("") {
		owner.post(page+"/cancel", "")
		form := func() string {
			forms := actionForm.FindAllStringSubmatch(owner.get(page).body, -1)
			return "key=" + forms[len(forms)-1][2]
		}
		clicked := form()
		var reruns [2]string
		var clicks sync.WaitGroup
		for i := range reruns {
			clicks.Go(func() { reruns[i] = owner.post(page+"/rerun", clicked).header.Get("Location") })
		}
		clicks.Wait()
		Equal(t, "the second click", reruns[1], reruns[0])
		Omits(t, reruns[0], page)
		Omits(t, owner.post(page+"/rerun", form()).header.Get("Location"), reruns[0])
	}
	Says(t, owner.get("/experiments").body, "1–6 of 6")
}

func TestForgedRequestsChangeNothing(t *testing.T) {
	s := serve(t)
	admin := s.visitor("root", pb.Role_ROLE_ADMIN)
	id := s.submit("")
	page := "/experiments/" + id
	port := s.address[strings.LastIndex(s.address, ":"):]
	rebound := []string{"Host", "other.invalid" + port, "Sec-Fetch-Site", "same-origin"}
	for _, path := range []string{page + "/cancel", page + "/resume", page + "/rerun", "/agents/forget"} {
		for what, headers := range map[string][]string{
			"from another site":              {"Sec-Fetch-Site", "cross-site"},
			"from another port of this host": {"Sec-Fetch-Site", "same-site"},
			"from a browser with no Sec-":    {"Origin", "https://other.invalid"},
			"from a sandbox":                 {"Origin", "null"},
			"at a name that is not its own":  rebound,
		} {
			Equal(t, path+" "+what, admin.post(path, "", headers...).status, http.StatusForbidden)
		}
		Equal(t, path+" as a link", admin.get(path).status, http.StatusNotFound)
		Equal(t, path+" with no token", s.ask(http.MethodPost, path, "").status, http.StatusUnauthorized)
	}
	Says(t, s.ask(http.MethodPost, page+"/cancel", "", "Accept", "text/html").body, `name="next" value="`+page+`"`)
	Equal(t, "a form past the limit",
		admin.post(page+"/cancel", "key="+strings.Repeat("k", 20<<10)).status, http.StatusBadRequest)
	Says(t, admin.get(page).header.Get("Content-Security-Policy"), "frame-ancestors 'none'", "form-action 'self'")
	Equal(t, "buttons at that name", admin.buttons(page, rebound...), "")
	Says(t, admin.get(page, rebound...).body, "--tls-name")

	_, err := s.Fleet.RevokeToken(t.Context(), &pb.RevokeTokenRequest{Name: "root"})
	Must(t, err)
	Equal(t, "with a revoked token", admin.post(page+"/cancel", "").status, http.StatusUnauthorized)
	Equal(t, "its state", s.status(id).Experiment.State, experiment.Running)
	Says(t, s.page("/experiments").body, "1–1 of 1")
	byName := s.visitor("named", pb.Role_ROLE_ADMIN).post(page+"/cancel", "", "Host", "localhost"+port)
	Equal(t, "at a name of its certificate", byName.status, http.StatusSeeOther)
}

func TestAnAdminRemovesGoneAgents(t *testing.T) {
	s := serve(t)
	admin, other := s.visitor("root", pb.Role_ROLE_ADMIN), s.visitor("other", pb.Role_ROLE_SUBMIT)
	s.leave(3)
	Omits(t, other.get("/").body, "Remove")
	Equal(t, "with the submit role", other.post("/agents/forget", "all=").status, http.StatusForbidden)
	one := regexp.MustCompile(`name="agent" value="([^"]+)"`).FindStringSubmatch(admin.get("/").body)[1]
	for range 2 {
		removed := admin.post("/agents/forget", "next=/agents&agent="+one)
		Equal(t, "where it leads", removed.header.Get("Location"), "/agents")
	}
	Says(t, admin.get("/").body, "<b>2</b> disconnected")

	// An agent that still holds a block stays.
	page := "/experiments/" + s.submit("blocks: 1")
	Must(t, s.assigned().stream.CloseSend())
	Await(t, "the page says so", func() bool {
		return strings.Contains(admin.get(page).body, `data-word="agent disconnected"`)
	})
	Equal(t, "removing all", admin.post("/agents/forget", "all=").status, http.StatusSeeOther)
	Says(t, admin.get("/").body, "<b>1</b> disconnected")
}

func TestWhatHasNoAgentIsNotShownAsRunning(t *testing.T) {
	s := serve(t)
	abandoned := s.submit("blocks: 1")
	Must(t, s.assigned().stream.CloseSend())
	Await(t, "the filter finds it", func() bool {
		return strings.Contains(s.page("/experiments?state=agent+disconnected").body, abandoned)
	})
	waiting := s.submit("blocks: 1")
	for state, want := range map[string]string{"waiting": waiting, "not+ended": "1–2 of 2", "running": "Nothing"} {
		Says(t, s.page("/experiments?state="+state).body, want)
	}
	Says(t, s.page("/").body, `data-word="agent disconnected"`, `data-word="waiting"`)
	Omits(t, s.page("/experiments/"+abandoned).body, " left", `data-word="running">running`)
}
