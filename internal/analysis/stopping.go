package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// leastChance is the chance of a decision below which give_up stops.
const leastChance = 0.1

// reasonToStop is empty while the experiment should go on.
func (j *judgement) reasonToStop() document.StopReason {
	// Whoever extends an experiment wants its verdict.
	mayStopUndecided := !experiment.IsExtended(j.schedule) &&
		j.repeats() >= experiment.MinRepeatsToStopUndecided(len(j.schedule.Arms))
	switch {
	case j.decided():
		return document.Decided
	case !mayStopUndecided:
		return ""
	case j.schedule.PrecisionPercent > 0 && j.precision().Reached:
		return document.Precise
	case j.schedule.GiveUp && j.isOutOfReach():
		return document.GaveUp
	}
	return ""
}

// decided reports whether every candidate has its answer, so that a bad one does not cut a good one's blocks short.
func (j *judgement) decided() bool {
	return !slices.ContainsFunc(j.candidates(), j.isUndecided)
}

func (j *judgement) isUndecided(candidate uint32) bool {
	verdict := j.verdictOf(candidate)
	if verdict == document.Invalid {
		isFinal := func(f found) bool { return !f.mayRecover }
		return !slices.ContainsFunc(j.findings.against(candidate, finding.Invalid), isFinal)
	}
	return verdict == document.Inconclusive || verdict == document.None
}

// decidingTrials lists those of a candidate that have a part in its verdict.
func (j *judgement) decidingTrials(candidate uint32) []*trial {
	hasNoPart := func(t *trial) bool { return t.arm != candidate || t.spec.WarnOnly }
	return slices.DeleteFunc(slices.Clone(j.trials), hasNoPart)
}

// isOutOfReach reports whether no candidate is likely to be decided by the last block.
func (j *judgement) isOutOfReach() bool {
	fraction := float64(j.repeats()) / float64(j.schedule.MaxRepeats)
	if fraction < 0.25 || fraction >= 1 {
		return false
	}
	return !slices.ContainsFunc(j.candidates(), func(candidate uint32) bool {
		// A chance that cannot be worked out is no reason to give up.
		return j.isUndecided(candidate) && !(j.chanceOfDecision(candidate, fraction) < leastChance)
	})
}

// chanceOfDecision errs on the high side: a pass needs every gate, and any one of them can regress.
func (j *judgement) chanceOfDecision(candidate uint32, fraction float64) float64 {
	toPass, toRegress := 1.0, 0.0
	for _, t := range j.decidingTrials(candidate) {
		if t.Verdict == document.Invalid {
			return math.NaN()
		}
		pass, regress := t.chances(fraction)
		toPass = min(toPass, pass)
		toRegress += regress
	}
	if len(j.teardowns) > 0 {
		toPass = 0
	}
	return toPass + toRegress
}

// chances are those of a gate passing, and of it regressing, at the last look.
func (t *trial) chances(fraction float64) (pass, regress float64) {
	e := t.estimate
	if len(e.Values) < 2 && t.doubted == unsized {
		return 0, 0
	}
	// Taken from the bounds, so that a share's wider ones count.
	bounds := e.Bounds(stats.BothSides(t.alphas.Low))
	halfWidth := (e.Unshown(bounds.High) - e.Unshown(bounds.Low)) / 2
	standardError := halfWidth / stats.CriticalT(t.alphas.Low, len(e.Values)-1)
	freedomAtLast := int(math.Round(float64(len(e.Values))/fraction)) - 1
	chance := func(centre, alpha float64, below bool) float64 {
		distance := (e.Unshown(centre) - e.Unshown(t.limit.threshold)) / standardError
		if below {
			distance = -distance
		}
		return stats.ChanceToCross(distance, stats.CriticalT(alpha, freedomAtLast), fraction)
	}
	toPass, toRegress := t.alphas.Low, t.alphas.High
	if t.limit.upper {
		toPass, toRegress = toRegress, toPass
	}
	regress = chance(e.Centre(), toRegress, !t.limit.upper)
	if t.doubted == unsized {
		return 0, regress
	}
	return chance(e.worsened(e.Centre(), t.doubted), toPass, t.limit.upper), regress
}

