package e2e

import (
	"net/http"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// sendingDeltas answers every request with the deltas, and then that finish reason.
func sendingDeltas(finishReason string, deltas ...string) *mock {
	return &mock{answer: func(w http.ResponseWriter, _ string) bool {
		for _, delta := range deltas {
			sendEvents(w, `{"choices": [{"delta": {`+delta+`}}]}`)
		}
		sendEvents(w, `{"choices": [{"finish_reason": "`+finishReason+`"}], `+usage+`}`, "[DONE]")
		return true
	}}
}

func TestThinkingIsReasoningWhereverItIsSent(t *testing.T) {
	r := newRig(t)
	parsed := sendingDeltas("stop", `"content": [{"type": "thinking", "thinking": "Is it 42?"}]`, `"content": "No."`)
	raw := sendingDeltas("stop", `"content": "<think>Is it 42?</th"`, `"content": "ink>No."`)
	r.write("cases.jsonl", `{"prompt": "Is it?", "expect": {"contains": "42"}}`)
	d := r.submit(0, r.plan(`
arms: [{name: parsed, url: %q}, {name: raw, url: %q}]
canary: false
blocks: 1
lanes: [{name: l, workload: {use: dataset, with: {path: cases.jsonl}}, equal: output}]`, parsed.serve(t), raw.serve(t)))
	for name, arm := range d.Lanes["l"].Arms {
		Equal(t, name+": pass_rate", arm.Metrics["pass_rate"].Mean, 0)
		Equal(t, name+": answers with reasoning", arm.Metrics["reasoning_ttft"].Count, 2)
	}
}

func TestOutputInAnUnknownFieldPreventsAPass(t *testing.T) {
	r := newRig(t)
	known := sendingDeltas("stop", `"reasoning": "x"`, `"content": "x"`)
	unknown := sendingDeltas("stop", `"musing": "x"`, `"content": "x"`)
	d := r.submit(3, r.plan(`
arms: [{name: unknown, url: %q}, {name: known, url: %q}]
canary: false
blocks: 1
lanes: [{name: l, %s, requests: 4}]
accept: [guard_worse]
gates: [{metric: ttft, max: 60s}]`, known.serve(t), unknown.serve(t), hundredTokens))
	Says(t, messagesOf(d, "unread_output"), "choices.delta.musing")
}

func TestFailedRequestsAreNotTheClientsFault(t *testing.T) {
	t.Parallel()
	refusing := &mock{answer: func(w http.ResponseWriter, _ string) bool {
		http.Error(w, "no such field", http.StatusBadRequest)
		return true
	}}
	for cause, server := range map[string]*mock{
		"HTTP 400": refusing, "the finish reason is preempted": sendingDeltas("preempted", `"content": "x"`),
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t)
			d := r.submit(4, r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, %s, concurrency: 4, requests: 16, slo: {ttft: 60s}}]`, server.serve(t), hundredTokens))
			Says(t, d.Lanes["l"].Errors[0].Error, cause)
			Equal(t, "completed", d.Lanes["l"].Arms["A"].Requests.Completed, 0)
			Equal(t, "findings about the client", len(messagesOf(d, "client_limited")), 0)
		})
	}
}

func TestAReplayHasCountersForEachOfItsLanes(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: one, %[2]s, cache: replay, requests: 2}
  - {name: two, %[2]s, cache: replay, requests: 2, concurrency: 2}`, r.simulator("--prefix-cache"), hundredTokens))
	cold, warm := d.Lanes["one/cold"].Incarnations[0].Phases, d.Lanes["one/warm"].Incarnations[0].Phases
	Equal(t, "cold requests", cold[len(cold)-1].Server["requests"], 2)
	Equal(t, "cold hits", cold[len(cold)-1].Server["cached_tokens"], 0)
	AtLeast(t, "warm hits", warm[len(warm)-1].Server["cached_tokens"], 160)
	Says(t, messagesOf(d, "no_counters"), "the cold and the warm requests of a replay overlap")
}
