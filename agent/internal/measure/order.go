package measure

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// caseOrder gives each phase orders of its own. Where a cache carries over between a lane's phases, only the first
// measured one keeps the workload's order, so that priming and measuring are not in step.
func caseOrder(schedule *pb.Schedule, lane *pb.Lane, phase *pb.Phase, shape *plugins.Shape) load.Order {
	seed := fnv.New64a()
	fmt.Fprintln(seed, schedule.Seed, phase.Name)
	firstMeasured := slices.IndexFunc(lane.Phases, isMeasured)
	followsArrivals := shape.GetTimed() && phase.Kind != pb.PhaseKind_PHASE_KIND_PRIME
	keepsOrder := lane.Cache == pb.Cache_CACHE_COLD || followsArrivals || phase == lane.Phases[firstMeasured]
	return load.Order{Seed: seed.Sum64(), Repeats: !keepsOrder}
}
