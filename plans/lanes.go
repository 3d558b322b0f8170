package plans

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment/check"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	defaultAttainment = 0.99
	replayMode        = "replay"
)

var caches = map[string]pb.Cache{
	"cold":     pb.Cache_CACHE_COLD,
	"warm":     pb.Cache_CACHE_WARM,
	"as_is":    pb.Cache_CACHE_AS_IS,
	replayMode: pb.Cache_CACHE_COLD,
}

func (l *loader) expandLanes(spec *planSpec) {
	if len(spec.Lanes) == 0 && !l.isWrong(&spec.Lanes) {
		l.Lacks(spec, "the plan needs lanes: at least one workload to measure")
	}
	writtenNames := map[string]bool{}
	expandedNames := map[string]bool{}
	var expanded []expandedLane
	for i := range spec.Lanes {
		written := &spec.Lanes[i]
		l.checkNewName(written, &written.Name, "lane", writtenNames)
		l.checkLoad(written)
		lanes, fits := l.expandLane(written, maxLanes-len(l.schedule.Lanes))
		if !fits {
			l.Lacks(written, "the plan expands to more lanes than the limit of %d", maxLanes)
			return
		}
		for _, lane := range lanes {
			if expandedNames[lane.Name] && l.Given(&written.Name) {
				l.Fault(&written.Name, "two lanes would be named %q", lane.Name)
			}
			expandedNames[lane.Name] = true
			if l.Given(&written.PrimaryMetric) {
				l.checkMetric(&written.PrimaryMetric, lane)
			}
		}
		l.schedule.Lanes = append(l.schedule.Lanes, lanes...)
		expanded = append(expanded, expandedLane{laneSpec: written, lanes: lanes})
	}
	l.joinAlongside(expanded)
}

// expandLane makes a lane for each sweep point, load level and cache mode, if there is room for them.
func (l *loader) expandLane(spec *laneSpec, room int) (lanes []*pb.Lane, fits bool) {
	common := l.commonLane(spec)
	points := l.sweep(spec)
	levels := l.levels(spec)
	modes := spec.Cache
	if len(modes) == 0 {
		modes = []string{"cold"}
	}
	if len(points)*len(levels)*len(modes) > room {
		return nil, false
	}
	for _, point := range points {
		workload := l.expandWorkload(spec, point.settings.over(spec.Workload.With))
		for _, level := range levels {
			for _, mode := range modes {
				lane := proto.CloneOf(common)
				lane.Family = spec.Name + point.segments
				lane.Name = lane.Family + level.segment
				lane.Workload = workload
				lane.Cache = caches[mode]
				lane.Concurrency = uint32(level.concurrency)
				lane.Rate = level.rate
				lane.Phases = l.phases(spec, lane)
				l.checkLaneFits(spec, lane)
				lanes = append(lanes, atEachSpeed(spec, inCacheMode(lane, mode, len(modes) > 1))...)
			}
		}
	}
	return lanes, len(lanes) <= room
}

// inCacheMode names a lane by its mode where that varies, and gives a replay its warm twin.
func inCacheMode(lane *pb.Lane, mode string, modeVaries bool) []*pb.Lane {
	if mode != replayMode {
		if modeVaries {
			addSegment(lane, mode)
		}
		return []*pb.Lane{lane}
	}
	twin := proto.CloneOf(lane)
	twin.Cache = pb.Cache_CACHE_WARM
	twin.Phases = slices.DeleteFunc(twin.Phases, func(p *pb.Phase) bool {
		return p.Kind == pb.PhaseKind_PHASE_KIND_WARMUP
	})
	addSegment(lane, "cold")
	addSegment(twin, "warm")
	lane.ReplayLane = twin.Name
	twin.ReplayOf = lane.Name
	return []*pb.Lane{lane, twin}
}

func addSegment(lane *pb.Lane, segment string) {
	lane.Name += "/" + segment
	lane.Family += "/" + segment
}

