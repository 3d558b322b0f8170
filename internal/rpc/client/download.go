package client

import (
	"context"
	"errors"

	"github.com/orchestrator/orchestrator/internal/results/bundle"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Download copies an experiment to a temporary bundle, which the caller must close.
func (c *Client) Download(ctx context.Context, id string, withLogs bool) (downloaded *bundle.Bundle, err error) {
	err = c.Retry(ctx, func() (err error) {
		downloaded, err = c.downloadOnce(ctx, id, withLogs)
		return err
	})
	return downloaded, err
}

func (c *Client) downloadOnce(ctx context.Context, id string, withLogs bool) (*bundle.Bundle, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Experiments.Export(ctx, &pb.ExportRequest{Id: id})
	if err != nil {
		return nil, err
	}
	first, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	draft, err := bundle.NewDraft(first.GetSnapshot())
	if err != nil {
		return nil, err
	}
	err = addRecords(draft, stream)
	if err == nil && withLogs {
		err = c.addLogs(ctx, draft)
	}
	if err == nil && withLogs {
		err = c.addArtifacts(ctx, draft)
	}
	if err != nil {
		return nil, errors.Join(err, draft.Close())
	}
	return &draft.Bundle, nil
}

func addRecords(draft *bundle.Draft, stream pb.ExperimentService_ExportClient) error {
	for part, err := range Messages(stream, nil) {
		if err != nil {
			return err
		}
		if err := draft.AddRecords(part.GetBatch()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) addLogs(ctx context.Context, draft *bundle.Draft) error {
	for piece, err := range Messages(c.Experiments.Logs(ctx, &pb.LogsRequest{Id: draft.Snapshot.Experiment.Id})) {
		if err != nil {
			return err
		}
		if err := draft.AddLog(piece); err != nil {
			return err
		}
	}
	return nil
}
