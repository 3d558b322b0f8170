package block

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stop ends the launch and records what was amiss. It returns an error if what was measured cannot count.
func (i *incarnation) stop(ctx context.Context) error {
	notices, leftover := i.launch.Stop()
	i.stopped = true
	if leftover != nil {
		i.leaveService(leftover)
		notices = append(notices, finding.NotCleanedUp.Notice(leftover.Error()))
	}
	var err error
	if i.launched() {
		notices = append(notices, foreignNotices(*i.idle)...)
	}
	// The GPUs are free only once the last server is gone.
	if i.launched() && len(i.neighbours()) == 0 {
		var ofGPUs []*pb.Notice
		ofGPUs, err = i.releaseGPUs(context.WithoutCancel(ctx), leftover != nil)
		notices = append(notices, ofGPUs...)
	}
	notices = append(notices, i.sendArtifacts(ctx)...)
	stop := &pb.Stop{UnixUs: time.Now().UnixMicro(), Notices: i.tidy(notices)}
	stop.Program = i.launch.Program()
	i.launch.ClearScratch()
	stop.IdleUs = i.idled.Microseconds()
	stop.IdleCpuUs = i.busyWhileIdle.Microseconds()
	for _, notice := range stop.Notices {
		stop.Warnings = append(stop.Warnings, notice.Message)
	}
	i.emit(&pb.Record{Body: &pb.Record_Stop{Stop: stop}})
	return err
}

// releaseGPUs waits for their memory, unless a part of the server is known to be left. Its error says that they could
// not be read.
func (i *incarnation) releaseGPUs(ctx context.Context, serverLeft bool) ([]*pb.Notice, error) {
	before := *i.idle
	err := i.unfitness()
	switch {
	case errors.Is(err, gpu.ErrUnreadable):
	case serverLeft:
		*i.idle, err = i.Monitor.Idle(ctx)
	default:
		*i.idle, err = i.Monitor.AwaitRelease(ctx, before)
	}
	notices := foreignNotices(*i.idle)
	switch {
	case err == nil:
		return notices, nil
	case errors.Is(err, gpu.ErrHeld) && len(before.Foreign) > 0:
		// Memory that grew beside a foreign process may well be that process's.
		return append(notices, finding.ForeignProcess.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrHeld):
		i.leaveService(err)
		return append(notices, finding.NotCleanedUp.Notice(err.Error())), nil
	case errors.Is(err, gpu.ErrUnreadable):
		notices = append(notices, finding.GPUUnreadable.Notice(err.Error()))
	}
	i.loseToGPUs(err)
	return notices, err
}

func foreignNotices(idle gpu.Idle) []*pb.Notice {
	var notices []*pb.Notice
	for _, message := range idle.Foreign {
		notices = append(notices, finding.ForeignProcess.Notice(message))
	}
	return notices
}

// tidy masks, sorts and thins out notices.
func (a *attempt) tidy(notices []*pb.Notice) []*pb.Notice {
	for _, notice := range notices {
		notice.Message = a.shown(notice.Message)
	}
	slices.SortFunc(notices, func(a, b *pb.Notice) int { return cmp.Compare(a.Message, b.Message) })
	return slices.CompactFunc(notices, func(a, b *pb.Notice) bool { return a.Message == b.Message })
}
