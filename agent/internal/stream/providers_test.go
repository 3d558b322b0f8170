package stream

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func event(ms int64, fields string) arrival { return arrival{ms, "data: {" + fields + "}\n\n"} }

// texts sends each piece in a chunk of its own, 10 ms apart.
func texts(pieces ...string) (arrivals []arrival) {
	for i, piece := range pieces {
		arrivals = append(arrivals, delta(int64(10+10*i), `"content": `+strconv.Quote(piece)))
	}
	return arrivals
}

func figure(row *pb.Row, name string) string {
	return fmt.Sprintf("%.4g", metric.Find(name).Of(metric.Request{Row: row}))
}

func TestThinkingInTheTextIsReasoning(t *testing.T) {
	for _, c := range []struct{ chunks, reasoning, text, visibleTTFT string }{
		{"<think>~7~</think>~42", "7", "42", "0.04"},
		{"\n<~thi~nk>7</~think~>4~2", "7", "42", "0.05"},
		{"7~</think>~\n\n~42", "7", "\n\n42", "0.03"},
		{"<think>~7~8", "78", "", "NaN"},
		{"<think>~a </reasoning> b</think>~42", "a </reasoning> b", "42", "0.03"},
		{"<seed:think>7</seed:think>42", "7", "42", "0.01"},
		{"[THINK]~7~[/THINK]~42", "7", "42", "0.04"},
		{"◁think▷~7~◁/think▷~42", "7", "42", "0.04"},
		{"<thought>~7~</thought>~42", "7", "42", "0.04"},
		{"<|channel|>analysis<|message|>~7~<|end|><|start|>assistant<|channel|>final<|message|>~42", "7", "42", "0.04"},
		{"Use <think> and ~</think>.", "", "Use <think> and </think>.", "0.01"},
		{"End with `</think>`.", "", "End with `</think>`.", "0.01"},
		{"a~</reasoning>b", "", "a</reasoning>b", "0.01"},
		{"<thinker>~a < b", "", "<thinker>a < b", "0.01"},
	} {
		row, answer := play(append(texts(strings.Split(c.chunks, "~")...), finish(100, "stop", 4))...)
		Equal(t, c.chunks+": reasoning", string(answer.Reasoning), c.reasoning)
		Equal(t, c.chunks+": text", string(answer.Text), c.text)
		Equal(t, c.chunks+": visible_ttft", figure(row, "visible_ttft"), c.visibleTTFT)
		Equal(t, c.chunks+": ttft", figure(row, "ttft"), "0.01")
		Equal(t, c.chunks+": has reasoning_ttft", row.FirstReasoningUs != nil, c.reasoning != "")
	}
}

func TestOutputIsEqualWithAndWithoutAReasoningParser(t *testing.T) {
	raw, _ := play(append(texts("<think>\n", "7\n", "</think>\n\n", "42"), finish(50, "stop", 4))...)
	for answer, equal := range map[string]bool{"42": true, "43": false} {
		parsed, _ := play(delta(20, `"reasoning": "7"`), delta(40, `"content": "`+answer+`"`), finish(50, "stop", 4))
		Equal(t, "equal to "+answer, string(raw.OutputSha256) == string(parsed.OutputSha256), equal)
	}
}

func TestOutputInEachKnownShape(t *testing.T) {
	for fields, want := range map[string]string{
		`"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "r"}]}]`:                  "r|",
		`"content": [{"type": "thinking", "thinking": "r"}, {"type": "text", "text": "a"}, "b"]`:          "r|ab",
		`"content": {"type": "text", "text": "a"}`:                                                        "|a",
		`"reasoning": "r", "reasoning_details": [{"type": "reasoning.text", "text": "r"}]`:                "r|",
		`"reasoning": null, "reasoning_details": [{"type": "reasoning.summary", "summary": "r"}]`:         "r|",
		`"content": "a", "thinking_blocks": [{"type": "thinking", "signature": "s"}], "reasoning": "r"`:   "r|a",
		`"content": "a", "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}], "audio": 0`: "|a",
		`"thinking": "r"`: "r|", `"refusal": "no"`: "|no",
		`"function_call": {"name": "f", "arguments": "{}"}`:                 "|f{}",
		`"tool_calls": [{"function": {"name": "f", "arguments": {"a":1}}}]`: `|f{"a":1}`,
	} {
		row, answer := play(delta(5, fields), finish(10, "stop", 2))
		got := string(answer.Reasoning) + "|" + string(answer.Text)
		for _, call := range answer.ToolCalls {
			got += call.Name + call.Arguments
		}
		Equal(t, fields, got, want)
		Equal(t, fields+": ttft", figure(row, "ttft"), "0.005")
		Equal(t, fields+": unread", row.UnreadField.GetPath(), "")
	}
}