// intervalError returns the one-sided error of the intervals that are shown, and the level that they then have.
func (c *collector) intervalError() (oneSided, level float64) {
	if c.schedule.PrecisionPercent > 0 && !experiment.GatesDecide(c.schedule) {
		return stats.PrecisionAlpha, 0.95
	}
	return c.alpha, 1 - 2*c.alpha
}

// precision measures the primary intervals. One that is unknown is never narrow enough.
func (j *judgement) precision() *document.Precision {
	oneSided, level := j.intervalError()
	p := &document.Precision{Target: j.schedule.PrecisionPercent, Level: level, Intervals: []document.PrimaryInterval{}}
	for _, lane := range j.lanes {
		for _, arm := range j.candidates() {
			if !slices.Contains(j.droppedArms, arm) {
				primary := j.primaryInterval(lane, arm, oneSided)
				p.Intervals = append(p.Intervals, primary)
				p.Widest = max(p.Widest, primary.HalfWidth)
			}
		}
	}
	p.Reached = len(p.Intervals) > 0 && float64(p.Widest) <= p.Target
	return p
}

func (j *judgement) primaryInterval(lane *laneData, arm uint32, oneSided float64) document.PrimaryInterval {
	m := metric.Find(lane.PrimaryMetric)
	c := lane.comparison(arm)
	e := estimateChange(c.pairs, m, metric.Mean)
	if arm == 0 {
		e = estimateValue(c.runs, m, metric.Mean)
	}
	primary := document.PrimaryInterval{
		Lane: lane.Name, Arm: experiment.Letter(arm), Metric: m.Name,
		Interval: document.Unknown(e.unit), HalfWidth: document.Null,
	}
	if j.whyInvalid(lane, arm) != "" {
		return primary
	}
	bounds := e.Bounds(stats.BothSides(oneSided))
	primary.Interval = e.interval(bounds)
	primary.HalfWidth = document.Number(e.inPercent((bounds.High - bounds.Low) / 2))
	return primary
}

// inPercent takes a width in the estimate's unit to percent, or to points for a share.
func (e estimate) inPercent(width float64) float64 {
	switch {
	case e.isRelative() || width == 0:
		return width
	case e.metric.Unit == "share":
		return 100 * width
	}
	return 100 * width / math.Abs(e.Centre())
}

// noteStopping says why the experiment has the blocks that it has.
func (j *judgement) noteStopping(e *pb.Experiment, d *document.Document) {
	for _, extension := range e.Extensions {
		blocks := int(extension.AfterRepeats) * experiment.BlocksPerRepeat(j.schedule)
		d.Blocks.ExtendedAfter = append(d.Blocks.ExtendedAfter, blocks)
	}
	if after := d.Blocks.ExtendedAfter; len(after) > 0 {
		j.findings.add(newFinding(finding.Extended, "it was extended %s, first when it was inconclusive after %s; "+
			"the bounds allow for that", text.Count(len(after), "time"), text.Count(after[0], "block")))
	}
	if j.unfinished || j.verdict() == document.Invalid && j.decided() {
		return
	}
	if d.Blocks.Analyzed < d.Blocks.Max {
		d.Blocks.Stopped = j.reasonToStop()
	}
	if d.Blocks.Stopped == document.GaveUp {
		j.findings.add(newFinding(finding.GaveUp, "it gave up after %d of %s, since the rest had under a %.0f%% "+
			"chance of deciding it",
			d.Blocks.Analyzed, text.Count(d.Blocks.Max, "block"), 100*leastChance))
	}
	if j.schedule.PrecisionPercent > 0 {
		d.Precision = j.precision()
		j.noteImprecision(d.Precision)
	}
}

func (j *judgement) noteImprecision(p *document.Precision) {
	for _, primary := range p.Intervals {
		width := "is unknown"
		if primary.HalfWidth.Known() {
			width = fmt.Sprintf("is ±%.2g%%", primary.HalfWidth)
		}
		if !(float64(primary.HalfWidth) <= p.Target) {
			arm := uint32(experiment.ArmOf(primary.Arm))
			j.findings.add(newFinding(finding.Imprecise, "the interval of %s for %s %s, and the plan asks for ±%g%%",
				primary.Metric, j.armName(arm), width, p.Target).in(j.laneByName[primary.Lane]).of(arm))
		}
	}
}
