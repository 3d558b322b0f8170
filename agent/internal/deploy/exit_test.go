package deploy

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/system/process"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheKindsOfExit(t *testing.T) {
	const never = time.Hour
	var (
		segfault   = process.Exit{Status: -1, Signal: syscall.SIGSEGV}
		killed     = process.Exit{Status: -1, Signal: syscall.SIGKILL}
		terminated = process.Exit{Status: -1, Signal: syscall.SIGTERM}
		exitZero   = process.Exit{}
		exitOne    = process.Exit{Status: 1}
	)
	for name, c := range map[string]struct {
		ended process.Exit
		// interruptedAfter counts from the exit.
		interruptedAfter time.Duration
		want             ExitKind
	}{
		"a plain crash":                     {exitOne, never, Crashed},
		"a lone SIGTERM":                    {terminated, never, Crashed},
		"a lone SIGKILL":                    {killed, never, OutOfMemory},
		"a segfault with the interruption":  {segfault, 0, Crashed},
		"a segfault after the interruption": {segfault, -time.Second, Crashed},
		"an exit after the interruption":    {exitOne, -time.Second, SignalledWithAgent},
		"an exit with the interruption":     {exitOne, 20 * time.Millisecond, SignalledWithAgent},
		"an exit soon before it":            {exitOne, 200 * time.Millisecond, Crashed},
		"SIGKILL with the interruption":     {killed, 0, SignalledWithAgent},
		"SIGKILL soon before it":            {killed, 200 * time.Millisecond, OutOfMemory},
		"SIGTERM soon before it":            {terminated, 400 * time.Millisecond, SignalledWithAgent},
		"a clean exit soon before it":       {exitZero, 400 * time.Millisecond, SignalledWithAgent},
		"SIGTERM long before it":            {terminated, time.Second, Crashed},
	} {
		synctest.Test(t, func(t *testing.T) {
			const untilExit = time.Minute
			ctx, cancel := context.WithTimeout(t.Context(), untilExit+c.interruptedAfter)
			defer cancel()
			interruption, stop := host.WatchForInterruption(ctx)
			defer stop()
			time.Sleep(untilExit)
			c.ended.At = time.Now()
			Equal(t, name, ExitOf(fmt.Errorf("the server %w", &c.ended), interruption).Kind, c.want)
		})
	}
	Equal(t, "a stopped supervisor", ExitOf(fmt.Errorf("the server %w", process.ErrSupervisor), nil).Kind, Lost)
	Equal(t, "no exit", ExitOf(errors.New("it lists no model"), nil), nil)
}
