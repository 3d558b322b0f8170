package api

import (
	"context"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type experimentService struct {
	pb.UnimplementedExperimentServiceServer
	Parts
}

func (s experimentService) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if err := checkMaySubmit(ctx, "experiment", request.LocalDir); err != nil {
		return nil, err
	}
	e, err := s.Experiments.Submit(request, auth.Caller(ctx).Name)
	return &pb.SubmitResponse{Experiment: e}, err
}

func (s experimentService) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	e, err := cancelJob(ctx, s.Experiments.Jobs, request.Id)
	return &pb.CancelResponse{Experiment: e}, err
}

func (s experimentService) Resume(ctx context.Context, request *pb.ResumeRequest) (*pb.ResumeResponse, error) {
	e, err := resumeJob(ctx, s.Experiments.Jobs, request.Id)
	return &pb.ResumeResponse{Experiment: e}, err
}

func (s experimentService) Extend(ctx context.Context, request *pb.ExtendRequest) (*pb.ExtendResponse, error) {
	e, err := runnable(ctx, s.Experiments.Jobs, request.Id, "extend")
	if err != nil {
		return nil, err
	}
	e, err = s.Experiments.Extend(e.Id, request, auth.Caller(ctx).Name)
	return &pb.ExtendResponse{Experiment: e}, err
}

func (s experimentService) List(request *pb.ListRequest, stream pb.ExperimentService_ListServer) error {
	page, listErr := s.Experiments.Page(request)
	for i, e := range page.Experiments {
		response := &pb.ListResponse{Experiment: e}
		if i == len(page.Experiments)-1 {
			response.NextPageToken = page.NextToken
			response.Matching = uint32(page.Matching)
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
	return listErr
}

func (s experimentService) GetStatus(_ context.Context, request *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	current, err := s.Experiments.Status(request.Id)
	return &pb.GetStatusResponse{Status: current}, err
}

func (s experimentService) Watch(request *pb.WatchRequest, stream pb.ExperimentService_WatchServer) error {
	e, err := s.Experiments.Find(request.Id)
	if err != nil {
		return err
	}
	return watch[*pb.Status]{
		Parts:   s.Parts,
		status:  s.Experiments.Status,
		state:   func(current *pb.Status) pb.ExperimentState { return current.Experiment.State },
		send:    func(current *pb.Status) error { return stream.Send(&pb.WatchResponse{Status: current}) },
		changed: s.Scheduler.Changed,
	}.run(stream.Context(), e.Id, request.Owner)
}
