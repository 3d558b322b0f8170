package sharegpt

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

// record has messages of so many words.
func record(lengths ...int) string {
	var messages []string
	for _, words := range lengths {
		messages = append(messages, fmt.Sprintf(`{"from": "human", "value": %q}`, strings.Repeat("a ", words)))
	}
	return `{"id": "same", "conversations": [` + strings.Join(messages, ",") + "]}\n"
}

func open(t *testing.T, content, settings string) *plugintest.Harness {
	dir := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(dir, "s.jsonl"), []byte(content), 0o600))
	return plugintest.New(t, Workload(dir), `{"path": "s.jsonl"`+settings+"}")
}

// drawn gives each case's id, the words of its prompt, and its max_tokens.
func drawn(h *plugintest.Harness, seed uint64, count int) (got string) {
	for _, c := range h.Cases(seed, count) {
		got += fmt.Sprintf("%s:%d+%d ", c.Id, len(strings.Fields(c.Request.Prompt)), c.Request.MaxTokens)
	}
	return got
}

func TestOnlyExchangesWithinTheLimitsAreSent(t *testing.T) {
	content := record(3, 9) + record(4, 4, 50, 60) + record(9, 3) + record(9) + `{"id": 1}` + "\n" +
		record(1025, 9) + record(1024, 1024) + record(1024, 1025)
	for settings, want := range map[string]string{
		``:                     "2:4+4 7:1024+1024 2/2:4+4 7/2:1024+1024 ",
		`, "max_tokens": 2`:    "2:4+2 3:9+2 7:1024+2 8:1024+2 ",
		`, "max_tokens": 1025`: "2:4+1025 3:9+1025 2/2:4+1025 3/2:9+1025 ",
	} {
		Equal(t, settings, drawn(open(t, content, `, "sample": false`+settings), 1, 4), want)
	}
}

func TestASeedPicksFromTheWholeFile(t *testing.T) {
	h := open(t, strings.Repeat(record(1, 1), 2*minBatch)+record(5, 6)+record(7, 8)+record(9, 10), "")
	Says(t, drawn(h, 1, 3), "5+6", "7+8", "9+10")
	h = open(t, strings.Repeat(record(5, 6), 100), "")
	Equal(t, "one seed", drawn(h, 1, 5), drawn(h, 1, 5))
	Equal(t, "another gives the same", drawn(h, 1, 5) == drawn(h, 2, 5), false)
}

func TestWrongFilesAndSettings(t *testing.T) {
	for _, c := range []struct{ content, settings, cause string }{
		{`{"prompt": "Why?"}`, "", "the dataset workload reads other forms"},
		{`{"conversations": 3}`, "", "must be a list"},
		{`{"conversations": [{"value": "a"}, {"content": "b"}]}`, "", "message 2 has no text under value"},
		{record(5, 6), `, "max_tokens": 2045`, "from 0 to 2044"},
	} {
		Says(t, fmt.Sprint(open(t, c.content, c.settings).Problems()), c.cause)
	}
}
