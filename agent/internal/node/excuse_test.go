package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/system/process"
	. "github.com/orchestrator/orchestrator/internal/testkit"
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
		deploy.ErrForeignListener: true, gpu.ErrUnreadable: true,
		syscall.EMFILE: true, &process.Exit{Errno: syscall.ENOMEM}: true,
		syscall.ECONNREFUSED: false, &process.Exit{Errno: syscall.ENOENT}: false,
		errors.New("HTTP 500: too many open files"): false,
	} {
		Equal(t, fmt.Sprintf("%#v", err), hostsByKind(fmt.Errorf("arm b: %w", err)) != nil, want)
	}
}
