package e2e

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const promptCachePlan = `
vars: {server: %s}
arms:
  - {name: cached, command: "${server}"}
  - {name: uncached, command: "${server} --no-cache-prompt"}
server: {request: {temperature: 0}}
canary: false
blocks: 2
lanes:
  - name: shared
    workload: {use: synthetic, with: {prompt_tokens: 1000, shared_prefix_tokens: 920, output_tokens: 8}}
    cache: warm
    requests: 2
    equal: output
    primary_metric: ttft
gates: [{max_regression: 10%%}]
`

func checkPromptCacheRegression(t *testing.T, d *document.Document) {
	t.Helper()
	Equal(t, "verdict", d.Verdict, document.Regress)
	Equal(t, "simulated", d.Simulated, false)
	Equal(t, "engine", d.Provenance.Incarnations[0].Engine, "llamacpp")
	Equal(t, "pairs", len(d.Lanes["shared"].Pairs), 4)
	for _, pair := range d.Lanes["shared"].Pairs {
		Equal(t, "cases with equal output", pair.OutputEqual, 2)
	}
	Says(t, d.Warnings, "arm uncached: prompts that were sent before never hit")
}

func TestLlamaWithoutItsPromptCacheRegresses(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	checkPromptCacheRegression(t, r.submit(1, r.plan(promptCachePlan, r.llama())))
	Says(t, r.ok("report"), "uncached is", "slower than cached on TTFT")
}

func TestLlamaThroughAFleetAndARestart(t *testing.T) {
	Slow(t)
	f := newSerialRig(t).fleet()
	plan := f.plan(promptCachePlan, f.llama())
	f.join("one", "two")
	submitted := f.start("submit", plan, "--json").exits(1)
	d := submitted.document()
	checkPromptCacheRegression(t, d)
	launches := d.Provenance.Incarnations
	if launches[0].Agent == launches[4].Agent {
		t.Errorf("both blocks ran on %s", launches[0].Agent)
	}
	f.killController()
	f.startController()
	SameText(t, "the analysis after a restart", f.ok("report", "latest", "--format", "json"), submitted.stdout.String())
}

func TestLlamasNewerAPIsAgreeWithChat(t *testing.T) {
	r := newSerialRig(t)
	arm := "command: '" + r.trainedLlama() + "Q8_0.gguf'"
	for _, row := range checkAPIsAgreeWithChat(r, arm) {
		AtLeast(t, "cached tokens on "+row.Lane, *row.CachedTokens, 1)
	}
	checkIgnoreEOS(r, arm, map[string]bool{"responses": true})

	d := r.submit(4, r.plan(`
arms: [{name: a, %s, request: {response_format: {type: json_object}}}]
lanes: [{name: l, endpoint: responses, workload: {use: dataset, with: {path: cases.jsonl}}}]`, arm))
	Says(t, messagesOf(d, "launch_failed"), "ignores the schema")
}

func TestProtectedABBAExampleOnLlama(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.ungatedExample("protected-abba",
		"server="+r.llama(), "change=[--poll, 0]", "prompt_tokens=200", "cases=1")...)
	Equal(t, "diagnostic only", d.DiagnosticOnly, true)
	Equal(t, "eligible", d.PerformanceEligible, false)
	Equal(t, "recommended", d.RecommendCandidate, false)
	for _, pair := range d.Lanes["small"].Pairs {
		Equal(t, "cases with equal work", pair.WorkEqual, 2)
	}
	for _, row := range r.rows() {
		Equal(t, "prompt tokens", *row.PromptTokens, 200)
		if strings.HasPrefix(row.Phase, "measured") {
			Equal(t, "token ids", len(row.TokenIDs), 1)
			Equal(t, "tokens that the server counted for it", row.Counters["llamacpp:tokens_predicted_total"], 1)
			Equal(t, "has server_ttft", row.ServerTTFT != nil, true)
			AtLeast(t, "cached tokens", *row.CachedTokens, 191)
		}
	}
}

func TestApplianceExampleOnLlama(t *testing.T) {
	r := newRig(t)
	// An answer that fits one read may arrive all at once on busy cores, and then has no decode rate.
	d := r.submit(0, r.example("appliance",
		"server="+r.llama(), "decode_tokens=200", "depths=[128, 512]", "round_tokens=8", "repeats=2")...)
	figure := func(lane, metric string) document.Summary { return d.Lanes[lane].Arms["A"].Metrics[metric] }
	Equal(t, "complete answers of a model that never stops", *figure("decode/code", "pass_rate").Passed, 0)
	AtLeast(t, "the pooled decode rate", *figure("decode/prose", "decode_tps").Pooled, 1)
	Equal(t, "depth", figure("prefill/512/cold", "prompt_tokens").Max, 512)
	AtMost(t, "cached tokens of a cold prompt", figure("prefill/512/cold", "cached_tokens").Max, 31)
	AtLeast(t, "cached tokens of its replay", figure("prefill/512/warm", "cached_tokens").Min, 501)
	Equal(t, "one throughput for each round", figure("rounds/c4", "output_tps").Count, 2)
}

func TestCorrectnessExampleOnLlama(t *testing.T) {
	r := newRig(t)
	args := r.example("correctness", "server="+r.llama(), "eager=[--poll, 0]",
		"short=400", "depths=[450, 500]", "max_tokens=4", "cases=1", "blocks=1")
	// On busy cores, an arm that does not poll may really be slower.
	r.write(args[0], r.read(args[0])+"accept: [guard_worse]\n")
	d := r.submit(3, args...)
	lane := d.Lanes["long/500/warm"]
	checks := lane.Arms["B"].Metrics["pass_rate"]
	Equal(t, "checked answers", checks.Count, 2)
	Equal(t, "right answers of random weights", *checks.Passed, 0)
	Equal(t, "the lane is valid all the same", lane.Valid, true)
}

func TestPhasesExampleOnLlama(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.example("phases",
		"server="+r.llama(), "max_tokens=6", "cases=1", "depths=[128, 256]", "levels=[1, 2]")...)
	Equal(t, "lanes", len(d.Lanes), 12)
	lane := d.Lanes["concurrent/c2"]
	measured := lane.Incarnations[0].Phases[1]
	Equal(t, "tokens that the server counted, without the warm-up's", measured.Server["output_tokens"], 12)
	AtLeast(t, "prefill_time", lane.Arms["A"].Metrics["prefill_time"].Mean, 1e-6)
	Equal(t, "queue_time, which llama.cpp lacks, is known", lane.Arms["A"].Metrics["queue_time"].Mean.Known(), false)
}

func TestLlamaErrorsInsideAStreamAreFailedRows(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan(`
arms: [{name: raw, command: %s}]
lanes:
  - {name: long, workload: {use: synthetic, with: {prompt_tokens: 5000, output_tokens: 2}}, requests: 1}
  - {name: bytes, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 200}}, requests: 4}`,
		r.llama("-raw")))
	Says(t, d.Lanes["long"].Errors[0].Error, "HTTP 400", "context size")
	Says(t, d.Lanes["bytes"].Errors[0].Error, "error in the stream")
}

func TestArmsOfDifferentEnginesGetTheSameRequests(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms:
  - {name: real, command: %s}
  - {name: simulated, command: '%s'}
blocks: 1
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 100, output_tokens: 4}}, requests: 2}]`,
		r.llama(), sim))
	Says(t, d.Warnings, "the server was simulated", "the prompt had another length than asked")
	requests := map[string]bool{}
	for _, row := range r.rows() {
		requests[row.RequestSHA256] = true
	}
	Equal(t, "distinct requests among 8, one for each case of each pair", len(requests), 4)
}
