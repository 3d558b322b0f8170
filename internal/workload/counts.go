package workload

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The most cases in one phase, and the most requests in one conversation.
const (
	MaxCases = cases.MaxPerPhase
	MaxTurns = cases.MaxTurns
)

// Where a plan gives no count, each stream gets a few cases, and a lane no fewer than these.
const (
	casesPerStream      = 4
	minDefaultRequests  = 32
	minCasesForDuration = 256
)

// maxCasesForSearch is how many of a finite workload's cases a search goes round, where the plan gives no count.
const maxCasesForSearch = 4096

// Requests returns how many cases a phase sends, or zero when the lane's duration decides.
func Requests(lane *pb.Lane, phase *pb.Phase, shape *plugins.Shape) int {
	switch {
	case phase.GetKind() == pb.PhaseKind_PHASE_KIND_PRIME:
		return Distinct(lane, Measured(lane), shape)
	case phase.GetRequests() > 0 && shape.GetTimed() && shape.GetCases() > 0:
		// Arrivals cannot be repeated.
		return int(min(phase.GetRequests(), shape.GetCases()))
	case phase.GetRequests() > 0:
		return int(phase.GetRequests())
	case lane.GetDurationUs() > 0:
		return 0
	case lane.GetSearch() != nil && shape.GetCases() > 0:
		return int(min(shape.GetCases(), maxCasesForSearch))
	case lane.GetSearch() != nil:
		return minCasesForDuration
	case lane.GetDivergence() && !shape.GetTimed():
		return max(metric.DivergenceRequests, int(shape.GetCases()), int(lane.GetConcurrency()))
	case shape.GetCases() > 0:
		return int(shape.GetCases())
	}
	return max(minDefaultRequests, casesPerStream*int(lane.GetConcurrency()))
}

// Distinct returns how many cases to draw for a phase. If it sends more, it goes round them again.
func Distinct(lane *pb.Lane, phase *pb.Phase, shape *plugins.Shape) int {
	count := Requests(lane, phase, shape)
	if count == 0 && shape.GetTimed() {
		count = MaxCases
	} else if count == 0 {
		count = max(minCasesForDuration, casesPerStream*int(lane.GetConcurrency()))
	}
	if shape.GetCases() > 0 {
		return min(count, int(shape.GetCases()))
	}
	return count
}

// Measured returns the lane's last measured phase. They are all alike.
func Measured(lane *pb.Lane) *pb.Phase { return lane.GetPhases()[len(lane.GetPhases())-1] }

// Seed returns the seed of a phase's cases. It is the same in every lane, so that load levels send the same prompts,
// and another for the warm-up.
func Seed(schedule *pb.Schedule, phase *pb.Phase) uint64 {
	isWarmup := phase.GetKind() == pb.PhaseKind_PHASE_KIND_WARMUP
	sum := sha256.Sum256(fmt.Append(nil, schedule.GetSeed(), isWarmup))
	return binary.LittleEndian.Uint64(sum[:])
}