// commonLane holds what all the expansions of a lane share.
func (l *loader) commonLane(spec *laneSpec) *pb.Lane {
	lane := copyTagged(spec, &pb.Lane{})
	lane.ScrapeEachRequest = spec.scrapesEachRequest()
	lane.EqualOutput = slices.Contains(spec.Equal, "output")
	lane.EqualWork = slices.Contains(spec.Equal, "work")
	lane.ArrivalCv = spec.arrivalCV()
	if l.Given(&spec.SLO) {
		lane.Slo = l.slo(&spec.SLO)
	}
	l.setSearch(lane, spec)
	l.setMaxFailures(lane, &spec.MaxFailures)
	if _, err := check.Parse([]byte(spec.Expect)); err != nil {
		l.Fault(&spec.Expect, "%v", err)
	}
	l.checkRequest(&spec.Request)
	l.checkSessionHeader(&spec.SessionHeader)
	l.setUpDivergence(spec, lane)
	if m := metric.Find(spec.PrimaryMetric); m != nil && m.Better == metric.Neither {
		l.Fault(&spec.PrimaryMetric, "%s is neither better nor worse when it grows, so it cannot be primary", m.Name)
	}
	return lane
}

func (l *loader) setMaxFailures(lane *pb.Lane, limit *quantity) {
	isShare := limit.unit == unitShare && limit.value < 1
	isCount := limit.unit == unitNone && limit.value <= math.MaxUint32 && limit.value == math.Trunc(limit.value)
	switch {
	case limit.value < 0 || !isShare && !isCount:
		l.Fault(limit, "max_failures is a count, or a percentage under 100%%")
	case isShare:
		lane.MaxFailureShare = limit.value
	default:
		lane.MaxFailures = uint32(limit.value)
	}
}

func (l *loader) slo(spec *sloSpec) *pb.Slo {
	slo := &pb.Slo{Limits: map[string]float64{}, Attainment: defaultAttainment}
	limits := map[string]*duration{
		"ttft": &spec.TTFT, "visible_ttft": &spec.VisibleTTFT, "tpot": &spec.TPOT, "e2e": &spec.E2E,
	}
	for name, limit := range limits {
		if l.Given(limit) {
			slo.Limits[name] = limit.seconds()
		}
	}
	if len(slo.Limits) == 0 {
		l.Lacks(spec, "the slo needs a limit%s", text.Suggest("", slices.Sorted(maps.Keys(limits))))
	}
	if l.Given(&spec.Attainment) {
		if spec.Attainment <= 0 || spec.Attainment > 100 {
			l.Fault(&spec.Attainment, "attainment must be above 0%% and at most 100%%")
		}
		slo.Attainment = float64(spec.Attainment) / 100
	}
	return slo
}

// sweepPoint is one choice of the swept settings, with the segments that it adds to a lane's name.
type sweepPoint struct {
	segments string
	settings object
}

// sweep crosses the swept settings, in the order written. It stops once the points are more than a plan can hold.
func (l *loader) sweep(spec *laneSpec) []sweepPoint {
	points := []sweepPoint{{settings: object{}}}
	fixed := object{}
	for _, key := range l.Origin(&spec.Sweep).Keys {
		switch values := spec.Sweep[key.Text]; {
		case len(values) == 0:
			l.FaultAt(key, "the sweep of %s needs a list of values", key.Text)
		case len(values) == 1:
			fixed[key.Text] = json.RawMessage(values[0])
		default:
			points = cross(points, key.Text, values[:min(len(values), maxLanes+1)])
		}
		if len(points) > maxLanes {
			return points
		}
	}
	for _, point := range points {
		maps.Copy(point.settings, fixed)
	}
	return points
}

func cross(points []sweepPoint, setting string, values []anything) []sweepPoint {
	var crossed []sweepPoint
	for _, point := range points {
		for _, value := range values {
			crossed = append(crossed, sweepPoint{
				segments: point.segments + "/" + text.Line(text.Clip(value.label(), 60)),
				settings: object{setting: json.RawMessage(value)}.over(point.settings),
			})
		}
	}
	return crossed
}
