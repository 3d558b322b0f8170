package measure

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// phaseRun is one phase of a lane in one launch.
type phaseRun struct {
	lane     *pb.Lane
	load     *load.Phase
	start    *pb.PhaseStart
	measured bool
	// scrapesEachRequest is set where the counters are read between requests, and not once for the phase.
	scrapesEachRequest bool
	// prober is set for a probe of a search.
	prober *prober
	// alternates is set where its cases take turns with those of other launches.
	alternates bool
	// group is set where other lanes run at the same time.
	group *laneGroup

	// The rest is known once it has run.
	totals    load.Totals
	tallies   map[string]tally
	cpuShare  *float64
	gpus      []*pb.GpuUsage
	processes map[string]*pb.ProcessUsage
	counters  *pb.Counters
	notices   []*pb.Notice
}

func (s *Session) sendPhase(ctx context.Context, lane *pb.Lane, phase *pb.Phase, prober *prober) error {
	run := s.newRun(ctx, lane, phase, prober)
	s.emitStart(run)
	s.closeCalls()
	if err := s.send(ctx, run); err != nil {
		return err
	}
	s.closeStreams()
	s.readCounters(ctx, run)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.emitEnd(run)
	return nil
}

// newRun sends nothing yet.
func (s *Session) newRun(ctx context.Context, lane *pb.Lane, phase *pb.Phase, prober *prober) *phaseRun {
	source := s.block.cases.sources[lane]
	set := s.block.cases.set(lane, phase)
	run := &phaseRun{
		lane: lane, load: planLoad(s.schedule, lane, phase, source.Shape, set.Cases),
		prober:   prober,
		measured: isMeasured(phase),
	}
	if run.measured {
		run.notices = s.caseNotices(run, source)
	}
	s.chooseScraping(run)
	s.alternate(ctx, run)
	scope := nonceScope(s.block.Assignment, s.Launch, lane)
	run.load.Transport = s.transport()
	run.load.Replicas = s.takerNames()
	run.load.Next = source.Next
	run.load.Sessions = s.sessionRules(run, phase, scope)
	shortens := shortensAnswers(lane, source, set.Cases)
	run.load.Encode = func(request *plugins.Request, cycle, replica int) engine.Encoded {
		if shortens {
			request = shortened(request)
		}
		return s.takers[replica].Encode(lane, request, nonce(scope, lane, phase, cycle))
	}
	var probe *pb.Probe
	if prober != nil {
		prober.shape(run.load, lane)
		probe = prober.step.Probe
	}
	run.start = &pb.PhaseStart{
		Phase: phase.Name, Cases: uint32(run.load.Count), OpenLoop: run.load.Streams == 0,
		SharedPrefixShare: set.sharedPrefixShare, WorkloadSha256: set.SHA256, Probe: probe,
		WorkloadVersion: source.Description.GetName() + " " + source.Description.GetVersion(),
	}
	return run
}

func (s *Session) emitStart(run *phaseRun) {
	for _, name := range run.load.Lanes {
		start := proto.CloneOf(run.start)
		start.Lane = name
		s.emitMeasured(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: start}})
	}
}

func (s *Session) emitEnd(run *phaseRun) {
	for _, name := range run.load.Lanes {
		end := run.end(name)
		if run.prober != nil {
			run.prober.finish(end)
		}
		if run.group != nil {
			run.group.addOvertime(end)
		}
		s.emitMeasured(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
}

// send runs the load under watch, and returns once its rows are in the spool.
func (s *Session) send(ctx context.Context, run *phaseRun) error {
	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	source := s.block.cases.sources[run.lane]
	rows := &recorder{source: source, secrets: s.block.Masker, emit: s.emitRow, stopLoad: stop}
	rows.start(ctx, run.lane)
	run.load.Done = func(result load.Result) {
		var changes *pb.Counters
		if run.scrapesEachRequest {
			changes = s.scrapeAfter(ctx, result.Row)
		}
		if run.lane.ScrapeEachRequest {
			result.Row.Counters = s.ofRow(changes, result.Row)
		}
		if run.prober != nil {
			run.prober.add(result.Row)
		}
		if run.measured && s.schedule.Canary {
			s.traffic.note(run.lane, result)
		}
		rows.add(result, changes)
	}

	watch := s.watch(ctx, run)
	self := host.WatchSelf(s.block.Abort)
	var loadErr, checkErr error
	run.totals, loadErr = run.load.Run(sending)
	if run.group != nil {
		run.group.finish(run)
	}
	watch.sampler.Stop()
	s.traffic.noteStreams(run.totals.PeakInFlight)
	if run.alternates {
		// Winding up would come between the last requests of a pair.
		s.Turns.AwaitPhaseEnd(sending)
	}
	run.cpuShare = self.Stop().CPUShare
	watch.finish()
	run.tallies, checkErr = rows.finish()
	s.Sink.Flush(ctx)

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
		ClientCpuShare: r.cpuShare, Gpus: r.gpus, Counters: tally.counters, Notices: slices.Clone(r.notices),
		Processes: r.processes,
	}
	if tally.quotesEmpty {
		end.Notices = append(end.Notices, emptyAnswersNotice())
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
func (s *Session) emitMeasured(record *pb.Record) {
	if !s.discarded {
		s.Sink.Record(record)
	}
}

func (s *Session) emitRow(ctx context.Context, row *pb.Row) {
	if !s.discarded {
		s.Sink.Row(ctx, row)
	}
}
