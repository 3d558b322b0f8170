package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAKnownEffectIsMeasuredAtEachConcurrency(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	d := r.submit(0, r.plan(`
arms:
  - {name: fast, command: "%[1]s --ttft 500ms --token-gap 50ms"}
  - {name: slow, command: "%[1]s --ttft 550ms --token-gap 55ms"}
blocks: 1
isolation: lane
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 5}}
    concurrency: [1, 4, 16]
    requests: {per_stream: 2}`, sim))
	peakLine := regexp.MustCompile(`peak in flight: (\d+)`)
	for name, lane := range d.Lanes {
		Near(t, name+" effect", lane.Effects[0].Percent, 10, 3)
		for _, launch := range lane.Incarnations {
			peaks := peakLine.FindAllStringSubmatch(r.ok("logs", "latest", launch.Incarnation), -1)
			Equal(t, name+" peak that the server saw", peaks[len(peaks)-1][1], fmt.Sprint(lane.Concurrency))
			Equal(t, name+" peak that the agent saw", float64(launch.Phases[0].PeakInFlight), float64(lane.Concurrency))
		}
	}
}

func TestCacheModes(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --prefix-cache'}]
lanes:
  - {name: cold, %[2]s, concurrency: [1, 2], warmup: 2, requests: 4, iterations: 2}
  - {name: warm, %[2]s, cache: warm, requests: 4}
  - {name: again, %[2]s, cache: replay, requests: 4}
  - {name: plain, %[2]s, cache: as_is, requests: 4, iterations: 2}
  - name: shared
    workload: {use: synthetic, with: {prompt_tokens: 200, shared_prefix_tokens: 160, output_tokens: 1}}
    requests: 4`, sim, oneToken))
	phasesThatHit := []string{"warm measured", "again/warm measured", "plain measured-2"}
	for _, row := range r.rows() {
		phase := row.Lane + " " + row.Phase
		if row.Lane != "shared" {
			Equal(t, "a cache hit in "+phase, *row.CachedTokens > 0, slices.Contains(phasesThatHit, phase))
		}
		Equal(t, "prompt tokens, the nonce among them, in "+phase, *row.PromptTokens, 200)
	}
	cached := d.Lanes["shared"].Arms["A"].Metrics["cached_tokens"]
	Near(t, "tokens of the shared prefix that were cached", cached.Median, 160, 20)
	Omits(t, d.Warnings, "cache")
}

// arrivals returns the times at which an arm's requests were due in a lane, in order.
func arrivals(rows []row, lane, arm string) (due []float64) {
	for _, row := range rows {
		if row.Lane == lane && row.Arm == arm {
			due = append(due, row.Start-*row.Lateness)
		}
	}
	slices.Sort(due)
	return due
}

func TestOpenLoopGivesBothArmsTheSameArrivals(t *testing.T) {
	r := newRig(t)
	r.submit(0, r.plan(`
arms: [{name: a}, {name: b}]
server: {url: %q}
blocks: 1
lanes:
  - {name: poisson, %[2]s, rate: 50, requests: 6}
  - {name: gamma, %[2]s, rate: 50, arrivals: gamma, burstiness: 0.5, requests: 6}
  - {name: constant, %[2]s, rate: 50, arrivals: constant, duration: 120ms}`, r.simulator(), oneToken))
	rows := r.rows()
	for _, lane := range []string{"poisson", "gamma", "constant"} {
		baseline := arrivals(rows, lane, "A")
		candidate := arrivals(rows, lane, "B")
		Equal(t, "rows of "+lane, len(baseline), 12)
		for i := range baseline {
			Near(t, fmt.Sprint(lane, " arrival ", i), candidate[i], baseline[i], 1e-5)
		}
	}
	Near(t, "the last constant arrival", slices.Max(arrivals(rows, "constant", "A")), 0.1, 1e-5)
}

func TestWaitingForTheCapCountsAsLatency(t *testing.T) {
	r := newRig(t)
	r.submit(0, r.plan(`
arms: [{name: a, command: '%s --ttft 250ms'}]
lanes: [{name: l, %s, rate: 20, arrivals: constant, requests: 3, max_in_flight: 1}]`, sim, oneToken))
	rows := r.rows()
	// Each request is due 50 ms after the one before, and ends 250 ms after it.
	for i, least := range []float64{0.25, 0.45, 0.65} {
		AtLeast(t, fmt.Sprint("e2e of request ", i), rows[i].E2E, least)
		AtLeast(t, fmt.Sprint("e2e less lateness of request ", i), rows[i].E2E-*rows[i].Lateness, 0.25)
	}
}

func TestCapacityIsTheLastLevelWithinTheObjective(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --ttft 100ms --slowdown 300%%', request_timeout: 2s}]
lanes: [{name: l, %s, concurrency: [1, 2, 16], rounds: 1, slo: {ttft: 1500ms, attainment: 90%%}}]`, sim, oneToken))
	overloaded := d.Lanes["l/c16"]
	Equal(t, "capacity", overloaded.Arms["A"].Metrics["capacity"].Mean, 2)
	AtLeast(t, "timeouts that count as misses", overloaded.Arms["A"].Requests.Misses, 1)
	Equal(t, "the overloaded lane is valid", overloaded.Valid, true)
	within := d.Lanes["l/c2"].Arms["A"].Metrics
	Equal(t, "goodput where all is within the slo", within["goodput"].Mean, within["request_rate"].Mean)
}

