package workload

import (
	"context"
	"strconv"

	"github.com/orchestrator/orchestrator/plugins"
)

type syntheticSettings struct {
	PromptTokens       length `json:"prompt_tokens" doc:"The whole prompt as the server counts it: a number, a list, {min, max} or {mean, stddev}."`
	OutputTokens       length `json:"output_tokens" doc:"The answer's length, in the same forms."`
	SharedPrefixTokens int    `json:"shared_prefix_tokens" doc:"How many of the prompt's tokens are a prefix that cases share."`
	Prefixes           int    `json:"prefixes" doc:"How many different shared prefixes there are."`
	IgnoreEOS          bool   `json:"ignore_eos" doc:"Generate output_tokens whatever the model would do."`
	AsTokenIDs         bool   `json:"as_token_ids" doc:"Send the prompt as token ids, to the completions endpoint."`
}

func synthetic() plugins.Workload {
	return plugins.Definition[syntheticSettings]{
		Name: "synthetic", Version: "1", Summary: "Random words of an exact length.",
		Defaults: syntheticSettings{PromptTokens: fixed(512), OutputTokens: fixed(128), Prefixes: 1, IgnoreEOS: true},
		Validate: func(_ context.Context, s syntheticSettings) (*plugins.Shape, error) {
			switch {
			case s.SharedPrefixTokens < 0 || s.SharedPrefixTokens >= s.PromptTokens.least():
				return plugins.Invalid("shared_prefix_tokens",
					"the shared prefix is part of the prompt, so it must be from 0 to less than the shortest prompt_tokens (%d)",
					s.PromptTokens.least()), nil
			case s.Prefixes < 1:
				return plugins.Invalid("prefixes", "prefixes must be at least 1"), nil
			}
			return &plugins.Shape{FixedOutput: s.IgnoreEOS}, nil
		},
		Cases: syntheticCases,
	}.Workload()
}

func syntheticCases(ctx context.Context, s syntheticSettings, draw *plugins.Draw) error {
	filler, err := newFiller(ctx, draw.Tokenizer)
	if err != nil {
		return err
	}
	random := draw.Rand()
	for i := range draw.Count {
		target, output := s.PromptTokens.draw(random), s.OutputTokens.draw(random)
		prompt := func(words int) string {
			// Some of the prompt stays the case's own, even when the template takes most of what the prefix leaves.
			shared := min(s.SharedPrefixTokens, words-1)
			return (filler.text(^draw.Seed, uint64(i%s.Prefixes), shared) + filler.text(draw.Seed, uint64(i), words-shared))[1:]
		}
		var request *plugins.Request
		if s.AsTokenIDs {
			request, err = filler.asTokenIDs(ctx, prompt(target), target)
		} else {
			request, err = filler.fit(ctx, target, prompt)
		}
		if err != nil {
			return err
		}
		request.MaxTokens, request.IgnoreEos = uint32(output), s.IgnoreEOS
		if err := draw.Emit(&plugins.Case{Id: strconv.Itoa(i + 1), Request: request}); err != nil {
			return err
		}
	}
	return nil
}
