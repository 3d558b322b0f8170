package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s experimentService) MissingFiles(
	_ context.Context, request *pb.MissingFilesRequest,
) (*pb.MissingFilesResponse, error) {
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
	}
	if first.Size < 0 || first.Size > blob.MaxSize {
		return status.Errorf(codes.InvalidArgument, "a file has at most %d GiB", blob.MaxSize>>30)
	}
	content := io.MultiReader(bytes.NewReader(first.Data), blob.Receive(stream.Recv))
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
