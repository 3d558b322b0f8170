package block

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// circumstances is what else went on when something failed.
type circumstances struct {
	// exit is nil for a failure that is no exit.
	exit *deploy.Exit
	// interruption is why the attempt was told to stop, if that came soon enough to have caused the failure.
	interruption error
	// hostFault is what is wrong with the host, if anything.
	hostFault error
	// stall is set if the agent stopped running for a while in this launch.
	stall error
}

// excuse returns what is to blame for a failure in place of the arm or workload, or nil if nothing is.
func excuse(failure error, c circumstances) error {
	switch {
	case c.exit == nil && isTimeout(failure):
		// A paused agent can miss a deadline, but it cannot make a server exit.
		return cmp.Or(c.interruption, c.hostFault, c.stall)
	case c.exit == nil:
		return cmp.Or(c.interruption, c.hostFault)
	case c.exit.Kind == deploy.Lost:
		return failure
	case c.exit.Kind == deploy.SignalledWithAgent:
		return c.interruption
	case c.exit.Faulted:
		// The host's troubles do not make a sound program segfault.
		return nil
	}
	return c.hostFault
}

func isTimeout(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// notTheArms returns the cause of an error that by its kind says nothing about arm or workload, and otherwise nil.
func notTheArms(err error) error {
	if fault := host.Shortage(err); fault != nil {
		return fault
	}
	for _, kind := range []error{measure.ErrRerun, deploy.ErrForeignListener, gpu.ErrUnreadable} {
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
	c := circumstances{exit: deploy.ExitOf(failure, a.interruption), stall: stall}
	if c.exit != nil || a.interruption.CameBy(time.Now().Add(host.StopGrace)) {
		c.interruption = a.interruption.Cause()
	}
	// The host is examined only where that can matter, since reading its GPUs may take the agent out of service.
	if c.exit == nil || c.exit.Kind != deploy.Lost && !c.exit.Faulted {
		c.hostFault = a.findHostFault(ctx)
	}
	return excuse(failure, c)
}

func (a *attempt) findHostFault(ctx context.Context) error {
	fault := cmp.Or(notTheArms(context.Cause(ctx)), a.checkFolders(), host.CheckResources(a.FilesDir, os.TempDir()))
	if fault != nil || a.interruption.Cause() != nil || a.idle == nil {
		return fault
	}
	return a.checkGPUs(ctx)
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
func (a *attempt) recordFailure(launchName string, err error, logTail []byte, arm *uint32) {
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
	a.record(launchName, &pb.Record{Body: &pb.Record_Failure{Failure: failure}})
}
