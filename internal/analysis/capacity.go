package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
)

// level is the lane's load: its rate, or else its streams.
func (l *laneData) level() float64 { return cmp.Or(l.Rate, float64(l.Concurrency), 1) }

// family lists the lanes that differ from this one only in their load, lightest first.
func (l *laneData) family() []*laneData {
	family := slices.DeleteFunc(slices.Clone(l.collector.lanes), func(other *laneData) bool {
		return other.Family != l.Family
	})
	slices.SortFunc(family, func(a, b *laneData) int { return cmp.Compare(a.level(), b.level()) })
	return family
}

// capacity looks at the runs that the same arm made at each level, in the same half of the same repeat.
func (r *laneRun) capacity() float64 {
	if r.search != nil {
		return r.search.result.Capacity
	}
	if r.lane.Slo == nil {
		return metric.Null
	}
	isSibling := func(other *laneRun) bool {
		mine, theirs := r.launch, other.launch
		return theirs.block.Repeat == mine.block.Repeat && theirs.Half == mine.Half && theirs.Arm == mine.Arm
	}
	highest := 0.0
	for _, lane := range r.lane.family() {
		at := slices.IndexFunc(lane.runs, isSibling)
		if at < 0 {
			return metric.Null
		}
		attained := lane.runs[at].attainment()
		if math.IsNaN(attained) {
			return metric.Null
		}
		if attained < lane.Slo.Attainment-1e-12 {
			break
		}
		highest = lane.level()
	}
	return highest
}

func (r *laneRun) attainment() float64 {
	within := 0.0
	for phase := range r.measuredPhases() {
		within += phase.whole.WithinSLO
	}
	return within / float64(r.measured.Attempted)
}

// levelsToAdd names loads past one end of those listed: lighter ones for a factor under 1, else heavier.
func (l *laneData) levelsToAdd(factor float64) string {
	family := l.family()
	end, side := family[len(family)-1].level(), "above"
	if factor < 1 {
		end, side = family[0].level(), "below"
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

func (l *laneData) highestLevel() float64 {
	family := l.family()
	return family[len(family)-1].level()
}
