package block

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A scheduler that ends a job signals the server and the agent at once, and the server may be the first to go.
const (
	// stopGrace is how far an interruption may lag behind a failure that looks like its work.
	stopGrace = 500 * time.Millisecond
	// sameMoment is how far it may lag behind one that does not.
	sameMoment = 100 * time.Millisecond
)

// errRerun ends an attempt whose arms did not all get the same requests.
var errRerun = errors.New(
	"an arm rejected a request field that an earlier arm was sent, or the reuse of connections; " +
		"the block runs again without it")

// circumstances is what else went on when something failed.
type circumstances struct {
	// failedAt counts for a failure that is no exit; an exit has a time of its own.
	failedAt time.Time
	// interruption is why the attempt was told to stop, if it was, at interruptedAt.
	interruption  error
	interruptedAt time.Time
	// hostFault is what is wrong with the host, if anything.
	hostFault error
	// stall is set if the agent stopped running for a while in this launch.
	stall error
}

// excuse returns what is to blame for a failure in place of the arm or workload, or nil if nothing is.
func excuse(failure error, c circumstances) error {
	switch {
	case isProgramFault(failure):
		return nil
	case c.interruption != nil && !c.interruptedAt.After(excusableUntil(failure, c.failedAt)):
		return c.interruption
	case c.hostFault != nil:
		return c.hostFault
	case excusedByStall(failure, c.stall != nil):
		return c.stall
	}
	return nil
}

// isProgramFault: neither a signal to stop nor the host's troubles make a sound program segfault.
func isProgramFault(failure error) bool {
	exit, exited := errors.AsType[*process.Exit](failure)
	return exited && exit.Faulted()
}

// excusableUntil is the latest time at which an interruption can have caused a failure.
func excusableUntil(failure error, failedAt time.Time) time.Time {
	exit, exited := errors.AsType[*process.Exit](failure)
	switch {
	case !exited:
		return failedAt.Add(stopGrace)
	case exit.Orderly():
		return exit.At.Add(stopGrace)
	}
	return exit.At.Add(sameMoment)
}

// excusedByStall: a paused agent can miss a deadline, but it cannot make a server exit.
func excusedByStall(failure error, stalledInThisLaunch bool) bool {
	_, exited := errors.AsType[*process.Exit](failure)
	return stalledInThisLaunch && !exited && isTimeout(failure)
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// notTheArms returns the cause of an error that by its kind says nothing about arm or workload, and otherwise nil.
func notTheArms(err error) error {
	if fault := host.Shortage(err); fault != nil {
		return fault
	}
	for _, kind := range []error{errRerun, process.ErrSupervisor, launch.ErrForeignListener, gpu.ErrUnreadable} {
		if errors.Is(err, kind) {
			return err
		}
	}
	return nil
}

// mayDrop reports whether the experiment can go on without an arm that failed: it needs its baseline, and a candidate.
func mayDrop(schedule *pb.Schedule, arm uint32, dropped map[uint32]bool) bool {
	candidatesLeft := len(schedule.Arms) - 1 - len(dropped)
	return experiment.MayDrop(schedule, arm) && candidatesLeft > 1
}

// findExcuse gathers the circumstances of a failure and applies excuse. It waits for an interruption that would count.
func (a *attempt) findExcuse(ctx context.Context, failure, stall error) error {
	if cause := notTheArms(failure); cause != nil {
		return cause
	}
	if isProgramFault(failure) {
		return nil
	}
	c := circumstances{failedAt: time.Now(), stall: stall}
	c.interruptedAt, c.interruption = a.interruption.await(excusableUntil(failure, c.failedAt))
	c.hostFault = cmp.Or(
		notTheArms(context.Cause(ctx)), a.checkFolders(), host.CheckResources(a.FilesDir, os.TempDir()),
	)
	if c.hostFault == nil && c.interruption == nil && a.idle != nil {
		c.hostFault = a.checkGPUs(ctx)
	}
	return excuse(failure, c)
}

// failArm records a failure that is the arm's own. It returns nil if the other arms go on.
func (a *attempt) failArm(name string, arm uint32, failure error, logTail []byte) error {
	a.recordFailure(name, failure, logTail, &arm)
	if !a.dropped[arm] {
		return failure
	}
	a.Log.Warn("an arm failed, and the others go on", "arm", a.Schedule.Arms[arm].Name)
	return nil
}

// recordFailure makes a failure a result, which drops its arm or else ends the attempt. arm is nil where none broke.
func (a *attempt) recordFailure(incarnation string, err error, logTail []byte, arm *uint32) {
	if blamed, ok := errors.AsType[*workload.Error](err); ok {
		logTail = []byte(a.Secrets.Mask(string(blamed.Stderr)))
	}
	failure := &pb.Failure{Message: a.shown(err.Error()), LogTail: logTail, Arm: arm}
	if arm != nil && mayDrop(a.Schedule, *arm, a.dropped) {
		a.dropped[*arm] = true
		failure.DroppedArm = arm
	} else {
		a.failed = true
	}
	a.record(incarnation, &pb.Record{Body: &pb.Record_Failure{Failure: failure}})
}

// interruption notes when an attempt was told to stop.
type interruption struct {
	happened chan struct{}
	at       time.Time
	cause    error
}

func watchForInterruption(ctx context.Context) (noted *interruption, stop func() bool) {
	noted = &interruption{happened: make(chan struct{})}
	return noted, context.AfterFunc(ctx, func() {
		noted.at = time.Now()
		noted.cause = context.Cause(ctx)
		close(noted.happened)
	})
}

// await returns the time and cause of the interruption, or zeros if none has come by the deadline.
func (i *interruption) await(deadline time.Time) (time.Time, error) {
	select {
	case <-i.happened:
	case <-time.After(time.Until(deadline)):
	}
	select {
	case <-i.happened:
		return i.at, i.cause
	default:
		return time.Time{}, nil
	}
}
