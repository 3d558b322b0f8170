package api

import (
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s experimentService) ListArtifacts(
	request *pb.ListArtifactsRequest, stream pb.ExperimentService_ListArtifactsServer,
) error {
	artifacts, err := s.Experiments.Artifacts(request.Id)
	for _, artifact := range artifacts {
		if err := stream.Send(&pb.ListArtifactsResponse{Artifact: artifact}); err != nil {
			return err
		}
	}
	return err
}

func (s experimentService) GetArtifact(
	request *pb.GetArtifactRequest, stream pb.ExperimentService_GetArtifactServer,
) error {
	send := func(piece []byte) error { return stream.Send(&pb.GetArtifactResponse{Data: piece}) }
	return s.Experiments.CopyArtifact(blob.Sender(send), request.Id, request.Artifact)
}
