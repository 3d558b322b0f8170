package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/process"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// lastWords is how long a server's last output, and the news of its exit, may still be in their pipes.
const lastWords = 50 * time.Millisecond

// incarnation is one launch in progress.
type incarnation struct {
	*attempt
	*pb.Incarnation
	arm       *pb.Arm
	discarded bool
	launch    *launch.Launch
	server    *engine.Server
	scraper   *scrape.Scraper
	// counters is the latest sample, taken while the server was idle.
	counters scrape.Sample
	rows     *rowGate
	// measured holds the workloads whose measured cases this server has been sent.
	measured map[*workload.Source]bool
}

func (i *incarnation) emit(record *pb.Record) { i.record(i.Name, record) }

// launched is false for a server that was already running.
func (i *incarnation) launched() bool { return i.arm.Url == "" }

// incarnate returns an error if the attempt cannot go on.
func (a *attempt) incarnate(ctx context.Context, spec *pb.Incarnation) error {
	i := &incarnation{
		attempt: a, Incarnation: spec, arm: a.Schedule.Arms[spec.Arm],
		discarded: experiment.IsDiscarded(spec.Name), measured: map[*workload.Source]bool{},
	}
	i.rows = &rowGate{emit: func(row *pb.Row) { i.emitMeasured(&pb.Record{Body: &pb.Record_Row{Row: row}}) }}
	if i.launched() && a.idle == nil {
		idle, err := a.Monitor.Idle(ctx)
		if err != nil {
			a.loseToGPUs(err)
			return err
		}
		a.idle = &idle
	}
	site, err := a.siteOf(spec.Arm).For(i.arm)
	if err != nil {
		return err
	}
	i.launch, err = site.Prepare(i.arm)
	if err != nil {
		return err
	}
	i.launch.Record.Arm = spec.Arm
	i.launch.Record.Host = i.ownHost()
	i.launch.Record.Discarded = i.discarded
	i.emit(&pb.Record{Body: &pb.Record_Launch{Launch: i.launch.Record}})
	a.Log.Info("launching", "incarnation", spec.Name, "arm", i.arm.Name)

	watch := watchSelf(nil)
	err = i.serve(ctx)
	stall := watch.stop().stall
	if err != nil || ctx.Err() != nil || i.launch.Why() != nil {
		err = i.handleFailure(ctx, err, stall)
	}
	stopErr := i.stop(ctx)
	return cmp.Or(err, stopErr)
}

// handleFailure settles whose fault it is that a launch ended early. It returns nil if only this arm is to leave.
func (i *incarnation) handleFailure(ctx context.Context, err, stall error) error {
	time.Sleep(lastWords)
	if i.rows.holdsAny() {
		i.awaitSignalledServer(ctx)
	}
	failure := i.failure(ctx, err)
	if failure == nil {
		// A server shares the shortages of its host.
		if host.Shortage(context.Cause(ctx)) != nil {
			i.rows.drop()
		}
		i.rows.release()
		return context.Cause(ctx)
	}
	if cause := i.findExcuse(ctx, failure, stall); cause != nil {
		i.rows.drop()
		return cause
	}
	i.rows.release()
	if _, isWorkloads := errors.AsType[*workload.Error](failure); isWorkloads {
		i.recordFailure(i.Name, failure, i.launch.LogTail(), nil)
		return failure
	}
	return cmp.Or(i.failArm(i.Name, i.Arm, failure, i.launch.LogTail()), context.Cause(ctx))
}

// awaitSignalledServer gives a server that was signalled with the agent the time to show it by exiting.
func (i *incarnation) awaitSignalledServer(ctx context.Context) {
	if ctx.Err() == nil || !i.launched() {
		return
	}
	select {
	case <-i.launch.Ended():
	case <-time.After(stopGrace):
	}
}

