package gpu

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	vendorAMD = "amd"
	amdSMI    = "amd-smi"
	// amdInterval is as seldom as still gives a reading each second, which energy needs. Each one starts a Python
	// program, since only the latest releases print JSON when they watch.
	amdInterval = 750 * time.Millisecond
	// fullEvery is how many readings go to one that also asks for the power limit and the causes of throttling.
	fullEvery = 4
)

// AMDSMI is the driver for AMD's GPUs, from ROCm 6.1.
type AMDSMI struct{ run runner }

// amdGauges lists where each gauge may be in the output of metric.
var amdGauges = map[Gauge][]string{
	SMClock:     {"clock.gfx_0.clk"},
	MemoryClock: {"clock.mem_0.clk"},
	Temperature: {"temperature.hotspot", "temperature.edge"},
	Power:       {"power.socket_power"},
	MemoryUsed:  {"mem_usage.used_vram"},
	Utilization: {"usage.gfx_activity"},
}

var amdViolations = []string{"ppt", "prochot", "socket_thermal", "vr_thermal", "hbm_thermal"}

func (a *AMDSMI) queryOf(ctx context.Context, gpus []*pb.Gpu, args ...string) (map[uint32]amdEntry, error) {
	return a.query(ctx, slices.Concat(args, []string{"--gpu"}, strings.Split(Indices(gpus), ","))...)
}

// Memory implements Driver.
func (a *AMDSMI) Memory(ctx context.Context, gpus []*pb.Gpu) ([]Reading, error) {
	entries, err := a.queryOf(ctx, gpus, "metric", "--mem-usage")
	var readings []Reading
	for _, g := range gpus {
		if entry, listed := entries[g.Index]; listed {
			readings = append(readings, parseAMDReading(g, entry))
		}
	}
	return readings, err
}

// Follow implements Driver.
func (a *AMDSMI) Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading)) {
	ticks := time.NewTicker(max(interval, amdInterval))
	defer ticks.Stop()
	for count := 0; ; count++ {
		readings, err := a.read(ctx, gpus, count%fullEvery == 0)
		if err != nil {
			return
		}
		for _, reading := range readings {
			each(reading)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

func (a *AMDSMI) read(ctx context.Context, gpus []*pb.Gpu, full bool) (readings []Reading, err error) {
	var limits, violations map[uint32]amdEntry
	var further sync.WaitGroup
	if full {
		// Older releases and virtual machines refuse these, which leaves them unknown.
		further.Go(func() { limits, _ = a.queryOf(ctx, gpus, "static", "--limit") })
		further.Go(func() { violations, _ = a.queryOf(ctx, gpus, "metric", "--throttle") })
	}
	entries, err := a.queryOf(ctx, gpus, "metric", "--usage", "--power", "--clock", "--temperature", "--mem-usage")
	at := time.Now()
	further.Wait()
	for _, g := range gpus {
		entry, listed := entries[g.Index]
		if !listed {
			continue
		}
		reading := parseAMDReading(g, entry)
		reading.At = at
		limit, known := limits[g.Index].number("limit.ppt0.socket_power_limit", "limit.socket_power")
		if known && !g.Slice {
			reading.Gauges[PowerLimit] = limit
		}
		for _, cause := range amdViolations {
			reading.noteThrottle(cause, violations[g.Index], "throttle."+cause+"_violation_status")
		}
		readings = append(readings, reading)
	}
	return readings, err
}

func parseAMDReading(g *pb.Gpu, entry amdEntry) Reading {
	reading := Reading{UUID: g.Uuid, Gauges: map[Gauge]float64{}}
	for gauge, paths := range amdGauges {
		if value, known := entry.number(paths...); known {
			reading.Gauges[gauge] = value
		}
	}
	if g.Slice {
		delete(reading.Gauges, Power)
	}
	reading.noteThrottle("unspecified", entry, "power.throttle_status")
	return reading
}

// throttleStates holds each release's words for whether a GPU is held back, as JSON.
var throttleStates = map[string]bool{
	`"THROTTLED"`: true, `"ACTIVE"`: true, "true": true, `"UNTHROTTLED"`: false, `"NOT ACTIVE"`: false, "false": false,
}

func (r *Reading) noteThrottle(reason string, entry amdEntry, path string) {
	state := entry.at(path)
	if state == nil {
		return
	}
	throttled, known := throttleStates[state.String()]
	r.ThrottleKnown = r.ThrottleKnown || known
	if throttled {
		r.ThrottleReasons = append(r.ThrottleReasons, reason)
	}
}

// Processes implements Driver.
func (a *AMDSMI) Processes(ctx context.Context, gpus []*pb.Gpu) ([]Process, error) {
	entries, err := a.queryOf(ctx, gpus, "process")
	var processes []Process
	for _, g := range gpus {
		entry := entries[g.Index]
		// ROCm 6.1 has no list, and one process in the entry itself.
		for _, item := range append(entry.GetArray("process_list"), entry.Value) {
			info := amdEntry{item.Get("process_info")}
			memory, known := info.number("memory_usage.vram_mem", "mem_usage")
			// A program is listed on every GPU that it has opened, whether or not it uses it.
			if pid := info.whole("pid"); pid != "" && (memory > 0 || !known) {
				name := cmp.Or(info.text("name"), "unnamed")
				processes = append(processes, Process{UUID: g.Uuid, PID: pid, Name: name, MemoryMiB: memory})
			}
		}
	}
	return processes, err
}
