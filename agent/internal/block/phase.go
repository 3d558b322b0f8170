package block

import (
	"cmp"
	"context"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// phaseRun is one phase of a lane in one launch.
type phaseRun struct {
	lane     *pb.Lane
	load     *load.Phase
	measured bool
	// scrapesEachRequest is set where the counters are read between requests, and not once for the phase.
	scrapesEachRequest bool
	// prober is set for a probe of a search.
	prober *prober
	// alternates is set where its cases take turns with those of other launches.
	alternates bool

	// The rest is known once it has run.
	totals   load.Totals
	tallies  map[string]tally
	cpuShare *float64
	gpus     []*pb.GpuUsage
	counters *pb.Counters
	notices  []*pb.Notice
}

func (i *incarnation) runPhase(ctx context.Context, lane *pb.Lane, phase *pb.Phase) error {
	if lane.Search != nil && phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED {
		return i.runSearch(ctx, lane, phase)
	}
	return i.sendPhase(ctx, lane, phase, nil)
}

func (i *incarnation) sendPhase(ctx context.Context, lane *pb.Lane, phase *pb.Phase, prober *prober) error {
	source := i.cases.sources[lane]
	set := i.cases.set(lane, phase)
	run := &phaseRun{
		lane: lane, load: planLoad(i.Schedule, lane, phase, source.Shape, set.Cases),
		prober:   prober,
		measured: phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED,
	}
	if run.measured {
		run.notices = i.caseNotices(run, source)
	}
	i.chooseScraping(run)
	i.alternate(ctx, run)
	scope := nonceScope(i.Assignment, i.Incarnation, lane)
	run.load.Transport = load.Direct{Client: i.server.Client}
	run.load.Next = source.Next
	shortens := shortensAnswers(lane, source, set.Cases)
	run.load.Encode = func(request *plugins.Request, cycle int) engine.Encoded {
		if shortens {
			request = shortened(request)
		}
		return i.server.Encode(lane, request, nonce(scope, lane, phase, cycle))
	}
	var probe *pb.Probe
	if prober != nil {
		prober.shape(run.load, lane)
		probe = prober.step.Probe
	}
	for _, name := range run.load.Lanes {
		i.emitMeasured(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{
			Lane: name, Phase: phase.Name, Cases: uint32(run.load.Count), OpenLoop: run.load.Streams == 0,
			SharedPrefixShare: set.sharedPrefixShare, WorkloadSha256: set.SHA256, Probe: probe,
			WorkloadVersion: source.Description.GetName() + " " + source.Description.GetVersion(),
		}}})
	}
	ofBuilds := i.watchBuilds(ctx, phase)
	ofNeighbours := i.watchNeighbours(run)
	err := i.send(ctx, run)
	run.notices = append(run.notices, ofNeighbours()...)
	if err != nil {
		return err
	}
	run.notices = append(run.notices, ofBuilds()...)
	i.readCounters(ctx, run)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for _, name := range run.load.Lanes {
		end := run.end(name)
		if prober != nil {
			prober.finish(end)
		}
		i.emitMeasured(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	return nil
}

// send runs the load under watch, and returns once its rows are in the spool.
func (i *incarnation) send(ctx context.Context, run *phaseRun) error {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	source := i.cases.sources[run.lane]
	rows := &recorder{source: source, secrets: i.Secrets, gate: i.rows, stopLoad: stop}
	rows.start(ctx, run.lane)
	run.load.Done = func(result load.Result) {
		var changes *pb.Counters
		if run.scrapesEachRequest {
			changes = i.scrapeAfter(ctx, result.Row)
		}
		if run.lane.ScrapeEachRequest {
			result.Row.Counters = changes
		}
		if run.prober != nil {
			run.prober.add(result.Row)
		}
		if run.measured && i.Schedule.Canary {
			i.traffic.note(run.lane, result)
		}
		rows.add(result, changes)
	}
	i.server.CloseIdle()

	stopMonitor := i.watchGPUs(ctx, run)
	watch := watchSelf(i.abort)
	var loadErr, checkErr error
	run.totals, loadErr = run.load.Run(sending)
	i.traffic.streams = max(i.traffic.streams, run.totals.PeakInFlight)
	if run.alternates {
		// Winding up would come between the last requests of a pair.
		i.awaitTurn(sending, step{stage: i.stage, part: lastPart})
	}
	run.cpuShare = watch.stop().cpuShare
	stopMonitor()
	i.server.Client.CloseIdle()
	run.tallies, checkErr = rows.finish()
	i.rows.awaitEmpty(ctx)

	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := cmp.Or(checkErr, loadErr); err != nil {
		return source.Blame(err)
	}
	return nil
}

// end describes the phase for one of the lanes that it sent.
func (r *phaseRun) end(lane string) *pb.PhaseEnd {
	tally := r.tallies[lane]
	end := &pb.PhaseEnd{
		Lane: lane, Phase: r.load.Name, Started: tally.rows, PeakInFlight: uint32(r.totals.PeakInFlight),
		ClientCpuShare: r.cpuShare, Gpus: r.gpus, Counters: tally.counters, Notices: r.notices,
	}
	if tally.quotesEmpty {
		end.Notices = append(slices.Clip(end.Notices), emptyAnswersNotice())
	}
	switch {
	case len(r.load.Lanes) == 1 && !r.scrapesEachRequest:
		end.WallUs = new(r.totals.Wall.Microseconds())
		end.Counters = r.counters
		if r.load.Streams > 0 && r.totals.Busy > 0 {
			end.ClientIdleShare = new(float64(r.totals.Idle) / float64(r.totals.Idle+r.totals.Busy))
		}
	case r.load.Streams == 1:
		// Scrapes, or the twin lane's requests, took the time between this lane's.
		end.WallUs = new(tally.busyUs)
	}
	return end
}

// emitMeasured leaves out the phases of a launch that only fills caches.
func (i *incarnation) emitMeasured(record *pb.Record) {
	if !i.discarded {
		i.emit(record)
	}
}
