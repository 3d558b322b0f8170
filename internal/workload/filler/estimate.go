package filler

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
)

// UsageCounter is a tokenizer that can also count a prompt by sending it. That costs a request, so it only calibrates.
type UsageCounter interface {
	// CountByUsage returns ErrNoTokenizer where the server gives no count.
	CountByUsage(ctx context.Context, prompt string) (int, error)
}

// estimate stands in for a tokenizer: tokens = frame + perWord × words.
type estimate struct {
	// frame is the template and the nonce.
	frame, perWord float64
}

var uncalibrated = estimate{perWord: 1}

func (e estimate) count(prompt string) int {
	return int(math.Round(e.frame + e.perWord*float64(text.Words(prompt))))
}

const (
	leadLetter = "a"
	// maxSpareTokens is the most tokens beyond one a word for which the longer words are searched out. Each takes up to
	// 16 requests.
	maxSpareTokens = 4
)

var singleLetters = slices.DeleteFunc(slices.Clone(commonWords), func(word string) bool { return len(word) > 1 })

// usageMeter finds what words cost from the usage of short requests.
type usageMeter struct {
	counter UsageCounter
	// lead is the count of a prompt that has only leadLetter.
	lead int
}

func newUsageMeter(ctx context.Context, tokenizer plugins.Tokenizer) (usageMeter, error) {
	counter, ok := tokenizer.(UsageCounter)
	if !ok {
		return usageMeter{}, plugins.ErrNoTokenizer
	}
	lead, err := counter.CountByUsage(ctx, leadLetter)
	return usageMeter{counter: counter, lead: lead}, err
}

func (m usageMeter) tokensOf(ctx context.Context, words []string) (int, error) {
	count, err := m.counter.CountByUsage(ctx, leadLetter+" "+strings.Join(words, " "))
	return count - m.lead, err
}

// vocabulary returns words of one token each, so that the estimate holds for every prompt and not just on average.
func (m usageMeter) vocabulary(ctx context.Context) ([]string, error) {
	tokens, err := m.tokensOf(ctx, commonWords)
	if spare := tokens - len(commonWords); err == nil && spare >= 0 && spare <= maxSpareTokens {
		var words []string
		words, err = singleTokenWords(ctx, m.tokensOf, commonWords)
		if err == nil && len(words) >= minVocabulary {
			return words, nil
		}
	}
	if err != nil && !errors.Is(err, plugins.ErrNoTokenizer) {
		return nil, err
	}
	return singleLetters, nil
}

// calibrate chooses words, unless a tokenizer has, and fits the estimate to them. Without a usage that grows with the
// prompt, a word stands for a token, and the analysis flags the difference.
func (f *Filler) calibrate(ctx context.Context, chooseWords bool) error {
	f.estimate = &uncalibrated
	meter, err := newUsageMeter(ctx, f.tokenizer)
	words := f.words
	if err == nil && chooseWords {
		words, err = meter.vocabulary(ctx)
	}
	tokens := 0
	if err == nil {
		tokens, err = meter.tokensOf(ctx, words)
	}
	switch {
	case errors.Is(err, plugins.ErrNoTokenizer):
		return nil
	case err != nil:
		return err
	case tokens > 0:
		perWord := float64(tokens) / float64(len(words))
		f.vocabulary = newVocabulary(words)
		f.estimate = &estimate{frame: float64(meter.lead) - perWord, perWord: perWord}
	}
	return nil
}
