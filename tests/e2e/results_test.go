package e2e

import (
	"archive/zip"
	"encoding/csv"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const passingPlan = `
arms: [{name: slow, command: '` + sim + ` --ttft 100ms'}, {name: fast, command: '` + sim + `'}]
blocks: 2
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, concurrency: 2, requests: 2, iterations: 2, warmup: 1, token_ids: true}]
gates: [{max_regression: 3%%}]`

func TestABundleGivesTheSameAnalysisAndNoticesChanges(t *testing.T) {
	r := newRig(t)
	submitted := r.start("submit", r.plan(passingPlan), "--json", "--out", "out").exits(0)
	Equal(t, "analysis.json", r.read("out/analysis.json"), submitted.stdout.String())
	Equal(t, "the bundle's analysis", r.ok("analyze", "out/bundle.zip", "--json"), submitted.stdout.String())
	Says(t, r.read("out/report.md")+r.read("out/report.txt")+r.read("out/report.html"), "**fast is", "| l | e2e |", "<h1>fast is")

	afterwards := r.start("analyze", "out/bundle.zip", "--json", "--plan", r.write("gates.yaml", "gates: [{metric: ttft, max: 1us}]")).exits(1).document()
	Equal(t, "chosen afterwards, and recommended", [2]bool{afterwards.GatesChosenAfterwards, afterwards.RecommendCandidate}, [2]bool{true, false})
	Says(t, r.fails(2, "analyze", "out/bundle.zip", "--plan", r.write("gates.yaml", "gates: [{lane: m, max: 1s}]")), `gates.yaml:1:16: no lane is named "m"`)

	archive, err := zip.OpenReader(r.path("out/bundle.zip"))
	Must(t, err)
	defer archive.Close()
	Must(t, os.CopyFS(r.path("unpacked"), archive))
	Equal(t, "the plan", r.read("unpacked/plan.yaml"), r.read("plan.yaml"))
	r.startProgram("sh", "-c", "cd unpacked && sha256sum -c SHA256SUMS").exits(0)
	for _, name := range []string{"plan.yaml", "schedule.json", "records/2-1.pb", "logs/1-1/1-" + strings.ToLower(submitted.document().Provenance.Incarnations[0].Arm) + ".log"} {
		original := r.read("unpacked/" + name)
		r.write("unpacked/"+name, original+" ")
		Says(t, r.fails(2, "analyze", "unpacked"), name+" has changed")
		Must(t, os.Remove(r.path("unpacked/"+name)))
		Says(t, r.fails(2, "analyze", "unpacked"), name+" is missing")
		r.write("unpacked/"+name, original)
	}
	r.ok("analyze", "unpacked")
	Says(t, r.fails(2, "analyze", r.write("cut.zip", r.read("out/bundle.zip")[:2000])), "neither a whole bundle nor JSON")
}

func TestExportsAgreeWithTheAnalysis(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(passingPlan))
	lane := d.Lanes["l"]

	r.ok("export", "--format", "abba", "--out", "abba.json")
	again := r.start("analyze", "abba.json", "--json").exits(0).document()
	Near(t, "the effect through an ABBA file", again.Gates[0].Percent, float64(d.Gates[0].Percent), 1e-9)
	Near(t, "its upper bound", again.Gates[0].High, float64(d.Gates[0].High), 1e-9)
	Equal(t, "its counts", again.Lanes["l"].Arms["B"].Requests, lane.Arms["B"].Requests)

	var result struct {
		Completed   int
		RequestRate string  `json:"request_rate"`
		Tokens      float64 `json:"total_output_tokens"`
		Throughput  float64 `json:"output_throughput"`
		TTFT        float64 `json:"median_ttft_ms"`
	}
	r.ok("export", "--format", "vllm", "--out", "vllm")
	Must(t, json.Unmarshal([]byte(r.read("vllm/001-l-A.json")), &result))
	Equal(t, "requests, tokens and rate", [3]bool{result.Completed == 16, result.Tokens == 64, result.RequestRate == "inf"}, [3]bool{true, true, true})
	Near(t, "median_ttft_ms", result.TTFT, 1000*float64(lane.Arms["A"].Metrics["ttft"].Median), 1e-9)
	Near(t, "output_throughput", result.Throughput, float64(*lane.Arms["A"].Metrics["output_tps"].Pooled), 1e-6)

	var times []float64
	for _, row := range r.rows() {
		if row.Arm == "A" && row.Phase != "warmup" {
			times = append(times, row.E2E)
		}
	}
	Near(t, "the mean of the rows", analysis.Summarize(times).Mean, float64(lane.Arms["A"].Metrics["e2e"].Mean), 1e-9)
}

