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
	// countersAdvice says what to do about a server that gives no counters.
	countersAdvice string
	// counters is the latest sample, taken while the server was idle.
	counters scrape.Sample
	rows     *rowGate
	// measured holds the workloads whose measured cases this server has been sent.
	measured map[*workload.Source]bool
	traffic  traffic

	company   *company
	seat      *seat
	interrupt context.CancelCauseFunc
	// stage is that of its latest turn under load.
	stage int
	// firstGPU is where its share of the agent's GPUs begins.
	firstGPU int
	// began is when it was started, startup how long its command took to serve, and readyAt when it had been probed.
	began, readyAt time.Time
	startup        time.Duration
	stopped        bool
	// idled is how long it waited for its turns, and busyWhileIdle the CPU time that its server took meanwhile.
	idled, busyWhileIdle time.Duration
}

func (i *incarnation) emit(record *pb.Record) { i.record(i.Name, record) }

// launched is false for a server that was already running.
func (i *incarnation) launched() bool { return i.arm.Url == "" }

func (a *attempt) newIncarnation(spec *pb.Incarnation, c *company) *incarnation {
	i := &incarnation{
		attempt: a, Incarnation: spec, arm: a.Schedule.Arms[spec.Arm], company: c,
		discarded: experiment.IsDiscarded(spec.Name), measured: map[*workload.Source]bool{},
	}
	i.rows = &rowGate{emit: func(row *pb.Row) { i.emitMeasured(&pb.Record{Body: &pb.Record_Row{Row: row}}) }}
	return i
}

// live takes the launch from its start to its stop. It returns an error if the attempt cannot go on.
func (i *incarnation) live(ctx context.Context) error {
	if err := i.prepare(ctx); err != nil {
		return err
	}
	watch := watchSelf(nil)
	err := i.serve(ctx)
	stall := watch.stop().stall
	if err != nil || ctx.Err() != nil || i.launch.Why() != nil {
		err = i.handleFailure(ctx, err, stall)
	}
	if err != nil {
		i.company.halt(i)
	}
	if i.dropped[i.Arm] {
		// What is left of it must not disturb the companions that go on.
		stopErr := i.stop(ctx)
		return cmp.Or(err, stopErr, i.unfitForCompanions())
	}
	// A teardown may reach the companions, so none runs until all have been measured and checked.
	i.seat.await(step{stage: stageStop})
	stopErr := i.stop(ctx)
	return cmp.Or(err, stopErr)
}

func (i *incarnation) unfitForCompanions() error {
	if len(i.company.members) == 1 {
		return nil
	}
	return i.unfitness()
}

// prepare gives the launch its GPUs and ports, and records it.
func (i *incarnation) prepare(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if i.launched() && i.idle == nil {
		idle, err := i.Monitor.Idle(ctx)
		if err != nil {
			i.loseToGPUs(err)
			return err
		}
		i.idle = &idle
	}
	site := i.siteOf(i.Arm)
	site.GPUs = site.GPUs[i.firstGPU:]
	site, err := site.For(i.arm)
	if err != nil {
		return err
	}
	i.launch, err = site.Prepare(i.arm)
	if err != nil {
		return err
	}
	i.launch.Record.Arm = i.Arm
	i.launch.Record.Host = i.ownHost()
	i.launch.Record.Discarded = i.discarded
	i.emit(&pb.Record{Body: &pb.Record_Launch{Launch: i.launch.Record}})
	i.Log.Info("launching", "incarnation", i.Name, "arm", i.arm.Name)
	return nil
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
	if i.suspectsCrowding(failure) {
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
		if logged := i.launch.LastError(); logged != "" {
			return fmt.Errorf("the server of arm %s %w, after it logged: %s", i.arm.Name, exit, logged)
		}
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
	i.server.SharesURL = sharesURLWithOtherModel(i.Schedule.Arms, i.arm)
	if err := i.load(ctx); err != nil {
		return err
	}
	ctx, cancel := i.launch.WhileRunning(ctx)
	defer cancel()
	defer i.haltOnExit(ctx)()
	if err := i.getReady(ctx); err != nil {
		return err
	}
	for _, lane := range i.cases.lanes {
		for _, phase := range lane.Phases {
			if i.discarded && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP {
				continue
			}
			i.awaitPhase(ctx, lane, phase)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			run := func() error { return i.runPhase(ctx, lane, phase) }
			if err := i.withHooks(ctx, lane, phase, run); err != nil {
				return err
			}
		}
	}
	i.askCanary(ctx)
	i.launch.NoteProgram()
	i.awaitTurn(ctx, step{stage: stageLastCheck})
	return i.launch.CheckListener()
}

// start runs the command, and waits until it serves. Companions may do the same meanwhile, so it changes nothing that
// they share.
func (i *incarnation) start(ctx context.Context) error {
	i.began = time.Now()
	emitLog := func(log *pb.Log) { i.emit(&pb.Record{Body: &pb.Record_Log{Log: log}}) }
	if err := i.launch.Start(ctx, emitLog); err != nil {
		return err
	}
	commandBegan := time.Now()
	ctx, cancel := i.launch.WhileRunning(ctx)
	defer cancel()
	startedUp, err := i.awaitServing(ctx)
	i.startup = startedUp.Sub(commandBegan)
	return err
}

func (i *incarnation) getReady(ctx context.Context) error {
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
		ready.StartupUs = new(i.startup.Microseconds())
	}
	i.readyAt = time.Now()
	i.launch.ForgetErrors()
	i.emit(&pb.Record{Body: &pb.Record_Ready{Ready: ready}})
	return nil
}

// checkCases refuses a case whose model would not be the one measured, and finds the features that the cases use.
func (i *incarnation) checkCases(ctx context.Context) (engine.Needs, error) {
	needs := engine.Needs{}
	for _, lane := range i.cases.lanes {
		for _, phase := range lane.Phases {
			for _, c := range i.cases.set(lane, phase).Cases {
				i.server.Need(needs, lane, c.Request)
				if err := i.server.CheckModel(ctx, lane, c.Request); err != nil {
					return nil, err
				}
				if err := i.preferredModels.note(i.arm.Name, i.server, c.Request); err != nil {
					return nil, i.cases.sources[lane].Blame(err)
				}
			}
		}
	}
	return needs, nil
}

func (i *incarnation) probe(ctx context.Context) error {
	needs, err := i.checkCases(ctx)
	if err != nil {
		return err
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
