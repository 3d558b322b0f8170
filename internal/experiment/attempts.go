package experiment

import (
	"math"
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// SameKey reports whether two keys name one attempt, or are both nil.
func SameKey(a, b *pb.AttemptKey) bool {
	return a.GetExperiment() == b.GetExperiment() && a.GetBlock() == b.GetBlock() && a.GetAttempt() == b.GetAttempt()
}

// Counted lists the attempts whose rows give the figures, in schedule order.
func Counted(snapshot *pb.Snapshot) []*pb.Attempt {
	lastRepeat := lastCountedRepeat(snapshot)
	var counted []*pb.Attempt
	for _, attempt := range snapshot.Attempts {
		surplus := BlockOf(snapshot.Schedule, attempt).Repeat > lastRepeat
		if attempt.State == AttemptFailed || attempt.State == AttemptComplete && !surplus {
			counted = append(counted, attempt)
		}
	}
	return counted
}

// lastCountedRepeat is the one that decided the experiment. Later blocks are surplus: whether they finished in time
// depends on how fast they were.
func lastCountedRepeat(snapshot *pb.Snapshot) uint32 {
	e := snapshot.Experiment
	if IsConcluded(e) && e.RepeatsJudged > 0 && !AnyFailure(snapshot.Attempts) {
		return e.RepeatsJudged
	}
	return math.MaxUint32
}

// AnyFailure reports whether an arm or a workload failed for the whole experiment.
func AnyFailure(attempts []*pb.Attempt) bool {
	return slices.ContainsFunc(attempts, func(attempt *pb.Attempt) bool { return attempt.Failure != "" })
}

// DroppedArms lists the candidates that have left the experiment, in order.
func DroppedArms(attempts []*pb.Attempt) []uint32 {
	var arms []uint32
	for _, attempt := range attempts {
		arms = append(arms, attempt.DroppedArms...)
	}
	slices.Sort(arms)
	return slices.Compact(arms)
}

// MayDrop reports whether the arm's failure lets the others go on.
func MayDrop(schedule *pb.Schedule, arm uint32) bool {
	return schedule.DropFailedArms && arm > 0 && int(arm) < len(schedule.Arms)
}

// EndedByFailure reports whether the attempts hold a failure of the whole experiment, or have dropped every candidate.
func EndedByFailure(schedule *pb.Schedule, attempts []*pb.Attempt) bool {
	dropped := len(DroppedArms(attempts))
	return AnyFailure(attempts) || dropped > 0 && dropped == len(schedule.Arms)-1
}

// LaunchesEnded counts the launches that are over, whether or not their attempts count.
func LaunchesEnded(attempts []*pb.Attempt) (launches int) {
	for _, attempt := range attempts {
		launches += int(attempt.Progress.GetIncarnationsDone())
	}
	return launches
}

// FeatureReuse stands among an attempt's rejected features where a server closes its connections.
const FeatureReuse = "connection reuse"
