package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// view is what tests/browser prints of a page on one screen.
type view struct {
	Screen           string   `json:"screen"`
	Text             string   `json:"text"`
	Background       string   `json:"background"`
	ScrollsSideways  bool     `json:"scrolls_sideways"`
	ScriptsAndImages int      `json:"scripts_and_images"`
	Requests         []string `json:"requests"`
	Console          []string `json:"console"`
}

// browser opens pages that may ask for nothing outside their origin.
type browser struct {
	*rig
	origin string
	flags  []string
}

func (r *rig) browser(origin string) *browser {
	r.Helper()
	Slow(r)
	return &browser{rig: r, origin: origin, flags: []string{"-chromium", Program(r, "chromium")}}
}

// look checks a page on a light desktop and a dark phone, and returns its text.
func (b *browser) look(name, path string) string {
	b.Helper()
	args := b.flags
	if *screenshots != "" {
		prefix, err := filepath.Abs(filepath.Join(*screenshots, name))
		Must(b, err)
		args = append(args, "-pictures", prefix)
	}
	printed := b.startProgram(built(b.T, "browser"), append(args, b.origin+path)...).exits(0).stdout.String()
	var views []view
	Must(b, json.Unmarshal([]byte(printed), &views))
	backgrounds := map[string]bool{}
	for _, v := range views {
		b.check(fmt.Sprintf("%s on the %s: ", name, v.Screen), v)
		backgrounds[v.Background] = true
	}
	Equal(b, name+": colour schemes", len(backgrounds), 2)
	return views[0].Text
}

func (b *browser) check(where string, v view) {
	b.Helper()
	Equal(b, where+"scrolls sideways", v.ScrollsSideways, false)
	Equal(b, where+"scripts and images", v.ScriptsAndImages, 0)
	Equal(b, where+"console", strings.Join(v.Console, "\n"), "")
	Omits(b, v.Text, "NaN", "ZgotmplZ", "%!")
	AtLeast(b, where+"requests that were seen", len(v.Requests), 1)
	for _, url := range v.Requests {
		if !strings.HasPrefix(url, b.origin) && !strings.HasPrefix(url, "data:") {
			b.Errorf("%sa request to %s", where, url)
		}
	}
}

const noisySim = sim + " --prefix-cache --slowdown 10% --request-noise 10% --launch-noise 2%"

// comparisonPlan fills every section of a report. Its candidate regresses beyond doubt, on the prefill of long prompts.
const comparisonPlan = `
name: cuda-graphs
arms:
  - {name: eager, command: '%[1]s --token-gap 3ms --prefill-per-token 20us'}
  - {name: graph, command: '%[1]s --token-gap 2ms --prefill-per-token 200us'}
blocks: 2
lanes:
  - name: chat
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 12}}
    concurrency: [1, 4, 8]
    requests: {per_stream: 2}
    primary_metric: tpot
  - name: prefill
    workload: {use: synthetic, with: {output_tokens: 1}}
    sweep: {prompt_tokens: [512, 2048]}
    cache: replay
    requests: 2
    primary_metric: ttft
gates:
  - {lane: chat, max_regression: 3%%}
  - {lane: prefill/2048, max_regression: 5%%}`

func TestReportsInABrowser(t *testing.T) {
	r := newRig(t)
	b := r.browser("file://" + r.dir)
	r.withGPUs()
	report := func(name string, code int, plan string) string {
		r.start("submit", plan, "--out", name).exits(code)
		return b.look(name, "/"+name+"/report.html")
	}
	Says(t, report("comparison", 1, r.plan(comparisonPlan, noisySim)),
		"Throughput against latency", "Prefill by depth", "graph, warm", "Distribution of ttft",
		"Mean tpot of each incarnation", "--token-gap 2ms", "GPU figures", "Server figures", "plan SHA-256",
		"Send to the end of the response.")
	Says(t, report("hostile", 0, r.hostilePlan()), "Cases that differ", "<script>alert(1)</script>")
	Says(t, report("single", 0, r.plan(oneArm)), "a has a mean e2e")
	Says(t, report("failed", 4, r.plan(`
arms: [{name: a, command: [sh, -c, 'echo out of memory']}]
lanes: [%s]`, tiny)), "out of memory")
}

func TestDashboardInABrowser(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	b := f.browser("https://" + f.fleetAddress)
	b.flags = append(b.flags, "-token-file", f.token("viewer", "view"))
	f.join("one")
	finished := f.submit(0, f.hostilePlan())
	running := "/experiments/" + f.detach(f.plan(gated, 5))
	f.awaitRows(2)
	f.detach(f.plan(oneArm))

	Says(t, b.look("fleet", "/"), "one busy", "1 block waiting", "<script>alert(1)", finished.ID)
	Says(t, b.look("blocks", running), "running, 1 of 2 blocks complete", "Logs")
	Says(t, b.look("running", running+"/report"), "no verdict: the experiment is running")
	candidate := finished.Lanes[finished.LaneOrder[0]].Pairs[0].Candidate
	Says(t, b.look("log", "/experiments/"+finished.ID+"/logs/1/"+candidate), `<script>alert(1)</script>`, `\x1b[2J`)
}
