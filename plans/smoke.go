package plans

import (
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// shrinkToSmoke leaves what shows that a plan runs: one launch of each arm, and one request of each lane.
func (l *loader) shrinkToSmoke() {
	s := l.schedule
	s.Smoke = true
	withoutVerdict(s, "smoke", 1)
	// One run should show every candidate that is broken.
	s.DropFailedArms = len(s.Arms) > 2
	block := &pb.Block{Number: 1, Repeat: 1}
	for index, lane := range s.Lanes {
		shrinkLane(lane)
		block.Lanes = append(block.Lanes, uint32(index))
	}
	for arm := range s.Arms {
		block.Incarnations = append(block.Incarnations,
			&pb.Incarnation{Name: experiment.LaunchName(arm+1, arm), Arm: uint32(arm)})
	}
	s.Blocks = []*pb.Block{block}
}

// withoutVerdict makes a diagnostic run of so many repeats. Its own name keeps it out of the plan's history.
func withoutVerdict(s *pb.Schedule, purpose string, repeats uint32) {
	s.Name += " (" + purpose + ")"
	s.Gates = nil
	s.Canary = false
	s.DiagnosticOnly = true
	s.DiscardFirstLaunch = false
	s.BlocksPerAgent = 0
	s.MinRepeats = repeats
	s.MaxRepeats = repeats
	s.GiveUp = false
	s.PrecisionPercent = 0
}

func shrinkLane(lane *pb.Lane) {
	lane.Phases = []*pb.Phase{{Name: "measured", Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: 1}}
	lane.DurationUs = 0
	lane.Rounds = 0
	lane.Rate = 0
	lane.ExactRate = false
	lane.Search = nil
	lane.Frontier = nil
	lane.Concurrency = min(lane.Concurrency, 1)
	if lane.Cache == pb.Cache_CACHE_WARM && lane.ReplayOf == "" {
		// Nothing primes it.
		lane.Cache = pb.Cache_CACHE_COLD
	}
	// The one request must be answered, whatever the plan would tolerate or count as a miss.
	lane.MaxFailures = 0
	lane.MaxFailureShare = 0
	lane.Slo = nil
}
