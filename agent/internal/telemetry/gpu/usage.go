package gpu

import (
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// powerWindow is the time over which recent cards average their power.
const powerWindow = time.Second

// sample is a reading, and when it came in its phase.
type sample struct {
	Reading
	at time.Duration
}

// series is one gauge over a phase.
type series struct {
	values []float64
	times  []time.Duration
}

func seriesOf(gauge Gauge, samples []sample) (s series) {
	for _, sample := range samples {
		if value, known := sample.Gauges[gauge]; known {
			s.values = append(s.values, value)
			s.times = append(s.times, sample.at)
		}
	}
	return s
}

func (s series) reduce(by func([]float64) float64) *float64 {
	if len(s.values) == 0 {
		return nil
	}
	return new(by(s.values))
}

// meanOver weighs each value by the part of the phase that lies nearest to it, since a busy host delays readings.
func (s series) meanOver(length time.Duration) *float64 {
	weights := make([]float64, len(s.times))
	var from time.Duration
	for i, at := range s.times {
		until := max(length, at, 1)
		if i+1 < len(s.times) {
			until = (at + s.times[i+1]) / 2
		}
		weights[i] = float64(until - from)
		from = until
	}
	return s.reduce(func(values []float64) float64 { return stat.Mean(values, weights) })
}

// withoutLag drops the averages that reach back before the phase, unless there are no others, and dates the rest by
// the middle of their window.
func (s series) withoutLag() series {
	first := slices.IndexFunc(s.times, func(at time.Duration) bool { return at >= powerWindow })
	if first < 0 {
		return s
	}
	kept := series{values: s.values[first:]}
	for _, at := range s.times[first:] {
		kept.times = append(kept.times, at-powerWindow/2)
	}
	return kept
}

func summarize(uuid string, samples []sample, length time.Duration) *pb.GpuUsage {
	usage := &pb.GpuUsage{
		Uuid: uuid, Samples: uint32(len(samples)),
		MeanSmClockMhz:         seriesOf(SMClock, samples).meanOver(length),
		MinSmClockMhz:          seriesOf(SMClock, samples).reduce(slices.Min),
		MeanMemoryClockMhz:     seriesOf(MemoryClock, samples).meanOver(length),
		MaxTemperatureC:        seriesOf(Temperature, samples).reduce(slices.Max),
		MeanPowerW:             seriesOf(Power, samples).withoutLag().meanOver(length),
		PowerLimitW:            seriesOf(PowerLimit, samples).reduce(slices.Min),
		MaxMemoryMib:           seriesOf(MemoryUsed, samples).reduce(slices.Max),
		MeanUtilizationPercent: seriesOf(Utilization, samples).meanOver(length),
	}
	for _, sample := range samples {
		usage.ThrottleKnown = usage.ThrottleKnown || sample.ThrottleKnown
		for _, reason := range sample.ThrottleReasons {
			if !slices.Contains(usage.ThrottleReasons, reason) {
				usage.ThrottleReasons = append(usage.ThrottleReasons, reason)
			}
		}
	}
	return usage
}
