// Package analysis tallies an experiment's records and judges them. It does no I/O.
//
// Each launch has luck of its own, which no number of requests averages away. So the unit of evidence is a pair of
// launches, never a request. A broken server often looks fast, so a verdict fails closed: a figure counts only with
// evidence that both arms did the same job, and whatever cannot be known cannot pass.
package analysis

import (
	"iter"
	"math"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Records yields an attempt's records in order.
type Records func(*pb.Attempt) iter.Seq2[*pb.Record, error]

// Analyze makes the document. An experiment that has not come to its end can be invalid, and is otherwise
// inconclusive.
func Analyze(snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	return newCollector(snapshot.Schedule, forDocument).analyze(snapshot, records)
}

// AnalyzeEveryMismatch is Analyze with no limit on the mismatches that a pair lists.
func AnalyzeEveryMismatch(snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	c := newCollector(snapshot.Schedule, forDocument)
	c.mismatchLimit = math.MaxInt
	return c.analyze(snapshot, records)
}

func (c *collector) analyze(snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	if err := c.read(snapshot, experiment.Counted(snapshot), records); err != nil {
		return nil, err
	}
	d := c.outline(snapshot)
	j := c.judge()
	if !experiment.IsConcluded(snapshot.Experiment) {
		j.withholdVerdict(d, snapshot.Experiment.Reason)
	}
	for _, lane := range c.lanes {
		d.LaneOrder = append(d.LaneOrder, lane.Name)
		d.Lanes[lane.Name] = j.describeLane(lane)
		lane.gaps = nil
		lane.forgetFigures()
	}
	j.noteExperiment(snapshot, d)
	j.noteLaunches()
	j.noteCompany(snapshot)
	for _, lane := range c.lanes {
		j.weighLane(lane, d.Lanes[lane.Name])
		j.noteBlankArms(lane)
		j.noteLane(lane, d.Lanes[lane.Name])
		lane.forgetFigures()
	}
	j.noteStopping(snapshot.Experiment, d)
	j.conclude(d)
	d.Extend = j.extension(snapshot, d)
	d.Routes = j.routes(snapshot, d)
	return d, nil
}

// alpha is the one-sided error that an experiment may spend on each of its planned looks.
func alpha(schedule *pb.Schedule) float64 { return stats.Alpha(experiment.Looks(schedule)) }

// alphaAfter is that of the look after so many repeats, which may be past the plan's.
func alphaAfter(schedule *pb.Schedule, repeats int) float64 {
	if planned := int(experiment.PlannedRepeats(schedule)); repeats > planned {
		return stats.ExtendedAlpha(planned, repeats)
	}
	return alpha(schedule)
}

// SmallestThreshold returns the smallest max_regression, in percent, that equal arms would pass four times in five
// with all of a schedule's blocks. noise is the standard deviation of a launch's figure, in percent.
func SmallestThreshold(schedule *pb.Schedule, noise float64) float64 {
	pairs := 2 * int(schedule.MaxRepeats)
	candidates := max(1, len(schedule.Arms)-1)
	standardErrors := stats.CriticalT(alpha(schedule)/float64(candidates), pairs-1) + stats.CriticalT(0.2, pairs-1)
	return 100 * math.Expm1(standardErrors*math.Log1p(noise/100)*math.Sqrt(2/float64(pairs)))
}
