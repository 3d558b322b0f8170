// Package block runs one attempt at a block: the order of its launches, their turns where they are up at once, and
// whose fault a failure is. Package deploy starts each launch, and package measure sends it the load.
//
// launch.go takes one launch from start to stop. group.go holds those that are up at once, turns.go and alternate.go
// their turns, and crowding.go whether they fit. blame.go and sink.go decide what counts against an arm.
//
// A failure that is an arm's or a workload's is a result. The host's loses the attempt, and the block runs again.
package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/deploy/gang"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/node"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// baseline is the index of the arm that the others are compared with.
const baseline = 0

// Agent is what an attempt needs of the agent that leads it.
type Agent struct {
	node.Agent
	// Memory is shared by the attempts of one experiment.
	Memory *measure.Memory
	Append func(*pb.Record) error
	// NodeEndpoints gives those of a gang's other nodes, whenever the controller has heard of more.
	NodeEndpoints <-chan map[uint32]*pb.NodeEndpoint
}

// attempt is a block in progress.
type attempt struct {
	*pb.Assignment
	agent Agent
	node  *node.Node
	// gang is nil unless the arms run as roles.
	gang      *gang.Gang
	measuring *measure.Block
	dropped   map[uint32]bool
	failed    bool
	// logs holds the *sampler.Log of each launch that is being measured, by its name.
	logs sync.Map
	// storedLogs holds a *remarkedLog by the name of each log.
	storedLogs sync.Map
}

// Run runs the attempt and records its end. An error means that the agent is unfit for more work.
func Run(ctx context.Context, assignment *pb.Assignment, agent Agent) error {
	own, running := node.New(ctx, assignment, agent.Agent)
	a := &attempt{
		Assignment: assignment, agent: agent, node: own, dropped: setOf(assignment.DroppedArms),
		measuring: measure.NewBlock(measure.Config{
			Assignment: assignment, Memory: agent.Memory, Masker: agent.Secrets.Masker, Abort: own.Abort,
			ScratchDir: agent.ScratchDir,
		}),
	}
	err := a.run(running)
	own.Close()
	state, cause := endState(a.failed, err, context.Cause(ctx))
	end := &pb.AttemptEnd{State: state, RejectedFeatures: a.measuring.OmittedFeatures()}
	end.NoRoom = errors.Is(cause, errNoRoom)
	if cause != nil {
		end.Reason = own.Shown(cause.Error())
	}
	a.record("", &pb.Record{Body: &pb.Record_AttemptEnd{AttemptEnd: end}})
	agent.Log.Info("attempt ended", "state", end.State, "reason", end.Reason)
	return own.Unfitness()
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
	case errors.Is(err, measure.ErrRerun), errors.Is(err, errDroppedAlone), errors.Is(err, gang.ErrMemberLeft):
		return experiment.AttemptCancelled, err
	}
	return experiment.AttemptLost, cmp.Or(host.Shortage(err), err)
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.node.Open(ctx); err != nil {
		return err
	}
	defer a.measuring.Close()
	if err := a.betweenLaunches(ctx, a.checkBeforeLaunching); err != nil {
		return err
	}
	if roles.UsedBy(a.Schedule) {
		var err error
		a.gang, err = gang.Lead(ctx, a.node, a.agent.NodeEndpoints, a.recordLog)
		if err != nil {
			return err
		}
		defer a.gang.Close()
	}
	if err := a.prepareArms(ctx); err != nil {
		return err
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
		if err := cmp.Or(a.unfitness(), context.Cause(ctx), a.node.CheckFolders()); err != nil {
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
	a.recordFailure("", err, deploy.Evidence{}, nil)
	return err
}

func (a *attempt) checkBeforeLaunching(ctx context.Context) error {
	if err := a.node.CheckSecrets(); err != nil {
		return err
	}
	site := workload.Host{Dir: a.agent.FilesDir, Env: a.agent.Secrets.Environ(), Ledger: a.agent.Ledger}
	return a.measuring.Open(ctx, site)
}

// unfitness is why no further launch may begin, or nil.
func (a *attempt) unfitness() error { return cmp.Or(a.node.Unfitness(), a.gang.Unfitness()) }

func (a *attempt) recordLog(name string, log *pb.Log) {
	a.record(name, &pb.Record{Body: &pb.Record_Log{Log: log}})
}

func (a *attempt) record(launchName string, record *pb.Record) {
	if piece := record.GetLog(); piece != nil {
		a.sampleLog(launchName, piece)
		a.storedLog(launchName).pass(piece)
		return
	}
	a.spool(launchName, record)
}

func (a *attempt) spool(launchName string, record *pb.Record) {
	record.Incarnation = launchName
	// Rows are masked where they are made, field by field, since they are many.
	if record.GetRow() == nil && record.GetLog() == nil && record.GetArtifacts() == nil {
		record = credential.Masked(a.agent.Secrets.Masker, record)
	}
	if err := a.agent.Append(record); err != nil {
		err = fmt.Errorf("cannot write to the spool: %w", err)
		err = cmp.Or(host.Shortage(err), err)
		a.node.LeaveService(err)
		a.node.Abort(err)
	}
}
