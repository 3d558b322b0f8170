package experiment

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// MaxExtension is how many times its planned blocks an experiment may come to. The error is bounded up to there.
const MaxExtension = 16

// PlannedRepeats is the most that the plan itself asked for.
func PlannedRepeats(schedule *pb.Schedule) uint32 {
	return cmp.Or(schedule.PlannedRepeats, schedule.MaxRepeats)
}

// IsExtended reports whether the schedule is that of an experiment which was reopened.
func IsExtended(schedule *pb.Schedule) bool { return schedule.PlannedRepeats > 0 }

// MostRepeats is as far as the experiment can be extended.
func MostRepeats(schedule *pb.Schedule) int {
	return min(MaxExtension*int(PlannedRepeats(schedule)), MaxBlocks/BlocksPerRepeat(schedule))
}

// RepeatsFor is how many repeats it takes to hold so many blocks.
func RepeatsFor(schedule *pb.Schedule, blocks int) int {
	perRepeat := BlocksPerRepeat(schedule)
	return (blocks + perRepeat - 1) / perRepeat
}

// ExtendedRepeats is how many repeats the latest extension allows, or 0.
func ExtendedRepeats(e *pb.Experiment) uint32 {
	if len(e.GetExtensions()) == 0 {
		return 0
	}
	return e.Extensions[len(e.Extensions)-1].MaxRepeats
}

// Extended returns a plan's schedule with blocks added up to so many repeats. Their orders go on rotating, and any
// matching agent may run them, since those of blocks_per_agent may have left.
func Extended(planned *pb.Schedule, repeats uint32) *pb.Schedule {
	extended := proto.CloneOf(planned)
	extended.PlannedRepeats = planned.MaxRepeats
	extended.MaxRepeats = repeats
	perRepeat := BlocksPerRepeat(planned)
	launches := 0
	for _, block := range planned.Blocks {
		launches += len(block.Incarnations)
	}
	for len(extended.Blocks) < perRepeat*int(repeats) {
		block := proto.CloneOf(extended.Blocks[len(extended.Blocks)-perRepeat])
		block.Number += uint32(perRepeat)
		block.Repeat++
		block.AgentId = ""
		for _, launch := range block.Incarnations {
			launches++
			launch.Arm = (launch.Arm + 1) % uint32(len(planned.Arms))
			launch.Name = LaunchName(launches, int(launch.Arm))
		}
		extended.Blocks = append(extended.Blocks, block)
	}
	return extended
}
