package plans

import (
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// expandCanary turns the canary on wherever there are answers to compare. A batch of a study may hold one arm, which is
// compared with the baseline of another batch.
func (l *loader) expandCanary(spec *planSpec) {
	s := l.schedule
	wanted := spec.Canary || !l.Given(&spec.Canary)
	compares := len(s.Arms) > 1 || l.plan.GetSelection().GetOnce()
	generates := func(lane *pb.Lane) bool { return lane.Endpoint != pb.Endpoint_ENDPOINT_EMBEDDINGS }
	s.Canary = wanted && compares && !s.GatesOnly && slices.ContainsFunc(s.Lanes, generates)
}
