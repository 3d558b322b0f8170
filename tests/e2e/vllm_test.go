package e2e

import (
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// The subtests share the servers, and take turns so that each finds only its own requests in the counters. The trained
// model runs on a CPU, so requests are short.
func TestRealVLLM(t *testing.T) {
	servers := newRig(t)
	flags := append(servers.vllmProfilerFlags(), "--enable-prompt-tokens-details", "--block-size", "16")
	batching := servers.startVLLM([]string{servers.slowedByFile(baselineWait)}, flags...)
	oneAtATime := servers.startVLLM([]string{servers.slowedByFile(candidateWait)},
		append(flags, "--max-num-seqs", "1")...)

	t.Run("it is detected, and its usage is read", func(t *testing.T) {
		checkVLLMsUsageIsRead(newSerialRig(t), batching)
	})
	t.Run("its counters are read", func(t *testing.T) {
		checkVLLMsCountersAreRead(newSerialRig(t), batching)
	})
	t.Run("its connections are reused, and its cache hits add up", func(t *testing.T) {
		checkVLLMKeepsConnections(newSerialRig(t), batching)
	})
	t.Run("bench does the work of vLLM's own client", func(t *testing.T) {
		checkBenchBesideVLLMsClient(newSerialRig(t), batching)
	})
	t.Run("its newer APIs agree with chat", func(t *testing.T) {
		r := newSerialRig(t)
		checkAllButTheLastTokensAreCached(r, checkAPIsAgreeWithChat(r, "url: "+batching), 16)
		checkIgnoreEOS(r, "url: "+batching, map[string]bool{"messages": true, "responses": true})
	})
	t.Run("tokens without text are timed", func(t *testing.T) {
		checkVLLMsEndTokensAreTimed(newSerialRig(t), batching)
	})
	t.Run("under one stream the two are equal, and pass", func(t *testing.T) {
		checkEqualVLLMsPass(newSerialRig(t), batching, oneAtATime)
	})
	t.Run("under several the one that queues regresses", func(t *testing.T) {
		checkQueueingVLLMRegresses(newSerialRig(t), batching, oneAtATime)
	})
	t.Run("a profile names the operation that was slowed", func(t *testing.T) {
		checkVLLMsSlowOperationIsNamed(newSerialRig(t), servers, batching, oneAtATime)
	})
}

func checkVLLMsUsageIsRead(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 1
arms: [{name: vllm, url: %q}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 104, output_tokens: 4}}
    cache: replay
    requests: 2
    token_ids: true`, url))
	launch := d.Provenance.Incarnations[0]
	Equal(r, "engine", launch.Engine, "vllm")
	Equal(r, "version", launch.EngineVersion, "0.36.0")
	Equal(r, "model", launch.Model, "smol")
	Equal(r, "simulated", d.Simulated, false)

	rows := r.rows()
	Equal(r, "rows", len(rows), 4)
	for _, row := range rows {
		Equal(r, "prompt tokens", *row.PromptTokens, 104)
		Equal(r, "completion tokens", *row.CompletionTokens, 4)
		Equal(r, "token ids", len(row.TokenIDs), 4)
	}
	// The cache holds whole blocks of 16 tokens.
	Equal(r, "cached tokens of a replay", d.Lanes["l/warm"].Arms["A"].Metrics["cached_tokens"].Min, 96)
}

func checkVLLMsCountersAreRead(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 2
arms: [{name: vllm, url: %q}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 104, output_tokens: 4}}
    cache: warm
    requests: 2`, url))
	counted := d.Lanes["l"].Incarnations[0].Phases[1].Server
	Equal(r, "requests that the server counted", counted["requests"], 2)
	Equal(r, "output tokens that the server counted", counted["output_tokens"], 8)
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Near(r, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 96.0/104, 1e-9)
	Near(r, "hits on the device", metrics["device_cache_hit_rate"].Mean, 96.0/104, 1e-9)
	Equal(r, "hits from a connector", metrics["external_cache_hit_rate"].Mean, 0)
	Equal(r, "preemptions", metrics["preemptions"].Mean, 0)
	AtLeast(r, "queue_time", metrics["queue_time"].Mean, 0)
	AtLeast(r, "prefill_time", metrics["prefill_time"].Mean, 0.001)
	AtLeast(r, "decode_time", metrics["decode_time"].Mean, 0.003)
	inServer := metrics["queue_time"].Mean + metrics["prefill_time"].Mean + metrics["decode_time"].Mean
	AtMost(r, "the server's times, against the client's e2e", inServer, metrics["e2e"].Mean)
}

