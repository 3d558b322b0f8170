package workload

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/plugins"
)

type needleSettings struct {
	PromptTokens length    `json:"prompt_tokens" doc:"The whole prompt as the server counts it."`
	MaxTokens    int       `json:"max_tokens" doc:"Room for the answer, and for any reasoning before it."`
	Depths       []float64 `json:"depths" doc:"Where the fact sits, from 0 (start) to 1 (end). Cases take these in turn."`
	IgnoreEOS    bool      `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do."`
}

func needle() plugins.Workload {
	return plugins.Definition[needleSettings]{
		Name: "needle", Version: "1", Summary: "A fact hidden in a long prompt. The answer must contain it.",
		Defaults: needleSettings{PromptTokens: fixed(8192), MaxTokens: 512, Depths: []float64{0.1, 0.5, 0.9}},
		Validate: func(_ context.Context, s needleSettings) (*plugins.Shape, error) {
			if len(s.Depths) == 0 || slices.Min(s.Depths) < 0 || slices.Max(s.Depths) > 1 {
				return plugins.Invalid("depths", "depths is a list of numbers from 0 to 1"), nil
			}
			return outputShape(s.MaxTokens, s.IgnoreEOS), nil
		},
		Cases: needleCases,
	}.Workload()
}

// outputShape checks the two settings with which most workloads bound their answers.
func outputShape(tokens int, ignoreEOS bool) *plugins.Shape {
	if tokens < 1 || tokens > maxTokens {
		return plugins.Invalid("max_tokens", "max_tokens must be from 1 to %d", maxTokens)
	}
	return &plugins.Shape{FixedOutput: ignoreEOS || tokens == 1}
}

func needleCases(ctx context.Context, s needleSettings, draw *plugins.Draw) error {
	filler, err := newFiller(ctx, draw.Tokenizer)
	if err != nil {
		return err
	}
	random := draw.Rand()
	for i := range draw.Count {
		code, depth := strconv.Itoa(100_000+random.IntN(900_000)), s.Depths[i%len(s.Depths)]
		request, err := filler.fit(ctx, s.PromptTokens.draw(random), func(words int) string {
			before := int(math.Round(depth * float64(words)))
			return fmt.Sprintf("Notes:%s\nThe locker code is %s.\nMore:%s\nWhat is the locker code? Give only the number.",
				filler.text(draw.Seed, uint64(2*i), before), code, filler.text(draw.Seed, uint64(2*i+1), words-before))
		})
		if err != nil {
			return err
		}
		request.MaxTokens, request.IgnoreEos = uint32(s.MaxTokens), s.IgnoreEOS
		if err := draw.Emit(&plugins.Case{
			Id: strconv.Itoa(i + 1), Category: fmt.Sprintf("depth %g", depth), Request: request,
			Expect: &plugins.Expect{Contains: []string{code}},
		}); err != nil {
			return err
		}
	}
	return nil
}
