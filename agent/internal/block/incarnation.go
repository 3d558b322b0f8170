package block

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/launch"
	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/internal/workload"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const discardedSuffix = "-discarded"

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
}

func (i *incarnation) emit(record *pb.Record) { i.record(i.Name, record) }

func (a *attempt) incarnate(ctx context.Context, spec *pb.Incarnation) error {
	i := &incarnation{attempt: a, Incarnation: spec, arm: a.Schedule.Arms[spec.Arm], discarded: strings.HasSuffix(spec.Name, discardedSuffix)}
	if err := a.cases.draw(ctx, spec.Arm, nil); err != nil {
		return a.judge(ctx, "", err, nil)
	}
	var warnings []string
	launched := i.arm.Url == ""
	if launched {
		if a.idle == nil {
			a.idle = new(a.Monitor.Idle(ctx))
		}
		warnings = a.idle.Foreign
	}
	var err error
	if i.launch, err = a.site.Prepare(i.arm); err != nil {
		_, _ = i.launch.Stop()
		return hostError{error: err}
	}
	i.launch.Record.Arm, i.launch.Record.Host, i.launch.Record.Discarded = spec.Arm, a.Host, i.discarded
	i.emit(&pb.Record{Body: &pb.Record_Launch{Launch: i.launch.Record}})
	a.Log.Info("launching", "incarnation", spec.Name, "arm", i.arm.Name)

	if err = i.blame(ctx, i.serve(ctx)); err != nil {
		// The server's last words may still be in the pipe.
		time.Sleep(50 * time.Millisecond)
		err = a.judge(ctx, spec.Name, err, i.launch.LogTail())
	}

	stopWarnings, unfit := i.launch.Stop()
	warnings = append(warnings, stopWarnings...)
	if launched && unfit == nil {
		sharedGPU := len(a.idle.Foreign) > 0
		// Memory that grew beside a foreign process may well be that process's.
		if *a.idle, unfit = a.Monitor.AwaitRelease(context.WithoutCancel(ctx), *a.idle); unfit != nil && sharedGPU {
			warnings, unfit = append(warnings, unfit.Error()), nil
		}
		warnings = append(warnings, a.idle.Foreign...)
	}
	if a.unfit = unfit; unfit != nil {
		warnings = append(warnings, unfit.Error())
	}
	stop := &pb.Stop{UnixUs: time.Now().UnixMicro()}
	for _, warning := range slices.Compact(slices.Sorted(slices.Values(warnings))) {
		stop.Warnings = append(stop.Warnings, a.shown(warning))
	}
	i.emit(&pb.Record{Body: &pb.Record_Stop{Stop: stop}})
	return err
}

// blame prefers the server's exit to whatever failed because of it.
func (i *incarnation) blame(ctx context.Context, err error) error {
	_, isWorkloads := errors.AsType[*workload.Error](err)
	switch exit := i.launch.Why(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case exit != nil:
		return fmt.Errorf("the server of arm %s %w", i.arm.Name, exit)
	case err == nil || isWorkloads:
		return err
	}
	return fmt.Errorf("arm %s: %w", i.arm.Name, err)
}

// serve takes the server from its start to the end of its last phase.
func (i *incarnation) serve(ctx context.Context) (err error) {
	if i.server, err = engine.New(i.launch.Arm, i.omitted); err != nil {
		return err
	}
	defer i.server.CloseIdle()
	if err := i.launch.Start(ctx, func(log *pb.Log) { i.emit(&pb.Record{Body: &pb.Record_Log{Log: log}}) }); err != nil {
		return err
	}
	began := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-i.launch.Ended():
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := i.getReady(ctx, began); err != nil {
		return err
	}
	i.scraper = &scrape.Scraper{Get: i.server.Get}
	i.scraper.Addresses, i.scraper.Roles, i.scraper.Work = i.server.Counters()
	if i.counters = i.scraper.Sample(ctx); i.counters != nil {
		// The probes must have been counted before the first phase begins.
		i.counters, _ = i.scraper.Settle(ctx, i.counters, scrape.Work{})
	}
	for _, lane := range i.cases.lanes {
		for _, phase := range lane.Phases {
			if i.discarded && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP {
				continue
			}
			if err := i.runPhase(ctx, lane, phase); err != nil {
				return err
			}
		}
	}
	return i.launch.CheckListener()
}

func (i *incarnation) getReady(ctx context.Context, began time.Time) error {
	if err := i.launch.AwaitReady(ctx, i.server); err != nil {
		return err
	}
	startup := time.Since(began)
	if err := i.server.Identify(ctx); err != nil {
		return err
	}
	if err := i.cases.draw(ctx, i.Arm, i.server); err != nil {
		return err
	}
	probed := time.Now()
	if err := i.probe(ctx); err != nil {
		return err
	}
	if i.server.LoadsLazily() {
		startup += time.Since(probed)
	}
	ready := &pb.Ready{
		Engine: i.server.Engine, EngineVersion: i.shown(i.server.Version), Model: i.shown(i.server.Model),
		Simulated: i.server.Simulated, OmittedFeatures: slices.Sorted(maps.Keys(i.omitted)),
	}
	if i.arm.Url == "" {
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
			}
		}
	}
	accepted, rejected, err := i.server.Probe(ctx, needs)
	for _, feature := range accepted {
		i.used[feature] = i.used[feature] || !i.discarded
	}
	for _, feature := range rejected {
		if i.omitted[feature] = true; i.used[feature] {
			err = errRerun
		}
	}
	return err
}
