// Package analysis tallies an experiment's records and judges them. It does no I/O.
//
// Each launch has luck of its own, which no number of requests averages away. So the unit of evidence is a pair of
// launches, never a request. A broken server often looks fast, so a verdict fails closed: a figure counts only with
// evidence that both arms did the same job, and whatever cannot be known cannot pass.
//
// Four packages do the work, and each imports only those before it: tally, estimate, judge and advise. This one builds
// the document from them:
//
//   - analysis.go is the entry point, and interim.go keeps what one interim analysis leaves for the next.
//   - outline.go, arms.go, roles.go, lanes.go, frontier.go and flips.go each fill a part of the document.
package analysis

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/advise"
	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/diagnose"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Analyze makes the document. An experiment that has not come to its end can be invalid, and is otherwise
// inconclusive.
func Analyze(snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	return analyze(tally.New(snapshot.Schedule, tally.ForDocument), snapshot, records)
}

// AnalyzeEveryMismatch is Analyze with no limit on the mismatches that a pair lists.
func AnalyzeEveryMismatch(snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	c := tally.New(snapshot.Schedule, tally.ForDocument)
	c.MismatchLimit = math.MaxInt
	return analyze(c, snapshot, records)
}

func analyze(c *tally.Collector, snapshot *pb.Snapshot, records Records) (*document.Document, error) {
	if err := c.Read(snapshot, experiment.Counted(snapshot), records); err != nil {
		return nil, err
	}
	d := outline(c, snapshot)
	j := judge.All(c, estimate.AlphaNow(c))
	if !experiment.IsConcluded(snapshot.Experiment) {
		j.WithholdVerdict(d, snapshot.Experiment.Reason)
	}
	for _, lane := range c.Lanes {
		d.LaneOrder = append(d.LaneOrder, lane.Name)
		d.Lanes[lane.Name] = describeLane(j, lane)
		lane.Gaps = nil
		lane.ForgetFigures()
	}
	j.Note(snapshot, d)
	advise.Gates(j)
	j.Conclude(d)
	d.Extend = advise.Extension(j, snapshot, d)
	d.Routes = advise.Routes(j, snapshot, d)
	d.Diagnosis = diagnose.Of(c, d)
	return d, nil
}

// Records reads the stored records of an attempt.
type Records = tally.Records