func TestASlowerArmInADurationLaneRegresses(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(1, r.plan(`
arms: [{name: a, url: %q}, {name: b, url: %q}]
blocks: {min: 2, max: 6}
lanes: [{name: l, %s, duration: 250ms, concurrency: 2, primary_metric: request_rate}]
gates: [{max_regression: 10%%}]`, r.simulator("--ttft", "25ms"), r.simulator("--ttft", "300ms"), oneToken))
	faster := d.Lanes["l"].Arms["A"].Requests
	slower := d.Lanes["l"].Arms["B"].Requests
	AtMost(t, "requests that the slower arm started", slower.Expected, faster.Expected-1)
	Equal(t, "its missing requests", slower.Missing, 0)
}

func TestWrongAnswersFailAGateAndNotTheTransport(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(1, r.example("correctness", simAsServer("--ttft 1ms --token-gap 0s --prefix-cache"),
		"eager=[--recall, --reasoning-tokens, 3]", "depths=[300, 400]", "max_tokens=8", "cases=4")...)
	for name, lane := range d.Lanes {
		Equal(t, name+" pass rate of A", lane.Arms["A"].Metrics["pass_rate"].Mean, 1)
		Equal(t, name+" pass rate of B", lane.Arms["B"].Metrics["pass_rate"].Mean, 0)
		Equal(t, name+" failed requests", lane.Arms["B"].Requests.Failed, 0)
		Equal(t, name+" reasoning tokens", lane.Arms["A"].Metrics["reasoning_tokens"].Mean, 3)
	}
}

func TestServerFiguresOfThePhasesExample(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.example("phases", simAsServer("--token-gap 0s --draft-acceptance 50%"),
		"max_tokens=60", "cases=1", "depths=[64, 128]", "levels=[1, 2]")...)
	metrics := d.Lanes["concurrent/c2"].Arms["A"].Metrics
	Near(t, "draft_acceptance", metrics["draft_acceptance"].Mean, 0.5, 0.05)
	for _, name := range []string{
		"queue_time", "prefill_time", "decode_time", "first_token_time",
		"preemptions", "acceptance_length", "cache_hit_rate",
	} {
		Equal(t, name+" has a value", metrics[name].Count > 0 && metrics[name].Mean.Known(), true)
	}
}

func TestAReplayThatHitsNoCacheIsPointedOut(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.example("appliance", simAsServer("--token-gap 0s --reasoning-tokens 100"),
		"decode_tokens=8", "depths=[128, 512]", "round_tokens=8", "repeats=1")...)
	Says(t, d.Warnings, "lanes prefill/128/warm, prefill/512/warm: arm server: prompts that were sent before never hit")
	onlyReasoning := d.Lanes["decode/code"].Arms["A"].Metrics
	Equal(t, "answers that are visible", onlyReasoning["visible_ttft"].Count, 0)
	Equal(t, "answers that pass", *onlyReasoning["pass_rate"].Passed, 0)
}

func TestCorpusHasFiguresForEachCategory(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s'}]
lanes: [{name: l, workload: {use: corpus, with: {max_tokens: 2}}}]`, sim))
	categories := d.Lanes["l"].Arms["A"].Categories
	Equal(t, "categories", len(categories), 8)
	for name, metrics := range categories {
		AtLeast(t, "prompts of "+name, metrics["ttft"].Count, 6)
	}
}

func TestConversationsAndTracesReplay(t *testing.T) {
	r := newRig(t)
	r.write("talks.json", `[{"id": "t", "conversations": [
		{"from": "human", "value": "one"}, {"from": "gpt", "value": "1"},
		{"from": "human", "value": "two"}, {"from": "gpt", "value": "2"}]}]`)
	r.write("trace.jsonl", `{"timestamp": 0, "input_length": 600, "output_length": 2, "hash_ids": [1, 2]}
{"timestamp": 4000, "input_length": 700, "output_length": 3, "hash_ids": [1, 3]}`)
	d := r.submit(0, r.plan(`
arms: [{name: a, command: '%s --prefix-cache'}]
lanes:
  - {name: talk, workload: {use: dataset, with: {path: talks.json, max_tokens: 3}}, primary_metric: session_e2e}
  - {name: trace, workload: {use: trace, with: {path: trace.jsonl, speed: 4}}}`, sim))
	rows := r.rows()
	talk := d.Lanes["talk"].Arms["A"]
	Equal(t, "turns", len(talk.Turns), 2)
	Near(t, "session_e2e", talk.Metrics["session_e2e"].Mean, rows[0].E2E+rows[1].E2E, 1e-9)
	second := rows[3]
	Near(t, "the second arrival", second.Start-*second.Lateness, 1, 1e-5)
	Equal(t, "its prompt tokens", *second.PromptTokens, 700)
	Equal(t, "its completion tokens", *second.CompletionTokens, 3)
	Near(t, "its cached block", float64(*second.CachedTokens), 512, 20)
}
