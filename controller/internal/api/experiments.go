package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	watchInterval = 250 * time.Millisecond
	// attachPatience is how long the command of a local experiment may take to attach, or to attach again.
	attachPatience = 3 * time.Second
	// storagePatience is how long writes may fail before those who wait are told to stop waiting.
	storagePatience = 5 * time.Second
)

type experimentService struct {
	pb.UnimplementedExperimentServiceServer
	Parts
}

func (s experimentService) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if request.LocalDir != "" && auth.Caller(ctx) != auth.Local {
		return nil, status.Error(codes.PermissionDenied,
			"a local experiment is submitted only on the controller's own socket")
	}
	e, err := s.Experiments.Submit(request, auth.Caller(ctx).Name)
	return &pb.SubmitResponse{Experiment: e}, err
}

// steerable finds an experiment that the caller may cancel or resume.
func (s experimentService) steerable(ctx context.Context, id string) (*pb.Experiment, error) {
	e, err := s.Experiments.Find(id)
	if err != nil {
		return nil, err
	}
	return e, cmp.Or(checkMaySteer(ctx, "experiment "+e.Id, e.Submitter), s.Experiments.RefuseStep(e))
}

func checkMaySteer(ctx context.Context, what, submitter string) error {
	if caller := auth.Caller(ctx); caller.Role != pb.Role_ROLE_ADMIN && caller.Name != submitter {
		return status.Errorf(codes.PermissionDenied,
			"%s is %s's; only that token or an admin can steer it", what, submitter)
	}
	return nil
}

func (s experimentService) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	e, err := s.steerable(ctx, request.Id)
	if err != nil {
		return nil, err
	}
	e, err = s.Experiments.Cancel(e.Id, auth.Caller(ctx).Name)
	return &pb.CancelResponse{Experiment: e}, err
}

// runnable finds an experiment that the caller may steer, and could run again by the named command.
func (s experimentService) runnable(ctx context.Context, id, command string) (*pb.Experiment, error) {
	e, err := s.steerable(ctx, id)
	if err != nil {
		return nil, err
	}
	if e.Local && auth.Caller(ctx) != auth.Local {
		return nil, status.Errorf(codes.FailedPrecondition,
			"experiment %s is local; %s it with --data on the controller's host", e.Id, command)
	}
	return e, nil
}

func (s experimentService) Resume(ctx context.Context, request *pb.ResumeRequest) (*pb.ResumeResponse, error) {
	e, err := s.runnable(ctx, request.Id, "resume")
	if err != nil {
		return nil, err
	}
	e, err = s.Experiments.Resume(e.Id)
	return &pb.ResumeResponse{Experiment: e}, err
}

func (s experimentService) Extend(ctx context.Context, request *pb.ExtendRequest) (*pb.ExtendResponse, error) {
	e, err := s.runnable(ctx, request.Id, "extend")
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
	if request.Owner && auth.Caller(stream.Context()) == auth.Local {
		release := s.Experiments.Own(e.Id)
		defer release()
	}
	return s.sendChanges(e.Id, stream)
}

// sendChanges ends with the first status in which the experiment is not live.
func (s experimentService) sendChanges(id string, stream pb.ExperimentService_WatchServer) error {
	var last *pb.Status
	for began := time.Now(); ; {
		changed := s.Scheduler.Changed()
		current, err := s.Experiments.Status(id)
		if err != nil {
			return err
		}
		attaching := current.Experiment.State == experiment.Interrupted && time.Since(began) < attachPatience
		if !attaching && !proto.Equal(current, last) {
			err := stream.Send(&pb.WatchResponse{Status: current})
			if err != nil || !experiment.IsLive(current.Experiment) {
				return err
			}
			last = current
		}
		if failing, err := s.Store.Failing(); err != nil && min(failing, time.Since(began)) > storagePatience {
			return err
		}
		if err := s.awaitChange(stream.Context(), changed); err != nil {
			return err
		}
	}
}

func (s Parts) awaitChange(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.Stopping:
		return errStopping
	case <-changed:
	case <-time.After(watchInterval):
	}
	return nil
}
