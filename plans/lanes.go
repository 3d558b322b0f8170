package plans

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/check"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const defaultAttainment = 99

var caches = map[string]pb.Cache{
	"cold": pb.Cache_CACHE_COLD, "replay": pb.Cache_CACHE_COLD, "warm": pb.Cache_CACHE_WARM, "as_is": pb.Cache_CACHE_AS_IS,
}

// level is one load that a lane of the plan lists.
type level struct {
	segment     string
	concurrency int
	rate        float64
}

// sweepPoint is one choice of the swept settings.
type sweepPoint struct {
	segments string
	settings object
}

func (l *loader) expandLanes(spec *planSpec) {
	if len(spec.Lanes) == 0 && !l.faulty[l.origins[&spec.Lanes]] {
		l.lacks(spec, "the plan needs lanes: at least one workload to measure")
	}
	names, expanded := map[string]bool{}, map[string]bool{}
	for i := range spec.Lanes {
		lane := &spec.Lanes[i]
		l.checkNewName(lane, &lane.Name, "lane", names)
		l.checkLoad(lane)
		first := len(l.schedule.Lanes)
		if !l.expandLane(lane) {
			l.lacks(lane, "the plan expands to more lanes than the limit of %d", maxLanes)
			return
		}
		for _, made := range l.schedule.Lanes[first:] {
			if expanded[made.Name] {
				l.fault(&lane.Name, "two lanes would be named %q", made.Name)
			}
			expanded[made.Name] = true
			l.checkMetric(&lane.PrimaryMetric, made)
		}
	}
}

// expandLane adds a lane for each sweep point, load level and cache mode, unless they are too many.
func (l *loader) expandLane(spec *laneSpec) bool {
	common, points, levels, modes := l.commonLane(spec), l.sweep(spec), l.levels(spec), spec.Cache
	if len(modes) == 0 {
		modes = []string{"cold"}
	}
	if len(l.schedule.Lanes)+len(points)*len(levels)*len(modes) > maxLanes {
		return false
	}
	for _, point := range points {
		workload := l.expandWorkload(spec, point.settings)
		for _, level := range levels {
			for _, mode := range modes {
				lane := proto.CloneOf(common)
				lane.Workload, lane.Cache = workload, caches[mode]
				lane.Concurrency, lane.Rate = uint32(level.concurrency), level.rate
				lane.Phases = l.phases(spec, lane)
				l.addLane(lane, spec.Name+point.segments, level.segment, mode, len(modes) > 1)
			}
		}
	}
	return len(l.schedule.Lanes) <= maxLanes
}

func (l *loader) addLane(lane *pb.Lane, stem, level, mode string, modeVaries bool) {
	add := func(lane *pb.Lane, suffix string) {
		lane.Name, lane.Family = stem+level+suffix, stem+suffix
		l.schedule.Lanes = append(l.schedule.Lanes, lane)
	}
	switch {
	case mode == "replay":
		replay := proto.CloneOf(lane)
		replay.Cache = pb.Cache_CACHE_WARM
		replay.Phases = slices.DeleteFunc(replay.Phases, func(p *pb.Phase) bool { return p.Kind == pb.PhaseKind_PHASE_KIND_WARMUP })
		add(lane, "/cold")
		add(replay, "/warm")
		lane.ReplayLane, replay.ReplayOf = replay.Name, lane.Name
	case modeVaries:
		add(lane, "/"+mode)
	default:
		add(lane, "")
	}
}

