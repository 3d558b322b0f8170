package node

import (
	"context"
	"errors"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
)

// Lend keeps an agent's GPUs for another of its host until ctx ends, and then waits for that one to leave them. An
// error means that the agent is unfit for more work.
func Lend(ctx context.Context, monitor *gpu.Monitor) error {
	before, err := monitor.Idle(ctx)
	if errors.Is(err, gpu.ErrUnreadable) {
		return err
	}
	<-ctx.Done()
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), monitor.ReleaseTimeout)
	defer cancel()
	lock, useErr := gpu.Use(waiting, monitor.GPUs, func() {})
	if useErr != nil {
		// The borrower is still at work, and the next block will wait for it.
		return nil
	}
	defer lock.Release()
	if err != nil || len(before.Foreign) > 0 {
		return nil
	}
	// A borrower that was killed has not waited for the memory.
	_, err = monitor.AwaitRelease(context.WithoutCancel(ctx), before)
	return err
}
