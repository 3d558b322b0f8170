package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// longestPeriod covers the usual numbers of workers, and their small multiples.
const longestPeriod = 16

func TestSharesAreEqualAndComeInNoCycle(t *testing.T) {
	dir := t.TempDir()
	alternating := strings.Repeat(`{"prompt": "a", "category": "a"}`+"\n"+`{"prompt": "b", "category": "b"}`+"\n", 48)
	Must(t, os.WriteFile(filepath.Join(dir, "d.jsonl"), []byte(alternating), 0o600))
	prefix := func(c *plugins.Case) string { return fmt.Sprint(strings.Fields(c.Request.Prompt)[:4]) }
	category := (*plugins.Case).GetCategory
	for _, c := range []struct {
		use, settings string
		kindOf        func(*plugins.Case) string
		kinds         int
	}{
		{"synthetic", `{"prompt_tokens": 8, "shared_prefix_tokens": 4, "prefixes": 2}`, prefix, 2},
		{"synthetic", `{"prompt_tokens": 8, "shared_prefix_tokens": 4, "prefixes": 16}`, prefix, 16},
		{"synthetic", `{"prompt_tokens": 8, "models": ["a", "b", "c", "d"]}`, category, 4},
		{"needle", `{"prompt_tokens": 40, "depths": [0, 1]}`, category, 2},
		{"needle", `{"prompt_tokens": 40}`, category, 3},
		{"corpus", `{}`, category, 8},
		{"dataset", `{"path": "d.jsonl"}`, category, 2},
	} {
		name := c.use + " " + c.settings
		source, err := Open(t.Context(), &pb.Workload{Use: c.use, SettingsJson: c.settings}, Host{Dir: dir})
		Must(t, err)
		set, err := drawWhole(t.Context(), source, 7, 96, &words.Tokenizer{})
		Must(t, err)
		var kinds []string
		shares := map[string]int{}
		for _, drawn := range set.Cases {
			kinds = append(kinds, c.kindOf(drawn))
			shares[c.kindOf(drawn)]++
		}
		for kind, share := range shares {
			Equal(t, name+": cases of "+kind, share, len(kinds)/c.kinds)
		}
		for period := 1; period <= longestPeriod; period++ {
			what := fmt.Sprint(name, ": the share that repeats after ", period)
			AtMost(t, what, shareRepeating(kinds, period), 1/float64(c.kinds)+0.2)
		}
	}
}

func shareRepeating(kinds []string, period int) float64 {
	repeats := 0.0
	for i, kind := range kinds[period:] {
		if kind == kinds[i] {
			repeats++
		}
	}
	return repeats / float64(len(kinds)-period)
}