// commonLane holds what all the expansions of a lane share.
func (l *loader) commonLane(spec *laneSpec) *pb.Lane {
	lane := &pb.Lane{
		Endpoint:          pb.Endpoint_ENDPOINT_CHAT,
		MaxInFlight:       uint32(l.within(&spec.MaxInFlight, "max_in_flight", 1, maxConcurrency)),
		Rounds:            uint32(l.within(&spec.Rounds, "rounds", 1, maxRequests)),
		DurationUs:        spec.Duration.microseconds(),
		RequestJson:       spec.Request.json(),
		TokenIds:          spec.TokenIDs,
		ScrapeEachRequest: spec.Scrape == "request",
		ExpectJson:        string(spec.Expect),
		PrimaryMetric:     cmp.Or(spec.PrimaryMetric, metric.E2E.Name),
		EqualOutput:       slices.Contains(spec.Equal, "output"),
		EqualWork:         slices.Contains(spec.Equal, "work"),
		Slo:               l.slo(&spec.SLO),
	}
	if spec.Endpoint == "completions" {
		lane.Endpoint = pb.Endpoint_ENDPOINT_COMPLETIONS
	}
	switch {
	case spec.Burstiness > 0:
		lane.ArrivalCv = 1 / math.Sqrt(spec.Burstiness)
	case len(spec.Rate) > 0 && spec.Arrivals != "constant":
		lane.ArrivalCv = 1
	}
	switch limit := spec.MaxFailures; {
	case limit.unit == "share" && limit.value >= 0 && limit.value < 1:
		lane.MaxFailureShare = limit.value
	case limit.unit == "" && limit.value >= 0 && limit.value <= math.MaxUint32 && limit.value == math.Trunc(limit.value):
		lane.MaxFailures = uint32(limit.value)
	default:
		l.fault(&spec.MaxFailures, "max_failures is a count, or a percentage under 100%%")
	}
	if _, err := check.Parse([]byte(spec.Expect)); err != nil {
		l.fault(&spec.Expect, "%v", err)
	}
	l.checkRequest(&spec.Request)
	if m := metric.Find(spec.PrimaryMetric); m != nil && m.Better == metric.Neither {
		l.fault(&spec.PrimaryMetric, "%s is neither better nor worse when it grows, so it cannot be primary", m.Name)
	}
	return lane
}

// checkLoad finds keys that contradict each other or would have no effect.
func (l *loader) checkLoad(spec *laneSpec) {
	open, replay := l.given(&spec.Rate), slices.Contains(spec.Cache, "replay")
	if open {
		l.fault(&spec.Concurrency, "give concurrency or rate, not both; max_in_flight caps an open loop")
		l.fault(&spec.Rounds, "rounds need concurrency, not rate")
		l.fault(&spec.Requests.PerStream, "an open loop has no streams; give a plain count")
		l.fault(&spec.Warmup.PerStream, "an open loop has no streams; give a plain count")
		if !l.given(&spec.Burstiness) && spec.Arrivals == "gamma" {
			l.fault(&spec.Arrivals, "gamma arrivals need burstiness")
		}
	} else {
		l.fault(&spec.Arrivals, "arrivals need a rate")
	}
	if spec.Arrivals != "gamma" || spec.Burstiness <= 0 {
		l.fault(&spec.Burstiness, "burstiness is a number above 0, and goes with arrivals: gamma")
	}
	if l.given(&spec.Concurrency) {
		l.fault(&spec.MaxInFlight, "max_in_flight caps an open loop; concurrency is already a cap")
	}
	if l.given(&spec.Requests) {
		l.fault(&spec.Duration, "give requests or duration, not both")
		l.fault(&spec.Rounds, "rounds already set the number of requests: rounds × concurrency")
	} else if l.given(&spec.Duration) {
		l.fault(&spec.Rounds, "give rounds or duration, not both")
	}
	if replay && len(spec.Cache) > 1 {
		l.fault(&spec.Cache, "replay makes a cold and a warm lane already, so it stands alone")
	}
	if replay && (open || l.given(&spec.Rounds)) {
		l.fault(&spec.Cache, "replay needs a plain closed loop, without rate or rounds")
	}
	if spec.Scrape == "request" && (open || slices.ContainsFunc(spec.Concurrency, func(c int) bool { return c > 1 })) {
		l.fault(&spec.Scrape, "counters can be put down to one request only at concurrency 1")
	}
}

