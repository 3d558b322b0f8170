package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// This file sorts what the automatic checks found: worse answers, trade-offs, and plain losses of speed.

func isLoss(f document.Finding) bool { return f.Code == finding.GuardWorse && f.Effect != finding.Note }

func isOfAnswers(f document.Finding) bool {
	return isLoss(f) && f.Detail.Question == finding.SoundAnswers
}

func isLossOfSpeed(f document.Finding) bool { return isLoss(f) && !isOfAnswers(f) }

// losses lists some of the findings: those that are surely past their limit first, and then the largest.
func (r result) losses(among func(document.Finding) bool) []document.Finding {
	losses := slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool { return !among(f) })
	slices.SortStableFunc(losses, graverLossFirst)
	return losses
}

func graverLossFirst(a, b document.Finding) int {
	rank := func(f document.Finding) int {
		if f.IsRegression() {
			return finding.Invalid.Rank()
		}
		return f.Effect.Rank()
	}
	return cmp.Or(rank(b)-rank(a), cmp.Compare(b.Detail.Size, a.Detail.Size))
}

// guardRegressions lists the losses that gave the verdict.
func (r result) guardRegressions() []document.Finding {
	return r.losses(func(f document.Finding) bool {
		return r.Verdict == document.Regress && isLoss(f) && f.IsRegression()
	})
}

// decidingAnswers finds the gravest loss in the answers that is a reason for the decision. Where a candidate is
// chosen, the decision is about that one, and another's answers only say why it was passed over.
func (r result) decidingAnswers() (document.Finding, bool) {
	losses := r.losses(func(f document.Finding) bool { return isOfAnswers(f) && r.explainsDecision(f) })
	if len(losses) == 0 || r.RecommendCandidate {
		return document.Finding{}, false
	}
	return losses[0], true
}

// hasBrokenAnswers holds for a candidate that would regress under any gates, on account of its answers.
func (r result) hasBrokenAnswers(letter string) bool {
	return slices.ContainsFunc(r.Findings, func(f document.Finding) bool {
		return f.Arm == letter && isOfAnswers(f) && f.IsRegression()
	})
}

// slightGain is in percent. The automatic checks overlook a loss of that size, so such a gain makes up for none.
const slightGain = 5

// hasGain holds where one of some candidates is better by more than slightGain, on a primary or gated metric.
func (r result) hasGain(among func(letter string) bool) bool {
	gain, found := r.largestChange(document.Better, among)
	return found && magnitude(gain.percent) > magnitude(slightGain)
}

// isPlainLoss holds for a loss of speed that no gain makes a trade-off.
func (r result) isPlainLoss(f document.Finding) bool {
	return isLossOfSpeed(f) && !r.hasGain(func(letter string) bool { return letter == f.Arm })
}

// onceForEachSlowdown keeps the gravest of a candidate's losses of speed in a lane, and names the others' metrics.
// One slowdown moves several metrics, and the details have the figures of each.
func onceForEachSlowdown(findings []document.Finding) (kept []document.Finding) {
	type place struct{ arm, lane string }
	losses := map[place][]document.Finding{}
	for _, f := range findings {
		if isLossOfSpeed(f) {
			losses[place{f.Arm, f.Lane}] = append(losses[place{f.Arm, f.Lane}], f)
		}
	}
	for _, f := range findings {
		at := place{f.Arm, f.Lane}
		switch {
		case !isLossOfSpeed(f):
			kept = append(kept, f)
		case len(losses[at]) > 0:
			kept = append(kept, gravestNamingTheRest(losses[at]))
			delete(losses, at)
		}
	}
	return kept
}

func gravestNamingTheRest(losses []document.Finding) document.Finding {
	slices.SortStableFunc(losses, graverLossFirst)
	gravest := losses[0]
	var labels []string
	for _, f := range losses[1:] {
		labels = append(labels, metric.Label(f.Detail.Metric))
	}
	if len(labels) > 0 {
		gravest.Message += ". Also flagged: " + strings.Join(labels, ", ")
	}
	return gravest
}
