package report

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestRoutesAreWordedCheapestFirstInGPUTime(t *testing.T) {
	r := result{Document: &document.Document{
		ID: "abc", Extend: &document.Extend{Blocks: 9, Likely: true},
		Routes: []document.Route{
			{Way: document.LaunchTogether, MinBlocks: 2, Blocks: 12, Minutes: 10, MaxMinutes: 40, GPUs: 2},
			{
				Way: document.LongerPhases, MinBlocks: 3, Blocks: 3, Iterations: map[string]int{"chat": 8},
				Minutes: 30, MaxMinutes: 30, GPUs: 2,
			},
			{Way: document.MoreBlocks, Blocks: 9, Minutes: 60, MaxMinutes: 90, GPUs: 2},
		},
	}}
	SameText(t, "steps", strings.Join(page.Sentences(r.routes()), "\n"), strings.Join([]string{
		"if the servers fit in memory together, keep them all up and alternate between them (about 20 minutes of " +
			"GPU time, 80 minutes at most): submit the plan again with launch: together, blocks: {min: 2, max: 12}.",
		"or measure for longer (about 60 minutes of GPU time): " +
			"submit the plan again with blocks: 3, iterations: 8 in lane chat.",
		"or run up to 9 more blocks (about 120 minutes of GPU time, 180 minutes at most); " +
			"it stops as soon as it is decided: orchestrator extend abc --blocks 9",
	}, "\n"))
}

func TestGatesChosenAfterwardsOfferNoExtension(t *testing.T) {
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1, 1.02}, Noise: 0.05, Keys: gated})
	d.Routes = []document.Route{{Way: document.MoreBlocks, Blocks: d.Extend.Blocks}}
	Says(t, written(t, "text", d), "orchestrator extend")
	d.MarkGatesChosenAfterwards()
	for _, format := range Formats {
		Omits(t, written(t, format.Name, d), "orchestrator extend")
	}
}
