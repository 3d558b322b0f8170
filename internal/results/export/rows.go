// Package export writes experiments in the forms that other tools read.
//
// There are two tables, in rowtable.go and effecttable.go, and origin.go has the columns that they share. column.go
// gives a column its type, and table.go and parquet.go write a table in each format. rows.go picks an experiment's
// rows, and vllm.go sums them up as vllm bench serve does.
package export

import (
	"iter"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Row is a row with where it came from.
type Row struct {
	metric.Request
	Attempt     *pb.Attempt
	Incarnation string
	Arm         uint32
	Measured    bool
	// LaunchedUnixUs is when its launch began, by the agent's clock.
	LaunchedUnixUs int64
	// Counted is set if the row's attempt enters the analysis.
	Counted bool
}

// Current picks the attempts that stand for an experiment: those that count, and until it has finished, also what
// each other block has so far.
func Current(snapshot *pb.Snapshot) []*pb.Attempt {
	if snapshot.Experiment.State == experiment.Finished {
		return experiment.Counted(snapshot)
	}
	var latest []*pb.Attempt
	for i, attempt := range snapshot.Attempts {
		superseded := i+1 < len(snapshot.Attempts) && snapshot.Attempts[i+1].Key.Block == attempt.Key.Block
		if !superseded && attempt.State != experiment.AttemptLost {
			latest = append(latest, attempt)
		}
	}
	return latest
}

// Rows yields the rows of some of an experiment's attempts.
func Rows(snapshot *pb.Snapshot, attempts []*pb.Attempt, records analysis.Records) iter.Seq2[Row, error] {
	counted := experiment.Counted(snapshot)
	return func(yield func(Row, error) bool) {
		for _, attempt := range attempts {
			origin := Row{Attempt: attempt, Counted: slices.Contains(counted, attempt)}
			if !yieldRows(snapshot.Schedule, origin, records(attempt), yield) {
				return
			}
		}
	}
}

// yieldRows yields the rows among one attempt's records, and reports whether to go on.
func yieldRows(s *pb.Schedule, row Row, records iter.Seq2[*pb.Record, error], yield func(Row, error) bool) bool {
	lanes := map[string]*pb.Lane{}
	for _, lane := range s.Lanes {
		lanes[lane.Name] = lane
	}
	// The rows of launches that were up at once are mixed.
	launches := map[string]*pb.Launch{}
	for record, err := range records {
		if err != nil {
			yield(Row{}, err)
			return false
		}
		if launch := record.GetLaunch(); launch != nil && int(launch.Arm) < len(s.Arms) {
			launches[record.Incarnation] = launch
		}
		if record.GetRow() == nil {
			continue
		}
		row.Incarnation = record.Incarnation
		row.Arm = launches[record.Incarnation].GetArm()
		row.LaunchedUnixUs = launches[record.Incarnation].GetUnixUs()
		row.Row = record.GetRow()
		row.SLO = lanes[row.Lane].GetSlo()
		row.Measured = isMeasured(lanes[row.Lane], row.Phase)
		if !yield(row, nil) {
			return false
		}
	}
	return true
}

func isMeasured(lane *pb.Lane, phaseName string) bool {
	if lane.GetSearch() != nil {
		return search.IsProbe(phaseName)
	}
	return slices.ContainsFunc(lane.GetPhases(), func(phase *pb.Phase) bool {
		return phase.Name == phaseName && phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED
	})
}

// chunkTimes returns when each output chunk came, in microseconds from the start of the phase.
func (r Row) chunkTimes() []int64 {
	if r.FirstOutputUs == nil {
		return nil
	}
	times := make([]int64, len(r.GapsUs)+1)
	times[0] = r.StartUs + *r.FirstOutputUs
	for i, gap := range r.GapsUs {
		times[i+1] = times[i] + int64(gap)
	}
	return times
}
