package diagnose

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// shift is how the mean of a figure differs between the arms, in the figure's own unit.
type shift struct {
	baseline, change float64
	stats.Range
}

func (s shift) isClear() bool { return s.Low > 0 || s.High < 0 }

// shiftOf estimates from the figures of each pair. Its bounds are null for a single pair, and all of it for a null
// figure.
//
// Noise grows with a figure, so a ratio is the fair test of a large one; but a queue of 0.01 ms against one of 1 ms is
// no hundredfold change. So the test is on ln(figure + small), which is a difference below small and a ratio above it.
func shiftOf(pairs []tally.Figures, small, alpha float64) shift {
	var baselines, differences, logRatios []float64
	for _, p := range pairs {
		baselines = append(baselines, p.A)
		differences = append(differences, p.B-p.A)
		logRatios = append(logRatios, math.Log((p.B+small)/(p.A+small)))
	}
	s := shift{baseline: stats.Mean(baselines), change: stats.Mean(differences)}
	e := stats.Estimate{Values: logRatios, Logs: true, Scale: s.baseline + small, Offset: 1}
	isNegative := func(p tally.Figures) bool { return min(p.A, p.B)+small <= 0 }
	// Two pairs need 60 standard errors or more, whose exponential is no bound that anyone could read.
	if len(pairs) == 2 || slices.ContainsFunc(pairs, isNegative) {
		e = stats.Estimate{Values: differences, Scale: 1}
	}
	bounds := e.Bounds(stats.BothSides(alpha))
	// The change is a plain difference of means, so that parts add up. Where hosts differ, that can lie outside.
	s.Range = stats.Range{Low: min(bounds.Low, s.change), High: max(bounds.High, s.change)}
	return s
}
