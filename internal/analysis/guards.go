package analysis

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// How much worse a guard must be to withhold a recommendation.
const (
	slightPercent = 5
	slightPoints  = 1
	grossPercent  = 25
	// grossAlpha is not shared out: chance alone does not make a figure that much worse.
	grossAlpha = 0.025
)

// guardsOf lists the metrics that a user feels. Failures are the one guard that is no metric.
func guardsOf(lane *laneData) []*metric.Metric {
	if lane.Search != nil {
		// The slo holds what a user feels, and a better server ends at the heavier load.
		return []*metric.Metric{metric.Capacity}
	}
	guards := []*metric.Metric{metric.TTFT, metric.VisibleTTFT, metric.TPOT, metric.E2E, metric.PassRate}
	if lane.Slo != nil {
		guards = append(guards, metric.Attainment)
	}
	if lane.Divergence {
		guards = []*metric.Metric{metric.PassRate}
	}
	primary := metric.Find(lane.PrimaryMetric)
	if !slices.Contains(guards, primary) && primary.Better != metric.Neither {
		guards = append(guards, primary)
	}
	return guards
}

// guardEvidence is how much worse a candidate is on one guard, in percent or in points.
type guardEvidence struct {
	// shared is bounded at the error that is shared among guards and lanes, and plain at grossAlpha.
	shared, plain stats.Range
	// leastInAPair is the smallest harm that any pair shows.
	leastInAPair  float64
	slight, gross float64
	// inSomeLaunches is set where the harm is gross, though it comes and goes.
	inSomeLaunches bool
}

// isWorse takes four kinds of evidence. The third is for the few pairs of an experiment that stopped early: they
// cannot prove a gross harm, but neither may one be recommended for want of proof.
func (g guardEvidence) isWorse() bool {
	surelySlight := g.shared.Low > g.slight
	likelyGross := g.plain.Low > g.gross
	possiblyGross := g.leastInAPair > g.slight && g.plain.High > g.gross
	return surelySlight || likelyGross || possiblyGross || g.inSomeLaunches
}

// hasBadLaunches sees a harm that comes and goes, and so widens the interval that should show it. The baseline's
// launches say what noise can do: the candidate's mean must be grossly beyond the worst of them, and not on account
// of one launch, which a stall of the host can spoil.
func hasBadLaunches(e estimate) bool {
	worstOfBaseline := math.Inf(-1)
	for _, f := range e.figures {
		worstOfBaseline = max(worstOfBaseline, e.harm(f.a))
	}
	gross := worstOfBaseline + math.Abs(worstOfBaseline)*grossPercent/100
	bad := 0
	for _, f := range e.figures {
		if e.harm(f.b) > gross {
			bad++
		}
	}
	return bad > 1 && e.harm(e.means.b) > gross
}

func evidenceOf(e estimate, explained, sharedAlpha float64) guardEvidence {
	harmBounds := func(alpha float64) stats.Range {
		bounds := e.Bounds(stats.BothSides(alpha))
		fair := stats.Range{Low: e.worsened(bounds.Low, explained), High: e.worsened(bounds.High, explained)}
		return e.harmRange(fair)
	}
	g := guardEvidence{
		shared: harmBounds(sharedAlpha), plain: harmBounds(grossAlpha), leastInAPair: math.Inf(1),
		slight: slightPercent, gross: grossPercent, inSomeLaunches: hasBadLaunches(e),
	}
	for _, value := range e.Values {
		g.leastInAPair = min(g.leastInAPair, e.harm(e.worsened(e.Shown(value), explained)))
	}
	switch {
	case e.metric == metric.KL:
		g.slight = slightKL
		g.gross = grossKL
		g.inSomeLaunches = false
	case e.unit == document.UnitPoints:
		g.slight = slightPoints
		g.gross = max(slightPoints, grossPercent*e.means.a)
	case !e.isRelative():
		// Any percentage of a baseline of zero is zero.
		g.slight = 0
		g.gross = 0
	}
	return g
}

// isNullInCandidate reports whether the candidate lacks a figure that the baseline has, in a whole launch or in more
// cases than chance explains.
func isNullInCandidate(e estimate) bool {
	nulls := float64(e.inCandidate)
	if nulls <= bunchedShare*float64(e.cases+e.inCandidate) {
		nulls -= float64(e.readTogether)
	}
	oneSided := stats.Share{Count: nulls, Of: nulls + float64(e.inBaseline)}
	return e.candidateNulls > 0 || stats.ChanceOfAtLeast(oneSided, 0.5) < lossAlpha
}

// checkGuards withholds the recommendation of a candidate that is worse in a way that a user feels.
func (j *judgement) checkGuards(c comparison) {
	guards := guardsOf(c.lane)
	sharedAlpha := j.alpha / float64((len(guards)+1)*len(j.lanes))
	for _, m := range guards {
		e := estimateChange(c.pairs, m, metric.Mean)
		if isNullInCandidate(e) {
			null := newFinding(finding.GuardNull, "%s is null in %s where the baseline has it", m.Name, c.name())
			j.findings.add(null.in(c.lane).of(c.arm).on(m))
		}
		explained := j.sizedDoubts(c, m)
		harm := e.harm(e.worsened(e.Centre(), explained))
		if evidenceOf(e, explained, sharedAlpha).isWorse() && !j.gateAllows(c, e, harm) {
			j.findings.add(tradeOff(c, e, harm))
		}
	}
	if losses := c.losses(); losses.beyondChance && losses.excess() > slightPoints && c.lane.Search == nil {
		worse := newFinding(finding.GuardWorse, "%s %s", c.name(), losses.describe()).in(c.lane).of(c.arm)
		worse.Detail = document.Detail{Metric: finding.FailuresGuard, Size: losses.excess()}
		j.findings.add(worse)
	}
}

// sizedDoubts totals what flatters a guard, so that a harm cannot hide behind it.
func (j *judgement) sizedDoubts(c comparison, m *metric.Metric) (size float64) {
	for _, d := range c.explainedDoubts(m, metric.Mean, false) {
		// What harms the user withholds the recommendation by itself.
		if d.size != unsized && d.harm == 0 && !j.findings.accepts(d.code, c.lane.Name, m.Name) {
			size += d.size
		}
	}
	return size
}

func tradeOff(c comparison, e estimate, harm float64) found {
	f := newFinding(finding.GuardWorse, "%s of %s is %s worse", e.metric.Name, c.name(), e.spell(harm))
	f.Detail.Size = harm
	return f.in(c.lane).of(c.arm).on(e.metric)
}

// gateAllows reports whether the plan has said that so much harm to a guard is acceptable.
func (j *judgement) gateAllows(c comparison, e estimate, harm float64) bool {
	return slices.ContainsFunc(j.trials, func(t *trial) bool {
		if t.lane != c.lane || t.arm != c.arm || t.Metric != e.metric.Name || t.Verdict != document.Pass {
			return false
		}
		if !t.absolute {
			return harm <= float64(t.MaxRegression)+1e-9
		}
		if e.metric == metric.KL {
			return true
		}
		limitsHarm := t.limit.upper == (e.metric.Better == metric.Lower)
		return limitsHarm && t.limit.decide(stats.Range{Low: e.means.b, High: e.means.b}) == document.Pass
	})
}
