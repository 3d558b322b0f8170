package measure

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// primeStreams is how many requests at a time prime the cache of an open-loop lane.
const primeStreams = 4

// planLoad says which cases a phase of the schedule sends, and when.
func planLoad(
	schedule *pb.Schedule, lane *pb.Lane, phase *pb.Phase, shape *plugins.Shape, cases []casefile.Case,
) *load.Phase {
	p := &load.Phase{
		Name: phase.Name, Cases: cases, Count: workload.Requests(lane, phase, shape), Lanes: []string{lane.Name},
		MaxInFlight: int(lane.MaxInFlight), Order: caseOrder(schedule, lane, phase, shape),
	}
	if phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED {
		p.Duration = time.Duration(lane.DurationUs) * time.Microsecond
		p.Rounds = lane.Rounds > 0
		if lane.ReplayLane != "" {
			p.Lanes = append(p.Lanes, lane.ReplayLane)
		}
	}
	switch {
	case !shape.GetTimed() && lane.Rate == 0:
		p.Streams = max(1, int(lane.Concurrency))
	case phase.Kind == pb.PhaseKind_PHASE_KIND_PRIME:
		p.Streams = min(primeStreams, cmp.Or(p.MaxInFlight, primeStreams))
		p.Count = len(cases)
	case shape.GetTimed():
		p.Cases = slices.SortedStableFunc(slices.Values(cases), byArrival)
		p.Arrivals = ownArrivals(p.Cases, p.Duration)
		p.Count = len(p.Arrivals)
	case lane.ExactRate && p.Count > 0:
		p.Arrivals = load.StretchedArrivals(workload.Seed(schedule, phase), lane.Rate, lane.ArrivalCv, p.Count)
	default:
		p.Arrivals = load.Arrivals(workload.Seed(schedule, phase), lane.Rate, lane.ArrivalCv, p.Count, p.Duration)
		p.Count = len(p.Arrivals)
	}
	return p
}

func byArrival(a, b casefile.Case) int { return cmp.Compare(a.ArrivalUs, b.ArrivalUs) }

// ownArrivals gives the times that cases bring with them, up to the duration if there is one.
func ownArrivals(cases []casefile.Case, duration time.Duration) []time.Duration {
	var arrivals []time.Duration
	for _, c := range cases {
		if at := time.Duration(c.ArrivalUs) * time.Microsecond; duration == 0 || at < duration {
			arrivals = append(arrivals, at)
		}
	}
	return arrivals
}

// nonceScope is equal within a pair, and new wherever the server must not have seen the prompt.
func nonceScope(assignment *pb.Assignment, launch *pb.Incarnation, lane *pb.Lane) string {
	schedule := assignment.Schedule
	discarded := experiment.IsDiscarded(launch.Name)
	half := launch.Half
	if lane.Divergence {
		// The baseline's two launches are compared with each other too.
		half = 0
	}
	scope := fmt.Sprintln(schedule.Seed, assignment.Block.Number, half, discarded, lane.Name)
	// A server that was already running remembers earlier attempts, and the other arm if the two share it.
	if slices.ContainsFunc(schedule.Arms, experiment.IsAttached) {
		scope += fmt.Sprintln(assignment.Key.Experiment, assignment.Key.Attempt)
	}
	arm := schedule.Arms[launch.Arm]
	isShared := slices.ContainsFunc(schedule.Arms, func(other *pb.Arm) bool { return shareServer(arm, other) })
	if isShared && !lane.Divergence {
		scope += launch.Name
	}
	return scope
}

// shareServer holds for two arms of a schedule that are at one url.
func shareServer(a, b *pb.Arm) bool { return a != b && experiment.IsAttached(a) && a.Url == b.Url }

// nonce is shared by a warm lane's priming and measuring, and is otherwise new for each phase and each cycle.
func nonce(scope string, lane *pb.Lane, phase *pb.Phase, cycle int) engine.Nonce {
	switch {
	case lane.Cache == pb.Cache_CACHE_AS_IS:
		return ""
	case lane.Cache == pb.Cache_CACHE_WARM && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP:
		return engine.NewNonce(scope)
	}
	return engine.NewNonce(fmt.Sprintln(scope, phase.Name, cycle))
}
