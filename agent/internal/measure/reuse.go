package measure

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sendsSeveralAtOnce is false where each lane has one stream. The default keeps no connection then, and needs no probe.
func (b *caseBook) sendsSeveralAtOnce() bool {
	return slices.ContainsFunc(b.lanes, func(lane *pb.Lane) bool {
		return lane.Concurrency > 1 || lane.Rate > 0 || lane.Search != nil || b.sources[lane].Shape.GetTimed()
	})
}

// omittedAgainstPlan leaves out a reuse of connections that nobody asked for.
func (s *Session) omittedAgainstPlan() []string {
	return slices.DeleteFunc(s.block.OmittedFeatures(), func(feature string) bool {
		return feature == experiment.FeatureReuse && s.Endpoints.ReuseWhereSafe
	})
}
