package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the pages")

// firstScreen is the height of the browser's window.
const firstScreen = 800

// reportView is what tests/browser prints of a report in one setting.
type reportView struct {
	Screen           string   `json:"screen"`
	Text             string   `json:"text"`
	Background       string   `json:"background"`
	ScrollsSideways  bool     `json:"scrolls_sideways"`
	ScriptsAndImages int      `json:"scripts_and_images"`
	Requests         []string `json:"requests"`
	Console          []string `json:"console"`
	Unseen           []string `json:"unseen"`
	Cut              []string `json:"cut"`
	Overlapping      []string `json:"overlapping"`
	DecisionEnd      float64  `json:"decision_end"`
	Tried            string   `json:"tried"`
	Pages            int      `json:"pages"`
}

// reportViews holds a report by setting: desktop, phone, scriptless and paper.
type reportViews map[string]reportView

// inspect checks what must hold of every report, which it finds in the folder of that name.
func (r *rig) inspect(name string, flags ...string) reportViews {
	r.Helper()
	flags = append(flags, "-chromium", Program(r, "chromium"))
	if *screenshots != "" {
		prefix, err := filepath.Abs(filepath.Join(*screenshots, name))
		Must(r, err)
		Must(r, os.WriteFile(prefix+".html", []byte(r.read(name+"/report.html")), 0o644))
		flags = append(flags, "-pictures", prefix)
	}
	address := "file://" + r.path(name+"/report.html")
	printed := r.startProgram(built(r.T, "browser"), append(flags, address)...).exits(0).stdout.String()
	var all []reportView
	Must(r, json.Unmarshal([]byte(printed), &all))
	views := reportViews{}
	for _, v := range all {
		where := name + ", " + v.Screen + ": "
		Equal(r, where+"scrolls sideways", v.ScrollsSideways, false)
		Equal(r, where+"scripts and images", v.ScriptsAndImages, 1)
		Equal(r, where+"console", strings.Join(v.Console, "\n"), "")
		Equal(r, where+"labels that overlap", fmt.Sprint(v.Overlapping), "[]")
		Equal(r, where+"requests", strings.TrimSuffix(strings.Join(v.Requests, " "), " data:,"), address)
		Omits(r, v.Text, "NaN", "ZgotmplZ", "%!")
		views[v.Screen] = v
	}
	Equal(r, name+": missing in print", fmt.Sprint(views["paper"].Unseen), "[]")
	Equal(r, name+": cut in print", fmt.Sprint(views["paper"].Cut), "[]")
	Equal(r, name+": cut on a phone", fmt.Sprint(views["phone"].Cut), "[]")
	Equal(r, name+": the colour of paper", views["paper"].Background, "rgb(255, 255, 255)")
	Equal(r, name+": a dark phone is dark", views["phone"].Background != views["desktop"].Background, true)
	AtMost(r, name+": where the decision and the next command end", views["desktop"].DecisionEnd, firstScreen)
	SameText(r, name+" without scripts", flowedText(views["scriptless"].Text), flowedText(views["desktop"].Text))
	return views
}

// flowedText leaves out white space, which follows the width of the page.
func flowedText(text string) string { return strings.Join(strings.Fields(text), "\n") }

// madeUp reports on an experiment that takes no time to run.
func (r *rig) madeUp(name string, code int, e resultstest.Experiment) {
	r.Helper()
	var packed strings.Builder
	Must(r, e.Bundle(r).Pack(&packed))
	r.write(name+".zip", packed.String())
	r.start("analyze", name+".zip", "--out", name).exits(code)
}

const noisySim = sim + " --prefix-cache --slowdown 10% --request-noise 10% --launch-noise 2%"

// comparisonPlan fills every section of a report. Its candidate regresses beyond doubt, on the prefill of long prompts.
const comparisonPlan = `
name: cuda-graphs
server: {gpus: 2}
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

func TestAReportOfARealRunInABrowser(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.withGPUs()
	r.start("submit", r.plan(comparisonPlan, noisySim), "--out", "comparison").exits(1)
	Says(t, r.inspect("comparison")["paper"].Text,
		`Simulation only: a regression in "graph"`,
		"throughput per GPU against speed per user", "latency against throughput", "8 streams",
		"TTFT by prompt length", "graph, warm", "Distribution of TTFT", "Mean TPOT of each launch", "--token-gap 2ms",
		"GPU figures", "Server figures", "plan SHA-256", "to its last byte.")
}

func TestReportsOfTroubleInABrowser(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.start("submit", r.hostilePlan(), "--out", "hostile").exits(0)
	Says(t, r.inspect("hostile")["desktop"].Text, "Cases that differ", "<script>alert(1)</script>")
	r.start("submit", r.plan(`
