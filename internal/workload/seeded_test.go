package workload

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const seededTrace = `{"timestamp": 0, "input_length": 700, "output_length": 3, "hash_ids": [1, 2]}
{"timestamp": 40, "input_length": 600, "output_length": 0, "hash_ids": [1, 3]}
{"timestamp": 20, "input_length": 30, "output_length": 4, "hash_ids": [4]}`

// When a digest changes, figures from different releases no longer compare, and that workload's version must grow.
func TestASeedGivesTheCasesThatItAlwaysGave(t *testing.T) {
	dir := t.TempDir()
	prompts := strings.Repeat(`{"prompt": "Why?"}`+"\n", 100)
	Must(t, os.WriteFile(filepath.Join(dir, "prompts.jsonl"), []byte(prompts), 0o600))
	Must(t, os.WriteFile(filepath.Join(dir, "trace.jsonl"), []byte(seededTrace), 0o600))
	for _, c := range []struct{ use, settings, digest string }{
		{"synthetic", `{}`, "35336465161a"},
		{"synthetic", `{"prompt_tokens": {"min": 50, "max": 90}, "output_tokens": [3, 7]}`, "b2329ed591bd"},
		{"synthetic", `{"prompt_tokens": {"mean": 50, "stddev": 9, "distribution": "lognormal"}}`, "3219e175990a"},
		{"synthetic", `{"output_tokens": {"mean": 50, "stddev": 9}, "as_token_ids": true}`, "e2ab36d39f77"},
		{"synthetic", `{"shared_prefix_tokens": 400, "prefixes": 3}`, "98ce68f5e615"},
		{"needle", `{"prompt_tokens": [200, 300]}`, "5d35331040fe"},
		{"corpus", `{}`, "1a2e77682b54"},
		{"corpus", `{"categories": ["math", "json"], "ignore_eos": true}`, "cccb18824d0e"},
		{"dataset", `{"path": "prompts.jsonl"}`, "9d57a26f51ca"},
		{"dataset", `{"path": "prompts.jsonl", "sample": false}`, "eb1c54bb9e05"},
		{"trace", `{"path": "trace.jsonl", "speed": 3}`, "fa39b82aa2e7"},
	} {
		source, err := Open(t.Context(), &pb.Workload{Use: c.use, SettingsJson: c.settings}, Host{Dir: dir})
		Must(t, err)
		Must(t, source.Problems())
		set, err := drawWhole(t.Context(), source, 7, 10, &words.Tokenizer{})
		Must(t, err)
		Equal(t, c.use+" "+c.settings, set.SHA256[:12], c.digest)
	}
}
