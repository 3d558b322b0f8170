package deploy

import (
	"errors"
	"syscall"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/system/process"
)

// LastWords is how long a server's last output, and the news of its exit, may still be in their pipes.
const LastWords = 50 * time.Millisecond

// ExitKind says what ended a process that the agent had not stopped.
type ExitKind string

// The kinds of exit.
const (
	// Crashed is any end that has no other explanation, a status of 0 included.
	Crashed ExitKind = "crashed"
	// OutOfMemory is a SIGKILL, which is how the kernel and a cgroup end a process for want of memory.
	OutOfMemory ExitKind = "out of memory"
	// SignalledWithAgent is an end at about the time that the agent was told to stop, as when a scheduler ends a job.
	SignalledWithAgent ExitKind = "signalled with the agent"
	// Lost means that its supervisor was stopped, so that nothing is known of the process.
	Lost ExitKind = "lost"
)

// Exit is the end of a supervised process: a server, a hook, a build or a plugin.
type Exit struct {
	Kind ExitKind
	At   time.Time
	// Faulted marks a crash on a fault in the program's own code, such as a segmentation fault.
	Faulted bool
	// BySignal is set where a signal ended it.
	BySignal bool
}

// IsExit reports whether a failure is the end of a process, whose kind may not be known yet.
func IsExit(failure error) bool {
	_, exited := errors.AsType[*process.Exit](failure)
	return exited
}

// ExitOf types a failure, or returns nil if it is no exit. It waits for an interruption that would have caused it.
func ExitOf(failure error, interruption *host.Interruption) *Exit {
	if errors.Is(failure, process.ErrSupervisor) {
		return &Exit{Kind: Lost}
	}
	ended, exited := errors.AsType[*process.Exit](failure)
	if !exited {
		return nil
	}
	// One that ends as if asked to may have drained its requests first.
	lag := host.SameMoment
	if ended.Orderly() {
		lag = host.StopGrace
	}
	exit := &Exit{Kind: Crashed, At: ended.At, Faulted: ended.Faulted(), BySignal: ended.Signal != 0}
	switch {
	case exit.Faulted:
	case interruption.CameBy(ended.At.Add(lag)):
		exit.Kind = SignalledWithAgent
	case ended.Signal == syscall.SIGKILL:
		exit.Kind = OutOfMemory
	}
	return exit
}
