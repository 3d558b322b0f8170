package gpu

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	nvidiaSMI = "nvidia-smi"
	// timestampLayout is followed by milliseconds, and has no zone.
	timestampLayout = "2006/01/02 15:04:05"
)

// NvidiaSMI is the driver for NVIDIA's GPUs. Whatever nvidia-smi does not print as a number is unknown.
type NvidiaSMI struct{ run runner }

// throttleFields are the newer and the older spelling. One unknown field fails a whole query.
var throttleFields = []string{"clocks_event_reasons.active", "clocks_throttle_reasons.active"}

var gaugeFields = []string{
	SMClock: "clocks.sm", MemoryClock: "clocks.mem", Temperature: "temperature.gpu", Power: "power.draw",
	PowerLimit: "power.limit", MemoryUsed: "memory.used", Utilization: "utilization.gpu",
}

// throttleReasons names the bits of the mask. Those with no name are no throttling: idleness, and clocks that were set.
var throttleReasons = map[uint64]string{
	0x1: "", 0x2: "", 0x10: "", 0x100: "",

	0x4:   "sw_power_cap",
	0x8:   "hw_slowdown",
	0x20:  "sw_thermal_slowdown",
	0x40:  "hw_thermal_slowdown",
	0x80:  "hw_power_brake_slowdown",
	0x200: "board_limit",
	0x400: "reliability",
}

// Memory implements Driver.
func (n *NvidiaSMI) Memory(ctx context.Context, gpus []*pb.Gpu) ([]Reading, error) {
	lines, err := n.query(ctx, "gpu", "uuid", gaugeFields[MemoryUsed])
	var readings []Reading
	for _, values := range lines {
		if g := onCard(gpus, values[0]); g != nil {
			reading := Reading{UUID: g.Uuid, Gauges: map[Gauge]float64{}}
			reading.setCardGauge(g, MemoryUsed, values[1])
			readings = append(readings, reading)
		}
	}
	return readings, err
}

// setCardGauge takes a figure of the whole card. A slice shares only its clocks and its temperature.
func (r *Reading) setCardGauge(g *pb.Gpu, gauge Gauge, printed string) {
	isShared := gauge == SMClock || gauge == MemoryClock || gauge == Temperature
	if value, known := number(printed); known && (isShared || !g.Slice) {
		r.Gauges[gauge] = value
	}
}

// Follow implements Driver, with one process: starting nvidia-smi takes CPU time and the driver's locks.
func (n *NvidiaSMI) Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading)) {
	for _, throttleField := range throttleFields {
		fields := append([]string{"uuid", "timestamp", throttleField}, gaugeFields...)
		loop := fmt.Sprint("--loop-ms=", interval.Milliseconds())
		args := append(queryArgs("gpu", fields), "--id="+Indices(gpus), loop)
		understood := false
		started := time.Now()
		for line := range nvidiaSMILines(ctx, args) {
			values, whole := splitLine(line, len(fields))
			if g := onCard(gpus, values[0]); whole && g != nil {
				understood = true
				reading := parseReading(g, values[2], values[3:])
				reading.At = parseTimestamp(values[1], started, time.Now())
				each(reading)
			}
		}
		if understood {
			return
		}
	}
}

// parseTimestamp returns zero for a time at which the program was not running, as after the clock was set.
func parseTimestamp(printed string, started, now time.Time) time.Time {
	at, err := time.Parse(timestampLayout, printed)
	if err != nil || at.Before(started.Truncate(time.Second)) || at.After(now) {
		return time.Time{}
	}
	return at
}

// nvidiaSMILines yields what the program prints, until it or ctx ends. If the agent is killed, its next line ends it.
func nvidiaSMILines(ctx context.Context, args []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		output, printed := io.Pipe()
		defer output.Close()
		command := exec.CommandContext(ctx, nvidiaSMI, args...)
		// Its timestamps are in local time.
		command.Env = append(os.Environ(), "TZ=UTC")
		command.Stdout = printed
		command.WaitDelay = pipeDelay
		go func() { printed.CloseWithError(command.Run()) }()
		// A process that is stuck in the kernel's driver cannot be killed, so it is not waited for long.
		context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, func() { output.Close() }) })
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if !yield(lines.Text()) {
				return
			}
		}
	}
}

func parseReading(g *pb.Gpu, throttleMask string, gauges []string) Reading {
	reading := Reading{UUID: g.Uuid, Gauges: map[Gauge]float64{}}
	for gauge, printed := range gauges {
		reading.setCardGauge(g, Gauge(gauge), printed)
	}
	mask, err := strconv.ParseUint(throttleMask, 0, 64)
	if err != nil {
		return reading
	}
	reading.ThrottleKnown = true
	for ; mask != 0; mask &= mask - 1 {
		bit := mask & -mask
		reason, known := throttleReasons[bit]
		if !known {
			reason = fmt.Sprintf("unknown reason %#x", bit)
		}
		if reason != "" {
			reading.ThrottleReasons = append(reading.ThrottleReasons, reason)
		}
	}
	return reading
}

// Processes implements Driver. Those of a card's other slices cannot be told from those of the agent's own.
func (n *NvidiaSMI) Processes(ctx context.Context, gpus []*pb.Gpu) ([]Process, error) {
	lines, err := n.query(ctx, "compute-apps", "gpu_uuid", "pid", "used_memory", "process_name")
	var processes []Process
	for _, values := range lines {
		g := onCard(gpus, values[0])
		if g == nil {
			continue
		}
		process := Process{UUID: g.Uuid, PID: values[1], Name: values[3]}
		if used, known := number(values[2]); known && !hasSiblings(g) {
			process.MemoryMiB = used
		}
		processes = append(processes, process)
	}
	return processes, err
}

// query returns one list of values for each line. A name with a comma in it must be the last field.
func (n *NvidiaSMI) query(ctx context.Context, kind string, fields ...string) ([][]string, error) {
	output, err := n.run.ask(ctx, nvidiaSMI, queryArgs(kind, fields)...)
	var lines [][]string
	for line := range strings.Lines(output) {
		if values, whole := splitLine(line, len(fields)); whole {
			lines = append(lines, values)
		}
	}
	return lines, err
}

func queryArgs(kind string, fields []string) []string {
	return []string{"--query-" + kind + "=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}
}

func splitLine(line string, fields int) (values []string, whole bool) {
	values = strings.SplitN(strings.TrimSpace(line), ", ", fields)
	return values, len(values) == fields
}
