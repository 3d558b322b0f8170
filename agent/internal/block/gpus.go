package block

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// readIdleGPUs notes what the GPUs hold before the first server that owns any.
func (l *launch) readIdleGPUs(ctx context.Context) error {
	a := l.attempt
	if len(l.deployment.GPUs()) == 0 || a.idle != nil {
		return nil
	}
	idle, err := a.Monitor.Idle(ctx)
	if err != nil {
		a.loseToGPUs(err)
		return err
	}
	a.idle = &idle
	return nil
}

// watchGPUs returns a function that ends the watch, and gives the phase what it may have of the readings.
func (l *launch) watchGPUs(ctx context.Context, load measure.Load) (stop func() measure.Observed) {
	owned := l.deployment.GPUs()
	if len(owned) == 0 {
		return func() measure.Observed { return measure.Observed{} }
	}
	stopWatch := l.attempt.Monitor.Watch(ctx)
	return func() measure.Observed {
		// The idle power of the agent's other GPUs is not the arm's.
		usage := slices.DeleteFunc(stopWatch(), func(usage *pb.GpuUsage) bool {
			return !slices.ContainsFunc(owned, func(g *pb.Gpu) bool { return g.Uuid == usage.Uuid })
		})
		switch {
		case l.group.sideBySide && !load.Alternates:
			return measure.Observed{GPUs: usage}
		case load.Measured:
			// The readings are of another launch's memory or turns too, but throttling still bears on the result.
			return measure.Observed{Notices: throttleNotices(usage)}
		}
		return measure.Observed{}
	}
}

func throttleNotices(usage []*pb.GpuUsage) []*pb.Notice {
	var notices []*pb.Notice
	for _, gpu := range usage {
		if reasons := strings.Join(gpu.ThrottleReasons, ", "); reasons != "" {
			notices = append(notices, finding.Throttled.Notice("a GPU was throttled while measuring ("+reasons+")"))
		}
	}
	return notices
}

// releaseGPUs follows the stop of a server. Its error says that the GPUs could not be read.
func (l *launch) releaseGPUs(ctx context.Context, serverLeft bool) ([]*pb.Notice, error) {
	if len(l.deployment.GPUs()) == 0 {
		return nil, nil
	}
	notices := foreignNotices(*l.attempt.idle)
	// The GPUs are free only once the last server is gone.
	if len(l.neighbours()) > 0 {
		return notices, nil
	}
	ofRelease, err := l.attempt.awaitFreeGPUs(ctx, serverLeft)
	return append(notices, ofRelease...), err
}

// awaitFreeGPUs waits for their memory, unless a part of the server is known to be left.
func (a *attempt) awaitFreeGPUs(ctx context.Context, serverLeft bool) ([]*pb.Notice, error) {
	before := *a.idle
	err := a.unfitness()
	switch {
	case errors.Is(err, gpu.ErrUnreadable):
	case serverLeft:
		*a.idle, err = a.Monitor.Idle(ctx)
	default:
		*a.idle, err = a.Monitor.AwaitRelease(ctx, before)
	}
	notices := foreignNotices(*a.idle)
	switch {
	case err == nil:
		return notices, nil
	case errors.Is(err, gpu.ErrHeld) && len(before.Foreign) > 0:
		// Memory that grew beside a foreign process may well be that process's.
		return append(notices, finding.ForeignProcess.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrHeld):
		a.leaveService(err)
		return append(notices, finding.NotCleanedUp.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrUnreadable):
		notices = append(notices, finding.GPUUnreadable.Notice(err.Error()))
	}
	a.loseToGPUs(err)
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
func (a *attempt) loseToGPUs(err error) {
	if errors.Is(err, gpu.ErrUnreadable) {
		a.leaveService(err)
	}
	a.abort(err)
}

// checkGPUs returns an error if the GPUs cannot be read.
func (a *attempt) checkGPUs(ctx context.Context) error {
	_, err := a.Monitor.Idle(context.WithoutCancel(ctx))
	if err != nil {
		a.loseToGPUs(err)
	}
	return err
}
