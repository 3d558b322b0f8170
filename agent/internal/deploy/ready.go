package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	healthPoll  = 10 * time.Millisecond
	servingPoll = 100 * time.Millisecond
	// runningReadyTimeout is for a server that was already running, which is loading no model for us.
	runningReadyTimeout = 10 * time.Second
)

// Checks ask a server whether it is ready.
type Checks interface {
	CheckHealth(context.Context) error
	// Get makes an untimed call to a URL.
	Get(ctx context.Context, url string) ([]byte, error)
	// CheckServing sends a request. It is asked again after engine.ErrNotServing.
	CheckServing(context.Context) error
	// StartupEnd says when a server that has just served a request ended its start-up.
	StartupEnd(healthyAt time.Time) time.Time
}

// readiness is the wait for a server's health check, and then for one good request.
type readiness struct {
	checks Checks
	began  time.Time
	// timeout bounds it all, and patience the time for which the server may go on refusing. So one that was already
	// running may hold a request, to load its model.
	timeout, patience time.Duration
	// trustsHealth is set where the plan names the health check. One request is then sent, whatever comes of it.
	trustsHealth bool
	// answered is called when the health check has an answer, to refuse the server that gave it.
	answered func() error
}

func (c *commands) readiness(checks Checks) readiness {
	timeout := c.readyTimeout()
	patience := timeout
	if !experiment.IsLaunched(c.arm) {
		patience = min(timeout, runningReadyTimeout)
	}
	return readiness{
		checks: checks, began: time.Now(), timeout: timeout, patience: patience, trustsHealth: c.arm.Ready != "",
		answered: func() error { return nil },
	}
}

func (c *commands) readyTimeout() time.Duration {
	return time.Duration(c.arm.ReadyTimeoutUs) * time.Microsecond
}

// AwaitServing is the same wait for an arm that others have started. It returns when the start-up ended.
func AwaitServing(
	ctx context.Context, endpoints *pb.Arm, checks Checks, began time.Time, answered func() error,
) (time.Time, error) {
	wait := (&commands{arm: endpoints}).readiness(checks)
	wait.began = began
	wait.answered = answered
	return wait.await(ctx)
}

// await returns when the start-up ended.
func (r readiness) await(ctx context.Context) (time.Time, error) {
	if err := r.awaitHealth(ctx); err != nil {
		return time.Time{}, err
	}
	healthyAt := time.Now()
	var err error
	if r.trustsHealth {
		err = r.checks.CheckServing(ctx)
	} else {
		err = r.awaitServing(ctx)
	}
	return r.checks.StartupEnd(healthyAt), err
}

func (r readiness) awaitHealth(ctx context.Context) error {
	waiting, cancel := context.WithDeadline(ctx, r.began.Add(r.patience))
	defer cancel()
	last := errors.New("it gave no answer")
	for {
		err := r.checks.CheckHealth(waiting)
		switch {
		case err == nil || engine.IsFinal(err):
			return cmp.Or(r.answered(), err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.Err() != nil:
			return NotReady(r.patience, last)
		}
		last = err
		time.Sleep(healthPoll)
	}
}

func (r readiness) awaitServing(ctx context.Context) error {
	waiting, cancel := context.WithDeadline(ctx, r.began.Add(r.timeout))
	defer cancel()
	last := errors.New("it passed its health check, and then held a request without an answer")
	for {
		err := r.checks.CheckServing(waiting)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && waiting.Err() != nil:
			return NotReady(r.timeout, last)
		case !errors.Is(err, engine.ErrNotServing):
			return err
		case time.Since(r.began) > r.patience:
			return NotReady(r.patience, err)
		}
		last = err
		time.Sleep(servingPoll)
	}
}

// NotReady is the error of a wait that ran out. It matches os.ErrDeadlineExceeded.
func NotReady(within time.Duration, lastAnswer error) error {
	return timedOut{fmt.Errorf("the server was not ready within %s: %w", within, lastAnswer)}
}

// timedOut is an error that matches os.ErrDeadlineExceeded.
type timedOut struct{ error }

func (timedOut) Is(target error) bool { return target == os.ErrDeadlineExceeded }
