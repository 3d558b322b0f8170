package workload

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestCounts(t *testing.T) {
	endless := &plugins.Shape{}
	tenCases := &plugins.Shape{Cases: 10}
	for name, c := range map[string]struct {
		lane           *pb.Lane
		requests       uint32
		shape          *plugins.Shape
		sent, distinct int
	}{
		"the default":              {&pb.Lane{}, 0, endless, 32, 32},
		"the default for streams":  {&pb.Lane{Concurrency: 20}, 0, endless, 80, 80},
		"a whole file":             {&pb.Lane{}, 0, tenCases, 10, 10},
		"round a file again":       {&pb.Lane{}, 25, tenCases, 25, 10},
		"arrivals do not repeat":   {&pb.Lane{}, 25, &plugins.Shape{Cases: 10, Timed: true}, 10, 10},
		"a duration":               {&pb.Lane{DurationUs: 1}, 0, endless, 0, 256},
		"a duration with arrivals": {&pb.Lane{DurationUs: 1}, 0, &plugins.Shape{Timed: true}, 0, MaxCases},
	} {
		measured := &pb.Phase{Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: c.requests}
		prime := &pb.Phase{Kind: pb.PhaseKind_PHASE_KIND_PRIME}
		c.lane.Phases = []*pb.Phase{prime, measured}
		Equal(t, name+": sent", Requests(c.lane, measured, c.shape), c.sent)
		Equal(t, name+": distinct", Distinct(c.lane, measured, c.shape), c.distinct)
		Equal(t, name+": primed", Requests(c.lane, prime, c.shape), c.distinct)
	}
}

func TestOnlyTheWarmUpHasASeedOfItsOwn(t *testing.T) {
	seed := func(kind pb.PhaseKind) uint64 { return Seed(&pb.Schedule{Seed: 1}, &pb.Phase{Kind: kind}) }
	measured := seed(pb.PhaseKind_PHASE_KIND_MEASURED)
	Equal(t, "the seed of priming", seed(pb.PhaseKind_PHASE_KIND_PRIME), measured)
	Equal(t, "the warm-up has that seed", seed(pb.PhaseKind_PHASE_KIND_WARMUP) == measured, false)
}
