package experiments

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on what an attempt keeps of an agent's words. Every status carries them.
const (
	maxNameLength       = 100
	maxLaneLength       = 1000
	maxReasonLength     = 2000
	maxRejectedFeatures = 32
)

const unexplainedFailure = "it failed"

// advance returns a copy of the attempt that has taken in the records. A closed attempt is never reopened.
func advance(attempt *pb.Attempt, records []*pb.Record, now time.Time) *pb.Attempt {
	attempt = proto.CloneOf(attempt)
	attempt.Progress = cmp.Or(attempt.Progress, &pb.Progress{})
	if attempt.State == experiment.AttemptAssigned {
		attempt.State = experiment.AttemptRunning
	}
	for _, record := range records {
		attempt.Cursor = record.Sequence
		addProgress(attempt.Progress, record, now)
		if end := record.GetAttemptEnd(); end != nil && experiment.IsOpen(attempt) {
			attempt = ended(attempt, end, now)
		}
	}
	return attempt
}

func addProgress(progress *pb.Progress, record *pb.Record, now time.Time) {
	switch body := record.Body.(type) {
	case *pb.Record_Launch:
		begin(progress, record.Incarnation, now)
	case *pb.Record_PhaseStart:
		// Launches that are up at once take turns.
		progress.Incarnation = cmp.Or(text.Clip(record.Incarnation, maxNameLength), progress.Incarnation)
		progress.Lane = text.Clip(body.PhaseStart.Lane, maxLaneLength)
		progress.Phase = text.Clip(body.PhaseStart.Phase, maxNameLength)
		progress.PhaseCases = body.PhaseStart.Cases
		progress.PhaseRows = 0
	case *pb.Record_Row:
		progress.Rows++
		if !body.Row.Ok {
			progress.FailedRows++
		}
		ofCompanion := record.Incarnation != "" && record.Incarnation != progress.Incarnation
		if experiment.OpensCase(body.Row) && body.Row.Lane == progress.Lane && !ofCompanion {
			progress.PhaseRows++
		}
	case *pb.Record_Log:
		owner, writer := experiment.SplitLogName(record.Incarnation)
		if experiment.IsBuild(owner) && owner != progress.Incarnation {
			begin(progress, owner, now)
		}
		// An earlier launch may still be writing.
		if owner == progress.Incarnation {
			noteLogLine(progress, text.Clip(writer, maxNameLength), body.Log.Data)
		}
		progress.LogBytes += int64(len(body.Log.Data))
	case *pb.Record_Stop:
		progress.IncarnationsDone++
		if record.Incarnation == progress.Incarnation {
			clearLogLine(progress)
		}
		progress.LastStopUnixUs = now.UnixMicro()
	}
}

// begin notes the start of a launch or a build.
func begin(progress *pb.Progress, name string, now time.Time) {
	progress.Incarnation = text.Clip(name, maxNameLength)
	progress.BeganUnixUs = now.UnixMicro()
	progress.Lane = ""
	progress.Phase = ""
	clearLogLine(progress)
}

func ended(attempt *pb.Attempt, end *pb.AttemptEnd, now time.Time) *pb.Attempt {
	state := end.State
	if state < experiment.AttemptComplete || state > experiment.AttemptCancelled {
		state = experiment.AttemptLost
	}
	closed := placement.Closed(attempt, state, text.Clip(end.Reason, maxReasonLength), now)
	closed.NoRoom = end.NoRoom
	closed.RejectedFeatures = end.RejectedFeatures[:min(len(end.RejectedFeatures), maxRejectedFeatures)]
	return closed
}

// takeEvidence holds the records against the arms, even if their attempt is closed. A failure that may not drop its
// arm is the whole experiment's.
func takeEvidence(attempt *pb.Attempt, records []*pb.Record, schedule *pb.Schedule) {
	attempt.EvidenceCursor = attempt.Cursor
	for _, record := range records {
		failure := record.GetFailure()
		if failure != nil {
			noteFailedLaunch(attempt, record.Incarnation, failure.Process)
		}
		switch arm := failure.GetDroppedArm(); {
		case failure == nil:
		case !experiment.MayDrop(schedule, arm):
			attempt.Failure = cmp.Or(attempt.Failure, text.Clip(failure.Message, maxReasonLength), unexplainedFailure)
		case !slices.Contains(attempt.DroppedArms, arm):
			attempt.DroppedArms = append(attempt.DroppedArms, arm)
		}
	}
	if attempt.State == experiment.AttemptFailed {
		attempt.Failure = cmp.Or(attempt.Failure, attempt.Reason, unexplainedFailure)
	}
}

func noteFailedLaunch(attempt *pb.Attempt, name, process string) {
	name = text.Clip(name, maxNameLength)
	isFull := len(attempt.FailedLaunches) >= experiment.MaxArms
	if name == "" || isFull || slices.Contains(attempt.FailedLaunches, name) {
		return
	}
	attempt.FailedLaunches = append(attempt.FailedLaunches, name)
	if process == "" {
		return
	}
	if attempt.FailedProcesses == nil {
		attempt.FailedProcesses = map[string]string{}
	}
	attempt.FailedProcesses[name] = text.Clip(process, maxNameLength)
}
