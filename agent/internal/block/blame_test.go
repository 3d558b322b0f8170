package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/internal/process"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhatExcusesAFailure(t *testing.T) {
	var (
		now          = time.Unix(1000, 0)
		nothing      = errors.New("nothing")
		interruption = errors.New("the interruption")
		hostFault    = errors.New("the host")
		stall        = errors.New("the stall")

		segfault   = fmt.Errorf("the server %w", &process.Exit{At: now, Status: -1, Signal: syscall.SIGSEGV})
		killed     = &process.Exit{At: now, Status: -1, Signal: syscall.SIGKILL}
		terminated = &process.Exit{At: now, Status: -1, Signal: syscall.SIGTERM}
		exitZero   = &process.Exit{At: now}
		exitOne    = &process.Exit{At: now, Status: 1}
		notReady   = fmt.Errorf("not ready: %w", os.ErrDeadlineExceeded)
		silent     = fmt.Errorf("plugin: %w", context.DeadlineExceeded)
		noModel    = errors.New("it lists no model")
	)
	interruptedAfter := func(lag time.Duration) circumstances {
		return circumstances{failedAt: now, interruption: interruption, interruptedAt: now.Add(lag)}
	}
	for name, c := range map[string]struct {
		failure       error
		circumstances circumstances
		want          error
	}{
		"a plain crash":                     {exitOne, circumstances{}, nothing},
		"a lone SIGTERM":                    {terminated, circumstances{}, nothing},
		"a segfault in a stall":             {segfault, circumstances{stall: stall}, nothing},
		"an exit in a stall":                {exitOne, circumstances{stall: stall}, nothing},
		"a wrong answer in a stall":         {noModel, circumstances{stall: stall}, nothing},
		"a timeout":                         {notReady, circumstances{}, nothing},
		"a timeout in a stall":              {notReady, circumstances{stall: stall}, stall},
		"a silent plugin in a stall":        {silent, circumstances{stall: stall}, stall},
		"an exit on a sick host":            {exitOne, circumstances{hostFault: hostFault}, hostFault},
		"a segfault on a sick host":         {segfault, circumstances{hostFault: hostFault}, nothing},
		"a segfault with the interruption":  {segfault, interruptedAfter(0), nothing},
		"a segfault after the interruption": {segfault, interruptedAfter(-time.Second), nothing},
		"an exit after the interruption":    {exitOne, interruptedAfter(-time.Second), interruption},
		"an exit with the interruption":     {exitOne, interruptedAfter(20 * time.Millisecond), interruption},
		"an exit soon before it":            {exitOne, interruptedAfter(200 * time.Millisecond), nothing},
		"SIGKILL soon before it":            {killed, interruptedAfter(200 * time.Millisecond), nothing},
		"SIGTERM soon before it":            {terminated, interruptedAfter(400 * time.Millisecond), interruption},
		"a clean exit soon before it":       {exitZero, interruptedAfter(400 * time.Millisecond), interruption},
		"SIGTERM long before it":            {terminated, interruptedAfter(time.Second), nothing},
		"a wrong answer soon before it":     {noModel, interruptedAfter(400 * time.Millisecond), interruption},
	} {
		Equal(t, name+" is excused by", cmp.Or(excuse(c.failure, c.circumstances), nothing), c.want)
	}
}

func TestErrorsThatAreNeverAnArms(t *testing.T) {
	for err, want := range map[error]bool{
		errRerun: true, process.ErrSupervisor: true, launch.ErrForeignListener: true, gpu.ErrUnreadable: true,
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
		{false, errRerun, nil, "CANCELLED", "runs again"},
		{false, syscall.ENOSPC, nil, "LOST", "free some space"},
	} {
		state, cause := endState(c.failed, c.err, c.interruption)
		Equal(t, fmt.Sprint("state after ", c.err), state.String(), "ATTEMPT_STATE_"+c.state)
		Says(t, fmt.Sprint(cause), c.says)
	}
}
