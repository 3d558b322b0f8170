package api

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	watchInterval = 250 * time.Millisecond
	// storagePatience is how long writes may fail before those who wait are told to stop waiting.
	storagePatience = 5 * time.Second
)

type experimentService struct {
	pb.UnimplementedExperimentServiceServer
	Parts
}

func (s experimentService) MissingFiles(_ context.Context, request *pb.MissingFilesRequest) (*pb.MissingFilesResponse, error) {
	response := &pb.MissingFilesResponse{}
	for _, hash := range request.Sha256 {
		path, err := s.Store.Files.Path(hash)
		if err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
		if _, err := os.Stat(path); err != nil {
			response.Sha256 = append(response.Sha256, hash)
		}
	}
	return response, nil
}

func (s experimentService) Upload(stream pb.ExperimentService_UploadServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if _, err := s.Store.Files.Path(first.Sha256); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	} else if first.Size < 0 || first.Size > blob.MaxSize {
		return status.Errorf(codes.InvalidArgument, "a file has at most %d GiB", blob.MaxSize>>30)
	}
	unread := first
	content := blob.Receive(func() (message *pb.UploadRequest, err error) {
		if message, unread = unread, nil; message != nil {
			return message, nil
		}
		return stream.Recv()
	})
	err = s.Store.Files.Put(first.Sha256, io.LimitReader(content, first.Size))
	switch _, fromStream := status.FromError(err); {
	case err == nil:
		return stream.SendAndClose(&pb.UploadResponse{})
	case errors.Is(err, blob.ErrMismatch):
		return status.Error(codes.InvalidArgument, err.Error())
	case fromStream:
		return err
	}
	return errors.Join(store.ErrStorage, err)
}

func (s experimentService) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if request.LocalDir != "" && auth.Caller(ctx) != auth.Local {
		return nil, status.Error(codes.PermissionDenied, "a local experiment is submitted only on the controller's own socket")
	}
	e, err := s.Scheduler.Submit(request, auth.Caller(ctx).Name)
	return &pb.SubmitResponse{Experiment: e}, err
}

// steerable finds an experiment that the caller may cancel or resume.
func (s experimentService) steerable(ctx context.Context, id string) (*pb.Experiment, error) {
	e, err := s.Scheduler.Find(id)
	if caller := auth.Caller(ctx); err == nil && caller.Role != pb.Role_ROLE_ADMIN && caller.Name != e.Submitter {
		return nil, status.Errorf(codes.PermissionDenied, "experiment %s is %s's; only that token or an admin can steer it", e.Id, e.Submitter)
	}
	return e, err
}

func (s experimentService) Cancel(ctx context.Context, request *pb.CancelRequest) (*pb.CancelResponse, error) {
	e, err := s.steerable(ctx, request.Id)
	if err == nil {
		e, err = s.Scheduler.Cancel(e.Id, auth.Caller(ctx).Name)
	}
	return &pb.CancelResponse{Experiment: e}, err
}

func (s experimentService) Resume(ctx context.Context, request *pb.ResumeRequest) (*pb.ResumeResponse, error) {
	e, err := s.steerable(ctx, request.Id)
	if err == nil && e.Local && auth.Caller(ctx) != auth.Local {
		err = status.Errorf(codes.FailedPrecondition, "experiment %s is local; resume it with --data on the controller's host", e.Id)
	}
	if err == nil {
		e, err = s.Scheduler.Resume(e.Id)
	}
	return &pb.ResumeResponse{Experiment: e}, err
}

func (s experimentService) List(_ *pb.ListRequest, stream pb.ExperimentService_ListServer) error {
	all, err := s.Scheduler.List()
	for i := 0; i < len(all) && err == nil; i++ {
		err = stream.Send(&pb.ListResponse{Experiment: all[i]})
	}
	return err
}

func (s experimentService) GetStatus(_ context.Context, request *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	current, err := s.Scheduler.Status(request.Id)
	return &pb.GetStatusResponse{Status: current}, err
}

func (s experimentService) Watch(request *pb.WatchRequest, stream pb.ExperimentService_WatchServer) error {
	ctx := stream.Context()
	e, err := s.Scheduler.Find(request.Id)
	if err != nil {
		return err
	}
	if request.Owner && auth.Caller(ctx) == auth.Local {
		defer s.Scheduler.Own(e.Id)()
	}
	var last *pb.Status
	for began := time.Now(); ; {
		changed := s.Scheduler.Changed()
		current, err := s.Scheduler.Status(e.Id)
		if err != nil {
			return err
		}
		// The command of a local experiment may be just about to attach, or to attach again.
		attaching := current.Experiment.State == pb.ExperimentState_EXPERIMENT_STATE_INTERRUPTED && time.Since(began) < 3*time.Second
		if !attaching && !proto.Equal(current, last) {
			if err := stream.Send(&pb.WatchResponse{Status: current}); err != nil || !store.IsLive(current.Experiment) {
				return err
			}
			last = current
		}
		if failing, err := s.Store.Failing(); err != nil && min(failing, time.Since(began)) > storagePatience {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.Stopping:
			return errStopping
		case <-changed:
		case <-time.After(watchInterval):
		}
	}
}
