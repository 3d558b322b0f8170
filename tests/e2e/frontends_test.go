package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// Neither server gives cached tokens in its usage, and only the first has a prefix cache.
func TestVLLMsTwoFrontEnds(t *testing.T) {
	servers := newRig(t)
	tools := []string{"--enable-auto-tool-choice", "--tool-call-parser", "hermes"}
	python := servers.startVLLM(nil, tools...)
	rust := servers.startVLLM([]string{"VLLM_USE_RUST_FRONTEND=1"}, append(tools, "--no-enable-prefix-caching")...)

	t.Run("both are vLLM, and their counters show unequal work", func(t *testing.T) {
		checkCountersShowUnequalWork(newSerialRig(t), python, rust)
	})
	t.Run("a tool call that they parse differently has a kl", func(t *testing.T) {
		checkToolCallsHaveKL(newSerialRig(t), python, rust)
	})
}

func checkCountersShowUnequalWork(r *rig, python, rust string) {
	d := r.submit(4, r.plan(`
arms: [{name: python, url: %q}, {name: rust, url: %q}]
canary: false
blocks: 1
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 96, output_tokens: 2}}
    cache: warm
    requests: 1
    warmup: 0
    equal: work`, python, rust))
	for _, launch := range d.Provenance.Incarnations {
		Equal(r, "engine", launch.Engine, "vllm")
	}
	Equal(r, "fields left out", len(messagesOf(d, "field_left_out")), 0)
	Says(r, messagesOf(d, "work_differs"), "work differs in 1 of 1 case")
	Says(r, d.Lanes["l"].Pairs[0].Mismatches[0].Reasons, "by the server's counters: 64 and 0")
}

func checkToolCallsHaveKL(r *rig, python, rust string) {
	r.write("cases.jsonl", `{"prompt": "What is the weather in Paris?", "max_tokens": 6}
{"prompt": "Is it raining in Tokyo?", "max_tokens": 6}`)
	d := r.submit(0, r.plan(`
arms: [{name: python, url: %q}, {name: rust, url: %q}]
canary: false
blocks: 2
lanes:
  - name: l
    workload: {use: dataset, with: {path: cases.jsonl}}
    divergence: true
    concurrency: 2
    requests: 2
    warmup: 0
    request:
      tools:
        - type: function
          function: {name: weather, parameters: {type: object, properties: {city: {type: string}}, required: [city]}}
      tool_choice: {type: function, function: {name: weather}}
gates: [{metric: kl, max: 0.01}]`, python, rust))
	Near(r, "kl", d.Lanes["l"].Arms["B"].Metrics["kl"].Mean, 0, 1e-4)
	Equal(r, "same_output", d.Lanes["l"].Arms["B"].Metrics["same_output"].Mean, 0)
}
