package client

import (
	"context"
	"io"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Exported returns all that is known of an experiment but its records, with its credentials masked.
func (c *Client) Exported(ctx context.Context, id string) (*pb.Snapshot, error) {
	return c.snapshot(ctx, &pb.ExportRequest{Id: id})
}

func (c *Client) snapshot(ctx context.Context, request *pb.ExportRequest) (snapshot *pb.Snapshot, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = c.Retry(ctx, func() error {
		for first, err := range Messages(c.Experiments.Export(ctx, request)) {
			snapshot = first.GetSnapshot()
			return err
		}
		return io.ErrUnexpectedEOF
	})
	return snapshot, err
}
