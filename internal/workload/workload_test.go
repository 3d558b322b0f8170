package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

// over serves a built-in workload over gRPC, with a file of the given name and content.
func over(t *testing.T, use, name, content, settings string) *plugintest.Harness {
	t.Helper()
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	return plugintest.New(t, Builtins(dir)[use], fmt.Sprintf(`{"path": %q%s}`, name, settings))
}

func textOf(r *plugins.Request) string {
	parts := []string{r.Prompt}
	for _, m := range r.Messages {
		parts = append(parts, m.Content)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

func TestDatasetFormsGiveTheSameCases(t *testing.T) {
	const first, second = `{"id": "a", "prompt": "one, é", "max_tokens": 5}`, `{"id": "b", "prompt": "two", "max_tokens": 6}`
	for name, c := range map[string]struct{ content, settings string }{
		"plain.jsonl":    {first + "\n" + second + "\n", ""},
		"saved.jsonl":    {"\uFEFF" + first + "\r\n\r\n" + second, ""},
		"list.json":      {"[\n" + first + ",\n" + second + "\n]", ""},
		"messages.jsonl": {`{"id": "a", "messages": [{"role": "user", "content": "one, é"}], "max_tokens": 5}` + "\n" + second, ""},
		"batch.jsonl": {`{"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "messages": [{"role": "user", "content": "one, é"}], "max_tokens": 5}}
{"custom_id": "b", "url": "/v1/chat/completions", "body": {"messages": [{"role": "user", "content": "two"}], "max_completion_tokens": 6}}`, ""},
		"plain.csv":   {"id,prompt,max_tokens\na,\"one, é\",5\nb,two,6\n", ""},
		"excel.csv":   {"\uFEFFOur prompts;;\r\n\r\nID;Prompt;Max_Tokens\r\na;one, é;5\r\n;;\r\nb;two;6\r\n", ""},
		"columns.csv": {"key,question,max_tokens\na,\"one, é\",5\nb,two,6\n", `, "columns": {"id": "key", "prompt": "question"}`},
	} {
		t.Run(name, func(t *testing.T) {
			got := ""
			for _, c := range over(t, "dataset", name, c.content, c.settings).Cases(1, 10) {
				got += fmt.Sprint(c.Id, "|", textOf(c.Request), "|", c.Request.MaxTokens, ";")
			}
			Equal(t, "cases", got, "a|one, é|5;b|two|6;")
		})
	}
}

func TestABadRecordIsReportedWithItsLine(t *testing.T) {
	for _, c := range []struct{ use, name, content, cause string }{
		{"dataset", "d.jsonl", "{\"prompt\": \"a\"}\n\n{\"prompt\": \n", "d.jsonl:3"},
		{"dataset", "d.jsonl", "{\"prompt\": \"a\"}\n{\"text\": \"b\"}\n", "d.jsonl:2"},
		{"dataset", "d.jsonl", "{\"id\": 1, \"prompt\": \"a\"}\n{\"id\": 1, \"prompt\": \"b\"}\n", "d.jsonl:2"},
		{"dataset", "d.json", "[\n{\"prompt\": \"a\"},\n{\"prompt\": \"b\", \"max_tokens\": -1}]", "d.json:3"},
		{"dataset", "d.csv", "prompt\ncaf\xe9\n", "UTF-8"},
		{"dataset", "d.csv", "question\nwhy\n", "prompt"},
		{"dataset", "d.csv", "", "d.csv"},
		{"dataset", "d.csv", "id,prompt\r1,why\r", "carriage return"},
		{"dataset", "d.jsonl", `{"id": 1, "prompt": null}`, "only id;"},
		{"trace", "t.csv", "Timestamp,Request tokens,Response tokens\n1,5,5\nnoon,5,5\n", "t.csv:3"},
		{"trace", "t.csv", "when,in,out\n1,2,3\n", "t.csv"},
	} {
		Says(t, fmt.Sprint(over(t, c.use, c.name, c.content, "").Problems()), c.cause)
	}
}

func TestShareGPTReplaysTurnByTurn(t *testing.T) {
	h := over(t, "dataset", "s.json", `[{"conversations": [{"from": "human", "value": "one"}, {"from": "gpt", "value": "recorded"},
		{"from": "human", "value": "two"}, {"from": "gpt", "value": "recorded"}]}]`, "")
	turns := h.Play(h.Cases(1, 1)[0], func(*plugins.Request) *plugins.Answer { return &plugins.Answer{Text: []byte("live")} })
	Equal(t, "turns", len(turns), 2)
	Equal(t, "the second request", textOf(turns[1].Request), "one live two")
}

func TestTracePresetsGiveTheSameCases(t *testing.T) {
	for name, content := range map[string]string{
		"mooncake.jsonl": `{"timestamp": 1000, "input_length": 20, "output_length": 3, "hash_ids": [1]}
{"timestamp": 3500, "input_length": 30, "output_length": 4, "hash_ids": [2]}
{"timestamp": 99000, "input_length": 30, "output_length": 4, "hash_ids": [3]}`,
		"burstgpt.csv": "Timestamp,Model,Request tokens,Response tokens\n5,m,20,3\n7.5,m,30,4\n99,m,30,4\n",
		"azure.csv": "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:15:46.6805900,20,3\r\n2023-11-16 18:15:49.1805900,30,4\r\n" +
			"2023-11-16 19:00:00.0000000,30,4\r\n",
	} {
		got := ""
		for _, c := range over(t, "trace", name, content, `, "speed": 2, "window": {"to": "1m"}`).Cases(1, 10) {
			got += fmt.Sprint(c.ArrivalUs, len(strings.Fields(textOf(c.Request))), c.Request.MaxTokens, ";")
		}
		Equal(t, name, got, "0 20 3;1250000 30 4;")
	}
}

func TestSyntheticLengthsAndPrefixes(t *testing.T) {
	h := plugintest.New(t, synthetic(), `{"prompt_tokens": {"min": 50, "max": 90}, "output_tokens": [3, 7], "shared_prefix_tokens": 40, "prefixes": 2}`)
	prefixes, lengths := map[string]bool{}, map[int]bool{}
	for _, c := range h.Cases(1, 100) {
		words := strings.Fields(c.Request.Prompt)
		prefixes[fmt.Sprint(words[:38])], lengths[len(words)] = true, true
		if len(words) != int(c.Request.PromptTokens) || len(words) < 50 || len(words) > 90 || !slices.Contains([]uint32{3, 7}, c.Request.MaxTokens) {
			t.Fatalf("%d words in %v", len(words), c)
		}
	}
	Equal(t, "prefixes", len(prefixes), 2)
	Equal(t, "lengths vary", len(lengths) > 20, true)
}

func TestTheNeedleIsInThePromptOnce(t *testing.T) {
	for _, c := range plugintest.New(t, needle(), `{"prompt_tokens": 300}`).Cases(1, 5) {
		Equal(t, "words", len(strings.Fields(c.Request.Prompt)), 300)
		Equal(t, "needles", strings.Count(c.Request.Prompt, c.Expect.Contains[0]), 1)
	}
}
