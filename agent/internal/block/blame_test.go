package block

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/agent/internal/measure"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhichArmsMayBeDropped(t *testing.T) {
	for name, c := range map[string]struct {
		drop    bool
		arms    int
		failed  uint32
		dropped []uint32
		want    bool
	}{
		"one of two candidates":   {true, 3, 2, nil, true},
		"the second of three":     {true, 4, 1, []uint32{3}, true},
		"not asked for":           {false, 3, 2, nil, false},
		"the baseline":            {true, 3, 0, nil, false},
		"the only candidate":      {true, 2, 1, nil, false},
		"the last of two to fail": {true, 3, 1, []uint32{2}, false},
	} {
		schedule := &pb.Schedule{DropFailedArms: c.drop, Arms: make([]*pb.Arm, c.arms)}
		Equal(t, name, mayDrop(schedule, c.failed, setOf(c.dropped)), c.want)
	}
}

func TestHowAnAttemptEnds(t *testing.T) {
	crash, cancel := errors.New("crash"), errors.New("cancel")
	for _, c := range []struct {
		failed            bool
		err, interruption error
		state, says       string
	}{
		{false, nil, nil, "COMPLETE", "<nil>"},
		{false, nil, cancel, "COMPLETE", "<nil>"},
		{true, crash, cancel, "FAILED", "crash"},
		{false, context.Canceled, cancel, "CANCELLED", "cancel"},
		{false, measure.ErrRerun, nil, "CANCELLED", "runs again"},
		{false, syscall.ENOSPC, nil, "LOST", "free some space"},
	} {
		state, cause := endState(c.failed, c.err, c.interruption)
		Equal(t, fmt.Sprint("state after ", c.err), state.String(), "ATTEMPT_STATE_"+c.state)
		Says(t, fmt.Sprint(cause), c.says)
	}
}
