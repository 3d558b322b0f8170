package gpu

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const sampleInterval = 500 * time.Millisecond

// Watch samples the GPUs until the returned function is called, or until they cannot be read and fail is told why.
func (m *Monitor) Watch(ctx context.Context, fail func(error)) (stop func() []*pb.GpuUsage) {
	if len(m.GPUs) == 0 {
		return func() []*pb.GpuUsage { return nil }
	}
	var readings []Reading
	var sampler sync.WaitGroup
	stopped := make(chan struct{})
	sampler.Go(func() {
		ticker := time.NewTicker(sampleInterval)
		defer ticker.Stop()
		for {
			sample, err := m.sample(ctx)
			if err != nil {
				if ctx.Err() == nil {
					fail(err)
				}
				return
			}
			readings = append(readings, sample...)
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
		}
	})
	return func() []*pb.GpuUsage {
		close(stopped)
		sampler.Wait()
		var usage []*pb.GpuUsage
		for _, g := range m.GPUs {
			usage = append(usage, summarize(g.Uuid, readings))
		}
		return usage
	}
}

// sample gives no readings and no error where the driver refuses a full sample, and can still read the GPUs.
func (m *Monitor) sample(ctx context.Context) ([]Reading, error) {
	readings, err := m.Driver.Sample(ctx)
	if errors.Is(err, errHung) {
		return nil, explain(ctx, err)
	}
	if err == nil && m.checkComplete(readings) == nil {
		return readings, nil
	}
	_, err = m.Idle(ctx)
	return nil, err
}

func summarize(uuid string, readings []Reading) *pb.GpuUsage {
	usage := &pb.GpuUsage{Uuid: uuid}
	series := map[Gauge][]float64{}
	for _, reading := range readings {
		if reading.UUID != uuid {
			continue
		}
		usage.Samples++
		usage.ThrottleKnown = usage.ThrottleKnown || reading.ThrottleKnown
		for _, reason := range reading.ThrottleReasons {
			if !slices.Contains(usage.ThrottleReasons, reason) {
				usage.ThrottleReasons = append(usage.ThrottleReasons, reason)
			}
		}
		for gauge, value := range reading.Gauges {
			series[gauge] = append(series[gauge], value)
		}
	}
	usage.MeanSmClockMhz = reduce(series[SMClock], mean)
	usage.MinSmClockMhz = reduce(series[SMClock], slices.Min)
	usage.MeanMemoryClockMhz = reduce(series[MemoryClock], mean)
	usage.MaxTemperatureC = reduce(series[Temperature], slices.Max)
	usage.MeanPowerW = reduce(series[Power], mean)
	usage.PowerLimitW = reduce(series[PowerLimit], slices.Min)
	usage.MaxMemoryMib = reduce(series[MemoryUsed], slices.Max)
	usage.MeanUtilizationPercent = reduce(series[Utilization], mean)
	return usage
}

func reduce(values []float64, by func([]float64) float64) *float64 {
	if len(values) == 0 {
		return nil
	}
	return new(by(values))
}

func mean(values []float64) float64 { return stat.Mean(values, nil) }