func checkVLLMKeepsConnections(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 5
arms: [{name: vllm, url: %q, connections: reuse}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 160, shared_prefix_tokens: 120, output_tokens: 2}}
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
	AtLeast(r, "cached tokens", cached, 3*112)
	Equal(r, "requests with a count of cached tokens", metrics["cached_tokens"].Count, 4)
	Near(r, "their mean", metrics["cached_tokens"].Mean, float64(cached)/4, 1e-9)
	Near(r, "cache_hit_rate", metrics["cache_hit_rate"].Mean, float64(cached)/640, 1e-9)
}

// Under ignore_eos, vLLM sends each end token as a chunk with no text. Here all but the first 4 of 32 tokens are that
// one, number 2. Timed to its last text, the answer would seem to take a tenth of the time.
func checkVLLMsEndTokensAreTimed(r *rig, url string) {
	d := r.submit(0, r.plan(`
seed: 6
arms: [{name: vllm, url: %q, request: {temperature: 0, min_tokens: 4, logit_bias: {"2": 100}}}]
lanes:
  - {name: l, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, requests: 1, token_ids: true}`,
		url))
	Equal(r, "it ends in 28 end tokens", slices.Equal(r.rows()[0].TokenIDs[4:], slices.Repeat([]int{2}, 28)), true)
	metrics := d.Lanes["l"].Arms["A"].Metrics
	byServer := float64(metrics["decode_time"].Mean) / 31
	Near(r, "tpot, against the server's own clock", metrics["tpot"].Mean, byServer, byServer/4)
}

// The gate is on no timing and the guards on timings are accepted, so that only output and work decide on busy cores.
func checkEqualVLLMsPass(r *rig, baseline, twin string) {
	d := r.submit(0, r.plan(`
seed: 3
arms: [{name: baseline, url: %q}, {name: twin, url: %q}]
server: {request: {temperature: 0}}
canary: false
blocks: 1
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 6}}
    requests: 2
    token_ids: true
    equal: [output, work]
gates: [{metric: prompt_tokens, max: 1000}]
accept: [{code: guard_worse, lane: l}]`, baseline, twin))
	Equal(r, "verdict", d.Verdict, document.Pass)
	for _, pair := range d.Lanes["l"].Pairs {
		Equal(r, "cases with equal work", pair.WorkEqual, 2)
	}
}

// One at a time, the mean request waits for one and a half whole answers before its own first token. The guards are
// accepted so that the gate decides: on busy cores, that of stall may end the run first.
func checkQueueingVLLMRegresses(r *rig, baseline, queueing string) {
	d := r.submit(1, r.plan(`
seed: 4
arms: [{name: baseline, url: %q}, {name: queueing, url: %q}]
canary: false
blocks: {min: 2, max: 8}
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 16, output_tokens: 12}}
    endpoint: completions
    concurrency: 4
    requests: 4
    primary_metric: ttft
accept: [guard_worse]
gates: [{max_regression: 10%%}]`, baseline, queueing))
	Equal(r, "verdict", d.Verdict, document.Regress)
	Equal(r, "recommended", d.RecommendCandidate, false)
	arms := d.Lanes["l"].Arms
	AtLeast(r, "its queue_time", arms["B"].Metrics["queue_time"].Mean, arms["A"].Metrics["ttft"].Mean)
	queue := d.Diagnosis.Time[0]
	Equal(r, "the first part of its time", queue.Part, document.PartQueue)
	AtLeast(r, "the change in that", queue.Change, (arms["B"].Metrics["ttft"].Mean-arms["A"].Metrics["ttft"].Mean)/2)
	Says(r, r.ok("report"), "slower than baseline on TTFT")
}
