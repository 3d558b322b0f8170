package gpu

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	queryTimeout = 30 * time.Second
	// pipeDelay is how long a child of nvidia-smi may keep its output open.
	pipeDelay = 100 * time.Millisecond
)

// errHung is wrapped by the error of a driver that gave no answer, and so is not asked again.
var errHung = errors.New("it gave no answer")

// NvidiaSMI is the driver for NVIDIA's GPUs. Whatever nvidia-smi does not print as a number is unknown.
type NvidiaSMI struct {
	// run stands in for the program in single queries, if it is set.
	run func(ctx context.Context, args ...string) (string, error)
}

// throttleFields are the newer and the older spelling. One unknown field fails a whole query.
var throttleFields = []string{"clocks_event_reasons.active", "clocks_throttle_reasons.active"}

var gaugeFields = []string{
	SMClock: "clocks.sm", MemoryClock: "clocks.mem", Temperature: "temperature.gpu", Power: "power.draw",
	PowerLimit: "power.limit", MemoryUsed: "memory.used", Utilization: "utilization.gpu",
}

// throttleBits leaves out the reasons that are no throttling: idleness, and clocks that someone set.
var throttleBits = []struct {
	bit    uint64
	reason string
}{
	{0x4, "sw_power_cap"},
	{0x8, "hw_slowdown"},
	{0x20, "sw_thermal_slowdown"},
	{0x40, "hw_thermal_slowdown"},
	{0x80, "hw_power_brake_slowdown"},
}

// List implements Driver.
func (n *NvidiaSMI) List(ctx context.Context) ([]*pb.Gpu, error) {
	lines, err := n.query(ctx, "gpu", "index", "uuid", "driver_version", "memory.total", "name")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	var gpus []*pb.Gpu
	for _, values := range lines {
		index, ok := number(values[0])
		if !ok {
			continue
		}
		gpu := &pb.Gpu{Index: uint32(index), Uuid: values[1], Driver: values[2], Model: values[4]}
		if total, ok := number(values[3]); ok {
			gpu.MemoryMib = &total
		}
		gpus = append(gpus, gpu)
	}
	return gpus, err
}

// Memory implements Driver.
func (n *NvidiaSMI) Memory(ctx context.Context) ([]Reading, error) {
	lines, err := n.query(ctx, "gpu", "uuid", gaugeFields[MemoryUsed])
	var readings []Reading
	for _, values := range lines {
		reading := Reading{UUID: values[0], Gauges: map[Gauge]float64{}}
		if used, ok := number(values[1]); ok {
			reading.Gauges[MemoryUsed] = used
		}
		readings = append(readings, reading)
	}
	return readings, err
}

// Follow implements Driver, with one process: starting nvidia-smi takes CPU time and the driver's locks.
func (n *NvidiaSMI) Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading)) {
	for _, throttleField := range throttleFields {
		fields := append([]string{"uuid", throttleField}, gaugeFields...)
		loop := fmt.Sprint("--loop-ms=", interval.Milliseconds())
		args := append(queryArgs("gpu", fields), "--id="+Indices(gpus), loop)
		understood := false
		for line := range nvidiaSMILines(ctx, args) {
			values, whole := splitLine(line, len(fields))
			if whole && slices.ContainsFunc(gpus, func(g *pb.Gpu) bool { return g.Uuid == values[0] }) {
				understood = true
				each(parseReading(values[0], values[1], values[2:]))
			}
		}
		if understood {
			return
		}
	}
}

// nvidiaSMILines yields what the program prints, until it or ctx ends. If the agent is killed, its next line ends it.
func nvidiaSMILines(ctx context.Context, args []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		output, printed := io.Pipe()
		defer output.Close()
		command := exec.CommandContext(ctx, "nvidia-smi", args...)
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

func parseReading(uuid, throttleMask string, gauges []string) Reading {
	reading := Reading{UUID: uuid, Gauges: map[Gauge]float64{}}
	for gauge, printed := range gauges {
		if value, ok := number(printed); ok {
			reading.Gauges[Gauge(gauge)] = value
		}
	}
	mask, err := strconv.ParseUint(throttleMask, 0, 64)
	if err != nil {
		return reading
	}
	reading.ThrottleKnown = true
	for _, throttle := range throttleBits {
		if mask&throttle.bit != 0 {
			reading.ThrottleReasons = append(reading.ThrottleReasons, throttle.reason)
		}
	}
	return reading
}

// Processes implements Driver.
func (n *NvidiaSMI) Processes(ctx context.Context) ([]Process, error) {
	lines, err := n.query(ctx, "compute-apps", "gpu_uuid", "pid", "process_name")
	var processes []Process
	for _, values := range lines {
		processes = append(processes, Process{UUID: values[0], PID: values[1], Name: values[2]})
	}
	return processes, err
}

// query returns one list of values for each line. A name with a comma in it must be the last field.
func (n *NvidiaSMI) query(ctx context.Context, kind string, fields ...string) ([][]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("%w in %s", errHung, queryTimeout))
	defer cancel()
	run := n.run
	if run == nil {
		run = runNvidiaSMI
	}
	var output string
	// A process that is stuck in the kernel's driver cannot be killed, so it is not waited for.
	done := make(chan error, 1)
	go func() {
		var err error
		output, err = run(ctx, queryArgs(kind, fields)...)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("nvidia-smi: %w", context.Cause(ctx))
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("nvidia-smi: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	var lines [][]string
	for line := range strings.Lines(output) {
		if values, whole := splitLine(line, len(fields)); whole {
			lines = append(lines, values)
		}
	}
	return lines, nil
}

func queryArgs(kind string, fields []string) []string {
	return []string{"--query-" + kind + "=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}
}

func splitLine(line string, fields int) (values []string, whole bool) {
	values = strings.SplitN(strings.TrimSpace(strings.ToValidUTF8(line, "?")), ", ", fields)
	return values, len(values) == fields
}

func runNvidiaSMI(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "nvidia-smi", args...)
	command.Stderr = &stderr
	command.WaitDelay = pipeDelay
	output, err := command.Output()
	// ErrWaitDelay follows a success, when the agent was paused or a child keeps the pipe open.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%w: %s", err, text.Clip(strings.TrimSpace(string(output)+stderr.String()), 300))
	}
	return string(output), nil
}

func number(printed string) (float64, bool) {
	value, err := strconv.ParseFloat(printed, 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}
