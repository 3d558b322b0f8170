package measure

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestPhasesThatShareACacheAreNotInStep(t *testing.T) {
	phases := []*pb.Phase{
		{Name: "prime", Kind: pb.PhaseKind_PHASE_KIND_PRIME},
		{Name: "first", Kind: pb.PhaseKind_PHASE_KIND_MEASURED},
		{Name: "second", Kind: pb.PhaseKind_PHASE_KIND_MEASURED},
	}
	for _, c := range []struct {
		cache    pb.Cache
		timed    bool
		shuffled string
	}{
		{pb.Cache_CACHE_COLD, false, ""},
		{pb.Cache_CACHE_WARM, false, "prime second"},
		{pb.Cache_CACHE_AS_IS, false, "prime second"},
		{pb.Cache_CACHE_WARM, true, "prime"},
	} {
		lane := &pb.Lane{Cache: c.cache, Phases: phases}
		var shuffled []string
		seeds := map[uint64]bool{}
		for _, phase := range phases {
			order := caseOrder(&pb.Schedule{Seed: 1}, lane, phase, &plugins.Shape{Timed: c.timed})
			seeds[order.Seed] = true
			if order.Repeats {
				shuffled = append(shuffled, phase.Name)
			}
		}
		Equal(t, c.cache.String(), strings.Join(shuffled, " "), c.shuffled)
		Equal(t, "seeds", len(seeds), len(phases))
	}
}
