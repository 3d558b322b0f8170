package plans

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const scrapeNeedsOneStream = "counters can be put down to one request only at concurrency 1"

func (spec *laneSpec) scrapesEachRequest() bool { return spec.Scrape == "request" }

func (spec *laneSpec) replays() bool { return slices.Contains(spec.Cache, replayMode) }

// arrivalCV is the deviation of the gaps between arrivals over their mean: 1/√shape for gamma, 1 for Poisson.
func (spec *laneSpec) arrivalCV() float64 {
	switch {
	case spec.Burstiness > 0:
		return 1 / math.Sqrt(spec.Burstiness)
	case (len(spec.Rate.listed) > 0 || spec.Rate.searched) && spec.Arrivals != "constant":
		return 1
	}
	return 0
}

// checkLoad finds keys that contradict each other or would have no effect.
func (l *loader) checkLoad(spec *laneSpec) {
	l.notBoth(&spec.Rate, &spec.Concurrency, "give concurrency or rate, not both; max_in_flight caps an open loop")
	l.notBoth(&spec.Rate, &spec.Rounds, "rounds need concurrency, not rate")
	l.notBoth(&spec.Concurrency, &spec.MaxInFlight, "max_in_flight caps an open loop; concurrency is already a cap")
	l.notBoth(&spec.Requests, &spec.Duration, "give requests or duration, not both")
	l.notBoth(&spec.Requests, &spec.Rounds, "rounds already set the number of requests: rounds × concurrency")
	l.notBoth(&spec.Duration, &spec.Rounds, "give rounds or duration, not both")
	l.notBoth(&spec.Duration, &spec.ExactRate, "exact_rate needs a number of requests, not a duration")
	l.checkArrivals(spec)
	l.checkSearch(spec)
	l.checkCount(&spec.Warmup, 0)
	l.checkCount(&spec.Requests, 1)

	openLoop := l.Given(&spec.Rate)
	if spec.replays() && len(spec.Cache) > 1 {
		l.Fault(&spec.Cache, "replay makes a cold and a warm lane already, so it stands alone")
	}
	if spec.replays() && (openLoop || l.Given(&spec.Rounds)) {
		l.Fault(&spec.Cache, "replay needs a plain closed loop, without rate or rounds")
	}
	severalStreams := slices.ContainsFunc(spec.Concurrency.listed, func(streams int) bool { return streams > 1 })
	if spec.scrapesEachRequest() && (openLoop || severalStreams) {
		l.Fault(&spec.Scrape, scrapeNeedsOneStream)
	}
}

func (l *loader) checkArrivals(spec *laneSpec) {
	gamma := spec.Arrivals == "gamma"
	if l.Given(&spec.Burstiness) && (!gamma || spec.Burstiness <= 0) {
		l.Fault(&spec.Burstiness, "burstiness is a number above 0, and goes with arrivals: gamma")
	}
	if !l.Given(&spec.Rate) {
		l.forbid("arrivals need a rate", &spec.Arrivals, &spec.ExactRate)
		return
	}
	l.forbid("an open loop has no streams; give a plain count", &spec.Requests.PerStream, &spec.Warmup.PerStream)
	if gamma && !l.Given(&spec.Burstiness) {
		l.Fault(&spec.Arrivals, "gamma arrivals need burstiness")
	}
}

func (l *loader) checkCount(count *requestCount, least int) {
	if l.Given(&count.total) {
		l.CheckRange(&count.total, "the count", least, maxRequests)
	}
	if l.Given(&count.PerStream) {
		l.CheckRange(&count.PerStream, "per_stream", least, maxRequests)
	}
}

// level is one load that a lane of the plan lists, with the segment that it adds to the lane's name.
type level struct {
	segment     string
	concurrency int
	rate        float64
}

func (l *loader) levels(spec *laneSpec) []level {
	if spec.searches() {
		return []level{{}}
	}
	var levels []level
	streams := spec.Concurrency.listed
	for i, written := range streams {
		l.CheckRange(&streams[i], "concurrency", 1, maxConcurrency)
		levels = append(levels, level{segment: fmt.Sprintf("/c%d", written), concurrency: streams[i]})
	}
	for i, rate := range spec.Rate.listed {
		if rate < 0.001 || rate > 100_000 {
			l.Fault(&spec.Rate.listed[i], "rate must be from 0.001 to 100000 requests a second")
		}
		if len(streams) == 0 {
			levels = append(levels, level{segment: "/r" + strconv.FormatFloat(rate, 'f', -1, 64), rate: rate})
		}
	}
	if len(levels) == 0 {
		l.forbid("the list is empty", &spec.Concurrency, &spec.Rate)
		return []level{{}}
	}
	if len(levels) == 1 {
		levels[0].segment = ""
	}
	return levels
}

func (l *loader) phases(spec *laneSpec, lane *pb.Lane) []*pb.Phase {
	streams := max(1, int(lane.Concurrency))
	warmup := spec.Warmup.forStreams(streams)
	requests := spec.Requests.forStreams(streams) + streams*spec.Rounds
	if spec.searches() {
		// The search knows the streams of each probe.
		requests = spec.Requests.total
	}
	arrivals := lane.Rate * spec.Duration.seconds()
	if max(warmup, requests) > maxRequests || arrivals > maxRequests {
		l.Lacks(spec, "a phase has at most %d requests", maxRequests)
	}
	if requests > 0 && requests < streams {
		l.Fault(&spec.Requests, "%s cannot fill %d streams; try {per_stream: 4}",
			text.Count(requests, "request"), streams)
	}
	var phases []*pb.Phase
	add := func(name string, kind pb.PhaseKind, requests int) {
		phases = append(phases, &pb.Phase{Name: name, Kind: kind, Requests: uint32(requests)})
	}
	if warmup > 0 {
		add("warmup", pb.PhaseKind_PHASE_KIND_WARMUP, warmup)
	}
	if lane.Cache == pb.Cache_CACHE_WARM {
		add("prime", pb.PhaseKind_PHASE_KIND_PRIME, 0)
	}
	add("measured", pb.PhaseKind_PHASE_KIND_MEASURED, requests)
	for iteration := 2; iteration <= spec.Iterations; iteration++ {
		add(fmt.Sprint("measured-", iteration), pb.PhaseKind_PHASE_KIND_MEASURED, requests)
	}
	return phases
}
