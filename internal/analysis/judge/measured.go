package judge

import (
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

// figureWasFound holds a claim to a figure that exists: one that is not null, nor only the end of its scale.
func figureWasFound(c claim) confounder {
	// The first that applies says why, where the later ones would only say that.
	found := gravest(unknownLabel(c), searchFellShort(c), klIsBlind(c), nulls(c), endOfScale(c))
	found.bias = func(*metric.Metric, string) float64 { return unsized }
	return found
}

func unknownLabel(c claim) confounder {
	label := c.Spec.GetBy()
	if label == "" || !slices.Equal(groups(c.Lane, label), []string{tally.NoLabel}) {
		return confounder{}
	}
	known := map[string]string{}
	for _, l := range c.Lane.Collector.Launches {
		maps.Copy(known, l.Attempt.AgentLabels)
	}
	return newConfounder(finding.UnknownLabel, blocksFigure,
		"no host has the label %q, so the gate would pool them all%s",
		label, text.Suggest(label, slices.Sorted(maps.Keys(known))))
}

// blindShare is how many of its tokens, and of its cases, kl may fail to see.
const blindShare = 0.1

// lacksLogprobs reports whether too many tokens came without any for kl to cover the answers.
func lacksLogprobs(all tally.Walk) bool {
	return float64(all.Positions-all.Compared) > blindShare*float64(all.Positions)
}

func klIsBlind(c claim) confounder {
	if c.Estimate.Metric != metric.KL {
		return confounder{}
	}
	_, all := c.DivergenceTotals()
	switch {
	case lacksLogprobs(all):
		who := c.Name()
		if all.Lacking.A > all.Lacking.B {
			who = c.Lane.Collector.ArmName(0)
		}
		return newConfounder(finding.NoLogprobs, blocksFigure,
			"KL divergence of %s cannot be measured: %s sent no logprobs for %.0f of %s",
			c.Name(), who, max(all.Lacking.A, all.Lacking.B), text.Count(all.Positions, "token"))
	case float64(all.Unseen) > blindShare*float64(all.Cases):
		return newConfounder(finding.NoLogprobs, blocksFigure,
			"KL divergence of %s misses too much: in %d of %s, its answer "+
				"leaves the baseline's where there are no logprobs, as when one of them ends",
			c.Name(), all.Unseen, text.Count(all.Cases, "case"))
	}
	return confounder{}
}

// nulls lets some answers come at once, as a busy client or a proxy makes them, while most show their pace.
func nulls(c claim) confounder {
	e := c.Estimate
	unit := "pairs"
	switch {
	case e.Metric.Scope == metric.PerBlock:
		unit = "blocks"
	case c.Absolute:
		unit = "launches"
	}
	atOnce := stats.Share{Count: float64(e.AtOnce), Of: float64(e.AtOnce + e.Cases)}
	if c.Absolute && e.Metric.Times&metric.DecodePace != 0 {
		atOnce = shareOfCases(c.Runs, func(f *tally.Row) bool { return f.AtOnce })
	}
	const notMeasured = "%s of %s could not be measured: "
	switch {
	case atOnce.Value() > mostAtOnce:
		return newConfounder(finding.NotMeasured, blocksFigure, notMeasured+"the output came at once in %.0f of %s",
			e.Metric.Label(), c.Name(), atOnce.Count, text.Count(int(atOnce.Of), "case"))
	case e.Nulls > 0 && e.Metric.Scope == metric.PerPhase && !c.Absolute && c.ReachesOtherTurns():
		return newConfounder(finding.NotMeasured, blocksFigure, notMeasured+"it covers whole phases, in which the "+
			"arms reach different turns", e.Metric.Label(), c.Name())
	case e.Nulls > e.NullsAtOnce:
		return newConfounder(finding.NotMeasured, blocksFigure, notMeasured+"it is missing in %[3]d of %d %s",
			e.Metric.Label(), c.Name(), e.Nulls, e.Nulls+len(e.Figures), unit)
	case e.InBaseline+e.InCandidate > 0 && !isBalanced(e):
		found := newConfounder(finding.NotMeasured, blocksFigure, notMeasured+"it is missing in one arm only, in %s",
			e.Metric.Label(), c.Name(), text.Count(e.InBaseline+e.InCandidate, "case"))
		found.mayLift = e.InBaseline > 0
		return found
	}
	return confounder{}
}

// mostAtOnce is the share of the cases that a decode speed may lose to output that came at once.
const mostAtOnce = 0.5

// isBalanced reports whether both arms lack a figure now and then, and neither more often than chance explains.
func isBalanced(e estimate.Estimate) bool {
	lopsided := stats.Share{Count: float64(max(e.InBaseline, e.InCandidate)), Of: float64(e.InBaseline + e.InCandidate)}
	return min(e.InBaseline, e.InCandidate) > 0 && stats.BinomialP(lopsided, 0.5) > lossAlpha
}

func shareOfCases(runs []*tally.Run, holds func(*tally.Row) bool) (share stats.Share) {
	for _, run := range runs {
		for c := range run.CompletedCases() {
			share.Of++
			if holds(c.B) {
				share.Count++
			}
		}
	}
	return share
}

// endOfScale holds where nothing met the slo, or every listed level did.
func endOfScale(c claim) confounder {
	e := c.Estimate
	if !e.Metric.NeedsSLO || c.Lane.Search != nil || len(e.Figures) == 0 {
		return confounder{}
	}
	isCapacity := e.Metric == metric.Capacity
	bothZero := !c.Absolute && e.Means == tally.Figures{}
	switch {
	case isCapacity && c.endsAtTheTop():
		return newConfounder(finding.FigureNotFound, blocksFigure, "the SLO was met at every listed level, so the "+
			"capacity of %s cannot be judged; %s", c.Name(), c.Lane.LevelsToAdd(2))
	case isCapacity && bothZero:
		return newConfounder(finding.FigureNotFound, blocksFigure,
			"neither %s nor the baseline met the SLO at any listed level; %s", c.Name(), c.Lane.LevelsToAdd(0.5))
	case bothZero:
		return newConfounder(finding.FigureNotFound, blocksFigure,
			"no request of %s or of the baseline met the SLO, so %s is zero for both", c.Name(), e.Metric.Label())
	}
	return confounder{}
}

// endsAtTheTop reports whether a capacity at the highest listed level hides a true one that could overturn the claim.
func (c claim) endsAtTheTop() bool {
	top := c.Lane.HighestLevel()
	return slices.ContainsFunc(c.Estimate.Figures, func(f tally.Figures) bool {
		if !c.Absolute {
			return f.A == top
		}
		// Without a gate, the figure stands for the capacity itself.
		return f.B == top && (c.Spec == nil || c.Limit.Upper || c.Limit.Value > top)
	})
}

// couldHideAPass reports whether a capacity that falls short of its limit may do so only for want of higher levels.
func (c claim) couldHideAPass() bool {
	e := c.Estimate
	if c.Lane.Search != nil {
		return c.searchCouldHideAPass()
	}
	if e.Metric != metric.Capacity || c.Limit.Upper {
		return false
	}
	top := c.Lane.HighestLevel()
	return !slices.ContainsFunc(e.Figures, func(f tally.Figures) bool { return f.B < top })
}
