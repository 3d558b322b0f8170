package experiments

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/report"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// An interim or final analysis is tried this often before its experiment fails.
const (
	maxAnalysisTries = 3
	retryPause       = time.Second
)

// Run makes the interim and final analyses that the scheduler finds due, until ctx ends. They run beside its rounds,
// since either may take long.
func (s *Service) Run(ctx context.Context) {
	var judges sync.WaitGroup
	defer judges.Wait()
	forgetting := time.NewTicker(forgetInterval)
	defer forgetting.Stop()
	for {
		changed := s.scheduler.Changed()
		s.forgetInterims()
		for _, id := range s.scheduler.Decided().ToAnalyse {
			// A damaged store could not keep the outcome.
			if s.store.Damaged() == nil && s.claim(id) {
				judges.Go(func() {
					defer s.release(id)
					s.judgeOrGiveUp(ctx, id)
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-forgetting.C:
			s.forgetLive()
		case <-changed:
		}
	}
}

// claim reports whether the caller is the experiment's only judge, which then must call release.
func (s *Service) claim(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.judging[id]
	s.judging[id] = true
	return !taken
}

func (s *Service) release(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.judging, id)
	s.scheduler.Wake()
}

func (s *Service) judgeOrGiveUp(ctx context.Context, id string) {
	var err error
	for range maxAnalysisTries {
		if err = s.judge(ctx, id); err == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryPause):
		}
	}
	s.giveUp(id, "its analysis failed: "+err.Error())
}

// containPanic is deferred around an analysis, whose bug on one experiment's records must not end all the others.
func (s *Service) containPanic(err *error) {
	if cause := recover(); cause != nil {
		s.log.Warn("the analysis panicked", "stack", string(debug.Stack()))
		*err = fmt.Errorf("a bug in the analysis: %v", cause)
	}
}

// judge does whatever is due by now, which may be nothing.
func (s *Service) judge(ctx context.Context, id string) error {
	var snapshot *pb.Snapshot
	if err := s.store.View(func(tx *store.Tx) error {
		if e := tx.Experiment(id); e != nil {
			snapshot = tx.Snapshot(e)
		}
		return nil
	}); err != nil || snapshot == nil {
		return err
	}
	switch {
	case snapshot.Experiment.State == experiment.Concluding:
		return s.conclude(ctx, snapshot)
	case placement.NewExperiment(snapshot).InterimAnalysisIsDue():
		return s.analyzeInterim(ctx, snapshot)
	}
	return nil
}

func (s *Service) analyzeInterim(ctx context.Context, snapshot *pb.Snapshot) (err error) {
	defer s.containPanic(&err)
	repeats := experiment.RepeatsAtNextAnalysis(snapshot.Experiment, snapshot.Schedule)
	decided := repeats == snapshot.Schedule.MaxRepeats
	if !decided {
		if decided, err = s.decided(ctx, snapshot, repeats); err != nil {
			return err
		}
	}
	return s.store.Update(func(tx *store.Tx) error {
		e := tx.Experiment(snapshot.Experiment.Id)
		if e.GetState() != experiment.Running {
			return nil
		}
		e.RepeatsJudged = repeats
		if decided {
			stop(tx, e, experiment.Concluding, "")
		} else {
			tx.PutExperiment(e)
		}
		return nil
	})
}

func (s *Service) conclude(ctx context.Context, snapshot *pb.Snapshot) error {
	result, err := s.analyze(ctx, snapshot, forVerdict)
	if err != nil {
		return err
	}
	finished := proto.CloneOf(snapshot.Experiment)
	finished.State = experiment.Finished
	finished.Verdict = string(result.Verdict)
	var events [][]byte
	if s.store.KeepsEvents() {
		events = webhook.OfExperiment(finished, webhook.Headline(report.OfExperiment(result), s.log))
	}
	if err := s.store.Finish(finished, result.Encode, events...); err != nil {
		return err
	}
	s.log.Info("experiment finished", "experiment", finished.Id, "verdict", finished.Verdict)
	return nil
}

func (s *Service) analyze(
	ctx context.Context, snapshot *pb.Snapshot, level urgency,
) (result *document.Document, err error) {
	defer s.containPanic(&err)
	err = s.analysisSlots.run(ctx, level, func() (err error) {
		result, err = analysis.Analyze(snapshot, s.records(ctx))
		return err
	})
	return result, err
}

// records reads from the store until ctx ends.
func (s *Service) records(ctx context.Context) analysis.Records {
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
func (s *Service) Report(ctx context.Context, id string) (io.Reader, error) {
	snapshot, err := s.Snapshot(id)
	if err != nil {
		return nil, err
	}
	if snapshot.Experiment.State == experiment.Finished {
		stored, err := s.store.Analysis(snapshot.Experiment.Id)
		if errors.Is(err, store.ErrReopened) {
			return s.Report(ctx, snapshot.Experiment.Id)
		}
		return stored, err
	}
	if snapshot.Experiment.FailedConcluding {
		return nil, status.Errorf(codes.Aborted, "experiment %s has no verdict, since %s; resume tries again",
			snapshot.Experiment.Id, snapshot.Experiment.Reason)
	}
	result, err := s.analyze(ctx, snapshot, forReport)
	if err != nil {
		return nil, err
	}
	return store.Buffered(result.Encode)
}
