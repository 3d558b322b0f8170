package client

import (
	"context"
	"io"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (c *Client) addArtifacts(ctx context.Context, draft *bundle.Draft) error {
	if !experiment.HasArtifacts(draft.Snapshot.Schedule) {
		return nil
	}
	all := func(*pb.Artifact) bool { return true }
	return c.VisitArtifacts(ctx, draft.Snapshot.Experiment.Id, all, draft.AddArtifact)
}

// VisitArtifacts streams each of an experiment's artifacts that is wanted. visit need not read one to its end.
func (c *Client) VisitArtifacts(
	ctx context.Context, id string, wanted func(*pb.Artifact) bool, visit func(*pb.Artifact, io.Reader) error,
) error {
	fetch := func(artifact *pb.Artifact) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.Experiments.GetArtifact(ctx, &pb.GetArtifactRequest{Id: id, Artifact: artifact})
		if err != nil {
			return err
		}
		return visit(artifact, blob.Receive(stream.Recv))
	}
	for listed, err := range Messages(c.Experiments.ListArtifacts(ctx, &pb.ListArtifactsRequest{Id: id})) {
		if err == nil && wanted(listed.Artifact) {
			err = fetch(listed.Artifact)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
