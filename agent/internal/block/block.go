// Package block runs one attempt at a block: the order of its launches, their turns where they are up at once, and
// whose fault a failure is. Package deploy starts each launch, and package measure sends it the load.
//
// A failure that is an arm's or a workload's is a result. The host's loses the attempt, and the block runs again.
package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/build"
	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// baseline is the index of the arm that the others are compared with.
const baseline = 0

// Agent is what an attempt needs of its agent.
type Agent struct {
	Host    *pb.Host
	Monitor *gpu.Monitor
	Secrets *deploy.Secrets
	Ledger  process.Ledger
	Builds  build.Cache
	// Memory is shared by the attempts of one experiment.
	Memory *measure.Memory
	// FilesDir is filled with the plan's files for the length of the attempt.
	FilesDir string
	// ScratchDir holds the launches' scratch folders.
	ScratchDir string
	// CheckDataDir fails if the agent's own folder is gone.
	CheckDataDir func() error
	// Fetch copies a file to a path.
	Fetch  func(ctx context.Context, file *pb.File, path string) error
	Append func(*pb.Record) error
	Log    *slog.Logger
}

// attempt is a block in progress.
type attempt struct {
	Agent
	*pb.Assignment
	// abort loses the attempt, for a cause that is the host's.
	abort        context.CancelCauseFunc
	interruption *host.Interruption
	site         deploy.Site
	measuring    *measure.Block
	// builds is by arm.
	builds  map[uint32]*build.Entry
	dropped map[uint32]bool
	// idle is nil until a server has had GPUs.
	idle   *gpu.Idle
	failed bool

	mu sync.Mutex
	// unfit is why the agent should take no more work.
	unfit error
}

// Run runs the attempt and records its end. An error means that the agent is unfit for more work.
func Run(ctx context.Context, assignment *pb.Assignment, agent Agent) error {
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	interruption, stopWatching := host.WatchForInterruption(ctx)
	defer stopWatching()
	a := &attempt{
		Agent: agent, Assignment: assignment, abort: abort, interruption: interruption,
		dropped: setOf(assignment.DroppedArms), builds: map[uint32]*build.Entry{},
		measuring: measure.NewBlock(measure.Config{
			Assignment: assignment, Memory: agent.Memory, Masker: agent.Secrets.Masker, Abort: abort,
		}),
	}
	err := a.run(running)
	state, cause := endState(a.failed, err, context.Cause(ctx))
	end := &pb.AttemptEnd{State: state, RejectedFeatures: a.measuring.OmittedFeatures()}
	end.NoRoom = errors.Is(cause, errNoRoom)
	if cause != nil {
		end.Reason = a.shown(cause.Error())
	}
	a.record("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: end}})
	a.Log.Info("attempt ended", "state", end.State, "reason", end.Reason)
	return a.unfitness()
}

func setOf[T comparable](members []T) map[T]bool {
	set := map[T]bool{}
	for _, member := range members {
		set[member] = true
	}
	return set
}

// endState gives the state and the cause of an attempt that ended with err.
func endState(failed bool, err, interruption error) (pb.AttemptState, error) {
	switch {
	case failed:
		return experiment.AttemptFailed, err
	case err == nil:
		return experiment.AttemptComplete, nil
	case interruption != nil:
		return experiment.AttemptCancelled, interruption
	case errors.Is(err, measure.ErrRerun), errors.Is(err, errDroppedAlone):
		return experiment.AttemptCancelled, err
	}
	return experiment.AttemptLost, cmp.Or(host.Shortage(err), err)
}

func (a *attempt) run(ctx context.Context) error {
	defer a.clearFiles()
	if err := a.placeFiles(ctx); err != nil {
		return err
	}
	defer a.measuring.Close()
	if err := a.betweenLaunches(ctx, a.checkBeforeLaunching); err != nil {
		return err
	}
	defer a.releaseBuilds(ctx)
	if err := a.prepareArms(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(a.Schedule.Arms, experiment.IsLocal) {
		stopReading := a.Monitor.Follow(ctx, a.loseToGPUs)
		defer stopReading()
	}
	launches := experiment.Launches(a.Schedule, a.Block, a.DiscardFirstLaunch)
	for _, group := range experiment.UpAtOnce(a.Schedule, launches) {
		if err := a.runGroup(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// runGroup runs launches that are up at once, but for those of dropped arms.
func (a *attempt) runGroup(ctx context.Context, group []*pb.Incarnation) error {
	group = experiment.WithoutArms(group, slices.Collect(maps.Keys(a.dropped)))
	for _, next := range group {
		if err := cmp.Or(a.unfitness(), context.Cause(ctx), a.checkFolders()); err != nil {
			return err
		}
		draw := func(ctx context.Context) error { return a.measuring.DrawAhead(ctx, next.Arm) }
		if err := a.betweenLaunches(ctx, draw); err != nil {
			return err
		}
	}
	return a.runLaunches(ctx, group...)
}

// betweenLaunches runs a step in which no server takes part, and records its failure unless that has an excuse.
func (a *attempt) betweenLaunches(ctx context.Context, step func(context.Context) error) error {
	self := host.WatchSelf(nil)
	err := step(ctx)
	stall := self.Stop().Stall
	if err == nil {
		return nil
	}
	if cause := cmp.Or(context.Cause(ctx), a.findExcuse(ctx, err, stall)); cause != nil {
		return cause
	}
	a.recordFailure("", err, nil, nil)
	return err
}

func (a *attempt) checkBeforeLaunching(ctx context.Context) error {
	for _, name := range vars.Secrets(a.Schedule) {
		if !slices.Contains(a.Secrets.Names(), name) {
			return fmt.Errorf("the plan needs the secret %[1]s, which this agent does not hand out; "+
				"start it with --secret %[1]s", name)
		}
	}
	return a.measuring.Open(ctx, workload.Host{Dir: a.FilesDir, Env: a.Secrets.Environ(), Ledger: a.Ledger})
}

// leaveService makes this attempt the agent's last, until it is restored.
func (a *attempt) leaveService(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unfit = cmp.Or(a.unfit, cause)
}

func (a *attempt) unfitness() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unfit
}

func (a *attempt) record(launchName string, record *pb.Record) {
	record.Incarnation = launchName
	// Rows are masked where they are made, field by field, since they are many.
	if record.GetRow() == nil && record.GetLog() == nil && record.GetArtifacts() == nil {
		record = credential.Masked(a.Secrets.Masker, record)
	}
	if err := a.Append(record); err != nil {
		err = fmt.Errorf("cannot write to the spool: %w", err)
		err = cmp.Or(host.Shortage(err), err)
		a.leaveService(err)
		a.abort(err)
	}
}

// shown masks before it shortens, so that no cut leaves the start of a secret.
func (a *attempt) shown(message string) string { return text.Clip(a.Secrets.Mask(message), 1000) }
