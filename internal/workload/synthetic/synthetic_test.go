package synthetic

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins/plugintest"
)

func TestLengthsAndPrefixes(t *testing.T) {
	const settings = `{"prompt_tokens": {"min": 50, "max": 90}, "output_tokens": [3, 7],
		"shared_prefix_tokens": 40, "prefixes": 2}`
	prefixes := map[string]bool{}
	lengths := map[int]bool{}
	for _, c := range plugintest.New(t, Words(), settings).Cases(1, 100) {
		words := strings.Fields(c.Request.Prompt)
		prefixes[fmt.Sprint(words[:40])] = true
		lengths[len(words)] = true
		Equal(t, "words", len(words), int(c.Request.PromptTokens))
		Near(t, "prompt tokens", float64(len(words)), 70, 20)
		Equal(t, "a listed output length", slices.Contains([]uint32{3, 7}, c.Request.MaxTokens), true)
	}
	Equal(t, "prefixes", len(prefixes), 2)
	Equal(t, "lengths vary", len(lengths) > 20, true)
}

func TestDistributionsHaveTheirMoments(t *testing.T) {
	for source, want := range map[string]struct{ mean, stddev float64 }{
		`100`:                         {100, 0},
		`[90, 110]`:                   {100, 10},
		`{"min": 1, "max": 199}`:      {100, 57.4},
		`{"mean": 100, "stddev": 20}`: {100, 20},
		`{"mean": 100, "stddev": 50, "distribution": "lognormal"}`: {100, 50},
	} {
		var l length
		Must(t, json.Unmarshal([]byte(source), &l))
		random := rand.New(rand.NewPCG(1, 0))
		drawn := make([]float64, 20_000)
		for i := range drawn {
			drawn[i] = float64(l.draw(random))
		}
		mean, stddev := stat.MeanStdDev(drawn, nil)
		Near(t, source+" mean", mean, want.mean, 1.5)
		Near(t, source+" stddev", stddev, want.stddev, 1.5)
	}
}

func TestWrongSettings(t *testing.T) {
	for settings, cause := range map[string]string{
		`{"prompt_tokens": 0}`:                                    "a length must be from 1",
		`{"prompt_tokens": []}`:                                   "expected a whole number",
		`{"prompt_tokens": {"avg": 5}}`:                           "expected a whole number",
		`{"prompt_tokens": {"min": 5}}`:                           "has min and max",
		`{"prompt_tokens": {"min": 5, "max": 4}}`:                 "must be in order",
		`{"prompt_tokens": {"mean": 5}}`:                          "needs mean and stddev",
		`{"prompt_tokens": {"distribution": "zipf"}}`:             "unknown distribution",
		`{"prompt_tokens": [40, 90], "shared_prefix_tokens": 40}`: "the shortest prompt_tokens (40)",
		`{"prefixes": 0}`:                                         "at least 1",
	} {
		Says(t, fmt.Sprint(plugintest.New(t, Words(), settings).Problems()), cause)
	}
}

func TestTheNeedleIsInThePromptOnceAtItsDepth(t *testing.T) {
	depths := map[string]float64{"depth 0.1": 0.1, "depth 0.5": 0.5, "depth 0.9": 0.9}
	for _, c := range plugintest.New(t, Needle(), `{"prompt_tokens": 300}`).Cases(1, 3) {
		prompt := c.Request.Prompt
		code := c.Expect.Contains[0]
		Equal(t, "words", len(strings.Fields(prompt)), 300)
		Equal(t, "needles", strings.Count(prompt, code), 1)
		Near(t, "depth", float64(strings.Index(prompt, code))/float64(len(prompt)), depths[c.Category], 0.06)
		delete(depths, c.Category)
	}
	Equal(t, "depths left out", len(depths), 0)
}