// failure prefers the server's exit to whatever failed because of it. It is nil where the attempt was stopped, and
// nothing exited.
func (i *incarnation) failure(ctx context.Context, err error) error {
	if exit := i.launch.Why(); exit != nil {
		return fmt.Errorf("the server of arm %s %w", i.arm.Name, exit)
	}
	if _, pluginExited := errors.AsType[*process.Exit](err); ctx.Err() != nil && !pluginExited {
		return nil
	}
	if _, isWorkloads := errors.AsType[*workload.Error](err); isWorkloads {
		return err
	}
	return fmt.Errorf("arm %s: %w", i.arm.Name, err)
}

// serve takes the server from its start to the end of its last phase.
func (i *incarnation) serve(ctx context.Context) error {
	i.askBaselineForModel(ctx)
	var err error
	i.server, err = engine.New(i.launch.Arm, i.omitted, i.abort)
	if err != nil {
		return err
	}
	defer i.server.CloseIdle()
	i.server.KeepsModel = comparesModels(i.Schedule.Arms)
	emitLog := func(log *pb.Log) { i.emit(&pb.Record{Body: &pb.Record_Log{Log: log}}) }
	if err := i.launch.Start(ctx, emitLog); err != nil {
		return err
	}
	began := time.Now()
	ctx, cancel := i.launch.WhileRunning(ctx)
	defer cancel()
	if err := i.getReady(ctx, began); err != nil {
		return err
	}
	for _, lane := range i.cases.lanes {
		for _, phase := range lane.Phases {
			if i.discarded && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP {
				continue
			}
			run := func() error { return i.runPhase(ctx, lane, phase) }
			if err := i.withHooks(ctx, lane, phase, run); err != nil {
				return err
			}
		}
	}
	return i.launch.CheckListener()
}

func (i *incarnation) startScraping(ctx context.Context) {
	i.scraper = &scrape.Scraper{
		Get: i.server.Get, Addresses: i.server.MetricsPages(),
		Roles: i.server.CounterRoles(), Work: i.server.WorkCounters(), ZeroRoles: i.server.ZeroRoles(),
		Expected: len(i.arm.Metrics) > 0 || i.countersSeen[i.Arm],
	}
	i.counters = i.scraper.Sample(ctx)
	if i.counters != nil {
		i.countersSeen[i.Arm] = true
		// The probes must have been counted before the first phase begins.
		i.counters, _ = i.scraper.Settle(ctx, i.counters, scrape.Work{})
	}
}

func (i *incarnation) getReady(ctx context.Context, began time.Time) error {
	startedUp, err := i.awaitServing(ctx)
	if err != nil {
		return err
	}
	startup := startedUp.Sub(began)
	if i.arm.Model == "" {
		i.Models.note(i.Arm, i.server.Model)
	}
	if err := i.cases.draw(ctx, i.Arm, i.server); err != nil {
		return err
	}
	if err := i.probe(ctx); err != nil {
		return err
	}
	i.startScraping(ctx)
	ready := &pb.Ready{
		Engine: i.server.Dialect.Name, EngineVersion: i.shown(i.server.Version), Model: i.shown(i.server.Model),
		Simulated: i.server.Simulated, OmittedFeatures: slices.Sorted(maps.Keys(i.omitted)),
		Notices: i.readyNotices(),
	}
	if i.launched() {
		ready.StartupUs = new(startup.Microseconds())
	}
	i.emit(&pb.Record{Body: &pb.Record_Ready{Ready: ready}})
	return nil
}

func (i *incarnation) probe(ctx context.Context) error {
	needs := engine.Needs{}
	for _, lane := range i.cases.lanes {
		for _, phase := range lane.Phases {
			for _, c := range i.cases.set(lane, phase).Cases {
				i.server.Need(needs, lane, c.Request)
				if err := i.preferredModels.note(i.arm.Name, i.server, c.Request); err != nil {
					return i.cases.sources[lane].Blame(err)
				}
			}
		}
	}
	accepted, rejected, err := i.server.Probe(ctx, needs)
	if err != nil {
		return err
	}
	if !i.discarded {
		maps.Copy(i.used, setOf(accepted))
	}
	maps.Copy(i.omitted, setOf(rejected))
	if slices.ContainsFunc(rejected, func(feature string) bool { return i.used[feature] }) {
		return errRerun
	}
	return nil
}
