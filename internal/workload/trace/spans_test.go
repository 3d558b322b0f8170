package trace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// plainSpan runs between two seconds of a minute.
func plainSpan(id, parent string, start, end int, attributes string) string {
	return fmt.Sprintf(`{"span_id": %q, "parent_span_id": %q, "start_time": "2026-01-05T09:00:%02d.000000",
		"end_time": "2026-01-05T09:00:%02dZ", "attributes": {%s}}`, id, parent, start, end, attributes)
}

func plainSpans(spans ...string) string {
	return `{"trace_id": "t", "spans": [` + strings.Join(spans, ",") + "]}"
}

func usage(input int) string {
	return fmt.Sprintf(`"gen_ai.usage.input_tokens": %d, "gen_ai.usage.output_tokens": 5`, input)
}

func said(messages string) string {
	return `"gen_ai.usage.output_tokens": 5, "gen_ai.input.messages": ` + string(jsonobject.Encode(messages))
}

func TestSpansBecomeTrees(t *testing.T) {
	first := plainSpan("1", "", 0, 2, usage(100))
	last := plainSpan("9", "", 20, 22, usage(150))
	helper := `"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper", ` + usage(9000)
	answered := `"gen_ai.response.id": "r", ` + usage(100)
	asks := func(question string) string { return said(`[{"role": "user", "content": "` + question + `"}]`) }
	for name, c := range map[string]struct{ trace, tree string }{
		"out of order": {plainSpans(last, first), "100>5 18s 150>5"},
		"a tool is think time": {
			plainSpans(first, plainSpan("2", "1", 3, 9, `"gen_ai.operation.name": "execute_tool"`), last),
			"100>5 18s 150>5",
		},
		"a named agent": {
			plainSpans(first, plainSpan("a", "", 3, 15, helper), plainSpan("2", "a", 4, 6, usage(120)),
				plainSpan("3", "a", 7, 9, usage(140)), last),
			"100>5 (2s 120>5 1s 140>5) 11s 150>5",
		},
		"one call seen by two layers": {plainSpans(first, plainSpan("2", "1", 0, 1, usage(100))), "100>5"},
		"one call reported twice": {
			plainSpans(plainSpan("1", "", 0, 2, answered), plainSpan("2", "", 0, 2, answered)), "100>5",
		},
		"a parent that only led to it": {plainSpans(first, plainSpan("2", "1", 3, 4, usage(120))), "100>5 1s 120>5"},
		"fan out and in": {
			plainSpans(plainSpan("1", "", 0, 1, asks("plan")), plainSpan("2", "", 2, 5, asks("do this")),
				plainSpan("3", "", 3, 6, asks("and do that")), plainSpan("4", "", 8, 9, asks("sum it all up"))),
			"4>5 (1s 5>5) (2s 6>5) 2s 7>5",
		},
		"messages that a collector cut": {plainSpans(plainSpan("1", "", 0, 1, said(`[{"ro`)+", "+usage(50))), "50>5"},
	} {
		Equal(t, name, fmt.Sprint(played(t, "t.json", c.trace, "").Trees), "["+c.tree+"]")
	}
}

func TestACollectorsExportJoinsTracesByConversation(t *testing.T) {
	const line = `{"resourceSpans": [{"resource": {}}, {"resource": {}, "scopeSpans": [{"scope": {}, "spans": [{` +
		`"traceId": "%d", "spanId": "1", "startTimeUnixNano": "17000000%d000000000", ` +
		`"endTimeUnixNano": "17000000%d500000000", "attributes": [` +
		`{"key": "gen_ai.conversation.id", "value": {"stringValue": "%s"}}, ` +
		`{"key": "gen_ai.request.temperature", "value": {"doubleValue": 0.5}}, ` +
		`{"key": "gen_ai.usage.output_tokens", "value": {"intValue": "7"}}, ` +
		`{"key": "gen_ai.input.messages", "value": {"arrayValue": {"values": [{"kvlistValue": {"values": [` +
		`{"key": "role", "value": {"stringValue": "user"}}, {"key": "content", "value": {"stringValue": "%s"}}` +
		`]}}]}}}]}]}]}]}` + "\n"
	content := fmt.Sprintf(line, 1, 10, 10, "c", "read this") + fmt.Sprintf(line, 2, 12, 12, "d", "other") +
		fmt.Sprintf(line, 3, 13, 13, "c", "read this too")
	for _, name := range []string{"t.json", "t.jsonl"} {
		p := played(t, name, content, `, "timed": true`)
		Equal(t, name, fmt.Sprint(p.Trees, p.Cases[1].ArrivalUs), "[5>7 2.5s 6>7 4>7] 2000000")
		Equal(t, "the fields", p.Requests[1].BodyJson, `{"temperature":0.5}`)
	}
}

