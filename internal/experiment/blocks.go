package experiment

import (
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// MaxBlocks is the most that an experiment may have, extensions included.
const MaxBlocks = 5_000

// MaxIterations is the most measured phases that a plan may give a lane.
const MaxIterations = 100

// MinRepeatsToStopUndecided is when give_up and precision first apply. The noise is too little known from under six
// values, and a repeat gives two pairs, or one launch of a lone arm.
func MinRepeatsToStopUndecided(arms int) int {
	if arms == 1 {
		return 6
	}
	return 3
}

// BlockOf returns the block that an attempt is a try at.
func BlockOf(schedule *pb.Schedule, attempt *pb.Attempt) *pb.Block {
	return schedule.Blocks[attempt.Key.Block-1]
}

// BlocksPerRepeat is 1, or the number of lanes that have launches of their own.
func BlocksPerRepeat(schedule *pb.Schedule) int {
	return len(schedule.Blocks) / int(schedule.MaxRepeats)
}

// MinBlocks is how many blocks run before the first interim analysis.
func MinBlocks(schedule *pb.Schedule) int {
	return BlocksPerRepeat(schedule) * int(schedule.MinRepeats)
}

// MaxAnalyses is how often the plan lets the gates be judged: after each repeat from the least to the most.
func MaxAnalyses(schedule *pb.Schedule) int {
	return int(PlannedRepeats(schedule)-schedule.MinRepeats) + 1
}

// RepeatsAtNextAnalysis is how many repeats the next interim analysis covers.
func RepeatsAtNextAnalysis(e *pb.Experiment, schedule *pb.Schedule) uint32 {
	return max(schedule.MinRepeats, e.RepeatsJudged+1)
}

// GatesDecide reports whether any gate has a part in the verdict.
func GatesDecide(schedule *pb.Schedule) bool {
	return slices.ContainsFunc(schedule.Gates, func(gate *pb.Gate) bool { return !gate.WarnOnly })
}
