package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/study/history"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// RunAgain submits the plan of an experiment or a study once more, with the same values, files, seed and labels, and
// returns the new id. It takes a whole id. The caller must have the submit role.
func (s Parts) RunAgain(ctx context.Context, id, idempotencyKey string) (string, error) {
	caller := auth.Caller(ctx).Name
	if study.IsID(id) {
		request, err := s.studyAgain(ctx, id)
		if err != nil {
			return "", err
		}
		request.IdempotencyKey = idempotencyKey
		submitted, err := s.Studies.Submit(request, caller)
		return submitted.GetId(), err
	}
	request, err := s.experimentAgain(ctx, id)
	if err != nil {
		return "", err
	}
	request.IdempotencyKey = idempotencyKey
	submitted, err := s.Experiments.Submit(request, caller)
	return submitted.GetId(), err
}

// CheckMayRunAgain says why RunAgain would refuse the caller, and submits nothing.
func (s Parts) CheckMayRunAgain(ctx context.Context, id string) (err error) {
	if study.IsID(id) {
		_, err = s.studyAgain(ctx, id)
	} else {
		_, err = s.experimentAgain(ctx, id)
	}
	return err
}

func (s Parts) experimentAgain(ctx context.Context, id string) (*pb.SubmitRequest, error) {
	stored, err := s.Experiments.WithCredentials(id)
	if err != nil {
		return nil, err
	}
	e := stored.Experiment
	if err := checkMayRerun(ctx, e, len(stored.Schedule.Credentials) > 0); err != nil {
		return nil, err
	}
	plan, err := planAgain(e.Id, stored.Plan, stored.Schedule.Seed)
	return &pb.SubmitRequest{Plan: plan, Labels: e.Labels, RerunOf: e.Id}, err
}

func (s Parts) studyAgain(ctx context.Context, id string) (*pb.SubmitStudyRequest, error) {
	found, err := s.Studies.Find(id)
	if err != nil {
		return nil, err
	}
	if found.Kind == history.Kind {
		return nil, status.Errorf(codes.InvalidArgument, "%s cannot be rerun: %v", found.Id, history.ErrRerun)
	}
	spec, credentials, err := s.specWithCredentials(found.Id)
	if err != nil {
		return nil, err
	}
	if err := checkMayRerun(ctx, found, len(credentials) > 0); err != nil {
		return nil, err
	}
	spec.Plan, err = planAgain(found.Id, spec.Plan, found.Seed)
	return &pb.SubmitStudyRequest{Spec: spec, RerunOf: found.Id}, err
}

func planAgain(id string, stored *pb.Plan, seed uint64) (*pb.Plan, error) {
	plan, err := plans.Again(stored, seed, plans.Changes{AsStudy: study.IsID(id)})
	if err != nil {
		return nil, status.Errorf(codes.InvalidArgument, "%s cannot be rerun: %v", id, err)
	}
	return plan, nil
}

// submittedJob is an experiment or a study.
type submittedJob interface {
	GetId() string
	GetSubmitter() string
	GetLocalDir() string
}

// checkMayRerun lets anyone repeat a plan that they could read whole.
func checkMayRerun(ctx context.Context, job submittedJob, hasCredentials bool) error {
	switch {
	case job.GetLocalDir() != "":
		return status.Errorf(codes.FailedPrecondition,
			"%[1]s ran on its command's own agents; run orchestrator rerun %[1]s", job.GetId())
	case hasCredentials && !mayHaveCredentials(ctx, job.GetSubmitter()):
		return status.Errorf(codes.PermissionDenied,
			"the plan of %[1]s holds credentials of %[2]s; orchestrator rerun %[1]s asks for yours",
			job.GetId(), job.GetSubmitter())
	}
	return nil
}