const hostile = `=HYPERLINK("x") <script>alert(1)</script><img src=//x.invalid/a> **b** [l](u) | @team`

// hostilePlan has markup, a formula and an escape sequence in every place that users' text reaches.
func (r *rig) hostilePlan() string {
	name, _ := json.Marshal(hostile)
	answer, _ := json.Marshal(hostile + "\x1b[2J")
	r.write("cases.jsonl", `{"prompt": "p", "id": `+string(answer)+`, "category": `+string(answer)+"}\n"+`{"prompt": "q", "category": "plain"}`)
	r.write("answer", hostile+"\x1b[2J")
	return r.write("plan.yaml", strings.ReplaceAll(`version: 1
name: NAME
files: [answer]
arms: [{name: plain, command: '`+sim+`'}, {name: NAME, command: [sh, -c, 'cat ${files}/answer; exec `+sim+` --answer "$(cat ${files}/answer)"'], metadata: {note: NAME}}]
blocks: 1
lanes: [{name: NAME, workload: {use: dataset, with: {path: cases.jsonl, max_tokens: 20}}}]`, "NAME", strings.ReplaceAll(string(name), "/", `\\`)))
}

func TestUsersTextStaysText(t *testing.T) {
	r := newRig(t)
	shown := r.start("submit", r.hostilePlan()).exits(0).all()
	for _, args := range [][]string{{"validate", "plan.yaml"}, {"list"}, {"status"}, {"logs"}, {"export"}, {"export", "--format", "csv"}, {"report", "--format", "markdown"}} {
		shown += r.ok(args...)
	}
	Says(t, shown, `\x1b[2J`)
	Equal(t, "an escape sequence was printed", strings.Contains(shown, "\x1b"), false)
	Omits(t, r.ok("report", "--format", "markdown"), "<script", "<img", "**b**", "[l](u)", "(u) |", "@team")
	Omits(t, r.ok("report", "--format", "html"), "<script", "<img")
	records, err := csv.NewReader(strings.NewReader(r.ok("export", "--format", "csv"))).ReadAll()
	Must(t, err)
	for _, record := range records[1:] {
		Says(t, record[0], "'=HYPERLINK")
		for _, field := range record {
			Equal(t, field+" is a formula", strings.HasPrefix(field, "="), false)
		}
	}
}

func TestProgressIsLiveOnlyOnATerminal(t *testing.T) {
	r := newRig(t)
	script, plan := Program(t, "script"), r.plan(passingPlan)
	Equal(t, "a pipe gets escape sequences", strings.Contains(r.start("submit", plan).exits(0).all(), "\x1b"), false)
	r.env = append(r.env, "TERM=xterm", "CI=", "NO_COLOR=")
	Says(t, r.startProgram(script, "-qec", "orchestrator submit plan.yaml", "/dev/null").exits(0).all(), "\x1b[J", "block 1 on", "s left", "\x1b[32mpass")
	r.env = append(r.env, "NO_COLOR=1")
	Omits(t, r.startProgram(script, "-qec", "orchestrator report", "/dev/null").exits(0).all(), "\x1b")
}

func TestBenchPrintsThePlanThatItRuns(t *testing.T) {
	r := newRig(t)
	args := []string{"bench", "--url", (&mock{}).serve(t), "--concurrency", "1,2", "--requests", "4", "--model", "a: b"}
	direct := r.start(append(args, "--json")...).exits(0).document()
	printed := r.submit(0, r.write("plan.yaml", r.ok(append(args, "--print-plan")...)))
	Equal(t, "the plan's hash", printed.Provenance.PlanSHA256, direct.Provenance.PlanSHA256)
	Equal(t, "model", direct.Provenance.Incarnations[0].Model, "a: b")
	Says(t, r.ok("report"), "server has a mean e2e of", "bench/c2")
}
