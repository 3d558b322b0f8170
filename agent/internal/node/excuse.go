package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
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

// hostsByKind returns the cause of an error that by its kind is the host's, and otherwise nil.
func hostsByKind(err error) error {
	if fault := host.Shortage(err); fault != nil {
		return fault
	}
	if errors.Is(err, deploy.ErrForeignListener) || errors.Is(err, gpu.ErrUnreadable) {
		return err
	}
	return nil
}

// Excuse returns what on this host is to blame for a failure in place of the arm or workload, or nil. It waits for an
// interruption that would count. stall is set if the agent stopped running for a while.
func (n *Node) Excuse(ctx context.Context, failure, stall error) error {
	if cause := hostsByKind(failure); cause != nil {
		return cause
	}
	c := circumstances{exit: deploy.ExitOf(failure, n.Interruption), stall: stall}
	if c.exit != nil || n.Interruption.CameBy(time.Now().Add(host.StopGrace)) {
		c.interruption = n.Interruption.Cause()
	}
	// The host is examined only where that can matter, since reading its GPUs may take the agent out of service.
	if c.exit == nil || c.exit.Kind != deploy.Lost && !c.exit.Faulted {
		c.hostFault = n.findHostFault(ctx)
	}
	return excuse(failure, c)
}

func (n *Node) findHostFault(ctx context.Context) error {
	fault := cmp.Or(hostsByKind(context.Cause(ctx)), n.CheckFolders(), host.CheckResources(n.FilesDir, os.TempDir()))
	if fault != nil || n.Interruption.Cause() != nil || n.idle == nil {
		return fault
	}
	return n.checkGPUs(ctx)
}
