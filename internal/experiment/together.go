package experiment

import (
	"maps"
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const aloneSuffix = "-alone"

// AloneName names the unmeasured launch that shows whether an arm which failed beside another can start by itself.
func AloneName(launch string) string { return launch + aloneSuffix }

// AloneLaunches lists those that an attempt at a block may come to make.
func AloneLaunches(schedule *pb.Schedule, block *pb.Block) []*pb.Incarnation {
	if !schedule.Together {
		return nil
	}
	var launches []*pb.Incarnation
	for _, launch := range block.Incarnations {
		launches = append(launches, &pb.Incarnation{Name: AloneName(launch.Name), Arm: launch.Arm})
	}
	return launches
}

// UpAtOnce splits launches, in the order in which they run, into the groups whose servers are up at the same time.
func UpAtOnce(schedule *pb.Schedule, launches []*pb.Incarnation) [][]*pb.Incarnation {
	var groups [][]*pb.Incarnation
	for i, launch := range launches {
		joins := schedule.Together && i > 0 && launches[i-1].Half == launch.Half && !IsDiscarded(launches[i-1].Name)
		if !joins {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], launch)
	}
	return groups
}

// TurnOrder says in which order so many launches take the turns of a round, from 0: AB BA BA AB, or ABC CBA BCA ACB.
// The mirror cancels steady drift. The rotation lets each follow itself, and so find warm caches, as often as another.
func TurnOrder(launches, round int) []int {
	order := make([]int, launches)
	for i := range order {
		order[i] = (i + round/2) % launches
	}
	if round%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

// MayAlternateRequests reports whether arms that are launched together take turns within a lane's measured phases,
// unless its workload brings its own arrivals. Hooks enclose a phase, so they keep it whole.
func MayAlternateRequests(schedule *pb.Schedule, lane *pb.Lane) bool {
	hasHooks := func(arm *pb.Arm) bool { return len(arm.BeforePhase)+len(arm.AfterPhase) > 0 }
	serial := lane.Concurrency <= 1 && lane.Rate == 0 && lane.Search == nil && lane.Alongside == ""
	return serial && !lane.Divergence && !slices.ContainsFunc(schedule.Arms, hasHooks)
}

// FitSideBySide reports whether each of the arms that is launched can have its own share of so many GPUs.
func FitSideBySide(arms []*pb.Arm, owned int) bool {
	var launched, wanted int
	for _, arm := range arms {
		switch {
		case IsAttached(arm):
			continue
		case arm.Gpus == 0:
			wanted += owned
		default:
			wanted += int(arm.Gpus)
		}
		launched++
	}
	return launched < 2 || owned > 0 && wanted <= owned
}

// SetupsDiffer reports whether the arms' setups may leave the host in different states, of which it can hold only one.
func SetupsDiffer(arms []*pb.Arm) bool {
	first := arms[0]
	return slices.ContainsFunc(arms, func(arm *pb.Arm) bool {
		sameSurroundings := maps.Equal(arm.Env, first.Env) && arm.Dir == first.Dir
		return !slices.Equal(arm.Setup, first.Setup) || len(arm.Setup) > 0 && !sameSurroundings
	})
}
