package api

import (
	"context"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type studyService struct {
	pb.UnimplementedStudyServiceServer
	Parts
}

func (s studyService) SubmitStudy(ctx context.Context, r *pb.SubmitStudyRequest) (*pb.SubmitStudyResponse, error) {
	if err := checkMaySubmit(ctx, "study", r.LocalDir); err != nil {
		return nil, err
	}
	submitted, err := s.Studies.Submit(r, auth.Caller(ctx).Name)
	return &pb.SubmitStudyResponse{Study: withoutPlans(submitted)}, err
}

func (s studyService) CancelStudy(ctx context.Context, r *pb.CancelStudyRequest) (*pb.CancelStudyResponse, error) {
	found, err := cancelJob(ctx, s.Studies.Jobs, r.Id)
	return &pb.CancelStudyResponse{Study: withoutPlans(found)}, err
}

func (s studyService) ResumeStudy(ctx context.Context, r *pb.ResumeStudyRequest) (*pb.ResumeStudyResponse, error) {
	found, err := resumeJob(ctx, s.Studies.Jobs, r.Id)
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
	current, err := s.shownStatus(r.Id)
	if err != nil {
		return nil, err
	}
	specOf := s.ShownSpec
	// To resume a local study, its command starts agents for the plan as it was submitted.
	if auth.Caller(ctx) == auth.Local || r.ToRun && mayHaveCredentials(ctx, current.Study.Submitter) {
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
	return watch[*pb.StudyStatus]{
		Parts:  s.Parts,
		status: s.shownStatus,
		state:  func(current *pb.StudyStatus) pb.ExperimentState { return current.Study.State },
		send:   func(current *pb.StudyStatus) error { return stream.Send(&pb.WatchStudyResponse{Status: current}) },
		// A status covers every step, so it is read by the clock alone.
		changed: func() <-chan struct{} { return nil },
	}.run(stream.Context(), found.Id, r.Owner)
}
