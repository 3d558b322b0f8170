package block

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/agent/internal/scrape"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// primeStreams is how many requests at a time prime the cache of an open-loop lane.
const primeStreams = 4

// plan turns a phase of the schedule into a load.
func (i *incarnation) plan(lane *pb.Lane, phase *pb.Phase) *load.Phase {
	source, cases := i.cases.sources[lane], i.cases.set(lane, phase).Cases
	p := &load.Phase{
		Name: phase.Name, Cases: cases, Count: workload.Requests(lane, phase, source.Shape), Lanes: []string{lane.Name},
		MaxInFlight: int(lane.MaxInFlight), Transport: load.Fresh{Client: i.server.Client}, Next: source.Next,
		Encode: func(request *plugins.Request, cycle int) engine.Encoded {
			return i.server.Encode(lane, request, i.nonce(lane, phase, cycle))
		},
	}
	if phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED {
		p.Duration, p.Rounds = time.Duration(lane.DurationUs)*time.Microsecond, lane.Rounds > 0
		if lane.ReplayLane != "" {
			p.Lanes = append(p.Lanes, lane.ReplayLane)
		}
	}
	switch timed := source.Shape.GetTimed(); {
	case phase.Kind == pb.PhaseKind_PHASE_KIND_PRIME && (timed || lane.Rate > 0):
		p.Streams, p.Count = min(primeStreams, cmp.Or(p.MaxInFlight, primeStreams)), len(cases)
	case timed:
		p.Cases = slices.SortedStableFunc(slices.Values(cases), func(a, b *plugins.Case) int { return cmp.Compare(a.ArrivalUs, b.ArrivalUs) })
		for _, c := range p.Cases {
			if at := time.Duration(c.ArrivalUs) * time.Microsecond; p.Duration == 0 || at < p.Duration {
				p.Arrivals = append(p.Arrivals, at)
			}
		}
		p.Count = len(p.Arrivals)
	case lane.Rate > 0:
		p.Arrivals = load.Arrivals(workload.Seed(i.Schedule, phase), lane.Rate, lane.ArrivalCv, p.Count, p.Duration)
		p.Count = len(p.Arrivals)
	default:
		p.Streams = max(1, int(lane.Concurrency))
	}
	return p
}

// nonce is equal within a pair, and new wherever the server must not have seen the prompt.
func (i *incarnation) nonce(lane *pb.Lane, phase *pb.Phase, cycle int) engine.Nonce {
	scope := fmt.Sprintln(i.Schedule.Seed, i.Block.Number, i.Half, i.discarded, lane.Name)
	addresses := map[string]int{}
	for _, arm := range i.Schedule.Arms {
		addresses[arm.Url]++
	}
	// A server that was already running remembers earlier attempts, and the other arm if the two share it.
	if addresses[""] < len(i.Schedule.Arms) {
		scope += fmt.Sprintln(i.Key.Experiment, i.Key.Attempt)
	}
	if i.arm.Url != "" && addresses[i.arm.Url] > 1 {
		scope += i.Name
	}
	switch {
	case lane.Cache == pb.Cache_CACHE_AS_IS:
		return ""
	case lane.Cache == pb.Cache_CACHE_WARM && phase.Kind != pb.PhaseKind_PHASE_KIND_WARMUP:
		return engine.NewNonce(scope)
	}
	return engine.NewNonce(fmt.Sprintln(scope, phase.Name, cycle))
}

func (i *incarnation) runPhase(ctx context.Context, lane *pb.Lane, phase *pb.Phase) error {
	p, source, set := i.plan(lane, phase), i.cases.sources[lane], i.cases.set(lane, phase)
	emit := i.emitMeasured
	for _, name := range p.Lanes {
		emit(&pb.Record{Body: &pb.Record_PhaseStart{PhaseStart: &pb.PhaseStart{
			Lane: name, Phase: phase.Name, Cases: uint32(p.Count), OpenLoop: p.Streams == 0, SharedPrefixShare: set.sharedPrefixShare,
			WorkloadSha256: set.SHA256, WorkloadVersion: source.Description.GetName() + " " + source.Description.GetVersion(),
		}}})
	}
	monitor := i.Monitor
	if !i.launched() {
		monitor = &gpu.Monitor{}
	}
	eachRequest := lane.ScrapeEachRequest && phase.Kind == pb.PhaseKind_PHASE_KIND_MEASURED

	sending, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	rows := startRecorder(ctx, source, lane, i.Secrets, i.rows, stop)
	p.Done = func(result load.Result) {
		if eachRequest {
			i.counters, result.Row.Counters = i.scraper.Settle(ctx, i.counters, workOf(result.Row))
			i.server.CloseIdle()
		}
		rows.add(result)
	}
	i.server.CloseIdle()
	stopMonitor := monitor.Watch(ctx, i.loseToGPUs)
	watch := watchSelf(i.abort)
	totals, err := p.Run(sending)
	cpuShare := watch.stop().cpuShare
	gpus := stopMonitor()
	tallies, checkErr := rows.finish()
	i.rows.awaitEmpty(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err = cmp.Or(checkErr, err); err != nil {
		return source.Blame(err)
	}

	var counters *pb.Counters
	if !eachRequest {
		var work scrape.Work
		for _, tally := range tallies {
			work.Requests, work.OutputTokens = work.Requests+tally.work.Requests, work.OutputTokens+tally.work.OutputTokens
		}
		i.counters, counters = i.scraper.Settle(ctx, i.counters, work)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var notices []*pb.Notice
	for _, problem := range i.scraper.TakeProblems() {
		notices = append(notices, finding.CountersVanished.Notice(problem))
	}
	notices = i.tidy(notices)
	for _, name := range p.Lanes {
		tally := tallies[name]
		end := &pb.PhaseEnd{
			Lane: name, Phase: phase.Name, Started: tally.rows, PeakInFlight: uint32(totals.PeakInFlight),
			ClientCpuShare: cpuShare, Gpus: gpus, Counters: tally.counters, Notices: notices,
		}
		switch {
		case len(p.Lanes) == 1 && !eachRequest:
			end.WallUs, end.Counters = new(totals.Wall.Microseconds()), counters
			if p.Streams > 0 && totals.Busy > 0 {
				end.ClientIdleShare = new(float64(totals.Idle) / float64(totals.Idle+totals.Busy))
			}
		case p.Streams == 1:
			// Scrapes, or the twin lane's requests, took the time between this lane's.
			end.WallUs = new(tally.busyUs)
		}
		emit(&pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: end}})
	}
	return nil
}

// emitMeasured leaves out the phases of a launch that only fills caches.
func (i *incarnation) emitMeasured(record *pb.Record) {
	if !i.discarded {
		i.emit(record)
	}
}

func workOf(row *pb.Row) scrape.Work {
	if !row.Ok {
		return scrape.Work{}
	}
	return scrape.Work{Requests: 1, OutputTokens: float64(row.GetCompletionTokens())}
}
