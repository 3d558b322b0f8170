package node

import (
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sampledOfGPUs gives what a driver's gauge is sampled as, and the factor between their units.
var sampledOfGPUs = map[gpu.Gauge]struct {
	gauge  pb.Gauge
	factor float64
}{
	gpu.Utilization: {pb.Gauge_GAUGE_GPU_UTILIZATION, 0.01},
	gpu.Power:       {pb.Gauge_GAUGE_GPU_POWER_W, 1},
	gpu.SMClock:     {pb.Gauge_GAUGE_GPU_CLOCK_MHZ, 1},
	gpu.Temperature: {pb.Gauge_GAUGE_GPU_TEMPERATURE_C, 1},
}

// meter counts what one process takes from the start of a phase.
type meter struct {
	deploy.Running
	// pids are listed before the load begins. A child that starts later counts once it has exited, and in the total.
	pids   []int
	before time.Duration
}

func newMeter(running deploy.Running) meter {
	m := meter{Running: running}
	if running.Tree != nil {
		m.pids = running.Tree()
		usage, _ := process.UsageOf(m.pids)
		m.before = usage.CPU
	}
	return m
}

func (m meter) read() []*pb.Reading {
	usage, known := process.UsageOf(m.pids)
	if !known {
		return nil
	}
	return []*pb.Reading{
		{Process: m.Name, Gauge: pb.Gauge_GAUGE_CPU, Value: (usage.CPU - m.before).Seconds()},
		{Process: m.Name, Gauge: pb.Gauge_GAUGE_MEMORY, Value: float64(usage.ResidentBytes)},
	}
}

func (m meter) cpuSeconds() (seconds float64, known bool) {
	if len(m.pids) == 0 {
		return 0, false
	}
	usage, known := process.UsageOf(m.Tree())
	return (usage.CPU - m.before).Seconds(), known && usage.CPU >= m.before
}

// ofOwnGPUs picks those of the driver's readings that are the process's.
func (m meter) ofOwnGPUs(all []gpu.Reading) (readings []*pb.Reading) {
	for _, reading := range all {
		if !hasGPU(m.GPUs, reading.UUID) {
			continue
		}
		for gauge, value := range reading.Gauges {
			if as, sampled := sampledOfGPUs[gauge]; sampled {
				readings = append(readings, &pb.Reading{
					Process: m.Name, Gauge: as.gauge, Value: value * as.factor,
					AgeUs: time.Since(reading.At).Microseconds(),
				})
			}
		}
	}
	return readings
}
