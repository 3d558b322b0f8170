// Package export writes an experiment's rows in the forms that other tools read.
package export

import (
	"iter"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Row is a row with where it came from.
type Row struct {
	metric.Request
	Attempt     *pb.Attempt
	Incarnation string
	Arm         uint32
	Measured    bool
	// Counted is set if the row's attempt enters the analysis.
	Counted bool
}

// Current picks the attempts that stand for an experiment: those that count, and until it has finished, also what each
// other block has so far.
func Current(snapshot *pb.Snapshot) []*pb.Attempt {
	if snapshot.Experiment.State == pb.ExperimentState_EXPERIMENT_STATE_FINISHED {
		return analysis.Counted(snapshot)
	}
	var latest []*pb.Attempt
	for i, attempt := range snapshot.Attempts {
		superseded := i+1 < len(snapshot.Attempts) && snapshot.Attempts[i+1].Key.Block == attempt.Key.Block
		if !superseded && attempt.State != pb.AttemptState_ATTEMPT_STATE_LOST {
			latest = append(latest, attempt)
		}
	}
	return latest
}

// Rows yields the rows of some of an experiment's attempts.
func Rows(snapshot *pb.Snapshot, attempts []*pb.Attempt, records analysis.Records) iter.Seq2[Row, error] {
	lanes, counted := map[string]*pb.Lane{}, analysis.Counted(snapshot)
	for _, lane := range snapshot.Schedule.Lanes {
		lanes[lane.Name] = lane
	}
	return func(yield func(Row, error) bool) {
		for _, attempt := range attempts {
			row := Row{Attempt: attempt, Counted: slices.Contains(counted, attempt)}
			for record, err := range records(attempt) {
				if err != nil {
					yield(Row{}, err)
					return
				}
				if launch := record.GetLaunch(); launch != nil && int(launch.Arm) < len(snapshot.Schedule.Arms) {
					row.Incarnation, row.Arm = record.Incarnation, launch.Arm
				}
				if row.Row = record.GetRow(); row.Row == nil {
					continue
				}
				row.SLO = lanes[row.Lane].GetSlo()
				row.Measured = slices.ContainsFunc(lanes[row.Lane].GetPhases(), func(phase *pb.Phase) bool {
					return phase.Name == row.Phase && phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED
				})
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}
