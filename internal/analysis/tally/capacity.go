package tally

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// Level is the lane's load: its rate, or else its streams.
func (l *Lane) Level() float64 { return cmp.Or(l.Rate, float64(l.Concurrency), 1) }

// Levels lists the lanes that differ from this one only in their load, lightest first.
func (l *Lane) Levels() []*Lane {
	family := slices.DeleteFunc(slices.Clone(l.Collector.Lanes), func(other *Lane) bool {
		return other.Family != l.Family
	})
	slices.SortFunc(family, func(a, b *Lane) int { return cmp.Compare(a.Level(), b.Level()) })
	return family
}

// Capacity looks at the runs that the same arm made at each level, in the same half of the same repeat.
func (r *Run) Capacity() float64 {
	if r.Search != nil {
		return r.Search.Result.Capacity
	}
	if r.Lane.Slo == nil {
		return metric.Null
	}
	isSibling := func(other *Run) bool {
		mine, theirs := r.Launch, other.Launch
		return theirs.Block.Repeat == mine.Block.Repeat && theirs.Half == mine.Half && theirs.Arm == mine.Arm
	}
	highest := 0.0
	for _, lane := range r.Lane.Levels() {
		at := slices.IndexFunc(lane.Runs, isSibling)
		if at < 0 {
			return metric.Null
		}
		attained := lane.Runs[at].attainment()
		if math.IsNaN(attained) {
			return metric.Null
		}
		if attained < lane.Slo.Attainment-1e-12 {
			break
		}
		highest = lane.Level()
	}
	return highest
}

func (r *Run) attainment() float64 {
	within := 0.0
	for phase := range r.MeasuredPhases() {
		within += phase.Whole.WithinSLO
	}
	return within / float64(r.Measured.Attempted)
}

// LevelsToAdd names loads past one end of those listed: lighter ones for a factor under 1, else heavier.
func (l *Lane) LevelsToAdd(factor float64) string {
	family := l.Levels()
	end, side := family[len(family)-1].Level(), "above"
	if factor < 1 {
		end, side = family[0].Level(), "below"
	}
	if l.Rate > 0 {
		return fmt.Sprintf("add rates %s %g, such as %g and %g", side, end, end*factor, end*factor*factor)
	}
	if factor < 1 && end == 1 {
		return "not even one stream meets it, so loosen the slo"
	}
	next := math.Ceil(end * factor)
	if factor < 1 {
		return fmt.Sprintf("add concurrency %s %g, such as %g", side, end, next)
	}
	return fmt.Sprintf("add concurrency %s %g, such as %g and %g", side, end, next, next*factor)
}

// HighestLevel is the heaviest load of the lane's family.
func (l *Lane) HighestLevel() float64 {
	family := l.Levels()
	return family[len(family)-1].Level()
}
