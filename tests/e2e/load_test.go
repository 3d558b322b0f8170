package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const oneToken = "workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 1}}"

func TestCacheModes(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --prefix-cache'}]
lanes:
  - {name: cold, %[2]s, concurrency: [1, 2], warmup: 2, requests: 4, iterations: 2}
  - {name: warm, %[2]s, cache: warm, requests: 4}
  - {name: again, %[2]s, cache: replay, requests: 4}
  - {name: plain, %[2]s, cache: as_is, requests: 4, iterations: 2}
  - {name: shared, workload: {use: synthetic, with: {prompt_tokens: 200, shared_prefix_tokens: 160, output_tokens: 1}}, requests: 4}`, sim, oneToken))
	for i, row := range r.rows() {
		wantHit := row.Lane == "warm" && row.Phase == "measured" || row.Lane == "again/warm" || row.Lane == "plain" && row.Phase == "measured-2"
		if row.Lane != "shared" {
			Equal(t, fmt.Sprint("a hit in row ", i, row.Lane, row.Phase), *row.CachedTokens > 0, wantHit)
		}
		Equal(t, "prompt tokens, the nonce among them", *row.PromptTokens, 200)
	}
	Near(t, "tokens of the shared prefix that were cached", d.Lanes["shared"].Arms["A"].Metrics["cached_tokens"].Median, 160, 20)
	Omits(t, d.Warnings, "cache")
}

func TestOpenLoopGivesBothArmsTheSameArrivals(t *testing.T) {
	r := newRig(t)
	r.submit(0, r.plan(`
arms: [{name: a}, {name: b}]
server: {command: '%s'}
blocks: 1
lanes:
  - {name: poisson, %[2]s, rate: 50, requests: 6}
  - {name: gamma, %[2]s, rate: 50, arrivals: gamma, burstiness: 0.5, requests: 6}
  - {name: constant, %[2]s, rate: 50, arrivals: constant, duration: 120ms}`, sim, oneToken))
	due := map[[2]string][]float64{}
	for _, row := range r.rows() {
		key := [2]string{row.Lane, row.Arm}
		due[key] = append(due[key], row.Start-*row.Lateness)
		slices.Sort(due[key])
	}
	for _, lane := range []string{"poisson", "gamma", "constant"} {
		Equal(t, "rows of "+lane, len(due[[2]string{lane, "A"}]), 12)
		for i, at := range due[[2]string{lane, "A"}] {
			Near(t, lane+" arrival", due[[2]string{lane, "B"}][i], at, 1e-5)
		}
	}
	Near(t, "the last constant arrival", due[[2]string{"constant", "A"}][11], 0.1, 1e-5)
}

func TestWaitingForTheCapCountsAsLatency(t *testing.T) {
	r := newRig(t)
	r.submit(0, r.plan("arms: [{name: a, command: '%s --ttft 500ms'}]\nlanes: [{name: l, %s, rate: 10, arrivals: constant, requests: 3, max_in_flight: 1}]", sim, oneToken))
	for i, row := range r.rows() {
		if least := []float64{0.5, 0.9, 1.3}[i]; row.E2E < least || row.E2E-*row.Lateness < 0.5 {
			t.Errorf("request %d took %v, %v of it late; want at least %v", i, row.E2E, *row.Lateness, least)
		}
	}
}

func TestCapacityIsTheLastLevelWithinTheObjective(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --ttft 100ms --slowdown 300%%', request_timeout: 3s}]
lanes: [{name: l, %s, concurrency: [1, 2, 16], rounds: 1, slo: {ttft: 1500ms, attainment: 90%%}}]`, sim, oneToken))
	overloaded := d.Lanes["l/c16"].Arms["A"]
	Equal(t, "capacity", overloaded.Metrics["capacity"].Mean, 2)
	Equal(t, "timeouts are misses, and the lane stays valid", overloaded.Requests.Misses > 0 && d.Lanes["l/c16"].Valid, true)
	within := d.Lanes["l/c2"].Arms["A"].Metrics
	Equal(t, "goodput where all is within the slo", within["goodput"].Mean, within["request_rate"].Mean)
}

func TestASlowerArmInADurationLaneRegresses(t *testing.T) {
	r := newRig(t)
	d := r.submit(1, r.plan(`
arms: [{name: a, command: '%[1]s --ttft 40ms'}, {name: b, command: '%[1]s --ttft 300ms'}]
blocks: 2
lanes: [{name: l, %s, duration: 500ms, concurrency: 2, primary_metric: request_rate}]
gates: [{max_regression: 10%%}]`, sim, oneToken))
	arms := d.Lanes["l"].Arms
	Equal(t, "the slower arm started fewer, and none is missing", arms["B"].Requests.Expected < arms["A"].Requests.Expected && arms["B"].Requests.Missing == 0, true)
}

