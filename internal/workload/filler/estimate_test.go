package filler

import (
	"context"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

// usageOnly has no tokenizer, and a template and nonce of 20 tokens.
type usageOnly struct {
	plugins.Tokenizer
	tokensOf func(word string) int
	requests int
}

func (u *usageOnly) CountByUsage(_ context.Context, prompt string) (int, error) {
	u.requests++
	count := 20
	for word := range strings.FieldsSeq(prompt) {
		count += u.tokensOf(word)
	}
	return count, nil
}

func TestUsageGivesExactLengthsInFewRequests(t *testing.T) {
	for name, tokensOf := range map[string]func(string) int{
		"a token a word":   func(string) int { return 1 },
		"a token a letter": func(word string) int { return len(word) },
		"and for a space":  func(word string) int { return len(word) + 1 },
		"one longer word":  func(word string) int { return 1 + strings.Count(word, "valley") },
	} {
		counter := &usageOnly{Tokenizer: &server{err: plugins.ErrNoTokenizer}, tokensOf: tokensOf}
		f, build := newFiller(t, counter)
		for _, target := range []int{128, 4000, 30} {
			request, err := f.Fit(t.Context(), target, build)
			Must(t, err)
			count, err := counter.CountByUsage(t.Context(), request.Prompt)
			Must(t, err)
			Equal(t, name, count, target)
		}
		AtMost(t, name+": requests", counter.requests, 30)
	}
}

func TestAUsageThatNeverChangesIsNotBelieved(t *testing.T) {
	counter := &usageOnly{Tokenizer: &server{err: plugins.ErrNoTokenizer}, tokensOf: func(string) int { return 0 }}
	f, build := newFiller(t, counter)
	request, err := f.Fit(t.Context(), 100, build)
	Must(t, err)
	Equal(t, "words", len(strings.Fields(request.Prompt)), 100)
}
