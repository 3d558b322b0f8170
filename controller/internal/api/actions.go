package api

import (
	"context"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/internal/study"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Action is something that the dashboard does to an experiment or a study. Each passes the checks of its gRPC call.
type Action string

// The actions.
const (
	Cancel Action = "cancel"
	Resume Action = "resume"
	Rerun  Action = "rerun"
)

// calls has the method whose role each action needs.
var calls = map[Action]struct{ onExperiment, onStudy string }{
	Cancel: {pb.ExperimentService_Cancel_FullMethodName, pb.StudyService_CancelStudy_FullMethodName},
	Resume: {pb.ExperimentService_Resume_FullMethodName, pb.StudyService_ResumeStudy_FullMethodName},
	Rerun:  {pb.ExperimentService_Submit_FullMethodName, pb.StudyService_SubmitStudy_FullMethodName},
}

func allow(ctx context.Context, caller *pb.Token, action Action, id string) (context.Context, error) {
	if study.IsID(id) {
		return auth.Allow(ctx, caller, calls[action].onStudy)
	}
	return auth.Allow(ctx, caller, calls[action].onExperiment)
}

// May says why Do would refuse the caller, and changes nothing.
func (s Parts) May(ctx context.Context, caller *pb.Token, action Action, id string) error {
	ctx, err := allow(ctx, caller, action, id)
	switch {
	case err != nil:
		return err
	case action == Rerun:
		return s.CheckMayRunAgain(ctx, id)
	case study.IsID(id):
		return maySteer(ctx, s.Studies.Jobs, action, id)
	}
	return maySteer(ctx, s.Experiments.Jobs, action, id)
}

func maySteer[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], action Action, id string) (err error) {
	if action == Resume {
		_, err = runnable(ctx, jobs, id, string(Resume))
	} else {
		_, err = steerable(ctx, jobs, id)
	}
	return err
}

// Do takes a whole id. It returns that of the rerun, of which one key makes only one, or else the same id.
func (s Parts) Do(ctx context.Context, caller *pb.Token, action Action, id, idempotencyKey string) (string, error) {
	ctx, err := allow(ctx, caller, action, id)
	switch {
	case err != nil:
	case action == Rerun:
		id, err = s.RunAgain(ctx, id, idempotencyKey)
	case study.IsID(id):
		err = steer(ctx, s.Studies.Jobs, action, id)
	default:
		err = steer(ctx, s.Experiments.Jobs, action, id)
	}
	return id, withCode(err)
}

func steer[J lifecycle.Job](ctx context.Context, jobs *lifecycle.Jobs[J], action Action, id string) (err error) {
	if action == Resume {
		_, err = resumeJob(ctx, jobs, id)
	} else {
		_, err = cancelJob(ctx, jobs, id)
	}
	return err
}