func TestWrongAnswersFailAGateAndNotTheTransport(t *testing.T) {
	r := newRig(t)
	args := example("correctness", `server=["${orchestrator}", sim, --port, "${port}", --ttft, 1ms, --token-gap, 0s, --prefix-cache]`,
		"eager=[--recall, --reasoning-tokens, 3]", "depths=[300, 400]", "max_tokens=8", "cases=4")
	d := r.submit(1, args...)
	for name, lane := range d.Lanes {
		Equal(t, name+" pass rates", [2]analysis.Number{lane.Arms["A"].Metrics["pass_rate"].Mean, lane.Arms["B"].Metrics["pass_rate"].Mean}, [2]analysis.Number{1, 0})
		Equal(t, name+" failed requests", lane.Arms["B"].Requests.Failed, 0)
		Equal(t, name+" reasoning tokens", lane.Arms["A"].Metrics["reasoning_tokens"].Mean, 3)
	}
}

func TestServerFiguresOfThePhasesExample(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, example("phases", `server=["${orchestrator}", sim, --port, "${port}", --token-gap, 1ms, --draft-acceptance, 50%]`,
		"max_tokens=60", "cases=1", "depths=[64, 128]", "levels=[1, 2]")...)
	metrics := d.Lanes["concurrent/c2"].Arms["A"].Metrics
	Near(t, "draft_acceptance", metrics["draft_acceptance"].Mean, 0.5, 0.05)
	for _, name := range []string{"queue_time", "prefill_time", "decode_time", "first_token_time", "preemptions", "acceptance_length", "cache_hit_rate"} {
		Equal(t, name+" is known", metrics[name].Mean.Known(), true)
	}
}

func TestAReplayThatHitsNoCacheIsPointedOut(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, example("appliance", `server=["${orchestrator}", sim, --port, "${port}", --token-gap, 0s, --reasoning-tokens, 100]`,
		"decode_tokens=8", "depths=[128, 512]", "round_tokens=8", "repeats=1")...)
	Says(t, d.Warnings, "lanes prefill/128/warm, prefill/512/warm: arm server: this warm lane hit no cache")
	onlyReasoning := d.Lanes["decode/code"].Arms["A"].Metrics
	Equal(t, "answers that are visible, and that pass", [2]int{onlyReasoning["visible_ttft"].Count, *onlyReasoning["pass_rate"].Passed}, [2]int{0, 0})
}

func TestCorpusHasFiguresForEachCategory(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan("arms: [{name: a, command: '%s'}]\nlanes: [{name: l, workload: {use: corpus, with: {max_tokens: 2}}}]", sim))
	categories := d.Lanes["l"].Arms["A"].Categories
	Equal(t, "categories", len(categories), 8)
	for name, metrics := range categories {
		Equal(t, name+" has at least six prompts", metrics["ttft"].Count >= 6, true)
	}
}

func TestConversationsAndTracesReplay(t *testing.T) {
	r := newRig(t)
	r.write("talks.json", `[{"id": "t", "conversations": [{"from": "human", "value": "one"}, {"from": "gpt", "value": "1"},
		{"from": "human", "value": "two"}, {"from": "gpt", "value": "2"}]}]`)
	r.write("trace.jsonl", `{"timestamp": 0, "input_length": 600, "output_length": 2, "hash_ids": [1, 2]}
{"timestamp": 4000, "input_length": 700, "output_length": 3, "hash_ids": [1, 3]}`)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --prefix-cache'}]
lanes:
  - {name: talk, workload: {use: dataset, with: {path: talks.json, max_tokens: 3}}, primary_metric: session_e2e}
  - {name: trace, workload: {use: trace, with: {path: trace.jsonl, speed: 4}}}`, sim))
	rows, talk := r.rows(), d.Lanes["talk"].Arms["A"]
	Equal(t, "turns", len(talk.Turns), 2)
	Near(t, "session_e2e", talk.Metrics["session_e2e"].Mean, rows[0].E2E+rows[1].E2E, 1e-9)
	second := rows[3]
	Near(t, "the second arrival", second.Start-*second.Lateness, 1, 1e-5)
	Equal(t, "its lengths", [2]int{*second.PromptTokens, *second.CompletionTokens}, [2]int{700, 3})
	Near(t, "its cached block", float64(*second.CachedTokens), 512, 20)
}
