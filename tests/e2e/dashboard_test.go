package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// signedInTab shows a page of a new fleet to a viewer.
func signedInTab(t *testing.T) *tab {
	t.Helper()
	Slow(t)
	b := newRig(t).fleet().newTab()
	b.open("/")
	b.signIn(b.token("viewer", "view"))
	return b
}

func TestSigningInWithABrowser(t *testing.T) {
	Slow(t)
	b := newRig(t).fleet().newTab()
	b.open("/agents?state=idle")
	b.look("sign-in")
	b.signIn(agentToken)
	Says(t, b.text("[role=alert]"), "needs a token with the view role, and this one has agent")
	b.look("refused")
	viewer := b.token("viewer", "view")
	b.signIn(viewer)
	Equal(t, "where it leads", b.evaluate("location.href"), b.origin+"/agents?state=idle")
	Equal(t, "cookies that a script can read", b.evaluate("document.cookie"), "")
	b.open("/")
	b.look("empty")

	b.killController()
	b.awaitText("#connection", "does not answer")
	b.startController()
	Await(t, "the session outlasts the restart", func() bool { return b.evaluate("$('#connection').hidden") == "true" })
	b.follow(".viewer button")
	b.open("/")
	Says(t, b.text("h1"), "Sign in")

	b.signIn(viewer)
	b.ok("token", "revoke", "viewer")
	b.awaitText("#connection", "signed out")

	password := strings.TrimSpace(b.read(adminToken))
	b.do("open", "https://anyone:"+password+"@"+b.fleetAddress+"/password-prompt", "")
	b.open("/experiments/none")
	Says(t, b.text("body"), "admin", `No experiment has an id that starts with "none"`)
	b.look("error")
}

// submitMany submits experiments that no agent will take, as numbered.
func (f *fleet) submitMany(from, to int) {
	f.Helper()
	conn := f.dial()
	defer conn.Close()
	for number := from; number <= to; number++ {
		name := []string{"nightly", "cuda-graphs", "fp8-kv-cache"}[number%3]
		branch := []string{"main", "release/2"}[number%2]
		plan := fmt.Sprintf("version: 1\nname: %s-%d\nplacement: {labels: {rack: none}}\n%s", name, number, oneArm)
		_, err := pb.NewExperimentServiceClient(conn).Submit(f.Context(), &pb.SubmitRequest{
			Plan:   &pb.Plan{Text: []byte(plan)},
			Labels: map[string]string{"branch": branch, "pr": fmt.Sprint(4100 + number)},
		})
		Must(f, err)
	}
}

func TestListsInABrowser(t *testing.T) {
	b := signedInTab(t)
	b.join("one")
	b.submit(0, b.hostilePlan(), "--token-file", b.token("ci", "submit"))
	b.submitMany(1, 60)
	b.open("/experiments")
	Says(t, b.text(".pager"), "1–50 of 61")
	b.look("list")

	// The reader is far down, has selected a name, and is in the middle of typing.
	b.do("type", "[name=name]", "NIGHT")
	b.evaluate(`(row = $('tbody tr:nth-child(30)')).scrollIntoView({block: 'center'}),
		row.querySelector('a').focus(), getSelection().selectAllChildren(row.querySelector('a')),
		place = row.getBoundingClientRect().top`)
	b.submitMany(61, 63)
	b.awaitText(".pager", "of 64")
	b.holds("row == $('tbody tr:nth-child(33)') && Math.abs(row.getBoundingClientRect().top - place) < 1")
	b.holds("document.activeElement == row.querySelector('a')")
	Equal(t, "the selection", b.evaluate("getSelection()"), "cuda-graphs-31")

	b.follow("#filters button")
	Says(t, b.text(".pager"), "1–21 of 21")
	b.follow("tbody .tag")
	Equal(t, "the label", b.evaluate("$('[name=label]').value"), "branch=release/2")
	Says(t, b.text(".pager"), "1–11 of 11")
	b.follow("#filters a")
	b.follow("[rel=next]")
	Says(t, b.text("#list"), "51–64 of 64", "<script>alert(1)")

	b.do("type", "[name=submitter]", "ci")
	b.do("type", "[name=verdict]", "none")
	b.follow("#filters button")
	Says(t, b.text("#list"), "1–1 of 1", "finished")
	b.open("/experiments?submitter=ci&verdict=pass")
	Says(t, b.text("#list"), "Nothing matches these filters")
	b.open("/")
	Says(t, b.text("#queue"), "All 63", "no agent matches the placement (rack=none)")
}

