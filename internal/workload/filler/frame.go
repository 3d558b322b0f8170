package filler

import (
	"context"
	"errors"
	"math"

	"github.com/orchestrator/orchestrator/plugins"
)

// NonceTokens returns what the lane's nonce adds to each count. It asks nothing of the server.
func NonceTokens(ctx context.Context, tokenizer plugins.Tokenizer) (int, error) {
	count, err := tokenizer.Count(ctx, &plugins.Request{TokenIds: []int32{0}})
	return count - 1, err
}

// FitBesideTemplate is Fit for a target that leaves out the chat template.
func (f *Filler) FitBesideTemplate(ctx context.Context, target int, build Build) (*plugins.Request, error) {
	if f.template == nil {
		tokens, err := f.templateTokens(ctx)
		if err != nil {
			return nil, err
		}
		f.template = &tokens
	}
	return f.Fit(ctx, target+*f.template, build)
}

// templateTokens returns what the chat template adds to a prompt, which is nothing in a lane without chat.
func (f *Filler) templateTokens(ctx context.Context) (int, error) {
	sample := Build(func(words int) string { return f.Own(0, words) }).prompt(minVocabulary)
	whole, err := f.count(ctx, &plugins.Request{Prompt: sample})
	if err != nil {
		return 0, err
	}
	bare, err := f.tokenizer.Count(ctx, &plugins.Request{Prompt: sample, NoTemplate: true})
	if f.estimate != nil && errors.Is(err, plugins.ErrNoTokenizer) {
		bare, err = NonceTokens(ctx, f.tokenizer)
		bare += int(math.Round(f.estimate.perWord * minVocabulary))
	}
	return max(0, whole-bare), err
}
