package scheduler

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on what one attempt may store. An agent keeps its logs well under theirs.
const (
	maxRecords  = 50_000_000
	maxLogBytes = 16 << 20
)

func ownAttempt(tx *store.Tx, agentID string, key *pb.AttemptKey) (*pb.Attempt, error) {
	switch attempt := tx.Attempt(key); {
	case attempt == nil:
		return nil, status.Error(codes.NotFound, "this controller has no such attempt")
	case attempt.AgentId != agentID:
		return nil, status.Error(codes.PermissionDenied, "the attempt belongs to another agent")
	default:
		return attempt, nil
	}
}

// Assigned returns an attempt and its schedule, if the attempt is the agent's own.
func (s *Scheduler) Assigned(agentID string, key *pb.AttemptKey) (attempt *pb.Attempt, schedule *pb.Schedule, err error) {
	err = s.store.View(func(tx *store.Tx) (err error) {
		if attempt, err = ownAttempt(tx, agentID, key); err == nil {
			schedule = tx.Schedule(key.Experiment)
		}
		return err
	})
	return attempt, schedule, err
}

// Deliver commits the records that follow the attempt's cursor together with the new cursor, which it returns.
func (s *Scheduler) Deliver(agentID string, batch *pb.RecordBatch) (uint64, error) {
	s.deliveries <- struct{}{}
	defer func() { <-s.deliveries }()
	encoded, logs, err := split(batch.GetRecords())
	if err == nil && len(logs) > 0 {
		err = s.writeLogs(agentID, batch.GetKey(), logs)
	}
	if err != nil {
		return 0, err
	}
	var attempt *pb.Attempt
	var rows uint64
	var ended, failed bool
	if err := s.store.Update(func(tx *store.Tx) (err error) {
		if attempt, err = ownAttempt(tx, agentID, batch.GetKey()); err != nil {
			return err
		}
		// After a gap, as when a backup was restored, the cursor sends the agent back.
		from := slices.IndexFunc(batch.Records, func(r *pb.Record) bool { return r.Sequence == attempt.Cursor+1 })
		if from < 0 {
			return nil
		}
		cursor, rowsBefore, wasOpen := attempt.Cursor, attempt.Progress.GetRows(), isOpen(attempt)
		undecided := !hasVerdict(tx.Experiment(attempt.Key.Experiment))
		for _, record := range batch.Records[from:] {
			advance(attempt, record)
			if failure := record.GetFailure(); failure != nil && undecided {
				noteFailure(attempt, failure, tx.Schedule(attempt.Key.Experiment))
				failed = true
			}
		}
		if undecided {
			attempt.EvidenceCursor = attempt.Cursor
		}
		tx.PutRecords(attempt.Key, slices.DeleteFunc(encoded, func(e store.Encoded) bool { return e.Sequence <= cursor }))
		tx.PutAttempt(attempt)
		rows, ended = attempt.Progress.Rows-rowsBefore, wasOpen && !isOpen(attempt)
		return nil
	}); err != nil {
		return 0, err
	}
	if s.RowsStored.Add(int64(rows)); ended {
		s.noteEnd(attempt)
	}
	if ended || failed {
		s.wake()
	}
	return attempt.Cursor, nil
}

// noteFailure drops a candidate where the plan allows that. Any other failure is the whole experiment's.
func noteFailure(attempt *pb.Attempt, failure *pb.Failure, schedule *pb.Schedule) {
	arm := failure.GetDroppedArm()
	isCandidate := arm > 0 && int(arm) < len(schedule.Arms)
	switch {
	case !schedule.DropFailedArms || !isCandidate:
		attempt.Failure = cmp.Or(attempt.Failure, text.Clip(failure.Message, 2000), "it failed")
	case !slices.Contains(attempt.DroppedArms, arm):
		attempt.DroppedArms = append(attempt.DroppedArms, arm)
	}
}

func hasVerdict(e *pb.Experiment) bool {
	return e.GetState() == pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING || e.GetState() == pb.ExperimentState_EXPERIMENT_STATE_FINISHED
}

