package experiments

import (
	"fmt"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func numbered(records ...*pb.Record) []*pb.Record {
	for i, record := range records {
		record.Sequence = uint64(i + 1)
	}
	return records
}

func endRecord(state pb.AttemptState) *pb.Record {
	return &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: &pb.AttemptEnd{State: state, Reason: "its reason"}}}
}

func failureRecord(droppedArm *uint32) *pb.Record {
	return &pb.Record{Body: &pb.Record_Failure{Failure: &pb.Failure{Message: "segfault", DroppedArm: droppedArm}}}
}

func rowRecord(row *pb.Row) *pb.Record { return &pb.Record{Body: &pb.Record_Row{Row: row}} }

func TestAnAttemptsStateFollowsItsRecords(t *testing.T) {
	const assigned = experiment.AttemptAssigned
	const lost = experiment.AttemptLost
	for name, c := range map[string]struct {
		before   pb.AttemptState
		first    *pb.Record
		after    pb.AttemptState
		closedAt uint64
	}{
		"any record":          {assigned, rowRecord(&pb.Row{}), experiment.AttemptRunning, 0},
		"its end":             {assigned, endRecord(experiment.AttemptComplete), experiment.AttemptComplete, 1},
		"an end that is open": {assigned, endRecord(experiment.AttemptRunning), lost, 1},
		"an unknown end":      {assigned, endRecord(99), lost, 1},
		"never reopened":      {lost, endRecord(experiment.AttemptComplete), lost, 0},
	} {
		before := &pb.Attempt{State: c.before}
		after := advance(before, numbered(c.first, rowRecord(&pb.Row{})), time.Now())
		Equal(t, name, after.State, c.after)
		Equal(t, name+": closed at", after.ClosedAt, c.closedAt)
		Equal(t, name+": cursor", after.Cursor, 2)
		Equal(t, name+": the original's cursor", before.Cursor, 0)
	}
}

func TestProgress(t *testing.T) {
	progress := advance(&pb.Attempt{}, numbered(
		&pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}},
		&pb.Record{Incarnation: "2-b", Body: &pb.Record_Launch{Launch: &pb.Launch{}}},
		&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{Lane: "l", Cases: 9}}},
		rowRecord(&pb.Row{Lane: "l", Turn: 1, Ok: true}),
		rowRecord(&pb.Row{Lane: "l", Turn: 2}),
		rowRecord(&pb.Row{Lane: "l/replay", Turn: 1, Ok: true}),
	), time.UnixMicro(77)).Progress
	Equal(t, "launch", progress.Incarnation, "2-b")
	Equal(t, "launches done", progress.IncarnationsDone, 1)
	Equal(t, "the last stop", progress.LastStopUnixUs, 77)
	Equal(t, "rows", progress.Rows, 3)
	Equal(t, "failed rows", progress.FailedRows, 1)
	Equal(t, "cases of the phase that have begun", progress.PhaseRows, 1)
}

func TestOnlyACandidateUnderDropLeavesAlone(t *testing.T) {
	for name, c := range map[string]struct {
		drop    bool
		arm     *uint32
		dropped string
		failure string
	}{
		"a candidate":    {true, new(uint32(2)), "[2]", ""},
		"no arm":         {true, nil, "[]", "segfault"},
		"the baseline":   {true, new(uint32(0)), "[]", "segfault"},
		"no such arm":    {true, new(uint32(3)), "[]", "segfault"},
		"not under drop": {false, new(uint32(1)), "[]", "segfault"},
	} {
		attempt := &pb.Attempt{State: experiment.AttemptLost}
		schedule := &pb.Schedule{Arms: make([]*pb.Arm, 3), DropFailedArms: c.drop}
		takeEvidence(attempt, numbered(failureRecord(c.arm), failureRecord(c.arm)), schedule)
		Equal(t, name+": dropped", fmt.Sprint(attempt.DroppedArms), c.dropped)
		Equal(t, name+": failure", attempt.Failure, c.failure)
	}
}

func TestAFailedAttemptAlwaysHasAFailure(t *testing.T) {
	records := numbered(endRecord(experiment.AttemptFailed))
	attempt := advance(&pb.Attempt{State: experiment.AttemptRunning}, records, time.Now())
	takeEvidence(attempt, records, &pb.Schedule{})
	Equal(t, "failure", attempt.Failure, "its reason")
}

func TestBatchesThatAreRefused(t *testing.T) {
	logAt := func(offset int64) []*pb.Record {
		return numbered(&pb.Record{Body: &pb.Record_Log{Log: &pb.Log{Offset: offset, Data: []byte("x")}}})
	}
	for _, c := range []struct {
		records []*pb.Record
		cause   string
	}{
		{[]*pb.Record{{Sequence: 1}, {Sequence: 3}}, "consecutive"},
		{[]*pb.Record{{Sequence: maxRecords + 1}}, "at most 50000000 records"},
		{logAt(-1), "at most 16 MiB"},
		{logAt(maxLogBytes), "at most 16 MiB"},
		{logAt(maxLogBytes - 1), "<nil>"},
	} {
		_, _, err := split(&pb.AttemptKey{}, c.records)
		Says(t, fmt.Sprint(err), c.cause)
	}
}
