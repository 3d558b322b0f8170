package judge

import (
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// leastPower is the probability of a decision below which give_up stops.
const leastPower = 0.1

// ReasonToStop is empty while the experiment should go on.
func (j *Judgement) ReasonToStop() document.StopReason {
	// Whoever extends an experiment wants its verdict.
	mayStopUndecided := !experiment.IsExtended(j.Schedule) &&
		j.Repeats() >= experiment.MinRepeatsToStopUndecided(len(j.Schedule.Arms))
	switch {
	case j.Decided() && j.Verdict() == document.Inconclusive:
		return document.CannotPass
	case j.Decided():
		return document.Decided
	case !mayStopUndecided:
		return ""
	case j.Schedule.PrecisionPercent > 0 && j.Precision().Reached:
		return document.Precise
	case j.Schedule.GiveUp && j.isOutOfReach():
		return document.GaveUp
	}
	return ""
}

// Decided reports whether every candidate has its answer, so that a bad one does not cut a good one's blocks short.
func (j *Judgement) Decided() bool {
	return !slices.ContainsFunc(j.Candidates(), j.isUndecided)
}

func (j *Judgement) isUndecided(candidate uint32) bool {
	switch j.VerdictOf(candidate) {
	case document.Invalid:
		return !j.hasFinal(candidate, finding.Invalid)
	case document.Regress:
		return false
	case document.Inconclusive:
		return !j.cannotPass(candidate) || slices.ContainsFunc(j.DecidingTrials(candidate), (*Trial).mayYetRegress)
	case document.Pass:
		return j.gainIsWithinReach(candidate) ||
			slices.ContainsFunc(j.guards[candidate], (*guardResult).mayHideGrossLoss)
	}
	return true
}

// hasFinal reports whether a candidate has a finding of that effect which no further block would lift.
func (j *Judgement) hasFinal(candidate uint32, effect finding.Effect) bool {
	return slices.ContainsFunc(j.findings.against(candidate, effect), func(f found) bool { return !f.mayLift })
}

// cannotPass reports whether a finding stands against a candidate for good.
func (j *Judgement) cannotPass(candidate uint32) bool { return j.hasFinal(candidate, finding.NoPass) }

func (t *Trial) mayYetRegress() bool {
	centre := t.Estimate.Centre()
	return t.Limit.Decide(stats.Range{Low: centre, High: centre}) == document.Regress && !t.couldHideAPass()
}

// gainIsWithinReach holds where a block or two would turn a pass into a recommendation. A gate's limit lies beyond
// zero, so a true gain passes before it is proven.
func (j *Judgement) gainIsWithinReach(candidate uint32) bool {
	return j.promising[candidate] && !j.improved[candidate] && !j.Schedule.DiagnosticOnly &&
		len(j.findings.against(candidate, finding.NoRecommendation)) == 0
}

// DecidingTrials lists the gates that have a part in a candidate's verdict, and its guards that do not pass.
func (j *Judgement) DecidingTrials(candidate uint32) []*Trial {
	hasNoPart := func(t *Trial) bool { return t.Arm != candidate || t.Spec.WarnOnly }
	deciding := slices.DeleteFunc(slices.Clone(j.Trials), hasNoPart)
	for _, r := range j.guards[candidate] {
		if r.Result.Verdict == document.Regress || r.Result.Verdict == document.Inconclusive {
			deciding = append(deciding, &r.Trial)
		}
	}
	return deciding
}

// isOutOfReach reports whether no candidate is likely to be decided by the last block.
func (j *Judgement) isOutOfReach() bool {
	fraction := float64(j.Repeats()) / float64(j.Schedule.MaxRepeats)
	if fraction < 0.25 || fraction >= 1 {
		return false
	}
	return !slices.ContainsFunc(j.Candidates(), func(candidate uint32) bool {
		// A probability that cannot be worked out is no reason to give up.
		return j.isUndecided(candidate) && !(j.probabilityOfDecision(candidate, fraction) < leastPower)
	})
}

// probabilityOfDecision errs on the high side: a pass needs every gate, and any one of them can regress.
func (j *Judgement) probabilityOfDecision(candidate uint32, fraction float64) float64 {
	toPass, toRegress := 1.0, 0.0
	for _, t := range j.DecidingTrials(candidate) {
		if t.Result.Verdict == document.Invalid {
			return math.NaN()
		}
		pass, regress := t.probabilities(fraction)
		toPass = min(toPass, pass)
		toRegress += regress
	}
	if j.cannotPass(candidate) {
		toPass = 0
	}
	return toPass + toRegress
}

// probabilities are those of a gate passing, and of it regressing, in the last analysis.
func (t *Trial) probabilities(fraction float64) (pass, regress float64) {
	e := t.Estimate
	if len(e.Values) < 2 && t.bias == unsized {
		return 0, 0
	}
	// Taken from the bounds, so that a share's wider ones count.
	bounds := e.Bounds(stats.BothSides(t.Alphas.Low))
	halfWidth := (e.Unshown(bounds.High) - e.Unshown(bounds.Low)) / 2
	standardError := halfWidth / stats.CriticalT(t.Alphas.Low, len(e.Values)-1)
	freedomAtLast := int(math.Round(float64(len(e.Values))/fraction)) - 1
	power := func(centre, alpha float64, below bool) float64 {
		distance := (e.Unshown(centre) - e.Unshown(t.Limit.Value)) / standardError
		if below {
			distance = -distance
		}
		return stats.ConditionalPower(distance, stats.CriticalT(alpha, freedomAtLast), fraction)
	}
	toPass, toRegress := t.Alphas.Low, t.Alphas.High
	if t.Limit.Upper {
		toPass, toRegress = toRegress, toPass
	}
	regress = power(e.Centre(), toRegress, !t.Limit.Upper)
	if t.isGuard {
		// It needs only its estimate within the limit.
		return power(e.Centre(), 0.5, t.Limit.Upper), regress
	}
	if t.bias == unsized {
		return 0, regress
	}
	return power(e.Worsened(e.Centre(), t.bias), toPass, t.Limit.Upper), regress
}

// Precision measures the primary intervals. One that is unknown is never narrow enough.
func (j *Judgement) Precision() *document.Precision {
	oneSided, level := estimate.IntervalError(j.Collector)
	p := &document.Precision{Target: j.Schedule.PrecisionPercent, Level: level, Intervals: []document.PrimaryInterval{}}
	for _, lane := range j.Lanes {
		for _, arm := range j.Candidates() {
			if !slices.Contains(j.DroppedArms, arm) {
				primary := j.primaryInterval(lane, arm, oneSided)
				p.Intervals = append(p.Intervals, primary)
				p.Widest = max(p.Widest, primary.HalfWidth)
			}
		}
	}
	p.Reached = len(p.Intervals) > 0 && float64(p.Widest) <= p.Target
	return p
}

func (j *Judgement) primaryInterval(lane *tally.Lane, arm uint32, oneSided float64) document.PrimaryInterval {
	m := metric.Find(lane.PrimaryMetric)
	c := lane.Comparison(arm)
	e := estimate.Change(c.Pairs, m, metric.Mean)
	if arm == 0 {
		e = estimate.Value(c.Runs, m, metric.Mean)
	}
	primary := document.PrimaryInterval{
		Lane: lane.Name, Arm: experiment.Letter(arm), Metric: m.Name,
		Interval: document.Unknown(e.Unit), HalfWidth: document.Null,
	}
	if j.whyInvalid(lane, arm) != "" {
		return primary
	}
	bounds := e.Bounds(stats.BothSides(oneSided))
	primary.Interval = e.Interval(bounds)
	primary.HalfWidth = document.Number(e.InPercent((bounds.High - bounds.Low) / 2))
	return primary
}

// noteStopping says why the experiment has the blocks that it has.
func (j *Judgement) noteStopping(e *pb.Experiment, d *document.Document) {
	for _, extension := range e.Extensions {
		blocks := int(extension.AfterRepeats) * experiment.BlocksPerRepeat(j.Schedule)
		d.Blocks.ExtendedAfter = append(d.Blocks.ExtendedAfter, blocks)
	}
	if after := d.Blocks.ExtendedAfter; len(after) > 0 {
		j.findings.add(newFinding(finding.Extended, "it was extended %s, first when it was inconclusive after %s; "+
			"the confidence intervals allow for that", text.Count(len(after), "time"), text.Count(after[0], "block")))
	}
	if j.Unfinished || j.Verdict() == document.Invalid && j.Decided() {
		return
	}
	if d.Blocks.Analyzed < d.Blocks.Max {
		d.Blocks.Stopped = j.ReasonToStop()
	}
	if d.Blocks.Stopped == document.GaveUp {
		j.findings.add(newFinding(finding.GaveUp, "it gave up after %d of %s, since the rest had under a %.0f%% "+
			"chance of deciding it",
			d.Blocks.Analyzed, text.Count(d.Blocks.Max, "block"), 100*leastPower))
	}
	if j.Schedule.PrecisionPercent > 0 {
		d.Precision = j.Precision()
		j.noteImprecision(d.Precision)
	}
}

func (j *Judgement) noteImprecision(p *document.Precision) {
	for _, primary := range p.Intervals {
		width := "is unknown"
		if primary.HalfWidth.Known() {
			width = fmt.Sprintf("is ±%.2g%%", primary.HalfWidth)
		}
		if !(float64(primary.HalfWidth) <= p.Target) {
			arm := uint32(experiment.ArmOf(primary.Arm))
			j.findings.add(newFinding(finding.Imprecise,
				"the confidence interval of %s for %s %s, and the plan asks for ±%g%%",
				metric.Label(primary.Metric), j.ArmName(arm), width, p.Target).
				in(j.LaneByName[primary.Lane]).of(arm))
		}
	}
}

// DecidesEveryCandidate reports whether none would be inconclusive, given other verdicts of the gates and guards.
func (j *Judgement) DecidesEveryCandidate(verdictOf func(*Trial) document.Verdict) bool {
	return !slices.ContainsFunc(j.Candidates(), func(candidate uint32) bool {
		return j.verdictIf(candidate, verdictOf) == document.Inconclusive
	})
}

// LacksOnlyBlocks reports whether some gate or guard is undecided for want of data, and not for a finding.
func (j *Judgement) LacksOnlyBlocks() bool {
	return slices.ContainsFunc(j.Candidates(), func(candidate uint32) bool {
		wantsBlocks := func(t *Trial) bool { return t.WantsBlocks }
		return !j.cannotPass(candidate) && slices.ContainsFunc(j.DecidingTrials(candidate), wantsBlocks)
	})
}
