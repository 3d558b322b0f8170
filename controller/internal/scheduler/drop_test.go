package scheduler

import (
	"fmt"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func threeArms(drop bool) *pb.Schedule {
	schedule := &pb.Schedule{Arms: []*pb.Arm{{}, {}, {}}, DropFailedArms: drop}
	for number := range uint32(2) {
		block := &pb.Block{Number: number + 1, Repeat: number + 1}
		for i, arm := range []uint32{0, 1, 2, 2, 1, 0} {
			block.Incarnations = append(block.Incarnations, &pb.Incarnation{Name: fmt.Sprint(i), Arm: arm})
		}
		schedule.Blocks = append(schedule.Blocks, block)
	}
	return schedule
}

func TestOnlyACandidateUnderDropLeavesAlone(t *testing.T) {
	for name, c := range map[string]struct {
		drop    bool
		arms    []uint32
		dropped string
		ended   bool
	}{
		"one candidate, twice": {true, []uint32{2, 2}, "[2]", false},
		"every candidate":      {true, []uint32{2, 1}, "[1 2]", true},
		"the baseline":         {true, []uint32{0}, "[]", true},
		"no such arm":          {true, []uint32{3}, "[]", true},
		"not under drop":       {false, []uint32{1}, "[]", true},
	} {
		schedule := threeArms(c.drop)
		attempt := &pb.Attempt{Key: &pb.AttemptKey{Block: 1}}
		for _, arm := range c.arms {
			noteFailure(attempt, &pb.Failure{DroppedArm: &arm}, schedule)
		}
		e := &experiment{Experiment: &pb.Experiment{}, schedule: schedule, attempts: []*pb.Attempt{attempt}}
		Equal(t, name+": dropped", fmt.Sprint(e.assignment(attempt).DroppedArms), c.dropped)
		Equal(t, name+": the agent is told to drop", e.assignment(attempt).Schedule.DropFailedArms, c.drop)
		Equal(t, name+": ended", e.hasFailure(), c.ended)
	}
}

func TestTheEstimateLeavesOutSkippedLaunches(t *testing.T) {
	e := &experiment{schedule: threeArms(true), tries: make([][]*pb.Attempt, 2)}
	e.add(&pb.Attempt{
		Key: &pb.AttemptKey{Block: 1}, State: pb.AttemptState_ATTEMPT_STATE_RUNNING, DroppedArms: []uint32{1},
		Progress: &pb.Progress{Incarnation: "3", IncarnationsDone: 2, LastStopUnixUs: 20e6},
	})
	Equal(t, "seconds for 2 + 4 launches of 10 s", *e.remaining(time.Unix(20, 0)), 60)
}
