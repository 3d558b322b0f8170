package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// Answers stay within 16 tokens, since Ollama cuts off a model that repeats itself.

func TestRealOllamaIsDetectedAndMeasured(t *testing.T) {
	r := newRig(t)
	ollama := r.ollama()
	d := r.submit(0, r.plan(`
arms: [{name: ollama, %s}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 16}}
    request: {temperature: 0}
    requests: 3`, ollama))
	launch := d.Provenance.Incarnations[0]
	Equal(t, "engine", launch.Engine, "ollama")
	Equal(t, "version", launch.EngineVersion, "0.24.0")
	Equal(t, "model", launch.Model, "tiny:latest")
	Equal(t, "simulated", d.Simulated, false)
	Says(t, d.Warnings, "ignore_eos")

	arm := d.Lanes["l"].Arms["A"]
	Equal(t, "completed requests", arm.Requests.Completed, 3)
	Equal(t, "requests with a ttft", arm.Metrics["ttft"].Count, 3)
	Equal(t, "the shortest prompt", arm.Metrics["prompt_tokens"].Min, 64)
	Equal(t, "the longest prompt", arm.Metrics["prompt_tokens"].Max, 64)
	Equal(t, "the fewest completion tokens", arm.Metrics["completion_tokens"].Min, 16)
	Equal(t, "the most completion tokens", arm.Metrics["completion_tokens"].Max, 16)
	Equal(t, "queue_time, which Ollama lacks, is known", arm.Metrics["queue_time"].Mean.Known(), false)

	for _, row := range checkAPIsAgreeWithChat(r, ollama) {
		Equal(t, "cached tokens, which Ollama does not count, on "+row.Lane, row.CachedTokens, nil)
	}
}

func TestRealOllamaSaysWhatItCutOff(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan(`
arms: [{name: ollama, %s}]
server: {env: {OLLAMA_CONTEXT_LENGTH: "512"}, request: {temperature: 0}}
lanes:
  - {name: long, workload: {use: synthetic, with: {prompt_tokens: 900, output_tokens: 2}}, requests: 1, warmup: 0}
  - {name: repeats, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 300}}, requests: 4, warmup: 0}`,
		r.ollama()))
	Says(t, d.Warnings, "cut to", "OLLAMA_CONTEXT_LENGTH")
	Says(t, d.Lanes["repeats"].Errors[0].Error, "repeats one token")
}

func TestRealOllamaAgainstLlamaServer(t *testing.T) {
	r := newRig(t)
	ollama := r.ollama()
	d := r.submit(0, r.plan(`
arms:
  - {name: llama, command: %s}
  - {name: ollama, %s}
server: {connections: reuse}
blocks: 1
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 16}}
    request: {temperature: 0}
    requests: 3`, r.llama(), ollama))
	engines := map[string]string{"A": "llamacpp", "B": "ollama"}
	for _, launch := range d.Provenance.Incarnations {
		Equal(t, "the engine of "+launch.Incarnation, launch.Engine, engines[launch.Arm])
	}
	lane := d.Lanes["l"]
	for arm := range engines {
		Equal(t, "completed requests of "+arm, lane.Arms[arm].Requests.Completed, 6)
		Equal(t, "completion tokens of "+arm, lane.Arms[arm].Metrics["completion_tokens"].Mean, 16)
	}
	Equal(t, "pairs behind the effect", lane.Effects[0].Pairs, 2)
	Equal(t, "the effect is known", lane.Effects[0].Percent.Known(), true)
	Says(t, d.Warnings, "every arm used connections: fresh")
	for _, row := range r.rows() {
		Equal(t, "a connection of "+row.Arm+" was reused", row.Reused, false)
	}
}
