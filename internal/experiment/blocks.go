package experiment

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// BlockOf returns the block that an attempt is a try at.
func BlockOf(schedule *pb.Schedule, attempt *pb.Attempt) *pb.Block {
	return schedule.Blocks[attempt.Key.Block-1]
}

// BlocksPerRepeat is 1, or the number of lanes that have launches of their own.
func BlocksPerRepeat(schedule *pb.Schedule) int {
	return len(schedule.Blocks) / int(schedule.MaxRepeats)
}

// MinBlocks is how many blocks run before the first look at the gates.
func MinBlocks(schedule *pb.Schedule) int {
	return BlocksPerRepeat(schedule) * int(schedule.MinRepeats)
}

// Looks is how often the gates may be judged: after each repeat from the least to the most.
func Looks(schedule *pb.Schedule) int {
	return int(schedule.MaxRepeats-schedule.MinRepeats) + 1
}

// NextLook is how many repeats the next look at the gates covers.
func NextLook(e *pb.Experiment, schedule *pb.Schedule) uint32 {
	return max(schedule.MinRepeats, e.RepeatsJudged+1)
}