// talkative is a plan whose servers print as engines do, and then what the test writes to a file. The first block's go
// on once the file go exists, and the others once end does.
const talkative = `
name: cuda-graphs
arms: [{name: eager}, {name: graph}]
server:
  command:
    - sh
    - -c
    - |
      for i in $(seq 60); do printf '\033[32mINFO\033[0m [loader.py:%%s] \033[1mloading\033[0m layer %%s\n' 4$i $i; done
      printf '\rshards:  50%%%%|#####     | 1/2\rshards: 100%%%%|##########| 2/2\n'
      echo "<script>alert(1)</script> ${launch_id}" | tee -a $ACTOR_DIR/launches > ${files}/trace.json
      if [ $(wc -l < $ACTOR_DIR/launches) -gt 4 ]; then gate=end; else gate=go; fi
      until [ -e $ACTOR_DIR/$gate ]; do
        if [ -e $ACTOR_DIR/say ]; then cat $ACTOR_DIR/say; rm $ACTOR_DIR/say; fi
        sleep 0.1
      done
      exec ` + sim + `
  artifacts: ${files}/trace.json
blocks: 2
lanes: [` + tiny + `]
`

func TestAnExperimentIsLiveInABrowser(t *testing.T) {
	const atEnd = "$('#terminal').scrollTop > 0 && " +
		"$('#terminal').scrollHeight - $('#terminal').scrollTop - $('#terminal').clientHeight < 2"
	b := signedInTab(t)
	id := b.detach(b.plan(talkative), "--label", "branch=main", "--label", "commit=3f9c2ab")
	b.open("/experiments/" + id)
	Says(t, b.text("#progress"), "no agent is connected")
	b.evaluate("neverReloaded = true")

	b.join("gpu-node-17")
	b.awaitText("#terminal", "shards: 100%|##########| 2/2")
	Omits(t, b.text("#terminal"), "50%", "[32m")
	b.holds("getComputedStyle($('#terminal span')).color != getComputedStyle($('#terminal')).color")
	b.write("say", "capturing graphs\n")
	b.awaitText("#terminal", "capturing graphs")
	b.holds(atEnd)

	b.evaluate("$('#terminal').scrollTop = 100, getSelection().selectAllChildren($('#terminal div:nth-child(9)'))")
	b.write("say", "warming up\n")
	b.awaitText("#terminal", "warming up")
	firstLog := b.text("#log h2")
	b.release()
	b.awaitText("iframe", "The experiment is running")
	Equal(t, "the log that is being read", b.text("#log h2"), firstLog)
	Equal(t, "its scroll", b.evaluate("$('#terminal').scrollTop"), "100")
	Says(t, b.evaluate("getSelection()"), "loading layer 9")

	b.evaluate("getSelection().empty(), $('#terminal').scrollTop = 1e6")
	b.awaitText("#log h2", "Log of 5-")
	b.awaitText("#terminal", "shards: 100%")
	b.look("running")
	b.holds(atEnd)
	b.evaluate(`(report = $('iframe').contentDocument).getSelection()
		.selectAllChildren(report.querySelector('nav a + a'))`)
	b.write("end", "")
	b.awaitText(".title .badge", "finished")
	Await(t, "the report is final", func() bool {
		return !strings.Contains(b.text("iframe"), "The experiment is running")
	})
	Says(t, b.text("iframe"), "eager", "graph")
	b.holds("neverReloaded && report == $('iframe').contentDocument")
	Equal(t, "the selection in the report", b.evaluate("report.getSelection()"), "Effects")
	b.evaluate("report.querySelector('nav a:last-child').click()")
	Await(t, "the report's contents scroll the page", func() bool { return b.evaluate("scrollY > 1000") == "true" })

	b.open("/experiments/" + id)
	b.look("finished")
	b.download("[href$='bundle.zip']", id+"-bundle.zip")
	Equal(t, "the bundle's experiment", b.document(0, "analyze", "downloads/"+id+"-bundle.zip").ID, id)
	SameText(t, "the rows", b.download("[href$='rows.csv']", id+"-rows.csv"), b.ok("export", id, "--format", "csv"))
	launch := strings.TrimPrefix(firstLog, "Log of ")
	Says(t, b.download("#artifacts a", launch+"-trace.json"), "<script>alert(1)</script>")
	b.follow(".launches a")
	b.holds(atEnd)
	Says(t, b.download("#log summary a", id+"-"+launch+".log"), "\x1b[32mINFO", "warming up")
}

