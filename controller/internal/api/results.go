package api

import (
	"context"
	"io"

	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s experimentService) Report(request *pb.ReportRequest, stream pb.ExperimentService_ReportServer) error {
	document, err := s.report(stream.Context(), request)
	if err != nil {
		return err
	}
	send := func(piece []byte) error { return stream.Send(&pb.ReportResponse{Data: piece}) }
	_, err = io.Copy(blob.Sender(send), document)
	return err
}

func (s experimentService) report(ctx context.Context, request *pb.ReportRequest) (io.Reader, error) {
	if request.BeforeExtension > 0 {
		return s.Experiments.ReportBefore(request.Id, int(request.BeforeExtension))
	}
	return s.Experiments.Report(ctx, request.Id)
}

func (s experimentService) snapshot(ctx context.Context, request *pb.ExportRequest) (*pb.Snapshot, error) {
	if request.ToRun {
		snapshot, err := s.Experiments.WithCredentials(request.Id)
		if err != nil || mayHaveCredentials(ctx, snapshot.Experiment.Submitter) {
			return snapshot, err
		}
	}
	return s.Experiments.Exported(request.Id)
}

func (s experimentService) Export(request *pb.ExportRequest, stream pb.ExperimentService_ExportServer) error {
	snapshot, err := s.snapshot(stream.Context(), request)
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