func (l *loader) levels(spec *laneSpec) []level {
	var levels []level
	for i := range spec.Concurrency {
		c := l.within(&spec.Concurrency[i], "concurrency", 1, maxConcurrency)
		levels = append(levels, level{segment: fmt.Sprintf("/c%d", spec.Concurrency[i]), concurrency: c})
	}
	for i, rate := range spec.Rate {
		if rate < 0.001 || rate > 100_000 {
			l.fault(&spec.Rate[i], "rate must be from 0.001 to 100000 requests a second")
		}
		if len(spec.Concurrency) == 0 {
			levels = append(levels, level{segment: "/r" + strconv.FormatFloat(rate, 'f', -1, 64), rate: rate})
		}
	}
	if len(levels) == 0 {
		l.fault(&spec.Concurrency, "the list is empty")
		l.fault(&spec.Rate, "the list is empty")
		return []level{{}}
	}
	if len(levels) == 1 {
		levels[0].segment = ""
	}
	return levels
}

// sweep crosses the swept settings, in the order written.
func (l *loader) sweep(spec *laneSpec) []sweepPoint {
	points := []sweepPoint{{settings: spec.Workload.With}}
	if spec.Sweep == nil {
		return points
	}
	for _, key := range l.origins[&spec.Sweep].keys {
		values := spec.Sweep[key.text]
		if len(values) == 0 {
			l.faultAt(key, "the sweep of %s needs a list of values", key.text)
			continue
		}
		var crossed []sweepPoint
		for _, point := range points {
			for _, value := range values {
				next := sweepPoint{point.segments, object{key.text: json.RawMessage(value)}.over(point.settings)}
				if len(values) > 1 {
					next.segments += "/" + text.Line(text.Clip(value.label(), 60))
				}
				if crossed = append(crossed, next); len(crossed) > maxLanes {
					return crossed
				}
			}
		}
		points = crossed
	}
	return points
}

func (l *loader) phases(spec *laneSpec, lane *pb.Lane) []*pb.Phase {
	streams := max(1, int(lane.Concurrency))
	count := func(c *requestCount, least int) int {
		return l.within(&c.total, "the count", least, maxRequests) + streams*l.within(&c.PerStream, "per_stream", least, maxRequests)
	}
	warmup, requests := count(&spec.Warmup, 0), count(&spec.Requests, 1)+streams*int(lane.Rounds)
	arrivals := lane.Rate * time.Duration(spec.Duration).Seconds()
	if max(warmup, requests) > maxRequests || arrivals > maxRequests {
		l.lacks(spec, "a phase has at most %d requests", maxRequests)
	}
	if requests > 0 && requests < streams {
		l.fault(&spec.Requests, "%s cannot fill %d streams; try {per_stream: 4}", text.Count(requests, "request"), streams)
	}
	var phases []*pb.Phase
	if warmup > 0 {
		phases = append(phases, &pb.Phase{Name: "warmup", Kind: pb.PhaseKind_PHASE_KIND_WARMUP, Requests: uint32(warmup)})
	}
	if lane.Cache == pb.Cache_CACHE_WARM {
		phases = append(phases, &pb.Phase{Name: "prime", Kind: pb.PhaseKind_PHASE_KIND_PRIME})
	}
	for i := range max(1, l.within(&spec.Iterations, "iterations", 1, maxIterations)) {
		name := "measured"
		if i > 0 {
			name += "-" + strconv.Itoa(i+1)
		}
		phases = append(phases, &pb.Phase{Name: name, Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: uint32(requests)})
	}
	return phases
}

func (l *loader) slo(spec *sloSpec) *pb.Slo {
	if !l.given(spec) {
		return nil
	}
	limits := map[string]float64{}
	for name, limit := range map[string]duration{
		"ttft": spec.TTFT, "visible_ttft": spec.VisibleTTFT, "tpot": spec.TPOT, "e2e": spec.E2E,
	} {
		if limit > 0 {
			limits[name] = time.Duration(limit).Seconds()
		}
	}
	if !l.given(&spec.TTFT) && !l.given(&spec.VisibleTTFT) && !l.given(&spec.TPOT) && !l.given(&spec.E2E) {
		l.lacks(spec, "the slo needs a limit%s", text.Suggest("", slices.Sorted(maps.Keys(metric.Objectives))))
	}
	if spec.Attainment <= 0 || spec.Attainment > 100 {
		l.fault(&spec.Attainment, "attainment must be above 0%% and at most 100%%")
	}
	return &pb.Slo{Limits: limits, Attainment: float64(cmp.Or(spec.Attainment, defaultAttainment)) / 100}
}
