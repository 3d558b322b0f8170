package trace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// spanCase has no note if it names none.
type spanCase struct{ trace, trees, note string }

func checkSpans(t *testing.T, table map[string]spanCase) {
	t.Helper()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			Equal(t, "trees", fmt.Sprint(played(t, "t.json", c.trace, `, "timed": true`).Trees), "["+c.trees+"]")
			notes := over(t, "t.json", c.trace, "").Shape().Notes
			Equal(t, fmt.Sprint("has notes: ", notes), len(notes) > 0, c.note != "")
			Says(t, fmt.Sprint(notes), c.note)
		})
	}
}

// inTurn has a span of one second for each set of attributes, with no time between them.
func inTurn(attributes ...string) string {
	var spans []string
	for i, a := range attributes {
		spans = append(spans, plainSpan(fmt.Sprint(i), "", i, i+1, a))
	}
	return plainSpans(spans...)
}

// wordy is a prompt of five bytes a word, with other parts after it. As text, it counts as 3 tokens more than words.
func wordy(words, inputTokens int, parts string) string {
	const layout = `[{"role": "user", "parts": [{"type": "text", "content": %q}%s]}]`
	messages := said(fmt.Sprintf(layout, strings.Repeat("word ", words), parts))
	return fmt.Sprintf(`"gen_ai.usage.input_tokens": %d, %s`, inputTokens, messages)
}

func TestTextThatFallsShortBecomesRandomWords(t *testing.T) {
	const replaced = "incomplete or malformed are replaced"
	tools := `, "gen_ai.tool.definitions": [{"name": "ls", "description": "` + strings.Repeat("x", 4000) + `"}]`
	checkSpans(t, map[string]spanCase{
		"cut":                      {inTurn(wordy(50, 2000, "")), "2000>5", replaced},
		"no content":               {inTurn(wordy(0, 2000, "")), "2000>5", replaced},
		"dense text":               {inTurn(wordy(400, 1000, "")), "403>5", ""},
		"an image":                 {inTurn(wordy(400, 1000, `, {"type": "blob"}`)), "1000>5", replaced},
		"a missing system message": {inTurn(wordy(9, 509, ""), wordy(900, 1400, "")), "509>5 1400>5", "other calls"},
		"another model's is whole": {
			inTurn(wordy(9, 509, ""), wordy(900, 1400, "")+`, "gen_ai.request.model": "b"`), "509>5 903>5", replaced,
		},
	})
	sent := played(t, "t.json", inTurn(wordy(9, 1000, "")+tools), "").Requests[0]
	Says(t, sent.BodyJson, `"name":"ls"`)
}

func TestCachedTokensAreAddedWhereTheyAreKeptApart(t *testing.T) {
	cached := func(input int, name string, tokens int) string {
		return fmt.Sprintf(`%s, "gen_ai.usage.cache_%sinput_tokens": %d`, usage(input), name, tokens)
	}
	const added = "so those are added"
	first := cached(6, "creation_", 200)
	checkSpans(t, map[string]spanCase{
		"included":           {inTurn(cached(300, "read.", 200)), "300>5", "with no messages"},
		"only the sum shows": {inTurn(cached(90, "read.", 80) + ", " + cached(90, "creation.", 70)), "240>5", added},
		"another call shows": {inTurn(first, cached(300, "read_", 200)), "206>5 500>5", added},
		"another provider": {
			inTurn(first, cached(300, "read_", 200)+`, "gen_ai.system": "b"`), "206>5 300>5", added,
		},
	})
}

func TestACallThatSeveralSpansReportIsSentOnce(t *testing.T) {
	const noText = "with no messages"
	const id = `, "gen_ai.response.id": "r"`
	outer := plainSpan("o", "", 0, 20, usage(100)+id)
	inner := func(parent string, start, end int, attributes string) string {
		return plainSpan(fmt.Sprint("i", start), parent, start, end, attributes)
	}
	between := func(attributes string) string { return plainSpan("b", "o", 0, 20, attributes) }
	tool := between(`"gen_ai.operation.name": "execute_tool"`)
	worded := plainSpan("o", "", 0, 20, wordy(80, 100, ""))
	checkSpans(t, map[string]spanCase{
		"a span between": {plainSpans(inner("b", 1, 19, usage(100)), between(""), outer), "100>5", noText},
		"a late child":   {plainSpans(outer, inner("o", 1, 21, usage(100))), "100>5", noText},
		"a tool's call":  {plainSpans(outer, tool, inner("b", 1, 9, usage(50))), "100>5 &(50>5)", noText},
		"one response":   {plainSpans(outer, inner("", 1, 30, usage(100)+id)), "100>5", "the response id"},
		"an id reused":   {plainSpans(outer, inner("", 20, 30, usage(120)+id)), "100>5 120>5", noText},
		"an id shared": {
			plainSpans(outer, inner("", 1, 9, `"gen_ai.usage.input_tokens": 50, "gen_ai.usage.output_tokens": 7`+id)),
			"100>5 &(50>7)", noText,
		},
		"outer messages": {plainSpans(worded, between(usage(100)), inner("b", 1, 19, usage(100))), "83>5", ""},
		"around a loop": {
			plainSpans(worded, inner("o", 1, 5, usage(100)), inner("o", 6, 9, usage(140))), "100>5 1s 140>5", noText,
		},
	})
}

