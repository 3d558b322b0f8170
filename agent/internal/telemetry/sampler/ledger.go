package sampler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// shortestCPUSpan keeps the noise of a sliver at a phase's end out of its series.
const shortestCPUSpan = 200 * time.Millisecond

type seriesKey struct {
	process string
	gauge   pb.Gauge
}

type mean struct{ sum, count float64 }

func (m mean) with(value float64) mean { return mean{sum: m.sum + value, count: m.count + 1} }
func (m mean) value() float64          { return m.sum / m.count }

type cpuReading struct {
	at      time.Duration
	seconds float64
}

// ledger averages readings by the second.
type ledger struct {
	unsent map[seriesKey]map[uint32]mean
	whole  map[seriesKey]mean
	// lastCPU is by process.
	lastCPU map[string]cpuReading
}

func newLedger() ledger {
	return ledger{
		unsent: map[seriesKey]map[uint32]mean{}, whole: map[seriesKey]mean{}, lastCPU: map[string]cpuReading{},
	}
}

func (l ledger) add(reading *pb.Reading, at time.Duration) {
	value := reading.Value
	if reading.Gauge == pb.Gauge_GAUGE_CPU {
		last := l.lastCPU[reading.Process]
		span := at - last.at
		if span < shortestCPUSpan {
			return
		}
		l.lastCPU[reading.Process] = cpuReading{at: at, seconds: value}
		value = (value - last.seconds) / span.Seconds()
		at -= span / 2
	}
	// No gauge is negative. CPU time falls where a process takes its own with it.
	if isUsable := at >= 0 && value >= 0 && value < math.MaxFloat32; !isUsable {
		return
	}
	key := seriesKey{process: reading.Process, gauge: reading.Gauge}
	if l.unsent[key] == nil {
		l.unsent[key] = map[uint32]mean{}
	}
	second := uint32(at / time.Second)
	l.unsent[key][second] = l.unsent[key][second].with(value)
	l.whole[key] = l.whole[key].with(value)
}

// take returns what has been added since its last call.
func (l ledger) take() (processes []*pb.ProcessSamples) {
	defer clear(l.unsent)
	inOrder := func(a, b seriesKey) int {
		return cmp.Or(cmp.Compare(a.process, b.process), cmp.Compare(a.gauge, b.gauge))
	}
	var process *pb.ProcessSamples
	for _, key := range slices.SortedFunc(maps.Keys(l.unsent), inOrder) {
		if process == nil || process.Name != key.process {
			process = &pb.ProcessSamples{Name: key.process}
			processes = append(processes, process)
		}
		series := &pb.Series{Gauge: key.gauge, Seconds: slices.Sorted(maps.Keys(l.unsent[key]))}
		for _, second := range series.Seconds {
			series.Values = append(series.Values, float32(l.unsent[key][second].value()))
		}
		process.Series = append(process.Series, series)
	}
	return processes
}

func (l ledger) usage(cpuSeconds map[string]float64) map[string]*pb.ProcessUsage {
	all := map[string]*pb.ProcessUsage{}
	of := func(process string) *pb.ProcessUsage {
		all[process] = cmp.Or(all[process], &pb.ProcessUsage{Gauges: map[string]float64{}})
		return all[process]
	}
	for process, seconds := range cpuSeconds {
		of(process).CpuSeconds = new(seconds)
	}
	for key, whole := range l.whole {
		if role, ofEngine := metric.EngineGauges[key.gauge]; ofEngine {
			of(key.process).Gauges[role] = whole.value()
		}
	}
	return all
}
