package experiments

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A study steers its steps in the transaction that changes its own state, so the two never disagree.

func isStep(e *pb.Experiment) bool { return e.Study != "" }

// SubmitStep stores a study's step under a key made of its number, and returns its id.
func (s *Service) SubmitStep(tx *store.Tx, study *pb.Study, number int, plan *pb.Plan, schedule *pb.Schedule) string {
	// Every other key starts with a token's name.
	key := fmt.Sprintf("/%s/%d", study.Id, number)
	if e := tx.Submitted(key); e != nil {
		return e.Id
	}
	e := s.newExperiment(tx, &pb.SubmitRequest{Plan: plan, LocalDir: study.LocalDir}, schedule, study.Submitter)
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
			reopen(e)
			tx.PutExperiment(e)
		}
	}
}

// RefuseStep keeps people from changing what a study's next steps, and its claim, were made from.
func (s *Service) RefuseStep(e *pb.Experiment) error {
	return s.store.View(func(tx *store.Tx) error {
		// A repair may have left a step without its study.
		if !isStep(e) || tx.Study(e.Study) == nil {
			return nil
		}
		return status.Errorf(codes.InvalidArgument,
			"experiment %s is a step of study %s, and cannot be extended or steered on its own; "+
				"cancel, resume or delete the study", e.Id, e.Study)
	})
}

// LatestStudy returns the newest study, or nil if an experiment was submitted on its own since.
func LatestStudy(tx *store.Tx) *pb.Study {
	studies := tx.Studies("")
	if len(studies) == 0 {
		return nil
	}
	for e := range tx.Listed() {
		if e.SubmittedUnixUs <= studies[0].SubmittedUnixUs {
			break
		}
		if !isStep(e) {
			return nil
		}
	}
	return studies[0]
}

func notAnExperiment(study *pb.Study) error {
	return status.Errorf(codes.InvalidArgument,
		"%s is a study, and this needs an experiment; orchestrator status %[1]s lists its steps", study.Id)
}

// IsOwned reports whether a command is running a local study's agents.
func (s *Service) IsOwned(study string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owners[study] > 0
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
