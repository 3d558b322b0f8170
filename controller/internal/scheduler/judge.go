package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// startJudge looks at an experiment's gates or makes its final analysis, beside the passes, since either may take long.
func (s *Scheduler) startJudge(ctx context.Context, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.judging[id] {
		return
	}
	s.judging[id] = true
	s.judges.Go(func() {
		if err := s.judge(ctx, id); err != nil && ctx.Err() == nil {
			s.log.Error("cannot analyse", "experiment", id, "cause", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		s.mu.Lock()
		delete(s.judging, id)
		s.mu.Unlock()
		s.wake()
	})
}

func (s *Scheduler) judge(ctx context.Context, id string) error {
	var e *experiment
	if err := s.store.View(func(tx *store.Tx) error {
		stored := tx.Experiment(id)
		if stored == nil {
			return store.ErrDeleted
		}
		e = loadExperiment(tx, stored)
		return nil
	}); err != nil {
		return err
	}
	snapshot := &pb.Snapshot{Experiment: e.Experiment, Schedule: e.schedule, Attempts: e.attempts}
	switch {
	case e.State == pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING:
		return s.conclude(ctx, snapshot)
	case e.State == pb.ExperimentState_EXPERIMENT_STATE_RUNNING && e.lookIsDue():
		return s.look(ctx, snapshot, e.nextLook())
	}
	return nil
}

func (s *Scheduler) look(ctx context.Context, snapshot *pb.Snapshot, repeats uint32) (err error) {
	decided := repeats == snapshot.Schedule.MaxRepeats
	if !decided {
		if decided, err = analysis.Decided(snapshot, s.records(ctx), repeats); err != nil {
			return err
		}
	}
	return s.store.Update(func(tx *store.Tx) error {
		stored := tx.Experiment(snapshot.Experiment.Id)
		if stored.GetState() != pb.ExperimentState_EXPERIMENT_STATE_RUNNING {
			return nil
		}
		if stored.RepeatsJudged = repeats; decided {
			loadExperiment(tx, stored).stop(tx, pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING, "")
		} else {
			tx.PutExperiment(stored)
		}
		return nil
	})
}

func (s *Scheduler) conclude(ctx context.Context, snapshot *pb.Snapshot) error {
	document, err := s.analyze(ctx, snapshot)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	finished := proto.CloneOf(snapshot.Experiment)
	finished.State, finished.Verdict = pb.ExperimentState_EXPERIMENT_STATE_FINISHED, string(document.Verdict)
	if err := s.store.Finish(finished, encoded); err != nil {
		return err
	}
	s.log.Info("experiment finished", "experiment", finished.Id, "verdict", finished.Verdict)
	return nil
}

func (s *Scheduler) analyze(ctx context.Context, snapshot *pb.Snapshot) (*analysis.Document, error) {
	select {
	case s.analyses <- struct{}{}:
		defer func() { <-s.analyses }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return analysis.Analyze(snapshot, s.records(ctx))
}

func (s *Scheduler) records(ctx context.Context) analysis.Records {
	return func(attempt *pb.Attempt) iter.Seq2[*pb.Record, error] {
		return func(yield func(*pb.Record, error) bool) {
			for record, err := range s.store.Records(attempt) {
				if !yield(record, errors.Join(err, ctx.Err())) {
					return
				}
			}
		}
	}
}

// Report returns the analysis as JSON: the stored one of a finished experiment, or else one of what there is so far.
func (s *Scheduler) Report(ctx context.Context, id string) ([]byte, error) {
	snapshot, err := s.Snapshot(id)
	if err != nil {
		return nil, err
	}
	if snapshot.Experiment.State == pb.ExperimentState_EXPERIMENT_STATE_FINISHED {
		return s.store.Analysis(snapshot.Experiment.Id)
	}
	document, err := s.analyze(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return json.Marshal(document)
}
