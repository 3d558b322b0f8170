package experiments

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/upgrade"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on what one attempt may store. An agent keeps its logs well under theirs.
const (
	maxRecords  = 50_000_000
	maxLogBytes = 16 << 20
)

func ownAttempt(tx *store.Tx, agentID string, key *pb.AttemptKey) (*pb.Attempt, error) {
	attempt := tx.Attempt(key)
	switch {
	case attempt == nil:
		notFound := status.Error(codes.NotFound, "this controller has no such attempt")
		return nil, cmp.Or(tx.MayHaveLost(key.GetExperiment(), false), notFound)
	case attempt.AgentId != agentID:
		return nil, status.Error(codes.PermissionDenied, "the attempt belongs to another agent")
	}
	return attempt, nil
}

// Assigned returns an attempt and its schedule, if the attempt is the agent's own.
func (s *Service) Assigned(agentID string, key *pb.AttemptKey) (attempt *pb.Attempt, schedule *pb.Schedule, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		if attempt, err = ownAttempt(tx, agentID, key); err != nil {
			return err
		}
		schedule = tx.Schedule(key.Experiment)
		return nil
	})
	return attempt, schedule, err
}

// FilesFor returns the files of an attempt's experiment to its agent, or to any other member of its gang.
func (s *Service) FilesFor(agentID string, key *pb.AttemptKey) (files []*pb.File, err error) {
	err = s.store.View(func(tx *store.Tx) error {
		if placement.NodeOf(tx.Attempt(key).GetGang(), agentID) == nil {
			if _, err := ownAttempt(tx, agentID, key); err != nil {
				return err
			}
		}
		files = tx.Schedule(key.Experiment).GetFiles()
		return nil
	})
	return files, err
}

// DeliverEncoded waits for its turn before it decodes a batch, so that a flood of them holds up no other call.
func (s *Service) DeliverEncoded(agentID string, encoded []byte) (uint64, error) {
	s.deliverySlots <- struct{}{}
	defer func() { <-s.deliverySlots }()
	batch := &pb.RecordBatch{}
	if err := proto.Unmarshal(encoded, batch); err != nil {
		return 0, status.Error(codes.InvalidArgument, "the batch cannot be read: "+err.Error())
	}
	upgrade.Message(batch)
	return s.Deliver(agentID, batch)
}

// Deliver commits the records that follow the attempt's cursor together with the new cursor, which it returns.
func (s *Service) Deliver(agentID string, batch *pb.RecordBatch) (uint64, error) {
	encoded, logs, err := split(batch.GetKey(), batch.GetRecords())
	if err != nil {
		return 0, err
	}
	if err := s.writeLogs(agentID, batch.GetKey(), logs); err != nil {
		return 0, err
	}
	if err := s.writeArtifacts(agentID, batch); err != nil {
		return 0, err
	}
	var before, after *pb.Attempt
	if err := s.store.Update(func(tx *store.Tx) error {
		if before, err = ownAttempt(tx, agentID, batch.GetKey()); err != nil {
			return err
		}
		after = ingest(tx, before, batch.Records, encoded)
		return nil
	}); err != nil {
		if store.AsDamage(err) != nil && s.store.Damaged() == nil {
			// The damage is in this attempt's records, so it would wait for ever.
			s.giveUp(batch.Key.Experiment, "its records cannot be stored: "+err.Error())
		}
		return 0, err
	}
	s.followLive(before, after, batch.Records)
	s.noteDelivery(before, after)
	return after.Cursor, nil
}

// ingest stores the records that are new, and returns the attempt as they leave it.
func ingest(tx *store.Tx, attempt *pb.Attempt, records []*pb.Record, encoded []store.Encoded) *pb.Attempt {
	// After a gap, as when a backup was restored, the cursor sends the agent back.
	firstNew := slices.IndexFunc(records, func(record *pb.Record) bool { return record.Sequence == attempt.Cursor+1 })
	if firstNew < 0 {
		return attempt
	}
	id := attempt.Key.Experiment
	advanced := advance(attempt, records[firstNew:], time.Now())
	if e := tx.Experiment(id); !experiment.IsConcluded(e) && !e.GetFailedConcluding() {
		takeEvidence(advanced, records[firstNew:], tx.Schedule(id))
	}
	for len(encoded) > 0 && encoded[0].Sequence <= attempt.Cursor {
		encoded = encoded[1:]
	}
	tx.PutRecords(attempt.Key, encoded)
	tx.PutAttempt(advanced)
	return advanced
}

func (s *Service) noteDelivery(before, after *pb.Attempt) {
	s.RowsStored.Add(int64(after.Progress.GetRows() - before.Progress.GetRows()))
	ended := experiment.IsOpen(before) && !experiment.IsOpen(after)
	if ended {
		s.scheduler.NoteEnd(after)
	}
	if ended || after.Failure != before.Failure || len(after.DroppedArms) != len(before.DroppedArms) {
		s.scheduler.Wake()
	}
}

// split checks a batch, and parts what goes into the database from the logs, which it lists by name.
func split(key *pb.AttemptKey, records []*pb.Record) ([]store.Encoded, map[string][]*pb.Log, error) {
	var encoded []store.Encoded
	logs := map[string][]*pb.Log{}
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
		case record.GetArtifacts() == nil:
			next, err := store.Encode(key, record)
			if err != nil {
				return nil, nil, status.Error(codes.InvalidArgument, err.Error())
			}
			encoded = append(encoded, next)
		}
	}
	return encoded, logs, nil
}

func (s *Service) writeLogs(agentID string, key *pb.AttemptKey, logs map[string][]*pb.Log) error {
	if len(logs) == 0 {
		return nil
	}
	attempt, schedule, err := s.Assigned(agentID, key)
	if err != nil {
		return err
	}
	for name, pieces := range logs {
		if !experiment.HasLog(schedule, attempt, name) {
			return status.Errorf(codes.InvalidArgument, "the block has no log %.100q", name)
		}
		if err := s.store.WriteLog(key, name, pieces); err != nil {
			return err
		}
	}
	return nil
}