func TestEachSpellingOfMessagesGivesTheSameChat(t *testing.T) {
	const tools = `[{"type": "function", "name": "ls", "parameters": {}}]`
	for name, attributes := range map[string]string{
		"the conventions": `"gen_ai.system_instructions": "[{\"type\": \"text\", \"content\": \"Be brief\"}]", ` + said(
			`[{"role": "user", "parts": [{"type": "text", "content": "List"}]},
			{"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "ls", "arguments": {"a":1}}]},
			{"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": "x"}]}]`),
		"OpenAI": said(`[{"role": "system", "content": "Be brief"}, {"role": "user", "content": "List"},
			{"role": "assistant", "content": null,
			 "tool_calls": [{"id": "1", "function": {"name": "ls", "arguments": "{\"a\":1}"}}]},
			{"role": "tool", "tool_call_id": "1", "content": "x"}]`),
		"Anthropic": `"gen_ai.system_instructions": "Be brief", ` + said(
			`[{"role": "user", "content": [{"type": "text", "text": "List"}]},
			{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "ls", "input": {"a":1}}]},
			{"role": "user", "content": [
			 {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "x"}]}]}]`),
		"numbered": strings.ReplaceAll(`"@0.role": "system", "@0.content": "Be brief", "@1.role": "user",
			"@1.content": "List", "@2.role": "assistant", "@2.tool_calls.0.id": "1", "@2.tool_calls.0.name": "ls",
			"@2.tool_calls.0.arguments": "{\"a\":1}", "@3.role": "tool", "@3.tool_call_id": "1", "@3.content": "x"`,
			"@", "gen_ai.prompt."),
	} {
		trace := plainSpans(plainSpan("1", "", 0, 1, attributes+`, "gen_ai.tool.definitions": `+tools))
		sent := played(t, "t.json", trace, "").Requests[0]
		got := ""
		for _, m := range sent.Messages {
			got += m.Role + m.ToolCallId + ":" + m.Content
			for _, c := range m.ToolCalls {
				got += c.Id + c.Name + c.Arguments
			}
			got += " "
		}
		Equal(t, name, got, `system:Be brief user:List assistant:1ls{"a":1} tool1:x `)
		Equal(t, name, sent.BodyJson, `{"tools":[{"type":"function","function":{"name":"ls","parameters":{}}}]}`)
	}
}

func TestRecordedMessagesStateWhatACacheWouldFind(t *testing.T) {
	document := strings.Repeat("word ", 300)
	asks := func(question string) string { return `{"role": "user", "content": "` + document + question + `"}` }
	const more = `, {"role": "assistant", "content": "So."}, {"role": "user", "content": "Why?"}`
	p := played(t, "t.json", plainSpans(
		plainSpan("1", "", 0, 1, said("["+asks("Who?")+"]")), plainSpan("2", "", 2, 3, said("["+asks("Who?")+more+"]")),
		plainSpan("3", "", 4, 5, said("["+asks("When and where was that?")+"]")),
		plainSpan("4", "", 6, 7, said("["+asks("Who?")+"]")),
	), "")
	stated, found := p.Reusable()
	AtLeast(t, "the stated tokens", stated, found)
	Near(t, "stated over found", float64(stated)/float64(found), 1, 0.01)
}

func TestBadSpansAreRefused(t *testing.T) {
	good := plainSpan("1", "", 0, 1, usage(9))
	asks := plainSpan("1", "", 0, 1, said(`[{"role": "user", "content": "Hi"}]`))
	for _, c := range []struct{ trace, settings, want string }{
		{plainSpans(plainSpan("1", "2", 0, 1, usage(9)), plainSpan("2", "1", 0, 1, "")), "", "its spans loop"},
		{plainSpans(plainSpan("1", "1", 0, 1, usage(9))), "", "among its own parents"},
		{plainSpans(good, plainSpan("2", "", 5, 1, "")), "", "t.json:1: spans[1]: the span's end_time is before"},
		{plainSpans(`{"span_id": "1", "attributes": {}}`), "", "needs start_time"},
		{plainSpans(plainSpan("", "", 0, 1, "")), "", "needs a trace_id and a span_id"},
		{plainSpans(plainSpan("1", "", 0, 1, usage(-1))), "", "gen_ai.usage.input_tokens is"},
		{plainSpans(plainSpan("1", "", 0, 1, `"http.route": "/"`)), "", "no request to a model"},
		{plainSpans(good)[:90], "", "not valid JSON"},
		{plainSpans(asks), `, "scale": 0.5`, "recorded messages"},
	} {
		Says(t, fmt.Sprint(over(t, "t.json", c.trace, c.settings).Problems()), c.want)
	}
}
