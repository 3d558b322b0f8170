package dataset

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

const inFileOrder = `, "sample": false`

// over serves the workload over gRPC, with a file of the given name and content, and further settings.
func over(t *testing.T, name, content, settings string) *plugintest.Harness {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return plugintest.New(t, Workload(dir), fmt.Sprintf(`{"path": %q%s}`, name, settings))
}

func textOf(r *plugins.Request) string {
	parts := []string{r.Prompt}
	for _, m := range r.Messages {
		parts = append(parts, cases.TextOf(m))
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// replayed gives the text of each request of the first case, when the server always answers "live".
func replayed(h *plugintest.Harness) string {
	var requests []string
	answer := func(*plugins.Request) *plugins.Answer { return &plugins.Answer{Text: []byte("live")} }
	for _, turn := range h.Play(h.Cases(1, 1)[0], answer) {
		requests = append(requests, textOf(turn.Request))
	}
	return strings.Join(requests, " | ")
}

func TestFormsGiveTheSameCases(t *testing.T) {
	const (
		first    = `{"id": "a", "prompt": "one, é", "max_tokens": 5}`
		second   = `{"id": "b", "prompt": "two", "max_tokens": 6}`
		messages = `"messages": [{"role": "user", "content": "one, é"}], "max_tokens": 5`
		batch    = `{"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {` + messages + `}}
			{"custom_id": "b", "url": "/v1/completions", "body": {"prompt": "two", "max_completion_tokens": 6}}`
		rows = "a,\"one, é\",5\nb,two,6\n"
	)
	for name, c := range map[string]struct{ content, settings string }{
		"plain.jsonl":    {first + "\n" + second + "\n", ""},
		"saved.jsonl":    {"\uFEFF" + first + "\r\n\r\n" + second, ""},
		"list.json":      {"[\n" + first + ",\n" + second + "\n]", ""},
		"messages.jsonl": {`{"id": "a", ` + messages + "}\n" + second, ""},
		"batch.jsonl":    {batch, ""},
		"plain.csv":      {"id,prompt,max_tokens\n" + rows, ""},
		"excel.csv":      {"\uFEFFOur prompts;;\r\n\r\nID;Prompt;Max_Tokens\r\na;one, é;5\r\n;;\r\nb;two;6\r\n", ""},
		"columns.csv":    {"key,question,max_tokens\n" + rows, `, "columns": {"id": "key", "prompt": "question"}`},
	} {
		got := ""
		for _, c := range over(t, name, c.content, c.settings+inFileOrder).Cases(1, 10) {
			got += fmt.Sprint(c.Id, "|", textOf(c.Request), "|", c.Request.MaxTokens, ";")
		}
		Equal(t, name, got, "a|one, é|5;b|two|6;")
	}
}

func TestABadRecordIsReportedWithItsLine(t *testing.T) {
	const good = `{"id": 1, "prompt": "a"}` + "\n"
	for record, cause := range map[string]string{
		`{"prompt": `:                                     "not valid JSON",
		`{"text": "b"}`:                                   "the record has no prompt and no messages, only text;",
		`{"id": 2, "text": null}`:                         "the record has no prompt and no messages, only id;",
		`{"messages": [{"role": "user"}]}`:                "message 1: it needs text",
		`{"messages": "[{'role': 'user'}]"}`:              "messages is a list as Python prints it",
		`{"id": 1, "prompt": "b"}`:                        "duplicate id",
		`{"prompt": "b", "max_tokens": -1}`:               "max_tokens is",
		`{"prompt": "b", "expect": {"regex": "("}}`:       "expect regex",
		`{"prompt": [1.5]}`:                               "a prompt is text, or a list",
		`{"prompt": [5, null]}`:                           "a prompt is text, or a list",
		`{"custom_id": 2, "method": "POTS", "body": {}}`:  "method is",
		`{"turns": ["a", 2]}`:                             "turn 2 must be text",
		`{"prompt": "b", "headers": {"X": "\n"}}`:         "the header X holds a line break",
		`{"messages": "b"}`:                               "messages must be a list",
		`{"messages": [{"role": "boss", "content": ""}]}`: "message 1: role is",
		`{"messages": [{"role": "user", "content": 1}]}`:  "message 1: it needs text",
	} {
		Says(t, fmt.Sprint(over(t, "d.jsonl", good+record, "").Problems()), "d.jsonl:2: "+cause)
	}
}

func TestWrongSettings(t *testing.T) {
	for settings, cause := range map[string]string{
		`, "turns": "all"`:               "turns is auto, each, once or first",
		`, "history": "mine"`:            "history is answered or recorded",
		`, "columns": {"system": "sys"}`: "no record of d.csv has",
		`, "columns": {"prompt": "q"}`:   "no header with a column named q",
	} {
		Says(t, fmt.Sprint(over(t, "d.csv", "prompt\nwhy\n", settings).Problems()), cause)
	}
}

func TestTurns(t *testing.T) {
	const (
		shareGPT = `{"conversations": [{"from": "human", "value": "one"}, {"from": "gpt", "value": "recorded"},
			{"from": "human", "value": "two"}, {"from": "gpt", "value": "last"}]}`
		request = `{"system": "sys", "messages": [{"role": "user", "content": "one"},
			{"role": "assistant", "content": "recorded"}, {"role": "user", "content": "two"}]}`
		toolResult = `{"messages": [{"role": "user", "content": "one"}, {"role": "assistant", "tool_calls": []},
			{"role": "tool", "content": "result"}]}`
	)
	for _, c := range []struct{ record, settings, want string }{
		{shareGPT, "", "one | one live two"},
		{shareGPT, `, "history": "recorded"`, "one | one recorded two"},
		{shareGPT, `, "turns": "once"`, "one recorded two"},
		{shareGPT, `, "turns": "first"`, "one"},
		{request, "", "sys one recorded two"},
		{request, `, "turns": "each"`, "sys one | sys one live two"},
		{toolResult, "", "one  result"},
	} {
		Equal(t, c.record+c.settings, replayed(over(t, "d.json", c.record, c.settings)), c.want)
	}
}

func TestASampleCoversTheFileInRandomOrder(t *testing.T) {
	content := strings.Repeat(`{"prompt": "a"}`+"\n", 100)
	for settings, want := range map[string]string{"": "60 73 69 85 ", inFileOrder: "1 2 3 4 "} {
		got := ""
		for _, c := range over(t, "d.jsonl", content, settings).Cases(1, 4) {
			got += c.Id + " "
		}
		Equal(t, "ids"+settings, got, want)
	}
}