func TestASpanThatUsesAModelIsSentOrNoted(t *testing.T) {
	first := wordy(20, 20, "")
	named := func(operation string) string {
		return inTurn(first, fmt.Sprintf(`"gen_ai.operation.name": %q, %s`, operation, wordy(40, 40, "")))
	}
	const counted = `"llm.model_name": "m", "llm.token_count.prompt": 90, "llm.token_count.completion": 7`
	checkSpans(t, map[string]spanCase{
		"capitals":      {named("Chat"), "23>5 43>5", ""},
		"responses":     {named("responses"), "23>5 43>5", ""},
		"a wrapper":     {named("invoke_agent"), "23>5", ""},
		"unknown":       {named("rerank"), "23>5", "rerank"},
		"OpenInference": {inTurn(`"openinference.span.kind": "LLM", ` + counted), "90>7", "with no messages"},
		"its wrapper":   {inTurn(first, `"openinference.span.kind": "AGENT", `+counted), "23>5", ""},
		"only a total":  {inTurn(first, `"llm.usage.total_tokens": 9`), "23>5", "neither readable messages"},
		"no model":      {inTurn(first, `"gen_ai.operation.name": "retrieval"`), "23>5", ""},
	})
	onlyUnknown := inTurn(`"gen_ai.operation.name": "rerank", ` + counted)
	Says(t, fmt.Sprint(over(t, "t.json", onlyUnknown, "").Problems()), "rerank")
}

func TestSpansAreGroupedIntoSessions(t *testing.T) {
	in := func(conversation string, input int) string {
		return fmt.Sprintf(`"gen_ai.conversation.id": %q, %s`, conversation, usage(input))
	}
	ofProcess := func(first, second string) string {
		const layout = `{"resourceSpans": [{"resource": {"attributes": {"session.id": "s"}}, "scopeSpans": [{"spans": [
			{"trace_id": "a", %s, {"trace_id": "b", %s]}]}]}`
		return fmt.Sprintf(layout, plainSpan("1", "", 0, 1, first)[1:], plainSpan("1", "", 1, 2, second)[1:])
	}
	checkSpans(t, map[string]spanCase{
		"two in a trace": {
			inTurn(in("a", 100), in("b", 150), in("a", 200)), "100>5 (150>5) 200>5", "further conversations",
		},
	})
	Equal(t, "by resource", len(played(t, "t.json", ofProcess(usage(100), usage(200)), "").Trees), 1)
	Equal(t, "by span", len(played(t, "t.json", ofProcess(in("a", 100), in("b", 200)), "").Trees), 2)
}

func TestWhatAServerCannotTakeIsLeftOutWithANote(t *testing.T) {
	const image = `{"type": "image", "source": {"data": "AAAA"}}`
	const words = `{"type": "text", "text": "x"}`
	for _, c := range []struct{ result, tools, sent, note string }{
		{words + "," + image, "", "x", "a tool result's part of type image"},
		{image + "," + words, "", "x", "a tool result's part of type image"},
		{`{"type":"file"}`, "", `[{"type":"file"}]`, ""},
		{words, `{"type": "web_search"}`, "x", "tool of type web_search"},
		{words, `{"type": "web_search_20250305", "name": "web_search"}`, "x", "tool of type web_search_20250305"},
	} {
		trace := inTurn(said(`[{"role": "user", "content": [{"type": "tool_result", "content": [`+c.result+`]}]}]`) +
			`, "gen_ai.tool.definitions": [` + c.tools + "]")
		sent := played(t, "t.json", trace, "").Requests[0]
		Equal(t, "what is sent", sent.Messages[0].Content+sent.BodyJson, c.sent)
		Says(t, fmt.Sprint(over(t, "t.json", trace, "").Shape().Notes), c.note)
	}
}
