package measure

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestASessionKeepsItsIDWhileItsPromptsAreTheSame(t *testing.T) {
	prime := &pb.Phase{Name: "prime", Kind: pb.PhaseKind_PHASE_KIND_PRIME}
	measured := &pb.Phase{Name: "measured", Kind: pb.PhaseKind_PHASE_KIND_MEASURED}
	warm, cold := &pb.Lane{Cache: pb.Cache_CACHE_WARM}, &pb.Lane{Cache: pb.Cache_CACHE_COLD}
	Equal(t, "primed and measured", sessionID("pair", warm, prime, "a", 0), sessionID("pair", warm, measured, "a", 1))
	distinct := map[string]bool{
		sessionID("pair", cold, measured, "a", 0):       true,
		sessionID("pair", cold, measured, "a", 1):       true,
		sessionID("pair", cold, measured, "b", 0):       true,
		sessionID("pair", cold, measured, "a/1/sub", 0): true,
		sessionID("next pair", cold, measured, "a", 0):  true,
	}
	Equal(t, "distinct ids", len(distinct), 5)
}
