// Package synthetic holds the workloads that make their prompts of random words, to an exact length.
package synthetic

import (
	"context"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/plugins"
)

const bytesPerTokenID = 4

type wordSettings struct {
	PromptTokens length `json:"prompt_tokens" doc:"The whole prompt: a number, a list, {min, max} or {mean, stddev}."`
	OutputTokens length `json:"output_tokens" doc:"The answer's length, in the same forms."`

	SharedPrefixTokens int `json:"shared_prefix_tokens" doc:"How much of the prompt is a prefix that cases share."`

	TemplateOnTop bool `json:"template_on_top" doc:"Do not count the chat template as part of prompt_tokens."`

	Prefixes   int  `json:"prefixes" doc:"How many different shared prefixes there are."`
	IgnoreEOS  bool `json:"ignore_eos" doc:"Generate output_tokens whatever the model would do."`
	AsTokenIDs bool `json:"as_token_ids" doc:"Send the prompt as token ids, to the completions endpoint."`

	Images *images `json:"images" doc:"{count, width, height}: images in each request, besides its prompt_tokens."`
	Models models  `json:"models" doc:"Models or LoRA adapters to share the requests: names, or {name, weight}."`
}

// Words returns the workload named synthetic.
func Words() plugins.Workload {
	return plugins.Definition[wordSettings]{
		Name:     "synthetic",
		Version:  "2",
		Summary:  "Random words of an exact length.",
		Defaults: wordSettings{PromptTokens: fixed(512), OutputTokens: fixed(128), Prefixes: 1, IgnoreEOS: true},
		Validate: validateWords,
		Cases:    drawWords,
	}.Workload()
}

func validateWords(_ context.Context, s wordSettings) (*plugins.Shape, error) {
	if s.SharedPrefixTokens < 0 || s.SharedPrefixTokens >= s.PromptTokens.least() {
		const message = "the shared prefix is part of the prompt, " +
			"so it must be from 0 to less than the shortest prompt_tokens (%d)"
		return plugins.Invalid("shared_prefix_tokens", message, s.PromptTokens.least()), nil
	}
	if s.Prefixes < 1 {
		return plugins.Invalid("prefixes", "prefixes must be at least 1"), nil
	}
	if s.AsTokenIDs && s.Images.count() > 0 {
		return plugins.Invalid("images", "token ids cannot carry images; drop as_token_ids"), nil
	}
	bytesPerToken := filler.BytesPerToken
	if s.AsTokenIDs {
		bytesPerToken = bytesPerTokenID
	}
	imageBytes, err := s.Images.bytesPerRequest()
	if imageBytes > plugins.MaxMessageBytes {
		const message = "the images of one request would take %d MiB, past the limit of %d MiB"
		return plugins.Invalid("images", message, imageBytes>>20, plugins.MaxMessageBytes>>20), nil
	}
	return &plugins.Shape{
		FixedOutput: s.IgnoreEOS,
		OneToken:    s.OutputTokens.mean() == 1,
		CaseBytes:   uint64(s.PromptTokens.mean()*bytesPerToken) + uint64(imageBytes),
		NeedsChat:   s.Images.count() > 0,
	}, err
}

func drawWords(ctx context.Context, s wordSettings, draw *plugins.Draw) error {
	fill, err := filler.New(ctx, draw)
	if err != nil {
		return err
	}
	fit := fill.Fit
	if s.AsTokenIDs {
		fit = fill.FitTokenIDs
	} else if s.TemplateOnTop {
		fit = fill.FitBesideTemplate
	}
	random := draw.Rand()
	models := s.Models.dealer(draw.Seed)
	// The whole draw is shuffled at once, so that a prefix may come back soon or late, as in real traffic.
	for i, place := range cases.Orders(draw.Seed).Perm(draw.Count) {
		promptTokens := s.PromptTokens.draw(random)
		outputTokens := s.OutputTokens.draw(random)
		request, err := fit(ctx, promptTokens, func(words int) string {
			// Some of the prompt stays the case's own, even when the template takes most of what the prefix leaves.
			shared := min(s.SharedPrefixTokens, words-1)
			return fill.Shared(uint64(place%s.Prefixes), shared) + fill.Own(uint64(i), words-shared)
		})
		if err != nil {
			return err
		}
		request.MaxTokens = uint32(outputTokens)
		request.IgnoreEos = s.IgnoreEOS
		if err := s.Images.attach(request, draw.Seed, i); err != nil {
			return err
		}
		c := &plugins.Case{Id: strconv.Itoa(i + 1), Request: request}
		models.assign(c)
		if err := draw.Emit(c); err != nil {
			return err
		}
	}
	return nil
}
