package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var newerAPIs = []string{"messages", "responses"}

const apiCases = `{"id": "system", "system": "You answer briefly.", "prompt": "Name a red fruit.", "max_tokens": 3}
{"id": "turns", "turns": ["What is the capital of Japan?", "And of France?"], "max_tokens": 3}`

// checkAPIsAgreeWithChat sends the same cases through each API of an arm, and returns the rows of the newer ones. Chat
// goes first, so a prefix cache has their prompts.
func checkAPIsAgreeWithChat(r *rig, armKeys string) (newer []row) {
	r.write("cases.jsonl", apiCases)
	r.submit(0, r.plan(`
arms: [{name: a, %s, request: {temperature: 0}}]
blocks: 1
lanes:
  - &chat {name: chat, workload: {use: dataset, with: {path: cases.jsonl}}, cache: as_is, warmup: 0}
  - {<<: *chat, name: messages, endpoint: messages}
  - {<<: *chat, name: responses, endpoint: responses}`, armKeys))
	work := map[string]string{}
	for _, row := range r.rows() {
		Equal(r, "a row of "+row.Lane+" is complete and timed", row.OK && row.TTFT != nil, true)
		work[row.Lane] += fmt.Sprintf("%s %d: %d and %d tokens, %s, %q\n",
			row.CaseID, row.Turn, *row.PromptTokens, *row.CompletionTokens, row.FinishReason, row.Answer)
		if row.Lane != "chat" {
			newer = append(newer, row)
		}
	}
	Equal(r, "rows of chat", strings.Count(work["chat"], "\n"), 3)
	for _, api := range newerAPIs {
		SameText(r, "the work of "+api, work[api], work["chat"])
	}
	return newer
}

// checkAllButTheLastTokensAreCached allows for a cache of whole blocks.
func checkAllButTheLastTokensAreCached(r *rig, rows []row, blockTokens int) {
	for _, row := range rows {
		Equal(r, "cached tokens on "+row.Lane, *row.CachedTokens, (*row.PromptTokens-1)/blockTokens*blockTokens)
	}
}

// checkIgnoreEOS asks for more tokens than a trained model's answer has, on each of the newer APIs.
func checkIgnoreEOS(r *rig, armKeys string, heeded map[string]bool) {
	r.write("cases.jsonl", `{"prompt": "What is the capital of Japan?", "max_tokens": 10}`)
	d := r.submit(0, r.plan(`
arms: [{name: a, %s, request: {temperature: 0}}]
blocks: 1
lanes:
  - &lane
    name: messages
    endpoint: messages
    workload: {use: dataset, with: {path: cases.jsonl, ignore_eos: true}}
    cache: as_is
    warmup: 0
  - {<<: *lane, name: responses, endpoint: responses}`, armKeys))
	for _, api := range newerAPIs {
		tokens := d.Lanes[api].Arms["A"].Metrics["completion_tokens"].Mean
		Equal(r, "the length is fixed on "+api, tokens == 10, heeded[api])
		warned := strings.Contains(fmt.Sprint(d.Warnings), "ignore_eos ("+api+")")
		Equal(r, "a warning names ignore_eos on "+api, warned, !heeded[api])
	}
}

func TestAPIsExampleOnTheSimulator(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.example("apis", "output_tokens=2")...)
	Equal(t, "simulated", d.Simulated, true)
	Omits(t, d.Warnings, "left out", "estimated")
	for _, api := range newerAPIs {
		metrics := d.Lanes[api].Arms["A"].Metrics
		for _, name := range []string{"prompt_tokens", "completion_tokens", "cached_tokens"} {
			Equal(t, name+" on "+api, metrics[name].Max, d.Lanes["chat"].Arms["A"].Metrics[name].Max)
		}
	}
}

func TestToolsReasoningAndTheCanaryOnTheNewerAPIs(t *testing.T) {
	for _, api := range newerAPIs {
		t.Run(api, func(t *testing.T) {
			r := newRig(t)
			r.write("cases.jsonl",
				`{"prompt": "Look it up.", "tools": [{"type": "function", "function": {"name": "f"}}]}`)
			d := r.submit(0, r.plan(`
arms: [{name: a}, {name: b}]
server: {command: '%s --token-gap 0s --reasoning-tokens 3'}
blocks: 1
lanes: [{name: l, endpoint: %s, workload: {use: dataset, with: {path: cases.jsonl}}, warmup: 0}]`, sim, api))
			for _, row := range r.rows() {
				Equal(t, "finish reason", row.FinishReason, "tool_calls")
				Equal(t, "completion tokens", *row.CompletionTokens, 5)
			}
			Equal(t, "requests with reasoning", d.Lanes["l"].Arms["A"].Metrics["reasoning_ttft"].Count, 2)
			Equal(t, "the canary's right answers", guardOn(d, "B", "canary/facts", "pass_rate").Baseline, 1)
		})
	}
}

func TestAServerWithoutTheAPIIsNotMeasured(t *testing.T) {
	r := newRig(t)
	server := &mock{}
	plan := r.ok("bench", "--print-plan", "--url", server.serve(t), "--endpoint", "/v1/responses")
	d := r.submit(4, r.write("plan.yaml", seeded(plan)))
	Says(t, messagesOf(d, "launch_failed"), "/v1/responses", "does not serve endpoint: responses")
	Equal(t, "rows", len(r.rows("--all")), 0)
}
