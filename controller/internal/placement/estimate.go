package placement

import (
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Remaining estimates the time until every block is done. It takes the launches so far as typical, and the present
// number of agents as lasting. Nothing is known until a launch has ended.
func (e *Experiment) Remaining(now time.Time) (remaining time.Duration, known bool) {
	perLaunch, known := e.meanLaunchTime()
	if !known {
		return 0, false
	}
	dropped := experiment.DroppedArms(e.attempts)
	timeFor := func(launches []*pb.Incarnation) time.Duration {
		return time.Duration(len(experiment.WithoutArms(launches, dropped))) * perLaunch
	}
	var agentsFreeIn []time.Duration
	for _, attempt := range e.attempts {
		if experiment.IsOpen(attempt) {
			launchBegan := time.UnixMicro(max(attempt.AssignedUnixUs, attempt.Progress.GetLastStopUnixUs()))
			spent := min(now.Sub(launchBegan), perLaunch)
			agentsFreeIn = append(agentsFreeIn, max(0, timeFor(e.launchesLeft(attempt))-spent))
		}
	}
	if len(agentsFreeIn) == 0 {
		agentsFreeIn = []time.Duration{0}
	}
	slices.Sort(agentsFreeIn)
	next := 0
	for _, block := range e.schedule.Blocks {
		if e.isPending(block) {
			agentsFreeIn[next%len(agentsFreeIn)] += timeFor(block.Incarnations)
			next++
		}
	}
	return slices.Max(agentsFreeIn), true
}

func (e *Experiment) meanLaunchTime() (mean time.Duration, known bool) {
	var spentUs, launches int64
	for _, attempt := range e.attempts {
		done := attempt.Progress.GetIncarnationsDone()
		if done > 0 && (experiment.IsOpen(attempt) || attempt.State == experiment.AttemptComplete) {
			spentUs += attempt.Progress.LastStopUnixUs - attempt.AssignedUnixUs
			launches += int64(done)
		}
	}
	if launches == 0 {
		return 0, false
	}
	return time.Duration(spentUs/launches) * time.Microsecond, true
}

// launchesLeft starts at the launch that is under way. Skipped launches are never done, so the count of those that
// are can lag behind.
func (e *Experiment) launchesLeft(attempt *pb.Attempt) []*pb.Incarnation {
	all := experiment.Launches(e.schedule, experiment.BlockOf(e.schedule, attempt), attempt.DiscardFirstLaunch)
	current := slices.IndexFunc(all, func(launch *pb.Incarnation) bool {
		return launch.Name == attempt.Progress.GetIncarnation()
	})
	current = max(current, int(attempt.Progress.GetIncarnationsDone()))
	return all[min(current, len(all)):]
}
