package block

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// launch deploys an arm once, has it measured, and stops it.
type launch struct {
	*pb.Incarnation
	attempt    *attempt
	arm        *pb.Arm
	deployment deploy.Deployment
	// watchHosts observes those that it runs on, during a phase.
	watchHosts func(ctx context.Context, measured bool) (hosts []sampler.Source, stop func() *pb.WatchPhaseResponse)
	sink       *sink

	group     *group
	turns     *turns
	interrupt context.CancelCauseFunc
	// firstGPU is where its share of the agent's GPUs begins.
	firstGPU int
	// began is when it was started, and readyAt when it had been probed.
	began, readyAt time.Time
	stopped        bool
}

func (a *attempt) newLaunch(spec *pb.Incarnation, g *group) *launch {
	l := &launch{Incarnation: spec, attempt: a, arm: a.Schedule.Arms[spec.Arm], group: g}
	l.sink = &sink{shown: a.node.Shown, emit: func(record *pb.Record) { a.record(spec.Name, record) }}
	if a.gang != nil {
		l.sink.confirm = a.gang.Confirm
	}
	l.turns = &turns{launch: l}
	return l
}

// run takes the launch from its start to its stop. It returns an error if the attempt cannot go on.
func (l *launch) run(ctx context.Context) error {
	if err := l.prepare(ctx); err != nil {
		return err
	}
	self := host.WatchSelf(nil)
	err := l.serve(ctx)
	stall := self.Stop().Stall
	if err != nil || ctx.Err() != nil || l.deployment.Failure() != nil {
		err = l.handleFailure(ctx, err, stall)
	}
	if err != nil {
		l.group.halt(l)
	}
	if l.attempt.dropped[l.Arm] {
		// What is left of it must not disturb the launches that go on.
		stopErr := l.stop(ctx)
		return cmp.Or(err, stopErr, l.unfitForOthers())
	}
	// A teardown may reach the others, so none runs until all have been measured and checked.
	l.turns.taker.await(step{stage: stageStop})
	stopErr := l.stop(ctx)
	return cmp.Or(err, stopErr)
}

func (l *launch) unfitForOthers() error {
	if len(l.others()) == 0 {
		return nil
	}
	return l.attempt.unfitness()
}

