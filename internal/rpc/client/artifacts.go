package client

import (
	"context"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (c *Client) addArtifacts(ctx context.Context, draft *bundle.Draft) error {
	if !experiment.HasArtifacts(draft.Snapshot.Schedule) {
		return nil
	}
	id := draft.Snapshot.Experiment.Id
	for listed, err := range Messages(c.Experiments.ListArtifacts(ctx, &pb.ListArtifactsRequest{Id: id})) {
		if err != nil {
			return err
		}
		stream, err := c.Experiments.GetArtifact(ctx, &pb.GetArtifactRequest{Id: id, Artifact: listed.Artifact})
		if err != nil {
			return err
		}
		if err := draft.AddArtifact(listed.Artifact, blob.Receive(stream.Recv)); err != nil {
			return err
		}
	}
	return nil
}
