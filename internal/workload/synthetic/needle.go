package synthetic

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/filler"
	"github.com/orchestrator/orchestrator/plugins"
)

const needlePrompt = "Notes:%s\nThe locker code is %s.\nMore:%s\nWhat is the locker code? Give only the number."

type needleSettings struct {
	PromptTokens length `json:"prompt_tokens" doc:"The whole prompt as the server counts it."`
	MaxTokens    int    `json:"max_tokens" doc:"Room for the answer, and for any reasoning before it."`

	Depths    []float64 `json:"depths" doc:"Where the fact sits, from 0 (start) to 1 (end). Each gets an equal share."`
	IgnoreEOS bool      `json:"ignore_eos" doc:"Generate max_tokens whatever the model would do."`
}

// Needle returns the workload named needle.
func Needle() plugins.Workload {
	return plugins.Definition[needleSettings]{
		Name:     "needle",
		Version:  "2",
		Summary:  "A fact hidden in a long prompt. The answer must contain it.",
		Defaults: needleSettings{PromptTokens: fixed(8192), MaxTokens: 512, Depths: []float64{0.1, 0.5, 0.9}},
		Validate: validateNeedles,
		Cases:    drawNeedles,
	}.Workload()
}

func validateNeedles(_ context.Context, s needleSettings) (*plugins.Shape, error) {
	if len(s.Depths) == 0 || slices.Min(s.Depths) < 0 || slices.Max(s.Depths) > 1 {
		return plugins.Invalid("depths", "depths is a list of numbers from 0 to 1"), nil
	}
	shape := cases.OutputShape(s.MaxTokens, s.IgnoreEOS)
	shape.CaseBytes = uint64(s.PromptTokens.mean() * filler.BytesPerToken)
	shape.NeedsAnswers = true
	return shape, nil
}

func drawNeedles(ctx context.Context, s needleSettings, draw *plugins.Draw) error {
	fill, err := filler.New(ctx, draw)
	if err != nil {
		return err
	}
	random := draw.Rand()
	orders := cases.Orders(draw.Seed)
	depths := slices.Clone(s.Depths)
	for i := range draw.Count {
		if i%len(depths) == 0 {
			cases.Shuffle(orders, depths)
		}
		code := strconv.Itoa(100_000 + random.IntN(900_000))
		depth := depths[i%len(depths)]
		request, err := fill.Fit(ctx, s.PromptTokens.draw(random), func(words int) string {
			wordsBefore := int(math.Round(depth * float64(words)))
			before := fill.Own(uint64(2*i), wordsBefore)
			after := fill.Own(uint64(2*i+1), words-wordsBefore)
			return fmt.Sprintf(needlePrompt, before, code, after)
		})
		if err != nil {
			return err
		}
		request.MaxTokens = uint32(s.MaxTokens)
		request.IgnoreEos = s.IgnoreEOS
		err = draw.Emit(&plugins.Case{
			Id:       strconv.Itoa(i + 1),
			Category: fmt.Sprintf("depth %g", depth),
			Request:  request,
			Expect:   &plugins.Expect{Contains: []string{code}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
