package gpu

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const sampleInterval = 500 * time.Millisecond

// throttleBits leaves out the reasons that are no throttling: idleness, and clocks that someone set.
var throttleBits = []struct {
	bit    uint64
	reason string
}{{0x4, "sw_power_cap"}, {0x8, "hw_slowdown"}, {0x20, "sw_thermal_slowdown"}, {0x40, "hw_thermal_slowdown"}, {0x80, "hw_power_brake_slowdown"}}

var gauges = []string{"clocks.sm", "clocks.mem", "temperature.gpu", "power.draw", "power.limit", "memory.used", "utilization.gpu"}

// Monitor watches an agent's GPUs.
type Monitor struct {
	GPUs []*pb.Gpu
	// ReleaseTimeout is how long memory may stay in use after a server has stopped.
	ReleaseTimeout time.Duration

	// throttleField is the spelling that this driver knows. One unknown field fails a whole query.
	throttleField string
}

func (m *Monitor) sample(ctx context.Context) [][]string {
	spellings := []string{"clocks_event_reasons.active", "clocks_throttle_reasons.active"}
	if m.throttleField != "" {
		spellings = []string{m.throttleField}
	}
	for _, spelling := range spellings {
		if lines, err := query(ctx, "gpu", append([]string{"uuid", spelling}, gauges...)...); err == nil {
			m.throttleField = spelling
			return lines
		}
	}
	return nil
}

// Watch samples the GPUs until the returned function is called.
func (m *Monitor) Watch(ctx context.Context) (stop func() []*pb.GpuUsage) {
	if m == nil || len(m.GPUs) == 0 {
		return func() []*pb.GpuUsage { return nil }
	}
	var samples [][]string
	var sampler sync.WaitGroup
	stopped := make(chan struct{})
	sampler.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			samples = append(samples, m.sample(ctx)...)
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
		}
	})
	return func() (usage []*pb.GpuUsage) {
		close(stopped)
		sampler.Wait()
		for _, g := range m.GPUs {
			usage = append(usage, summarize(g.Uuid, samples))
		}
		return usage
	}
}

func summarize(uuid string, samples [][]string) *pb.GpuUsage {
	usage, readings := &pb.GpuUsage{Uuid: uuid}, map[string][]float64{}
	var throttled uint64
	for _, sample := range samples {
		if sample[0] != uuid {
			continue
		}
		usage.Samples++
		if mask, err := strconv.ParseUint(sample[1], 0, 64); err == nil {
			throttled, usage.ThrottleKnown = throttled|mask, true
		}
		for i, gauge := range gauges {
			if value := number(sample[2+i]); value != nil {
				readings[gauge] = append(readings[gauge], *value)
			}
		}
	}
	of := func(gauge string, reduce func([]float64) float64) *float64 {
		if len(readings[gauge]) == 0 {
			return nil
		}
		return new(reduce(readings[gauge]))
	}
	mean := func(values []float64) float64 { return stat.Mean(values, nil) }
	usage.MeanSmClockMhz, usage.MinSmClockMhz = of("clocks.sm", mean), of("clocks.sm", slices.Min)
	usage.MeanMemoryClockMhz, usage.MaxTemperatureC = of("clocks.mem", mean), of("temperature.gpu", slices.Max)
	usage.MeanPowerW, usage.PowerLimitW = of("power.draw", mean), of("power.limit", slices.Min)
	usage.MaxMemoryMib, usage.MeanUtilizationPercent = of("memory.used", slices.Max), of("utilization.gpu", mean)
	for _, t := range throttleBits {
		if throttled&t.bit != 0 {
			usage.ThrottleReasons = append(usage.ThrottleReasons, t.reason)
		}
	}
	return usage
}
