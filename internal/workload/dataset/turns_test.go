package dataset

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

// rounds gives what each request of the first case adds to the one before, when the server always gives one answer.
// A call is written id=name(arguments), and a result id:text.
func rounds(t *testing.T, h *plugintest.Harness, answer *plugins.Answer) string {
	t.Helper()
	var added []string
	sent := 0
	for _, turn := range h.Play(h.Cases(1, 1)[0], func(*plugins.Request) *plugins.Answer { return answer }) {
		var messages []string
		for _, message := range turn.Request.Messages[sent:] {
			messages = append(messages, spellMessage(t, message))
		}
		added = append(added, strings.Join(messages, " "))
		sent = len(turn.Request.Messages)
	}
	return strings.Join(added, " | ")
}

func spellMessage(t *testing.T, message *plugins.Message) string {
	t.Helper()
	var extra struct {
		CallID string `json:"tool_call_id"`
		Calls  []struct {
			ID, Type string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	if message.ExtraJson != "" {
		Must(t, json.Unmarshal([]byte(message.ExtraJson), &extra))
	}
	spelled := cases.TextOf(message)
	for _, call := range extra.Calls {
		Equal(t, "a call's type and role", call.Type+" "+message.Role, "function assistant")
		spelled += fmt.Sprintf("%s=%s(%s)", call.ID, call.Function.Name, call.Function.Arguments)
	}
	if message.Role == tool {
		return extra.CallID + ":" + spelled
	}
	return spelled
}

func TestEachRoundOfToolCallsIsReplayed(t *testing.T) {
	round := func(id string) string {
		return fmt.Sprintf(`{"role": "assistant", "content": null, "tool_calls": [{"id": %q, "type": "function",
			"function": {"name": "f", "arguments": "{}"}}]},
			{"role": "tool", "tool_call_id": %[1]q, "content": "r"},`, id)
	}
	const (
		question = `{"role": "user", "content": "q"},`
		answer   = `{"role": "assistant", "content": "done"}`
		parallel = `{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"x": 1}}},
			{"name": "g"}]}, {"role": "tool", "content": "1"}, {"role": "tool", "content": "2"},`
		shareGPT = `{"from": "human", "value": "q"},
			{"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\":1}}"},
			{"from": "observation", "value": "r"}, {"from": "gpt", "value": "done"}`
		legacy = `{"role": "assistant", "content": "calling", "function_call": {"name": "f", "arguments": "{}"}},
			{"role": "function", "name": "f", "content": "r"},`
	)
	threeCalls := question + round("a") + round("b") + round("c") + answer
	for _, c := range []struct{ messages, settings, want string }{
		{threeCalls, "", "q | a=f({}) a:r | b=f({}) b:r | c=f({}) c:r"},
		{threeCalls, `, "turns": "once"`, "q a=f({}) a:r b=f({}) b:r c=f({}) c:r"},
		{threeCalls, `, "turns": "first"`, "q"},
		{question + round("a") + answer + "," + question + answer, "", "q | a=f({}) a:r | live q"},
		{strings.TrimSuffix(question+round("a"), ","), `, "turns": "each"`, "q | a=f({}) a:r"},
		{question + parallel + answer, "", `q | call00001=f({"x":1})call00002=g({}) call00001:1 call00002:2`},
		{shareGPT, "", `q | call00001=f({"x":1}) call00001:r`},
		{question + legacy + answer, "", "q | calling r"},
	} {
		h := over(t, "d.json", `{"messages": [`+c.messages+"]}", c.settings)
		Equal(t, c.messages+c.settings, rounds(t, h, &plugins.Answer{Text: []byte("live")}), c.want)
	}
	for _, unknownForm := range []string{
		`{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}`,
		`{"role": "function_call", "content": "f(1)"}`,
		`{"role": "assistant", "tool_calls": [null]}`,
	} {
		h := over(t, "d.json", `{"messages": [`+question+unknownForm+"]}", "")
		Says(t, fmt.Sprint(h.Problems()), string(errToolForm))
	}
}

func TestTheContextGrowsWhereAnAnswerCannotBeQuoted(t *testing.T) {
	const (
		recording = `{"conversations": [{"from": "human", "value": "one"}, {"from": "gpt", "value": "recorded"},
			{"from": "human", "value": "two"}]}`
		questions = `{"turns": ["one", "two"]}`
	)
	onlyThinks := &plugins.Answer{Text: []byte("\n"), Reasoning: []byte("thinking"), FinishReason: "length"}
	for _, c := range []struct {
		record string
		answer *plugins.Answer
		want   string
	}{
		{recording, onlyThinks, "one | recorded two"},
		{questions, onlyThinks, "one | thinking two"},
		{questions, &plugins.Answer{Text: []byte("live"), Reasoning: []byte("thinking")}, "one | live two"},
		{recording, &plugins.Answer{ToolCalls: []*plugins.ToolCall{{Id: "a", Name: "f"}}}, "one | recorded two"},
	} {
		Equal(t, c.record, rounds(t, over(t, "d.json", c.record, ""), c.answer), c.want)
	}
}

func TestQuestionsAndAnswersThatAlternate(t *testing.T) {
	const record = `{"data": ["one", "a first answer", "two", "a second answer"]}`
	const asMessages = `, "columns": {"messages": "data"}`
	Equal(t, "replayed", replayed(over(t, "d.json", record, asMessages)), "one | one live two")
	Equal(t, "as recorded", replayed(over(t, "d.json", record, asMessages+`, "history": "recorded"`)),
		"one | one a first answer two")
	Equal(t, "notes", len(over(t, "d.json", record, asMessages).Shape().Notes), 0)

	const asTurns = `, "columns": {"turns": "data"}`
	Says(t, fmt.Sprint(over(t, "d.json", record, asTurns).Shape().Notes), "4 times as long", "{messages: data}")
	Equal(t, "notes on questions", len(over(t, "d.json", `{"data": ["one", "two"]}`, asTurns).Shape().Notes), 0)
	Says(t, fmt.Sprint(over(t, "d.json", `{"messages": ["a", "b"]}`, "").Problems()),
		"{messages: messages} reads them as questions and answers", "{turns: messages} as questions alone")
}
