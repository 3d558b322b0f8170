package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const promptCachePlan = `
vars: {server: %s}
arms:
  - {name: cached, command: "${server}"}
  - {name: uncached, command: "${server} --no-cache-prompt"}
server: {request: {temperature: 0}}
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

func checkPromptCacheRegression(t *testing.T, d *analysis.Document) {
	t.Helper()
	Equal(t, "verdict", d.Verdict, analysis.Regress)
	Equal(t, "simulated", d.Simulated, false)
	Equal(t, "engine", d.Provenance.Incarnations[0].Engine, "llamacpp")
	Equal(t, "pairs", len(d.Lanes["shared"].Pairs), 4)
	for _, pair := range d.Lanes["shared"].Pairs {
		Equal(t, "cases with equal output", pair.OutputEqual, 2)
	}
	Says(t, d.Warnings, "arm uncached: this warm lane hit no cache")
}

func TestLlamaWithoutItsPromptCacheRegresses(t *testing.T) {
	r := newSerialRig(t)
	checkPromptCacheRegression(t, r.submit(1, r.plan(promptCachePlan, r.llama())))
	Says(t, r.ok("report"), "uncached is", "slower than cached on ttft")
}

func TestLlamaThroughAFleetAndARestart(t *testing.T) {
	r := newSerialRig(t)
	plan, f := r.plan(promptCachePlan, r.llama()), r.fleet()
	f.join("one", "two")
	submitted := f.start("submit", plan, "--json").exits(1)
	checkPromptCacheRegression(t, submitted.document())
	if launches := submitted.document().Provenance.Incarnations; launches[0].Agent == launches[4].Agent {
		t.Errorf("both blocks ran on %s", launches[0].Agent)
	}
	f.killController()
	f.startController()
	Equal(t, "the analysis after a restart", f.ok("report", "latest", "--format", "json"), submitted.stdout.String())
}

func example(name string, vars ...string) []string {
	args := []string{filepath.Join(repository, "plans", "examples", name+".yaml")}
	for _, assignment := range vars {
		args = append(args, "--set", assignment)
	}
	return args
}

func TestProtectedABBAExampleOnLlama(t *testing.T) {
	r := newRig(t)
	args := example("protected-abba", "server="+r.llama(), "change=[--poll, 0]", "prompt_tokens=200", "cases=1")
	d := r.start(append([]string{"submit", "--json"}, args...)...).exits(0, 1, 3).document()
	Equal(t, "eligible or recommended", d.PerformanceEligible || d.RecommendCandidate, false)
	for _, pair := range d.Lanes["small"].Pairs {
		Equal(t, "cases with equal work", pair.WorkEqual, 2)
	}
	for _, row := range r.rows() {
		Equal(t, "prompt tokens", *row.PromptTokens, 200)
		if strings.HasPrefix(row.Phase, "measured") {
			Equal(t, "token ids", len(row.TokenIDs), 1)
			Equal(t, "tokens that the server counted for the request", row.Counters["llamacpp:tokens_predicted_total"], 1)
			Equal(t, "has server_ttft and cached tokens", row.ServerTTFT != nil && *row.CachedTokens > 190, true)
		}
	}
}

func TestApplianceExampleOnLlama(t *testing.T) {
	r := newRig(t)
	// An answer that fits one read may arrive all at once on busy cores, and then has no decode rate.
	d := r.submit(0, example("appliance", "server="+r.llama(), "decode_tokens=200", "depths=[128, 512]", "round_tokens=8", "repeats=2")...)
	metrics := func(lane string) analysis.Metrics { return d.Lanes[lane].Arms["A"].Metrics }
	Equal(t, "complete answers of a model that never stops", *metrics("decode/code")["pass_rate"].Passed, 0)
	Equal(t, "has a pooled decode rate", *metrics("decode/prose")["decode_tps"].Pooled > 0, true)
	Equal(t, "depth", metrics("prefill/512/cold")["prompt_tokens"].Max, 512)
	Equal(t, "a cold prompt is not cached", metrics("prefill/512/cold")["cached_tokens"].Max < 32, true)
	Equal(t, "its replay is", metrics("prefill/512/warm")["cached_tokens"].Min > 500, true)
	Equal(t, "one throughput for each round", metrics("rounds/c4")["output_tps"].Count, 2)
}

func TestCorrectnessExampleOnLlama(t *testing.T) {
	r := newRig(t)
	d := r.submit(3, example("correctness", "server="+r.llama(), "eager=[--poll, 0]", "short=400", "depths=[450, 500]", "max_tokens=4", "cases=1", "blocks=1")...)
	checks := d.Lanes["long/500/warm"].Arms["B"].Metrics["pass_rate"]
	Equal(t, "checked and right answers of random weights", [2]int{checks.Count, *checks.Passed}, [2]int{2, 0})
	Equal(t, "the lane is valid all the same", d.Lanes["long/500/warm"].Valid, true)
}

func TestPhasesExampleOnLlama(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, example("phases", "server="+r.llama(), "max_tokens=6", "cases=1", "depths=[128, 256]", "levels=[1, 2]")...)
	Equal(t, "lanes", len(d.Lanes), 12)
	lane := d.Lanes["concurrent/c2"]
	Equal(t, "tokens that the server counted, without the warm-up's", lane.Incarnations[0].Phases[1].Server["output_tokens"], 12)
	Equal(t, "has prefill_time", lane.Arms["A"].Metrics["prefill_time"].Mean > 0, true)
	Equal(t, "queue_time, which llama.cpp lacks, is known", lane.Arms["A"].Metrics["queue_time"].Mean.Known(), false)
}

func TestLlamaErrorsInsideAStreamAreFailedRows(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan(`
arms: [{name: raw, command: %s}]
lanes:
  - {name: long, workload: {use: synthetic, with: {prompt_tokens: 5000, output_tokens: 2}}, requests: 1}
  - {name: bytes, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 200}}, requests: 4}`, r.llama("-raw")))
	Says(t, d.Lanes["long"].Errors[0].Error, "HTTP 400", "context size")
	Says(t, d.Lanes["bytes"].Errors[0].Error, "error in the stream")
}

func TestArmsOfDifferentEnginesGetTheSameRequests(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan("arms: [{name: real, command: %s}, {name: simulated, command: '%s'}]\nblocks: 1\nlanes: [%s]", r.llama(), sim,
		"{name: l, workload: {use: synthetic, with: {prompt_tokens: 100, output_tokens: 4}}, requests: 2}"))
	Says(t, d.Warnings, "the server was simulated", "the prompt had another length than asked")
	requests := map[string]int{}
	for _, row := range r.rows() {
		requests[row.RequestSHA256]++
	}
	Equal(t, "distinct requests among 8, one for each case of each pair", len(requests), 4)
}
