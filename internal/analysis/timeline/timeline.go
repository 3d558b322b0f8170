// Package timeline puts rows, samples and log lines on a time axis, in memory that does not grow with their number.
// The analysis and the page of a running experiment both draw on it.
package timeline

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on what is taken from records, which may come from a file.
const (
	maxSeries        = 1 << 14
	maxLinesPerLevel = 64
	maxNameBytes     = 100
	maxLineBytes     = 300
	maxUs            = 366 * 24 * 3600 * 1e6
)

var latencies = []*metric.Metric{metric.TTFT, metric.TPOT, metric.E2E}

// sampled gives the name of each gauge's series, and the factor to its unit.
var sampled = map[pb.Gauge]struct {
	name   string
	factor float64
}{
	pb.Gauge_GAUGE_IN_FLIGHT:         {document.SeriesInFlight, 1},
	pb.Gauge_GAUGE_RUNNING_REQUESTS:  {metric.GaugeRunning, 1},
	pb.Gauge_GAUGE_WAITING_REQUESTS:  {metric.GaugeWaiting, 1},
	pb.Gauge_GAUGE_KV_CACHE_USAGE:    {metric.GaugeKVUsage, 1},
	pb.Gauge_GAUGE_CPU:               {document.SeriesCPU, 1},
	pb.Gauge_GAUGE_MEMORY:            {document.SeriesMemory, 1.0 / (1 << 20)},
	pb.Gauge_GAUGE_GPU_UTILIZATION:   {document.SeriesGPUUtilization, 1},
	pb.Gauge_GAUGE_GPU_POWER_W:       {document.SeriesGPUPower, 1},
	pb.Gauge_GAUGE_GPU_CLOCK_MHZ:     {document.SeriesGPUClock, 1},
	pb.Gauge_GAUGE_GPU_TEMPERATURE_C: {document.SeriesGPUTemperature, 1},
}

type key struct{ name, process string }

// Timeline is that of one launch, or the sum of several.
type Timeline struct {
	live bool
	// phaseUs is where the present phase began, and lengthUs the latest time that anything has reached.
	phaseUs, lengthUs int64
	means             map[key]*series
	// running holds the time that launches were under load, and busy that of their requests.
	running, busy, failed series
	lines                 []line
}

// New returns one for launches that are over.
func New() *Timeline {
	empty := series{stepUs: rowStep}
	return &Timeline{means: map[key]*series{}, running: empty, busy: empty, failed: empty}
}

// NewLive returns one for a launch that is running, whose requests in flight have no rows yet. Their number comes from
// the samples. A latency counts when its request ends, or the latest steps would have only the quick ones.
func NewLive() *Timeline {
	t := New()
	t.live = true
	return t
}

// EndPhase lets the times that follow count from the end of what it has.
func (t *Timeline) EndPhase() { t.phaseUs = t.lengthUs }

// at places a time of the present phase.
func (t *Timeline) at(us int64) int64 { return min(t.phaseUs+min(max(0, us), maxUs), maxUs) }

func (t *Timeline) extend(us int64) {
	t.running.addSpan(t.lengthUs, us)
	t.lengthUs = max(t.lengthUs, us)
}

// seriesOf gives one that is not kept, where there is no more room.
func (t *Timeline) seriesOf(k key, stepUs int64) *series {
	s := t.means[k]
	if s == nil {
		s = &series{stepUs: stepUs}
		if len(t.means) < maxSeries && len(k.process) <= maxNameBytes {
			t.means[k] = s
		}
	}
	return s
}

func (t *Timeline) addValue(k key, stepUs, us int64, value float64) {
	if math.Abs(value) < math.MaxFloat32 {
		t.seriesOf(k, stepUs).add(us, value)
	}
}

// AddRow leaves out a row from another tool, which has no time of sending.
func (t *Timeline) AddRow(request metric.Request) {
	if len(request.Imported) > 0 {
		return
	}
	sent, ended := t.at(request.StartUs), t.at(request.StartUs+request.EndUs)
	t.extend(max(sent, ended))
	t.busy.addSpan(sent, ended)
	if !request.Ok {
		t.failed.add(max(0, ended-1), 1)
		return
	}
	at := sent
	if t.live {
		at = ended
	}
	for _, m := range latencies {
		t.addValue(key{name: m.Name}, rowStep, at, m.Of(request))
	}
	if request.Replica != "" {
		t.addValue(key{name: metric.E2E.Name, process: request.Replica}, rowStep, at, metric.E2E.Of(request))
	}
}

// AddSamples takes them in any order within their phase.
func (t *Timeline) AddSamples(launch string, samples *pb.Samples) {
	now := t.at(samples.ElapsedUs)
	t.extend(now)
	for _, process := range samples.Processes {
		for _, s := range process.Series {
			t.addSeries(process.Name, s, now)
		}
	}
	for _, l := range samples.Lines {
		if t.indexOf(kindOf(l)) < 0 {
			t.addLine(line{
				kind: kindOf(l), us: t.at(l.ElapsedUs), launch: launch, launches: 1,
				text: text.Clip(l.Text, maxLineBytes),
			})
		}
	}
}

func (t *Timeline) addSeries(process string, s *pb.Series, nowUs int64) {
	as, known := sampled[s.Gauge]
	rowsTellBetter := s.Gauge == pb.Gauge_GAUGE_IN_FLIGHT && !t.live
	if !known || rowsTellBetter || len(s.Seconds) != len(s.Values) {
		return
	}
	for i, second := range s.Seconds {
		us := min(t.at(int64(second)*sampleStep+sampleStep/2), nowUs)
		t.addValue(key{name: as.name, process: process}, sampleStep, us, as.factor*float64(s.Values[i]))
	}
}

func (t *Timeline) indexOf(kind lineKind) int {
	return slices.IndexFunc(t.lines, func(l line) bool { return l.kind == kind })
}

// Merge takes in another launch.
func (t *Timeline) Merge(other *Timeline) {
	t.lengthUs = max(t.lengthUs, other.lengthUs)
	t.running.merge(&other.running)
	t.busy.merge(&other.busy)
	t.failed.merge(&other.failed)
	for _, k := range other.keys() {
		t.seriesOf(k, other.means[k].stepUs).merge(other.means[k])
	}
	for _, l := range other.lines {
		if at := t.indexOf(l.kind); at >= 0 {
			t.lines[at].launches += l.launches
		} else {
			t.addLine(l)
		}
	}
}

type lineKind struct {
	process string
	level   pb.LogLevel
	hash    uint64
}

func kindOf(l *pb.LogLine) lineKind {
	level := min(max(0, l.Level), pb.LogLevel_LOG_LEVEL_ERROR)
	return lineKind{process: text.Clip(l.Process, maxNameBytes), level: level, hash: l.Kind}
}

// line is the first of its kind.
type line struct {
	kind         lineKind
	us           int64
	launch, text string
	launches     int
}

func (t *Timeline) addLine(l line) {
	ofLevel := 0
	for _, other := range t.lines {
		if other.kind.level == l.kind.level {
			ofLevel++
		}
	}
	if ofLevel < maxLinesPerLevel {
		t.lines = append(t.lines, l)
	}
}
