package node

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// chooseGPUs takes the agent's own, and those that the node's other members lend.
func (n *Node) chooseGPUs() {
	placement := n.Assignment.Schedule.Placement
	switch {
	case placement != nil && placement.Gpus != nil && *placement.Gpus == 0:
		n.site.HideGPUs = true
		n.Monitor = &gpu.Monitor{}
	case n.Assignment.Gang != nil:
		n.site.GPUs = n.gangsGPUs()
		n.Monitor = &gpu.Monitor{
			Driver: gpu.DriverOf(n.site.GPUs), GPUs: n.site.GPUs, ReleaseTimeout: n.Monitor.ReleaseTimeout,
		}
	default:
		n.site.GPUs = n.Host.Gpus
	}
}

func (n *Node) gangsGPUs() (gpus []*pb.Gpu) {
	for _, member := range n.Assignment.Gang.Nodes[n.Assignment.Node].Members {
		gpus = append(gpus, member.Gpus...)
	}
	slices.SortStableFunc(gpus, func(a, b *pb.Gpu) int { return cmp.Compare(a.Index, b.Index) })
	return gpus
}

// useGPUs may have to wait for an agent that borrowed them, and has not yet heard that its block is over.
func (n *Node) useGPUs(ctx context.Context) error {
	if !slices.ContainsFunc(n.Assignment.Schedule.Arms, experiment.IsLocal) {
		return nil
	}
	lock, err := gpu.Use(ctx, n.site.GPUs, func() { n.Log.Warn("waiting for another block to leave the GPUs") })
	n.site.GPULock = lock
	n.onClose(lock.Release)
	return err
}

// BeforeLaunch notes what the GPUs hold before the first server that owns any, and starts their readings.
func (n *Node) BeforeLaunch(ctx context.Context, owned []*pb.Gpu) error {
	if len(owned) == 0 || n.idle != nil {
		return nil
	}
	n.onClose(n.followGPUs())
	idle, err := n.Monitor.Idle(ctx)
	if err != nil {
		n.loseToGPUs(err)
		return err
	}
	n.idle = &idle
	return nil
}

// AfterLaunch says what was amiss at a launch's stop, and waits for its GPUs' memory unless other servers are still up.
// Its error means that what was measured cannot count.
func (n *Node) AfterLaunch(
	ctx context.Context, stopped deploy.Stopped, owned []*pb.Gpu, othersUp bool,
) ([]*pb.Notice, error) {
	notices := stopped.Notices
	if stopped.Leftover != nil {
		n.LeaveService(stopped.Leftover)
		notices = append(notices, finding.NotCleanedUp.Notice(stopped.Leftover.Error()))
	}
	if len(owned) == 0 || n.idle == nil {
		return notices, stopped.Unproven
	}
	notices = append(notices, foreignNotices(*n.idle)...)
	if othersUp {
		return notices, stopped.Unproven
	}
	ofRelease, err := n.awaitFreeGPUs(context.WithoutCancel(ctx), stopped.Leftover != nil)
	return append(notices, ofRelease...), cmp.Or(stopped.Unproven, err)
}

// awaitFreeGPUs waits for their memory, unless a part of the server is known to be left.
func (n *Node) awaitFreeGPUs(ctx context.Context, serverLeft bool) ([]*pb.Notice, error) {
	before := *n.idle
	err := n.Unfitness()
	switch {
	case errors.Is(err, gpu.ErrUnreadable):
	case serverLeft:
		*n.idle, err = n.Monitor.Idle(ctx)
	default:
		*n.idle, err = n.Monitor.AwaitRelease(ctx, before)
	}
	notices := foreignNotices(*n.idle)
	switch {
	case err == nil:
		return notices, nil
	case errors.Is(err, gpu.ErrHeld) && len(before.Foreign) > 0:
		// Memory that grew beside a foreign process may well be that process's.
		return append(notices, finding.ForeignProcess.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrHeld):
		n.LeaveService(err)
		return append(notices, finding.NotCleanedUp.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrUnreadable):
		notices = append(notices, finding.GPUUnreadable.Notice(err.Error()))
	}
	n.loseToGPUs(err)
	return notices, err
}

func foreignNotices(idle gpu.Idle) []*pb.Notice {
	var notices []*pb.Notice
	for _, message := range idle.Foreign {
		notices = append(notices, finding.ForeignProcess.Notice(message))
	}
	return notices
}

// loseToGPUs loses the attempt to an error of the monitor's.
func (n *Node) loseToGPUs(err error) {
	if errors.Is(err, gpu.ErrUnreadable) {
		n.LeaveService(err)
	}
	n.Abort(err)
}

// checkGPUs returns an error if the GPUs cannot be read.
func (n *Node) checkGPUs(ctx context.Context) error {
	_, err := n.Monitor.Idle(context.WithoutCancel(ctx))
	if err != nil {
		n.loseToGPUs(err)
	}
	return err
}