// split checks a batch, and parts what goes into the database from the logs, which it lists by incarnation.
func split(records []*pb.Record) (encoded []store.Encoded, logs map[string][]*pb.Log, err error) {
	logs = map[string][]*pb.Log{}
	for i, record := range records {
		log := record.GetLog()
		switch {
		case record.Sequence != records[0].Sequence+uint64(i):
			return nil, nil, status.Error(codes.InvalidArgument, "the records of a batch must be consecutive")
		case record.Sequence > maxRecords:
			return nil, nil, status.Errorf(codes.InvalidArgument, "an attempt has at most %d records", maxRecords)
		case log.GetOffset() < 0 || log.GetOffset() > maxLogBytes-int64(len(log.GetData())):
			return nil, nil, status.Errorf(codes.InvalidArgument, "a log has at most %d MiB", maxLogBytes>>20)
		case log != nil:
			logs[record.Incarnation] = append(logs[record.Incarnation], log)
		default:
			value, err := proto.Marshal(record)
			if err != nil {
				return nil, nil, status.Error(codes.InvalidArgument, err.Error())
			}
			encoded = append(encoded, store.Encoded{Sequence: record.Sequence, Value: value})
		}
	}
	return encoded, logs, nil
}

func (s *Scheduler) writeLogs(agentID string, key *pb.AttemptKey, logs map[string][]*pb.Log) error {
	attempt, schedule, err := s.Assigned(agentID, key)
	if err != nil {
		return err
	}
	for incarnation, pieces := range logs {
		if !slices.Contains(Launches(schedule, attempt), incarnation) {
			return status.Errorf(codes.InvalidArgument, "the block has no incarnation %.100q", incarnation)
		}
		if err := s.store.WriteLog(key, incarnation, pieces); err != nil {
			return err
		}
	}
	return nil
}

// Launches names an attempt's incarnations in the order in which they run.
func Launches(schedule *pb.Schedule, attempt *pb.Attempt) (names []string) {
	for _, launch := range launches(schedule, attempt) {
		names = append(names, launch.Name)
	}
	return names
}

func launches(schedule *pb.Schedule, attempt *pb.Attempt) (all []*pb.Incarnation) {
	incarnations := schedule.Blocks[attempt.Key.Block-1].Incarnations
	if attempt.DiscardFirstLaunch {
		for _, first := range incarnations[:len(schedule.Arms)] {
			all = append(all, &pb.Incarnation{Name: first.Name + "-discarded", Arm: first.Arm})
		}
	}
	return append(all, incarnations...)
}

// advance takes a record into the attempt's state. A closed attempt is never reopened.
func advance(attempt *pb.Attempt, record *pb.Record) {
	attempt.Cursor, attempt.Progress = record.Sequence, cmp.Or(attempt.Progress, &pb.Progress{})
	if attempt.State == pb.AttemptState_ATTEMPT_STATE_ASSIGNED {
		attempt.State = pb.AttemptState_ATTEMPT_STATE_RUNNING
	}
	switch progress := attempt.Progress; body := record.Body.(type) {
	case *pb.Record_Launch:
		progress.Incarnation, progress.Lane, progress.Phase = text.Clip(record.Incarnation, 100), "", ""
	case *pb.Record_PhaseStart:
		start := body.PhaseStart
		progress.Lane, progress.Phase, progress.PhaseCases, progress.PhaseRows = text.Clip(start.Lane, 1000), text.Clip(start.Phase, 100), start.Cases, 0
	case *pb.Record_Row:
		if progress.Rows++; !body.Row.Ok {
			progress.FailedRows++
		}
		if body.Row.Turn <= 1 && body.Row.Lane == progress.Lane {
			progress.PhaseRows++
		}
	case *pb.Record_Log:
		progress.LogBytes += int64(len(body.Log.Data))
	case *pb.Record_Stop:
		progress.IncarnationsDone, progress.LastStopUnixUs = progress.IncarnationsDone+1, time.Now().UnixMicro()
	case *pb.Record_AttemptEnd:
		if isOpen(attempt) {
			end(attempt, body.AttemptEnd)
		}
	}
}

func end(attempt *pb.Attempt, end *pb.AttemptEnd) {
	state := end.State
	if state < pb.AttemptState_ATTEMPT_STATE_COMPLETE || state > pb.AttemptState_ATTEMPT_STATE_CANCELLED {
		state = pb.AttemptState_ATTEMPT_STATE_LOST
	}
	closeAttempt(attempt, state, text.Clip(end.Reason, 2000))
	attempt.RejectedFeatures = end.RejectedFeatures[:min(len(end.RejectedFeatures), 32)]
	if state == pb.AttemptState_ATTEMPT_STATE_FAILED {
		attempt.Failure = cmp.Or(attempt.Failure, attempt.Reason, "it failed")
	}
}
