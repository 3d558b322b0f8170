package history

import (
	"math"
	"slices"
	"sort"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

const (
	// lookBack is how many points before a step its confirmation starts, since the scan may place the step late.
	lookBack = 3
	// persistence is how many points after a dismissal must still show the step for it to be tested once more.
	persistence = 3
)

// indexOf places an experiment by its time, since it may have been deleted or filtered out.
func (t *track) indexOf(m document.Mention) int {
	return sort.Search(len(t.points), func(i int) bool { return !t.points[i].Submitted.Before(m.Submitted) })
}

// covers reports whether a change's confirmation ran from before a point to it, or past it.
func (t *track) covers(tested document.Change, at int) bool {
	when := t.points[at].Submitted
	return tested.Earlier.Submitted.Before(when) && !tested.Later.Submitted.Before(when)
}

// pointsSince counts those that came after a change's confirmation.
func (t *track) pointsSince(tested document.Change) int {
	return max(0, len(t.points)-1-t.indexOf(tested.Later.Mention))
}

// findChanges scans the series, given what confirmations have found in it, oldest first.
func (t *track) findChanges(tested []document.Change) {
	starts := []int{0}
	for _, c := range tested {
		if c.Status != document.Suspect {
			t.changes = append(t.changes, c)
		}
		if c.Confirmed {
			starts = append(starts, t.indexOf(c.Mention))
		}
	}
	slices.Sort(starts)
	t.changes = append(t.changes, t.suspects(starts, tested)...)
	slices.SortStableFunc(t.changes, func(a, b document.Change) int { return a.Submitted.Compare(b.Submitted) })
	for i, c := range t.changes {
		t.changes[i].Open = t.isOpen(c, t.changes[i+1:])
	}
}

// suspects scans each stretch between confirmed changes, which begin at the starts.
func (t *track) suspects(starts []int, tested []document.Change) []document.Change {
	last := starts[len(starts)-1]
	undecided := t.undecidedBefore(last, tested)
	suspects := slices.Clone(undecided)
	for i, from := range starts[:len(starts)-1] {
		to := starts[i+1]
		steps := slices.DeleteFunc(t.clearStepsIn(from, to), func(found step) bool {
			return slices.ContainsFunc(undecided, func(c document.Change) bool { return t.covers(c, found.at) })
		})
		suspects = append(suspects, t.suspectsAt(steps, from, to, tested)...)
	}
	end := len(t.points)
	if t.Ended {
		// A new baseline may have taken in an untested step, so the clear ones stay on record.
		return append(suspects, t.suspectsAt(t.clearStepsIn(last, end), last, end, tested)...)
	}
	if end-last >= LeastPoints {
		t.Scanned = end
	}
	return append(suspects, t.suspectsAt(t.stepsSince(last), last, end, tested)...)
}

func (t *track) clearStepsIn(from, to int) []step {
	steps := clearSteps(t.levels[from:to])
	for i := range steps {
		steps[i].at += from
	}
	return steps
}

// stepsSince takes the older steps that are clear, and then scans for recent ones. It scans again after each, so that a
// large one does not hide a later one.
func (t *track) stepsSince(start int) []step {
	end := len(t.points)
	steps := slices.DeleteFunc(t.clearStepsIn(start, end), func(found step) bool { return end-found.at <= recent })
	if len(steps) > 0 {
		start = steps[len(steps)-1].at
	}
	start = max(start, end-Window)
	for {
		found, isSuspect := scan(t.levels[start:])
		if !isSuspect {
			return steps
		}
		found.at += start
		steps = append(steps, found)
		start = found.at
	}
}

// suspectsAt takes the steps of a stretch of points, in order.
func (t *track) suspectsAt(steps []step, from, to int, tested []document.Change) (suspects []document.Change) {
	for _, found := range steps {
		if !t.isDismissed(found.at) {
			if len(suspects) > 0 {
				// A confirmation must not span two steps, which could cancel.
				suspects[len(suspects)-1].Later = t.points[found.at-1]
			}
			suspects = append(suspects, t.suspectAt(found, from, to, tested))
		}
		from = found.at
	}
	return suspects
}

// isDismissed gives a step that persists a second test, since a real one may have come just after a false alarm.
func (t *track) isDismissed(at int) bool {
	dismissals := 0
	for _, c := range t.changes {
		if c.Status == document.Dismissed && t.covers(c, at) {
			dismissals++
			if dismissals > 1 || t.pointsSince(c) < persistence {
				return true
			}
		}
	}
	return false
}

func (t *track) suspectAt(found step, from, to int, tested []document.Change) document.Change {
	suspect := document.Change{
		Mention: t.points[found.at].Mention, Series: t.ID, Lane: t.Lane, Metric: t.Metric,
		Percent: document.Number(found.percent), ScanPercent: document.Number(found.percent),
		T: document.Number(found.t), Direction: directionOf(t.Metric, found.t), Status: document.Suspect,
		Earlier: t.points[max(from, found.at-lookBack)], Later: t.points[to-1],
	}
	for _, c := range tested {
		if c.Status == document.Suspect && t.covers(c, found.at) {
			suspect.Test = c.Test
		}
	}
	return suspect
}

func directionOf(metricName string, rise float64) string {
	switch m := metric.Find(metricName); {
	case m == nil || m.Better == metric.Neither:
		return ""
	case rise > 0 == (m.Better == metric.Higher):
		return document.Better
	}
	return document.Worse
}

// undecidedBefore keeps the suspects that a later confirmed change has put out of the scan's reach.
func (t *track) undecidedBefore(start int, tested []document.Change) (undecided []document.Change) {
	for i, c := range tested {
		at := t.indexOf(c.Mention)
		if c.Status != document.Suspect || at >= start || at < len(t.points)-Window {
			continue
		}
		if !slices.ContainsFunc(tested[i+1:], func(later document.Change) bool { return t.covers(later, at) }) {
			undecided = append(undecided, c)
		}
	}
	return undecided
}

// isOpen reports whether a change is still news. A regression is until the changes after it have won back half of it,
// or it has been confirmed for a while. Any suspect is while it is recent.
func (t *track) isOpen(c document.Change, later []document.Change) bool {
	switch {
	case t.Ended:
		return false
	case c.Status == document.Suspect && len(t.points)-t.indexOf(c.Mention) <= Window:
		return true
	case c.Status == document.Dismissed || c.Direction != document.Worse:
		return false
	case c.Confirmed && t.pointsSince(c) >= recent:
		return false
	}
	wonBack := 0.0
	for _, next := range later {
		if next.Direction == document.Better && (next.Confirmed || next.Status == c.Status) {
			wonBack += sizeOf(next)
		}
	}
	return !(wonBack > sizeOf(c)/2)
}

func sizeOf(c document.Change) float64 { return math.Abs(math.Log1p(float64(c.Percent) / 100)) }

// Conclude gives the verdict of some changes, and a word for it.
func Conclude(changes []document.Change) (verdict document.Verdict, outcome string) {
	isOpen := func(status document.ChangeStatus) bool {
		return slices.ContainsFunc(changes, func(c document.Change) bool { return c.Open && c.Status == status })
	}
	switch {
	case isOpen(document.Confirmed):
		return document.Regress, "regression"
	case isOpen(document.Suspect):
		return document.Inconclusive, "suspect"
	}
	return document.Pass, "no regression"
}