arms: [{name: a, command: [sh, -c, 'echo out of memory']}]
lanes: [%s]`, tiny), "--out", "failed").exits(4)
	Says(t, r.inspect("failed")["phone"].Text, "out of memory", "orchestrator logs")
	r.madeUp("inconclusive", 3, resultstest.Experiment{
		Slowdowns: []float64{1, 1.02}, Noise: 0.03, Keys: "blocks: 3\ngates: [{max_regression: 3%}]",
	})
	Says(t, r.inspect("inconclusive")["phone"].Text, "the truth may be on either side", "more blocks")
}

// sortAndFilter sorts the table of figures by ttft, largest first, and filters the lanes.
const sortAndFilter = `(() => {
	const header = [...document.querySelectorAll("#figures th")].find(th => th.textContent === "TTFT");
	document.querySelector('.contents [href="#figures"]').click();
	if (!header.closest(".folded").open) return "the section stays folded";
	header.click();
	header.click();
	const first = [...header.closest("table").tBodies[0].rows[0].cells].slice(0, 2).map(cell => cell.textContent);
	const filter = document.querySelector("#lanes > input");
	filter.value = "RAG 16";
	filter.dispatchEvent(new Event("input"));
	const lanes = [...document.querySelectorAll(".lane")].filter(lane => lane.checkVisibility());
	return first.join(" ") + "; " + lanes.map(lane => lane.querySelector("b").textContent).join(" ");
})()`

func TestALargeReportInABrowser(t *testing.T) {
	Slow(t)
	r := newRig(t)
	lane := "{name: %s, workload: {use: synthetic}, concurrency: [1, 2, 4, 8, 16], requests: 16, warmup: 0}"
	r.madeUp("large", 1, resultstest.Experiment{
		Slowdowns: []float64{1, 0.9, 1, 0.8, 0.97, 0.7, 0.95, 0.85}, Noise: 0.005, Agents: 2,
		Keys:  "blocks: 2\nserver: {gpus: 4}\ngates: [{max_regression: 5%}]",
		Lanes: fmt.Sprintf("["+lane+", "+lane+", "+lane+"]", "chat", "code", "rag"),
		GPU:   &pb.GpuUsage{Uuid: "GPU-0123456789", MeanSmClockMhz: new(1852.0), MaxMemoryMib: new(80123.0)},
		Change: func(arm uint32, row *pb.Row) {
			if arm == 2 && row.Lane == "rag/c16" {
				resultstest.Delay(row, 1_000_000)
			}
		},
	})
	views := r.inspect("large", "-try", sortAndFilter)
	Says(t, views["paper"].Text, `Do not ship "other"`, "400 rows")
	AtLeast(t, "printed pages", views["paper"].Pages, 2)
	AtMost(t, "printed pages", views["paper"].Pages, 18)
	Equal(t, "sorted and filtered", views["desktop"].Tried, "rag/c16 other; rag/c16")
}

func TestReportsOfSearchesInABrowser(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.start("submit", r.plan(`
arms: [{name: a, url: %s}]
blocks: 1
lanes: [{name: l, %s, concurrency: search, slo: {ttft: 100ms}}]`,
		r.simulator("--ttft", "30ms", "--slots", "4"), shortCases), "--out", "capacity").exits(0)
	Says(t, r.inspect("capacity")["paper"].Text, "a has a capacity of", "the search for capacity", "the SLO")

	plan := r.plan(`
arms: [{name: slow, url: %s}, {name: fast, url: %s}, {name: broken, command: "false"}]
accept: [running_server]
`+oneRequest, r.simulator("--ttft", "400ms"), r.simulator("--ttft", "30ms"))
	r.study(0, "tune", plan, "--max-launches", "19", "--out", "tune")
	Says(t, r.inspect("tune")["paper"].Text, `the winner is "fast"`, "Confirmation", "The ranking", "Removed")
}
