package e2e

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// The subtests share the servers, and take turns so that each finds only its own requests in the counters.
func TestRealVLLM(t *testing.T) {
	servers := newRig(t)
	baseline := servers.vllm("--step-ms", "20", "--enable-prompt-tokens-details")
	twin := servers.vllm("--step-ms", "20", "--enable-prompt-tokens-details")
	slower := servers.vllm("--step-ms", "30", "--enable-prompt-tokens-details", "--end-token-from", "30")

	t.Run("it is detected, and its counters and usage are read", func(t *testing.T) {
		checkVLLMIsRead(newSerialRig(t), baseline)
	})
	t.Run("its connections are reused, and the hits that it leaves out are zero", func(t *testing.T) {
		checkVLLMKeepsConnections(newSerialRig(t), baseline)
	})
	t.Run("bench does the work of vLLM's own client", func(t *testing.T) {
		checkBenchBesideVLLMsClient(newSerialRig(t), baseline)
	})
	t.Run("equal arms pass", func(t *testing.T) {
		checkEqualVLLMsPass(newSerialRig(t), baseline, twin)
	})
	t.Run("tokens without text do not hide a slower arm", func(t *testing.T) {
		checkSlowerVLLMRegresses(newSerialRig(t), baseline, slower)
	})
}

func checkVLLMIsRead(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 1
arms: [{name: vllm, url: %q}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 8}}
    cache: replay
    requests: 3
    token_ids: true`, url))
	launch := d.Provenance.Incarnations[0]
	Equal(r, "engine", launch.Engine, "vllm")
	Equal(r, "version", launch.EngineVersion, "0.10.2")
	Equal(r, "model", launch.Model, "weightless")
	Equal(r, "simulated", d.Simulated, false)

	rows := r.rows()
	Equal(r, "rows", len(rows), 6)
	for _, row := range rows {
		Equal(r, "prompt tokens", *row.PromptTokens, 200)
		Equal(r, "completion tokens", *row.CompletionTokens, 8)
		Equal(r, "token ids", len(row.TokenIDs), 8)
		Equal(r, "answer", row.Answer, "no model")
	}
	// The cache holds whole blocks of 16 tokens.
	Equal(r, "cached tokens of a replay", d.Lanes["l/warm"].Arms["A"].Metrics["cached_tokens"].Min, 192)

	d = r.submit(0, r.plan(`
seed: 2
arms: [{name: vllm, url: %q}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 8}}
    cache: warm
    requests: 3`, url))
	counted := d.Lanes["l"].Incarnations[0].Phases[1].Server
	Equal(r, "requests that the server counted", counted["requests"], 3)
	Equal(r, "output tokens that the server counted", counted["output_tokens"], 24)
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Near(r, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 192.0/200, 1e-9)
	Equal(r, "preemptions", metrics["preemptions"].Mean, 0)
	AtLeast(r, "queue_time", metrics["queue_time"].Mean, 0)
	AtLeast(r, "prefill_time, of one step", metrics["prefill_time"].Mean, 0.020)
	AtLeast(r, "decode_time, of seven steps", metrics["decode_time"].Mean, 0.140)
}

func checkVLLMKeepsConnections(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 5
arms: [{name: vllm, url: %q, connections: reuse}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 400, shared_prefix_tokens: 300, output_tokens: 2}}
    requests: 4
    warmup: 0`, url))
	Omits(r, d.Warnings, "closes a connection", "estimated")
	cached := 0
	for i, row := range r.rows() {
		Equal(r, "reused", row.Reused, i > 0)
		if row.CachedTokens != nil {
			cached += *row.CachedTokens
		}
	}
	metrics := d.Lanes["l"].Arms["A"].Metrics
	AtLeast(r, "cached tokens", cached, 3*288)
	Equal(r, "requests with a count of cached tokens", metrics["cached_tokens"].Count, 4)
	Near(r, "their mean", metrics["cached_tokens"].Mean, float64(cached)/4, 1e-9)
	Near(r, "cache_hit_rate", metrics["cache_hit_rate"].Mean, float64(cached)/1600, 1e-9)
}

func checkEqualVLLMsPass(r *rig, baseline, twin string) {
	d := r.submit(0, r.plan(`
seed: 3
arms: [{name: baseline, url: %q}, {name: twin, url: %q}]
canary: false
blocks: {min: 2, max: 8}
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 48}}
    concurrency: 2
    requests: 2
    equal: [output, work]
    primary_metric: tpot
gates: [{max_regression: 25%%}]`, baseline, twin))
	Equal(r, "verdict", d.Verdict, document.Pass)
}

// Under ignore_eos, vLLM sends each end token as a chunk with no text. Timed to its last text, the slower arm would
// seem to take a third of the baseline's time for a token.
func checkSlowerVLLMRegresses(r *rig, baseline, slower string) {
	d := r.submit(1, r.plan(`
seed: 4
arms: [{name: baseline, url: %q}, {name: slower, url: %q}]
canary: false
blocks: 2
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 128}}
    concurrency: 2
    requests: 2
    primary_metric: tpot
gates: [{max_regression: 3%%}]`, baseline, slower))
	Equal(r, "verdict", d.Verdict, document.Regress)
	Equal(r, "recommended", d.RecommendCandidate, false)
	// vLLM's own work adds alike to the steps of both arms, and more on busy cores.
	Near(r, "the effect on tpot, in percent", d.Gates[0].Percent, 50, 20)
	r.Logf("tpot is %.1f%% higher", d.Gates[0].Percent)
	for arm, results := range d.Lanes["l"].Arms {
		byServer := float64(results.Metrics["decode_time"].Mean) / 127
		Near(r, "tpot of "+arm+", against the server's own clock", results.Metrics["tpot"].Mean, byServer, byServer/10)
	}
	Says(r, r.ok("report"), "slower than baseline on tpot")
}