func TestAFailureAStudyAndAgentsInABrowser(t *testing.T) {
	b := signedInTab(t)
	b.open("/studies/" + strings.TrimSpace(b.ok("tune", "--detach", b.plan(`
name: batch-size
arms: [{name: slow, url: %s}, {name: fast, url: %s}]
accept: [running_server]
`+oneRequest, b.simulator("--ttft", "100ms"), b.simulator()))))
	b.awaitText("#progress", "no agent is connected")
	b.join("gpu-node-17", "gpu-node-18")
	b.ok("agents", "drain", "gpu-node-18")
	Equal(t, "the winner", b.winnerOf(b.study(0, "watch", "latest")).Name, "fast")
	b.awaitText(".title", "winner found")
	b.awaitText("iframe", "the winner is")
	b.look("study")
	Says(t, b.text(".title"), "fast (-")
	Says(t, b.text("#steps a"), "confirm")
	b.holds("$('iframe').contentDocument.querySelector('a[target=_top]').href == $('#steps a').href")
	b.follow("#steps a")
	Says(t, b.text(".job"), "A step of study")

	b.write("answer", hostile+clearScreen+"\n\x1b[31mCUDA out of memory\x1b[0m\n")
	failed := b.submit(4, b.plan(`
name: long-context
arms: [{name: base, command: '%s'}, {name: 128k, command: [sh, -c, 'cat $ACTOR_DIR/answer; exit 1']}]
lanes: [%s]`, sim, tiny))
	b.open("/experiments/" + failed.ID)
	Says(t, b.text("#log"), "Log of "+failed.Failures[0].Incarnation, "failed")
	Says(t, b.text("#terminal"), "<script>alert(1)", "CUDA out of memory")
	Equal(t, "the launch that is marked", b.text(".launches [data-word=failed]"), failed.Failures[0].Incarnation)
	b.awaitText("iframe", "CUDA out of memory")
	Omits(t, b.text("iframe"), "[31m")
	b.look("failed")

	b.open("/agents")
	b.detach(b.plan(talkative))
	b.awaitText("#list", "launching")
	Says(t, b.text("tbody"), "gpu-node-17 127.0.0.1 busy cuda-graphs, block 1", "gpu-node-18 127.0.0.1 drained")
	b.look("agents")
	b.follow("#fleet [data-word=drained]")
	Omits(t, b.text("tbody"), "gpu-node-17")
	b.open("/")
	Says(t, b.text("#latest"), "winner found fast (-")
	b.look("overview")
}

func TestAHistoryInABrowser(t *testing.T) {
	b := signedInTab(t)
	b.join("one")
	good, bad := b.simulator("--answer", "right"), b.simulator("--answer", "wrong")
	plan := b.plan(`
name: nightly & more
vars: {url: x}
arms: [{name: a, url: '${url}'}]
lanes: [{name: l, %s, requests: 4, warmup: 0, expect: right, primary_metric: pass_rate}]`, oneToken)
	for night := range 5 {
		b.ok("submit", plan, "--set", "url="+good, "--label", fmt.Sprint("night=", night+1))
	}
	b.open("/history")
	b.holds("document.querySelectorAll('.strip a').length == 5")
	b.look("histories")
	b.follow("tbody a")
	b.awaitText("iframe", "Too few runs")

	b.ok("submit", plan, "--set", "url="+bad, "--label", "night=6")
	b.awaitText("iframe", "-100.0%")
	Says(t, b.text("iframe"), "suspected")
	b.holds("$('iframe').contentDocument.querySelector('svg').clientWidth > 300")
	b.awaitText("#changes", "night=6")
	Says(t, b.text("#changes"), "pass_rate looked worse in lane l", "suspect")
	b.look("history")
	b.do("type", "[name=lane]", "chat")
	b.follow("#filters button")
	Says(t, b.text("[role=alert]"), `has a lane "chat"`)
	b.open("/history")
	Says(t, b.text("tbody .badge[data-word=inconclusive]"), "suspect")
}