// prepare gives the launch its GPUs and ports, and records it.
func (l *launch) prepare(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	a := l.attempt
	prepare := l.prepareOnNode
	if a.gang.Runs(l.Arm) {
		prepare = l.prepareOnGang
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	record := l.deployment.Record()
	record.Arm = l.Arm
	record.Host = l.ownHost()
	record.Discarded = experiment.IsDiscarded(l.Name)
	l.sink.Record(&pb.Record{Body: &pb.Record_Launch{Launch: record}})
	a.agent.Log.Info("launching", "launch", l.Name, "arm", l.arm.Name)
	return nil
}

func (l *launch) prepareOnNode(ctx context.Context) (err error) {
	own := l.attempt.node
	site := own.Site(l.Arm)
	site.GPUs = site.GPUs[l.firstGPU:]
	l.deployment, err = site.Prepare(l.arm)
	if err != nil {
		return err
	}
	l.watchHosts = func(ctx context.Context, measured bool) ([]sampler.Source, func() *pb.WatchPhaseResponse) {
		watch := own.Watch(ctx, measured, l.deployment.Running())
		return []sampler.Source{sampler.OfHost(watch.Read)}, watch.Stop
	}
	if err := own.BeforeLaunch(ctx, l.deployment.GPUs()); err != nil {
		l.deployment.Stop(ctx)
		return err
	}
	return nil
}

func (l *launch) prepareOnGang(ctx context.Context) error {
	deployment, err := l.attempt.gang.Prepare(ctx, l.Incarnation)
	if err != nil {
		return err
	}
	l.deployment = deployment
	l.watchHosts = deployment.Watch
	return nil
}

// ownHost describes the host with only the GPUs that the arm gets.
func (l *launch) ownHost() *pb.Host {
	own := proto.CloneOf(l.attempt.agent.Host)
	gpus := l.deployment.GPUs()
	for _, process := range l.deployment.Record().Processes {
		gpus = append(gpus, process.Host.Gpus...)
	}
	if experiment.IsLocal(l.arm) && !l.attempt.node.Site(l.Arm).HideGPUs {
		own.Gpus = gpus
	}
	return own
}

// serve takes the server from its start to the end of its last phase.
func (l *launch) serve(ctx context.Context) error {
	session, err := l.newSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	l.attempt.logs.Store(l.Name, &session.Log)
	defer l.attempt.logs.Delete(l.Name)
	if err := l.startInTurn(ctx, session); err != nil {
		return err
	}
	ctx, cancel := deploy.WhileRunning(ctx, l.deployment.Exited())
	defer cancel()
	defer l.haltOnExit(ctx)()
	ready, err := session.Prepare(ctx)
	if err != nil {
		return err
	}
	l.readyAt = time.Now()
	l.deployment.MarkReady(ready)
	l.sink.Record(&pb.Record{Body: &pb.Record_Ready{Ready: ready}})
	if err := session.Run(ctx); err != nil {
		return err
	}
	l.turns.await(ctx, step{stage: stageLastCheck})
	return l.deployment.Inspect()
}

func (l *launch) newSession(ctx context.Context) (*measure.Session, error) {
	a := l.attempt
	target := measure.Target{
		Launch: l.Incarnation, Endpoints: l.deployment.Endpoints(), Replicas: l.deployment.Replicas(),
		Sink: l.sink, AroundPhase: l.aroundPhase, Watch: l.watch,
	}
	if len(l.others()) > 0 {
		target.Turns = l.turns
	}
	session, err := a.measuring.NewSession(target)
	if err != nil {
		return nil, err
	}
	if endpoints := a.node.Site(baseline).KnownEndpoints(a.Schedule.Arms[baseline]); endpoints != nil {
		session.FollowBaseline(ctx, endpoints)
	}
	return session, nil
}

// start may run at the same time as that of other launches, so it changes nothing that they share.
func (l *launch) start(ctx context.Context, session *measure.Session) error {
	l.began = time.Now()
	say := func(remark string) { l.attempt.storedLog(l.Name).remark(text.Line(l.attempt.node.Shown(remark))) }
	return l.deployment.Start(ctx, withRemarks(session, say), l.sink.Record)
}

func (l *launch) aroundPhase(ctx context.Context, lane, phase string, measure func() error, settle func()) error {
	err := l.deployment.AroundPhase(ctx, lane, phase, measure, settle)
	if errors.Is(err, deploy.ErrSurvivors) {
		l.attempt.node.LeaveService(err)
		l.attempt.node.Abort(err)
	}
	return err
}

// handleFailure settles whose fault it is that a launch ended early. It returns nil if only this arm is to leave.
func (l *launch) handleFailure(ctx context.Context, err, stall error) error {
	time.Sleep(deploy.LastWords)
	if l.sink.holdsRows() && ctx.Err() != nil {
		// A server that was signalled with the agent shows it by exiting.
		l.deployment.AwaitExit(host.StopGrace)
	}
	failure := l.failure(ctx, err)
	if failure == nil {
		// A server shares the shortages of its host, and fails its requests when its gang loses a member.
		if host.Shortage(context.Cause(ctx)) != nil || l.sink.holdsRows() && l.attempt.gang.Confirm() != nil {
			l.sink.dropRows()
		}
		l.sink.releaseRows()
		return context.Cause(ctx)
	}
	a := l.attempt
	if cause := a.findExcuse(ctx, failure, stall); cause != nil {
		l.sink.dropRows()
		return cause
	}
	l.sink.releaseRows()
	if isWorkloads(failure) {
		a.recordFailure(l.Name, failure, l.deployment.Evidence(), nil)
		return failure
	}
	if l.suspectsCrowding(failure) {
		return failure
	}
	return cmp.Or(a.failArm(l.Name, l.Arm, failure, l.deployment.Evidence()), context.Cause(ctx))
}

// failure prefers the server's exit to whatever failed because of it. It is nil where the attempt was stopped, and
// neither the server nor a plugin exited.
func (l *launch) failure(ctx context.Context, err error) error {
	switch exit := l.deployment.Failure(); {
	case exit != nil:
		return exit
	case ctx.Err() != nil && !deploy.IsExit(err):
		return nil
	case isWorkloads(err):
		return err
	}
	return fmt.Errorf("arm %s: %w", l.arm.Name, err)
}

func isWorkloads(err error) bool {
	_, blamed := errors.AsType[*workload.Error](err)
	return blamed
}

// stop ends the launch and records what was amiss. It returns an error if what was measured cannot count.
func (l *launch) stop(ctx context.Context) error {
	stopped := l.deployment.Stop(ctx)
	l.stopped = true
	notices, err := l.attempt.node.AfterLaunch(ctx, stopped, l.deployment.GPUs(), len(l.neighbours()) > 0)
	l.sink.Record(&pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{
		UnixUs: time.Now().UnixMicro(), Notices: notices, Program: stopped.Program, Settings: stopped.Settings,
		IdleUs: l.turns.idled.Microseconds(), IdleCpuUs: l.turns.busyWhileIdle.Microseconds(),
	}}})
	return err
}
