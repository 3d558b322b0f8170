package measure

import (
	"context"
	"slices"
	"sync"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// findGauges comes once the counters have been found, while the servers are idle.
func (s *Session) findGauges(ctx context.Context) {
	found := make([]sampler.Source, len(s.scrapers))
	var all sync.WaitGroup
	for i, scraper := range s.scrapers {
		all.Go(func() {
			if source, exists := scraper.FindGauges(ctx); exists {
				found[i] = source
			}
		})
	}
	all.Wait()
	s.gauges = slices.DeleteFunc(found, func(source sampler.Source) bool { return source.Read == nil })
}

// phaseWatch observes the hosts and samples the processes, while a phase sends its load.
type phaseWatch struct {
	run       *phaseRun
	sampler   *sampler.Sampler
	stopHosts func() *pb.WatchPhaseResponse
}

func (s *Session) watch(ctx context.Context, run *phaseRun) phaseWatch {
	w := phaseWatch{run: run, stopHosts: func() *pb.WatchPhaseResponse { return &pb.WatchPhaseResponse{} }}
	var sources []sampler.Source
	log := &s.Log
	if run.follows() {
		log = &sampler.Log{}
	} else if s.Watch != nil {
		load := Load{Measured: run.measured, SharesGPUs: run.alternates || run.group != nil}
		sources, w.stopHosts = s.Watch(ctx, load)
	}
	for i, host := range sources {
		sources[i].Read = func(ctx context.Context) []*pb.Reading { return w.own(host.Read(ctx)) }
	}
	// Otherwise the pages are being read already, and the server has one request at a time.
	if !run.scrapesEachRequest && !run.follows() {
		sources = append(sources, s.gauges...)
	}
	progress := &load.Progress{}
	run.load.Progress = progress
	sources = append(sources, sampler.Source{
		First: sampler.Interval / 2, Every: sampler.Interval,
		Read: func(context.Context) []*pb.Reading {
			return []*pb.Reading{{Gauge: pb.Gauge_GAUGE_IN_FLIGHT, Value: float64(progress.InFlight.Load())}}
		},
	})
	w.sampler = sampler.Start(ctx, progress.Elapsed, sources, log, func(samples *pb.Samples) {
		samples.Lane = run.lane.Name
		samples.Phase = run.load.Name
		s.emitMeasured(&pb.Record{Body: &pb.Record_Samples{Samples: samples}})
	})
	return w
}

// own leaves out the GPUs' readings where launches take turns by the request, since they are of all those turns.
func (w phaseWatch) own(readings []*pb.Reading) []*pb.Reading {
	return slices.DeleteFunc(readings, func(reading *pb.Reading) bool {
		return w.run.alternates && reading.Gauge >= pb.Gauge_GAUGE_GPU_UTILIZATION
	})
}

// finish gives the phase what was seen, once the sampler has been stopped.
func (w phaseWatch) finish() {
	seen := w.stopHosts()
	w.run.gpus = seen.Gpus
	w.run.notices = append(w.run.notices, seen.Notices...)
	if w.run.group != nil {
		// It was spent on the other lanes too.
		seen.CpuSeconds = nil
	}
	w.run.processes = w.sampler.Finish(w.own(seen.Readings), seen.CpuSeconds)
}
