package e2e

import (
	"archive/zip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// passingPlan takes the way to reach the slow arm, and then the fast one. No load on the cores closes their gap.
const passingPlan = `
arms:
  - {name: slow, %s}
  - {name: fast, %s}
blocks: 2
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}
    concurrency: 2
    requests: 2
    iterations: 2
    warmup: 1
    token_ids: true
gates: [{max_regression: 3%%}]`

func (r *rig) passingPlanWithLaunches() string {
	r.Helper()
	return r.plan(passingPlan, "command: '"+sim+" --ttft 400ms --token-gap 20ms'", "command: '"+sim+"'")
}

func (r *rig) passingPlanWithURLs() string {
	r.Helper()
	slow := r.simulator("--ttft", "400ms", "--token-gap", "20ms")
	return r.plan(passingPlan, "url: "+slow, "url: "+r.simulator("--ttft", "1ms", "--token-gap", "10ms"))
}

func TestABundleGivesTheSameAnalysisAndNoticesChanges(t *testing.T) {
	Slow(t)
	r := newRig(t)
	submitted := r.start("submit", r.passingPlanWithLaunches(), "--json", "--out", "out").exits(0)
	SameText(t, "analysis.json", r.read("out/analysis.json"), submitted.stdout.String())
	SameText(t, "the bundle's analysis", r.ok("analyze", "out/bundle.zip", "--json"), submitted.stdout.String())
	Says(t, r.read("out/report.md"), "** fast is", "| end-to-end latency |")
	Says(t, r.read("out/report.html"), `"headline">fast is`)
	Says(t, r.read("out/report.txt"), "faster than slow on end-to-end latency", "The server was simulated")
	checkFitsATerminal(t, r.read("out/report.txt"))

	r.write("gates.yaml", "gates: [{metric: ttft, max: 1us}]")
	afterwards := r.document(1, "analyze", "out/bundle.zip", "--plan", "gates.yaml")
	Equal(t, "gates chosen afterwards", afterwards.GatesChosenAfterwards, true)
	Equal(t, "recommended", afterwards.RecommendCandidate, false)
	r.write("gates.yaml", "gates: [{lane: m, max: 1s}]")
	Says(t, r.fails(2, "analyze", "out/bundle.zip", "--plan", "gates.yaml"), `gates.yaml:1:16: no lane is named "m"`)

	archive, err := zip.OpenReader(r.path("out/bundle.zip"))
	Must(t, err)
	defer archive.Close()
	Must(t, os.CopyFS(r.path("unpacked"), archive))
	named := strings.Replace(r.read("plan.yaml"), "version: 1\n", "version: 1\nname: plan\n", 1)
	SameText(t, "the plan", r.read("unpacked/plan.yaml"), named)
	r.shell("cd unpacked && sha256sum -c SHA256SUMS")
	firstLog := "logs/1-1/" + submitted.document().Provenance.Incarnations[0].Incarnation + ".log"
	for _, name := range []string{"plan.yaml", "schedule.json", "records/2-1.pb", firstLog} {
		original := r.read("unpacked/" + name)
		r.write("unpacked/"+name, original+" ")
		Says(t, r.fails(2, "analyze", "unpacked"), name+" has changed")
		Must(t, os.Remove(r.path("unpacked/"+name)))
		Says(t, r.fails(2, "analyze", "unpacked"), name+" is missing")
		r.write("unpacked/"+name, original)
	}
	r.ok("analyze", "unpacked")
	r.write("cut.zip", r.read("out/bundle.zip")[:2000])
	Says(t, r.fails(2, "analyze", "cut.zip"), "neither a whole bundle nor JSON")
}

func TestExportsAgreeWithTheAnalysis(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(0, r.passingPlanWithURLs())
	lane := d.Lanes["l"]
	baseline := lane.Arms["A"].Metrics

	r.ok("export", "--format", "abba", "--out", "abba.json")
	again := r.document(0, "analyze", "abba.json")
	Near(t, "the effect through an ABBA file", again.Gates[0].Percent, float64(d.Gates[0].Percent), 1e-9)
	Near(t, "its upper bound", again.Gates[0].High, float64(d.Gates[0].High), 1e-9)
	Equal(t, "its counts", again.Lanes["l"].Arms["B"].Requests, lane.Arms["B"].Requests)

	var result struct {
		Completed   int     `json:"completed"`
		RequestRate string  `json:"request_rate"`
		Tokens      float64 `json:"total_output_tokens"`
		Throughput  float64 `json:"output_throughput"`
		TTFT        float64 `json:"median_ttft_ms"`
	}
	r.ok("export", "--format", "vllm", "--out", "vllm")
	Must(t, json.Unmarshal([]byte(r.read("vllm/001-l-A.json")), &result))
	Equal(t, "completed", result.Completed, 16)
	Equal(t, "total_output_tokens", result.Tokens, 64)
	Equal(t, "request_rate", result.RequestRate, "inf")
	Near(t, "median_ttft_ms", result.TTFT, 1000*float64(baseline["ttft"].Median), 1e-9)
	Near(t, "output_throughput", result.Throughput, float64(*baseline["output_tps"].Pooled), 1e-6)

	var times []float64
	for _, row := range r.rows() {
		if row.Arm == "A" && row.Phase != "warmup" {
			times = append(times, row.E2E)
		}
	}
	Near(t, "the mean of the rows", stat.Mean(times, nil), float64(baseline["e2e"].Mean), 1e-9)
}

const (
	hostile     = `=HYPERLINK("x") <script>alert(1)</script><img src=//x.invalid/a> **b** [l](u) | @team`
	clearScreen = "\x1b[2J"
)

// hostilePlan has markup, a formula and an escape sequence in every place that users' text reaches.
func (r *rig) hostilePlan() string {
	r.Helper()
	r.write("answer", hostile+clearScreen)
	quoted, err := json.Marshal(hostile + clearScreen)
	Must(r, err)
	r.write("cases.jsonl", fmt.Sprintf(`{"prompt": "p", "id": %[1]s, "category": %[1]s}
{"prompt": "q", "category": "plain"}`, quoted))
	// A name may not hold a slash.
	name := strings.ReplaceAll(hostile, "/", `\`)
	return r.plan(`
name: %[1]q
files: [answer]
arms:
  - name: plain
    command: '%[2]s'
  - name: %[1]q
    command: [sh, -c, 'cat ${files}/answer; exec %[2]s --answer "$(cat ${files}/answer)"']
    metadata: {note: %[1]q}
blocks: 1
lanes:
  - name: %[1]q
    workload: {use: dataset, with: {path: cases.jsonl, max_tokens: 20}}`, name, sim)
}

func TestUsersTextStaysText(t *testing.T) {
	r := newRig(t)
	shown := r.start("submit", r.hostilePlan()).exits(0).all()
	for _, command := range []string{"validate plan.yaml", "list", "status", "logs", "export"} {
		shown += r.ok(strings.Fields(command)...)
	}
	markdown := r.ok("report", "--format", "markdown")
	table := r.ok("export", "--format", "csv")
	Says(t, shown, `\x1b[2J`)
	Omits(t, shown+markdown+table, "\x1b")
	Omits(t, markdown, "<script", "<img", "**b**", "[l](u)", "(u) |", "@team")
	Omits(t, r.ok("report", "--format", "html"), "<script>", "<img")

	records, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	Must(t, err)
	for _, record := range records[1:] {
		Says(t, record[0], "'=HYPERLINK")
		for _, field := range record {
			Equal(t, field+" is a formula", strings.HasPrefix(field, "="), false)
		}
	}
}

func TestProgressIsLiveOnlyOnATerminal(t *testing.T) {
	Slow(t)
	r := newRig(t)
	script := Program(t, "script")
	onATerminal := func(command string) string {
		return r.startProgram(script, "-qec", command, "/dev/null").exits(0).all()
	}
	r.setenv("TERM", "xterm")
	r.setenv("CI", "")
	r.setenv("NO_COLOR", "")
	piped := r.start("submit", r.passingPlanWithURLs(), "--data", "piped")
	Says(t, onATerminal("orchestrator submit plan.yaml"), "\x1b[J", "block 1 on", "s left", "\x1b[32mpass")
	Omits(t, piped.exits(0).all(), "\x1b")
	r.setenv("NO_COLOR", "1")
	Omits(t, onATerminal("orchestrator report"), "\x1b")
}

// The two plans must be the same, so neither has a seed. A mock answers alike whatever is drawn.
func TestBenchPrintsThePlanThatItRuns(t *testing.T) {
	r := newRig(t)
	server := &mock{}
	bench := []string{"bench", "--url", server.serve(t), "--concurrency", "1,2", "--requests", "4", "--model", "a: b"}
	direct := r.document(0, bench...)
	printed := r.submit(0, r.write("plan.yaml", r.ok(append(bench, "--print-plan")...)))
	Equal(t, "the plan's hash", printed.Provenance.PlanSHA256, direct.Provenance.PlanSHA256)
	Equal(t, "model", direct.Provenance.Incarnations[0].Model, "a: b")
	Says(t, r.ok("report"), "server has a mean end-to-end latency of", "bench/c2")
}
