package estimate

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Alpha is the one-sided error that an experiment may spend on each of its planned analyses.
func Alpha(schedule *pb.Schedule) float64 { return stats.Alpha(experiment.MaxAnalyses(schedule)) }

// AlphaAfter is that of the analysis after so many repeats, which may be past the plan's.
func AlphaAfter(schedule *pb.Schedule, repeats int) float64 {
	if planned := int(experiment.PlannedRepeats(schedule)); repeats > planned {
		return stats.ExtendedAlpha(planned, repeats)
	}
	return Alpha(schedule)
}

// AlphaNow is that of an analysis of all that has been collected.
func AlphaNow(c *tally.Collector) float64 { return AlphaAfter(c.Schedule, c.Repeats()) }

// IntervalError returns the one-sided error of the intervals that are shown, and the level that they then have.
func IntervalError(c *tally.Collector) (oneSided, level float64) {
	if c.Schedule.PrecisionPercent > 0 && !experiment.GatesDecide(c.Schedule) {
		return stats.PrecisionAlpha, 0.95
	}
	return AlphaNow(c), 1 - 2*AlphaNow(c)
}

// SmallestThreshold returns the smallest max_regression, in percent, that equal arms would pass four times in five
// with all of a schedule's blocks. noise is the standard deviation of a launch's figure, in percent.
func SmallestThreshold(schedule *pb.Schedule, noise float64) float64 {
	pairs := 2 * int(schedule.MaxRepeats)
	candidates := max(1, len(schedule.Arms)-1)
	standardErrors := stats.CriticalT(Alpha(schedule)/float64(candidates), pairs-1) + stats.CriticalT(0.2, pairs-1)
	return 100 * math.Expm1(standardErrors*math.Log1p(noise/100)*math.Sqrt(2/float64(pairs)))
}
