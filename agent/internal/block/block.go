// Package block runs one attempt at a block: its incarnations in order, each from launch to confirmed stop.
//
// Whose fault a failure is decides what becomes of it. An arm's or a workload's is a result. The host's loses the
// attempt, and the block runs again.
package block

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/vars"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stopGrace is how long a failure waits for a cancel. A scheduler that ends a job signals the server and the agent at
// once, and the server may be the first to go.
const stopGrace = 500 * time.Millisecond

// Agent is what an attempt needs of its agent.
type Agent struct {
	Host    *pb.Host
	Monitor *gpu.Monitor
	Secrets *launch.Secrets
	Ledger  process.Ledger
	// FilesDir is filled with the plan's files for the length of the attempt.
	FilesDir string
	// Fetch copies a file to a path.
	Fetch  func(ctx context.Context, file *pb.File, path string) error
	Append func(*pb.Record) error
	Log    *slog.Logger
}

// hostError is a failure that says nothing about the arms.
type hostError struct {
	error
	// unfit is set when the agent should take no more work.
	unfit bool
}

func (e hostError) Unwrap() error { return e.error }

// errRerun ends an attempt whose arms did not all get the same requests.
var errRerun = errors.New("an arm rejected a request field that an earlier arm was sent; the block runs again without it")

// attempt is a block in progress.
type attempt struct {
	Agent
	*pb.Assignment
	abort context.CancelCauseFunc
	site  launch.Site
	lanes []*pb.Lane
	cases *caseBook
	// omitted holds the features left out of every request, and used those that a measured incarnation was sent.
	omitted, used map[string]bool
	idle          *gpu.Idle
	unfit         error
	failed        bool
	// stall is set if the agent stopped running for a while, which makes any timeout its own.
	stall atomic.Pointer[error]
}

// Run runs the attempt and records its end. An error means that the agent is unfit for more work.
func Run(ctx context.Context, assignment *pb.Assignment, agent Agent) error {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	a := &attempt{Agent: agent, Assignment: assignment, abort: abort, omitted: map[string]bool{}, used: map[string]bool{}}
	for _, feature := range assignment.OmitFeatures {
		a.omitted[feature] = true
	}
	for _, index := range assignment.Block.Lanes {
		a.lanes = append(a.lanes, assignment.Schedule.Lanes[index])
	}
	err := a.run(running)
	end := &pb.AttemptEnd{State: pb.AttemptState_ATTEMPT_STATE_LOST, RejectedFeatures: slices.Sorted(maps.Keys(a.omitted))}
	switch {
	case a.failed:
		end.State = pb.AttemptState_ATTEMPT_STATE_FAILED
	case err == nil:
		end.State = pb.AttemptState_ATTEMPT_STATE_COMPLETE
	case ctx.Err() != nil:
		end.State, err = pb.AttemptState_ATTEMPT_STATE_CANCELLED, context.Cause(ctx)
	case errors.Is(err, errRerun):
		end.State = pb.AttemptState_ATTEMPT_STATE_CANCELLED
	}
	if err != nil {
		end.Reason = a.shown(err.Error())
	}
	a.record("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: end}})
	a.Log.Info("attempt ended", "state", end.State, "reason", end.Reason)
	if cause, ok := errors.AsType[hostError](context.Cause(running)); ok && cause.unfit {
		return cause
	}
	return a.unfit
}

func (a *attempt) run(ctx context.Context) error {
	defer watchSelf(func(stall error) { a.stall.Store(&stall) })()
	defer a.clearFiles()
	if err := a.placeFiles(ctx); err != nil {
		return hostError{error: err}
	}
	a.cases = newCaseBook(a.Schedule, a.lanes)
	defer a.cases.close()
	if err := a.checkBeforeLaunching(ctx); err != nil {
		return a.judge(ctx, "", err, nil)
	}
	incarnations := a.Block.Incarnations
	if a.DiscardFirstLaunch {
		var discarded []*pb.Incarnation
		for _, first := range incarnations[:len(a.Schedule.Arms)] {
			discarded = append(discarded, &pb.Incarnation{Name: first.Name + discardedSuffix, Arm: first.Arm})
		}
		incarnations = append(discarded, incarnations...)
	}
	for _, next := range incarnations {
		if a.unfit != nil {
			return a.unfit
		}
		if err := a.incarnate(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) checkBeforeLaunching(ctx context.Context) error {
	for _, name := range vars.Secrets(a.Schedule) {
		if !slices.Contains(a.Secrets.Names(), name) {
			return fmt.Errorf("the plan needs the secret %s, which this agent does not hand out; start it with --secret %s", name, name)
		}
	}
	host := workload.Host{Dir: a.FilesDir, Env: process.Environ(a.Secrets.Names()...), Ledger: a.Ledger}
	if err := a.cases.open(ctx, host); err != nil {
		return err
	}
	for arm := range a.Schedule.Arms {
		if err := a.cases.draw(ctx, uint32(arm), nil); err != nil {
			return err
		}
	}
	return nil
}

// judge records err if it is the failure of an arm or workload. It returns the cause of the attempt's end.
func (a *attempt) judge(ctx context.Context, incarnation string, err error, logTail []byte) error {
	_, isHosts := errors.AsType[hostError](err)
	if err == nil || isHosts || errors.Is(err, errRerun) || errors.Is(err, process.ErrSupervisor) || errors.Is(err, launch.ErrForeignListener) {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(stopGrace):
	}
	if stall := a.stall.Load(); stall != nil {
		return *stall
	}
	if blamed, ok := errors.AsType[*workload.Error](err); ok {
		logTail = []byte(a.Secrets.Mask(string(blamed.Stderr)))
	}
	a.failed = true
	a.record(incarnation, &pb.Record{Body: &pb.Record_Failure{Failure: &pb.Failure{Message: a.shown(err.Error()), LogTail: logTail}}})
	return err
}

func (a *attempt) record(incarnation string, record *pb.Record) {
	record.Incarnation = incarnation
	if err := a.Append(record); err != nil {
		a.abort(hostError{fmt.Errorf("cannot write to the spool: %w", err), true})
	}
}

// shown masks before it shortens, so that no cut leaves the start of a secret.
func (a *attempt) shown(message string) string { return text.Clip(a.Secrets.Mask(message), 1000) }
