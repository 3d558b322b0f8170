package api

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type studyService struct {
	pb.UnimplementedStudyServiceServer
	Parts
}

func (s studyService) SubmitStudy(ctx context.Context, r *pb.SubmitStudyRequest) (*pb.SubmitStudyResponse, error) {
	if r.LocalDir != "" && auth.Caller(ctx) != auth.Local {
		return nil, status.Error(codes.PermissionDenied,
			"a local study is submitted only on the controller's own socket")
	}
	submitted, err := s.Studies.Submit(r, auth.Caller(ctx).Name)
	return &pb.SubmitStudyResponse{Study: withoutPlans(submitted)}, err
}

// steerable finds a study that the caller may cancel or resume.
func (s studyService) steerable(ctx context.Context, id string) (*pb.Study, error) {
	found, err := s.Studies.Find(id)
	if err != nil {
		return nil, err
	}
	return found, checkMaySteer(ctx, "study "+found.Id, found.Submitter)
}

func (s studyService) CancelStudy(ctx context.Context, r *pb.CancelStudyRequest) (*pb.CancelStudyResponse, error) {
	found, err := s.steerable(ctx, r.Id)
	if err != nil {
		return nil, err
	}
	found, err = s.Studies.Cancel(found.Id, auth.Caller(ctx).Name)
	return &pb.CancelStudyResponse{Study: withoutPlans(found)}, err
}

func (s studyService) ResumeStudy(ctx context.Context, r *pb.ResumeStudyRequest) (*pb.ResumeStudyResponse, error) {
	found, err := s.steerable(ctx, r.Id)
	if err != nil {
		return nil, err
	}
	if found.LocalDir != "" && auth.Caller(ctx) != auth.Local {
		return nil, status.Errorf(codes.FailedPrecondition,
			"study %s is local; resume it with --data on the controller's host", found.Id)
	}
	found, err = s.Studies.Resume(found.Id)
	return &pb.ResumeStudyResponse{Study: withoutPlans(found)}, err
}

func (s studyService) DeleteStudy(_ context.Context, r *pb.DeleteStudyRequest) (*pb.DeleteStudyResponse, error) {
	id, err := s.Studies.Delete(r.Id)
	return &pb.DeleteStudyResponse{Id: id}, err
}

func (s studyService) ListStudies(_ *pb.ListStudiesRequest, stream pb.StudyService_ListStudiesServer) error {
	all, listErr := s.Studies.List()
	for _, found := range all {
		if err := stream.Send(&pb.ListStudiesResponse{Study: found}); err != nil {
			return err
		}
	}
	return listErr
}

func (s studyService) GetStudy(ctx context.Context, r *pb.GetStudyRequest) (*pb.GetStudyResponse, error) {
	current, err := s.Studies.Status(r.Id)
	if err != nil {
		return nil, err
	}
	current.Study = withoutPlans(current.Study)
	specOf := s.ShownSpec
	if auth.Caller(ctx) == auth.Local {
		// To resume a local study, its command starts agents for the plan as it was submitted.
		specOf = s.Studies.Spec
	}
	spec, err := specOf(current.Study.Id)
	return &pb.GetStudyResponse{Status: current, Spec: spec}, err
}

func (s studyService) ReportStudy(r *pb.ReportStudyRequest, stream pb.StudyService_ReportStudyServer) error {
	document, err := s.ShownReport(stream.Context(), r.Id)
	if err != nil {
		return err
	}
	send := func(piece []byte) error { return stream.Send(&pb.ReportStudyResponse{Data: piece}) }
	_, err = blob.Sender(send).Write(document)
	return err
}

func (s studyService) WatchStudy(r *pb.WatchStudyRequest, stream pb.StudyService_WatchStudyServer) error {
	found, err := s.Studies.Find(r.Id)
	if err != nil {
		return err
	}
	if r.Owner && auth.Caller(stream.Context()) == auth.Local {
		release := s.Experiments.Own(found.Id)
		defer release()
	}
	return s.sendChanges(found.Id, stream)
}

// sendChanges ends with the first status in which the study is not running. It goes by the clock alone, since a status
// covers every step.
func (s studyService) sendChanges(id string, stream pb.StudyService_WatchStudyServer) error {
	var last *pb.StudyStatus
	for began := time.Now(); ; {
		current, err := s.Studies.Status(id)
		if err != nil {
			return err
		}
		current.Study = withoutPlans(current.Study)
		attaching := current.Study.State == experiment.Interrupted && time.Since(began) < attachPatience
		if !attaching && !proto.Equal(current, last) {
			err := stream.Send(&pb.WatchStudyResponse{Status: current})
			if err != nil || current.Study.State != experiment.Running {
				return err
			}
			last = current
		}
		if failing, err := s.Store.Failing(); err != nil && min(failing, time.Since(began)) > storagePatience {
			return err
		}
		if err := s.awaitChange(stream.Context(), nil); err != nil {
			return err
		}
	}
}
