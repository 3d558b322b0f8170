package experiments

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A study steers its steps in the transaction that changes its own state, so the two never disagree.

// SubmitStep stores a study's step under a key made of its number, and returns its id.
func (s *Service) SubmitStep(tx *store.Tx, study *pb.Study, number int, plan *pb.Plan, schedule *pb.Schedule) string {
	// Every other key starts with a token's name.
	key := fmt.Sprintf("/%s/%d", study.Id, number)
	if e := tx.Submitted(key); e != nil {
		return e.Id
	}
	request := &pb.SubmitRequest{Plan: plan, LocalDir: study.LocalDir, Priority: study.Priority}
	e := s.newExperiment(tx, request, schedule, study.Submitter)
	e.RerunOf = study.RerunOf
	e.Study = study.Id
	e.GpuModel = study.GpuModel
	e.EarlierRuns = slices.DeleteFunc(e.EarlierRuns, func(run *pb.EarlierRun) bool {
		return tx.Experiment(run.Id).Study == study.Id
	})
	tx.Submit(key, e, plan, schedule)
	return e.Id
}

// CancelSteps stops those that are running.
func CancelSteps(tx *store.Tx, study *pb.Study, reason string) {
	for _, e := range tx.Steps(study) {
		if e.State == experiment.Running {
			stop(tx, e, experiment.Cancelled, reason)
		}
	}
}

// ResumeSteps lets those that were stopped go on.
func ResumeSteps(tx *store.Tx, study *pb.Study) {
	for _, e := range tx.Steps(study) {
		if e.State == experiment.Cancelled || e.State == experiment.Failed {
			resume(tx, e)
		}
	}
}

// Screen reads a finished step that launched each arm once, against the first arm of another.
func (s *Service) Screen(ctx context.Context, batch, reference *pb.Snapshot) (scores []judge.Screening, err error) {
	defer s.containPanic(&err)
	err = s.analysisSlots.run(ctx, urgencyOfStudy(ctx), func() (err error) {
		scores, err = judge.Screen(batch, reference, s.records(ctx))
		return err
	})
	return scores, err
}
