package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/system/process"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatExcusesAFailure(t *testing.T) {
	var (
		nothing      = errors.New("nothing")
		interruption = errors.New("the interruption")
		hostFault    = errors.New("the host")
		stall        = errors.New("the stall")

		exited   = errors.New("the server exited")
		notReady = fmt.Errorf("not ready: %w", os.ErrDeadlineExceeded)
		silent   = fmt.Errorf("plugin: %w", context.DeadlineExceeded)
		noModel  = errors.New("it lists no model")

		crashed   = &deploy.Exit{Kind: deploy.Crashed}
		segfault  = &deploy.Exit{Kind: deploy.Crashed, Faulted: true}
		noMemory  = &deploy.Exit{Kind: deploy.OutOfMemory}
		signalled = &deploy.Exit{Kind: deploy.SignalledWithAgent}
		lost      = &deploy.Exit{Kind: deploy.Lost}
	)
	for name, c := range map[string]struct {
		failure       error
		circumstances circumstances
		want          error
	}{
		"a plain crash":              {exited, circumstances{exit: crashed}, nothing},
		"a crash in a stall":         {exited, circumstances{exit: crashed, stall: stall}, nothing},
		"a crash before a stop":      {exited, circumstances{exit: crashed, interruption: interruption}, nothing},
		"a crash on a sick host":     {exited, circumstances{exit: crashed, hostFault: hostFault}, hostFault},
		"a segfault on a sick host":  {exited, circumstances{exit: segfault, hostFault: hostFault}, nothing},
		"no memory":                  {exited, circumstances{exit: noMemory}, nothing},
		"no memory on a sick host":   {exited, circumstances{exit: noMemory, hostFault: hostFault}, hostFault},
		"a lost supervisor":          {exited, circumstances{exit: lost}, exited},
		"a wrong answer in a stall":  {noModel, circumstances{stall: stall}, nothing},
		"a wrong answer at a stop":   {noModel, circumstances{interruption: interruption}, interruption},
		"a timeout":                  {notReady, circumstances{}, nothing},
		"a timeout in a stall":       {notReady, circumstances{stall: stall}, stall},
		"a silent plugin in a stall": {silent, circumstances{stall: stall}, stall},

		"a signal to both": {exited, circumstances{exit: signalled, interruption: interruption}, interruption},
	} {
		Equal(t, name+" is excused by", cmp.Or(excuse(c.failure, c.circumstances), nothing), c.want)
	}
}

func TestErrorsThatAreNeverAnArms(t *testing.T) {
	for err, want := range map[error]bool{
		measure.ErrRerun: true, deploy.ErrForeignListener: true, gpu.ErrUnreadable: true,
		syscall.EMFILE: true, &process.Exit{Errno: syscall.ENOMEM}: true,
		syscall.ECONNREFUSED: false, &process.Exit{Errno: syscall.ENOENT}: false,
		errors.New("HTTP 500: too many open files"): false,
	} {
		Equal(t, fmt.Sprintf("%#v", err), notTheArms(fmt.Errorf("arm b: %w", err)) != nil, want)
	}
}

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
