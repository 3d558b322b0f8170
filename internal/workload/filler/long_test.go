package filler

import (
	"context"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/words"
	"github.com/orchestrator/orchestrator/plugins"
)

// merging adds a template, and takes a pair of words for one token, if it has one.
type merging struct {
	words.Tokenizer
	pair       string
	longCounts int
}

func (m *merging) Count(ctx context.Context, request *plugins.Request) (int, error) {
	count, err := m.Tokenizer.Count(ctx, request)
	if count >= longWords {
		m.longCounts++
	}
	if m.pair != "" {
		count -= strings.Count(request.Prompt, m.pair)
	}
	return count + 7, err
}

func TestLongPromptsAreCountedWholeOnlyUntilThatHasAgreedWithASample(t *testing.T) {
	const prompts, tokens = 8, 100_000
	for pair, allCounted := range map[string]bool{"": false, "a b": true} {
		tokenizer := &merging{pair: pair}
		f, err := New(t.Context(), &plugins.Draw{Seed: 1, Tokenizer: tokenizer})
		Must(t, err)
		for key := range uint64(prompts) {
			request, err := f.Fit(t.Context(), tokens, func(words int) string { return f.Own(key, words) })
			Must(t, err)
			count, err := (&merging{pair: pair}).Count(t.Context(), request)
			Must(t, err)
			Equal(t, "tokens", count, tokens)
		}
		Equal(t, "all were counted whole, merging "+pair, tokenizer.longCounts >= prompts, allCounted)
	}
}