func TestTextInAnUnknownPlaceIsNamed(t *testing.T) {
	const (
		role = `"choices": [{"delta": {"role": "assistant", "content": ""}}]`
		text = `"choices": [{"delta": {"content": "a"}}]`
	)
	for _, c := range []struct {
		events []string
		want   string
	}{
		{[]string{`"choices": [{"delta": {"musing": "r"}}]`, text}, "choices.delta.musing untimed"},
		{
			[]string{`"choices": [{"delta": {"content": [{"type": "new", "new": "r"}]}}]`},
			"choices.delta.content.new untimed",
		},
		{[]string{`"choices": [{"reasoning": "r", "delta": {}}]`, text}, "choices.reasoning untimed"},
		{[]string{`"token": {"text": "r"}`, `"token": {"text": "s"}`, text}, "token.text untimed"},
		{[]string{`"choices": [{"delta": {"content": "a", "musing": "r"}}]`}, "choices.delta.musing"},
		{[]string{`"choices": [{"text": "a"}, {"text": "b"}]`}, "choices[1]"},
		{[]string{`"provider": "p", ` + role, `"provider": "p", ` + role, `"provider": "p", ` + text}, ""},
		{[]string{text, `"choices": [{"index": 1, "text": "b", "finish_reason": "stop"}]`}, "choices[1] untimed"},
		{[]string{text, `"choices": [{"index": 1, "text": "b"}]`}, ""},
		{[]string{`"worker": "w", "choices": []`, text}, ""},
		{[]string{`"choices": [{"content_filter_results": {"hate": {"severity": "safe"}}}]`, text}, ""},
		{[]string{`"obfuscation": "x", ` + role, `"obfuscation": "y", ` + role, text}, ""},
	} {
		var arrivals []arrival
		for _, fields := range c.events {
			arrivals = append(arrivals, event(1, fields))
		}
		row, _ := play(append(arrivals, finish(2, "stop", 2))...)
		got := row.UnreadField.GetPath()
		if row.UnreadField.GetUntimed() {
			got += " untimed"
		}
		Equal(t, fmt.Sprint(c.events), got, c.want)
	}
}

func TestOnlyNaturalEndsAndTheLimitComplete(t *testing.T) {
	for reason, want := range map[string]string{
		"stop": "stop", "end_turn": "end_turn", "STOP": "STOP", "tool_calls": "tool_calls",
		"length": "length", "MAX_TOKENS": "length",
		"content_filter": "", "repetition": "", "insufficient_system_resource": "", "preempted": "",
	} {
		row, _ := play(token(1), finish(2, reason, 1))
		Equal(t, reason+" completes", row.Ok, want != "")
		Equal(t, "finish reason", row.FinishReason, cmp.Or(want, reason))
		if want == "" {
			Says(t, row.Error, "the finish reason is "+reason)
		}
	}
}

func TestUsageAndStreamAreReconciled(t *testing.T) {
	const details = `"completion_tokens_details": {"reasoning_tokens": 800}`
	for name, c := range map[string]struct{ reasoning, usage, want string }{
		"hidden":     {"", `"completion_tokens": 1000, ` + details, "0.004 1000 800"},
		"summarised": {"In short.", `"completion_tokens": 1000, ` + details, "0.004 1000 800"},
		"streamed": {
			strings.Repeat("why ", 800), `"completion_tokens": 1000, ` + details, "0.004 1000 800",
		},
		"counted apart":         {"", `"completion_tokens": 200, ` + details, "0.004 1000 800"},
		"shown only by a total": {"", `"completion_tokens": 200, "total_tokens": 1010`, "0.004 1000 800"},
		"a total with the cache": {
			"", `"completion_tokens": 200, "total_tokens": 260, "cached_tokens": 50`, "0.004 200 NaN",
		},
		"not accounted for": {"", `"completion_tokens": 1000`, "NaN 1000 NaN"},
		"streamed, and not counted": {
			strings.Repeat("why ", 800), `"completion_tokens": 1000, "reasoning_tokens": 0`, "0.004 1000 NaN",
		},
		"none": {"", `"output_tokens": 200, "reasoning_tokens": 0`, "0.004 200 0"},
	} {
		// Every token takes 4 ms: 800 of reasoning, and then 200 of text.
		arrivals := []arrival{delta(4, `"reasoning": "`+c.reasoning+`"`)}
		for i := range int64(200) {
			arrivals = append(arrivals, delta(3204+4*i, `"content": " abc"`))
		}
		end := `"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 10, ` + c.usage + "}"
		row, _ := play(append(arrivals, event(4000, end))...)
		got := figure(row, "tpot") + " " + figure(row, "completion_tokens") + " " + figure(row, "reasoning_tokens")
		Equal(t, name, got, c.want)
	}
}
