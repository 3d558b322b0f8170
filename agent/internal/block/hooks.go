package block

import (
	"context"
	"errors"

	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// withHooks puts the arm's before_phase and after_phase around a phase that is measured.
func (i *incarnation) withHooks(ctx context.Context, lane *pb.Lane, phase *pb.Phase, run func() error) error {
	if phase.Kind != pb.PhaseKind_PHASE_KIND_MEASURED {
		return run()
	}
	// Requests that a hook sent belong to no phase.
	settle := func() {
		if i.counters != nil {
			i.counters, _ = i.scraper.Settle(ctx, i.counters, scrape.Work{})
		}
	}
	err := i.launch.AroundPhase(ctx, lane.Name, phase.Name, run, settle)
	if errors.Is(err, launch.ErrSurvivors) {
		i.leaveService(err)
		i.abort(err)
	}
	return err
}

// sendArtifacts also serves a launch that failed, whose files may say why. An interrupted one has no time for it.
func (i *incarnation) sendArtifacts(ctx context.Context) []*pb.Notice {
	if len(i.arm.Artifacts) == 0 || i.discarded || ctx.Err() != nil {
		return nil
	}
	emit := func(piece *pb.Log) { i.emit(&pb.Record{Body: &pb.Record_Artifacts{Artifacts: piece}}) }
	return i.launch.SendArtifacts(emit)
}
