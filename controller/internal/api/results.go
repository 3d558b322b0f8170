package api

import (
	"context"
	"errors"
	"io"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/blob"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s experimentService) Report(request *pb.ReportRequest, stream pb.ExperimentService_ReportServer) error {
	document, err := s.report(stream.Context(), request)
	if err != nil {
		return err
	}
	send := func(piece []byte) error { return stream.Send(&pb.ReportResponse{Data: piece}) }
	_, err = blob.Sender(send).Write(document)
	return err
}

func (s experimentService) report(ctx context.Context, request *pb.ReportRequest) ([]byte, error) {
	if request.BeforeExtension > 0 {
		return s.Experiments.ReportBefore(request.Id, int(request.BeforeExtension))
	}
	return s.Experiments.Report(ctx, request.Id)
}

func (s experimentService) Export(request *pb.ExportRequest, stream pb.ExperimentService_ExportServer) error {
	snapshot, err := s.Experiments.Snapshot(request.Id)
	if err != nil {
		return err
	}
	if err := stream.Send(&pb.ExportResponse{Part: &pb.ExportResponse_Snapshot{Snapshot: snapshot}}); err != nil {
		return err
	}
	for _, attempt := range snapshot.Attempts {
		for page, err := range s.Store.Pages(attempt) {
			if err != nil {
				return err
			}
			batch := &pb.RecordBatch{Key: attempt.Key, Records: page}
			if err := stream.Send(&pb.ExportResponse{Part: &pb.ExportResponse_Batch{Batch: batch}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s experimentService) Logs(request *pb.LogsRequest, stream pb.ExperimentService_LogsServer) error {
	snapshot, err := s.Experiments.Snapshot(request.Id)
	if err != nil {
		return err
	}
	found := request.Incarnation == ""
	for _, attempt := range snapshot.Attempts {
		for _, name := range experiment.LogNames(snapshot.Schedule, attempt) {
			if request.Incarnation != "" && request.Incarnation != name {
				continue
			}
			found = true
			if err := s.sendLog(attempt.Key, name, stream); err != nil {
				return err
			}
		}
	}
	if !found {
		return status.Errorf(codes.NotFound, "no block that has started has an incarnation %.100q", request.Incarnation)
	}
	return nil
}

func (s experimentService) sendLog(key *pb.AttemptKey, name string, stream pb.ExperimentService_LogsServer) error {
	file, err := os.Open(s.Store.LogPath(key, name))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(blob.Sender(func(piece []byte) error {
		return stream.Send(&pb.LogsResponse{Block: key.Block, Attempt: key.Attempt, Incarnation: name, Data: piece})
	}), file)
	return err
}
