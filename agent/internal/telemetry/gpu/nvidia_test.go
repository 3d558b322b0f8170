package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// driver590 has two cards, and the second in MIG mode if it has slices.
func driver590(slicesListed string) *NvidiaSMI {
	mode := "Disabled"
	if slicesListed != "" {
		mode = "Enabled"
	}
	return &NvidiaSMI{run: func(_ context.Context, args ...string) (string, error) {
		switch query := strings.TrimPrefix(args[0], "--query-"); query {
		case "-L":
			return "GPU 0: H100 (UUID: GPU-aa)\nGPU 1: H100 (UUID: GPU-ab)\n" + slicesListed, nil
		case "gpu=index,uuid,memory.total,driver_version,mig.mode.current,name":
			return "0, GPU-aa, 81559, 590.48, Disabled, H100\n1, GPU-ab, 81559, 590.48, " + mode + ", H100\n", nil
		case "gpu=uuid,memory.used":
			return "GPU-aa, 1\nGPU-ab, 30000\n", nil
		case "compute-apps=gpu_uuid,pid,used_memory,process_name":
			return "GPU-ab, 7, 2296, python a, b\n", nil
		}
		return "", errors.New("not a valid field to query")
	}}
}

const (
	oneSlice  = "  MIG 3g.40gb     Device  0: (UUID: MIG-11)\n"
	twoSlices = oneSlice + "  MIG 1g.10gb     Device  1: (UUID: MIG-22)\n"
)

func TestWhichOfNvidiasGPUsAreVisible(t *testing.T) {
	for _, c := range []struct{ slices, inherited, want string }{
		{"", "", "0,1 <nil>"},
		{"", "CUDA=", "[] <nil>"},
		{"", "CUDA=-1", "[] <nil>"},
		{"", "CUDA=1,0", "1,0 <nil>"},
		{"", "CUDA=GPU-ab", "1 <nil>"},
		{"", "CUDA=GPU-a", `"GPU-a" is not one of the usable GPUs, which are [0,1]`},
		{"", "CUDA=2", `"2" is not one of the usable GPUs`},
		{"", "CUDA=0,GPU-aa", "GPU GPU-aa is listed twice"},
		{oneSlice, "", "0,1 <nil>"},
		{oneSlice, "CUDA=MIG-11", "1 <nil>"},
		{twoSlices, "", "0,MIG-11 <nil>"},
		{twoSlices, "CUDA=1", "MIG-11 <nil>"},
		{twoSlices, "CUDA=GPU-ab", "MIG-11 <nil>"},
		{twoSlices, "CUDA=MIG-22", "MIG-22 <nil>"},
		{twoSlices, "CUDA=MIG-3", "which are [0,MIG-11,MIG-22]"},
		{twoSlices, "CUDA=MIG-11,MIG-22", "MIG-22 is a second slice of GPU 1"},
	} {
		inherit(t, c.inherited)
		driver := driver590(c.slices)
		gpus, err := driver.Visible(t.Context())
		seen := cmp.Or(driver.Environment(OnePerCard(gpus))[cudaVisible], "[]")
		if err == nil {
			Equal(t, c.slices+c.inherited, seen+" <nil>", c.want)
		} else {
			Says(t, err.Error(), c.want)
		}
	}
}

func TestASliceHasNoneOfItsCardsPowerOrMemory(t *testing.T) {
	inherit(t, "CUDA=MIG-11")
	for listed, processMiB := range map[string]float64{oneSlice: 2296, twoSlices: 0} {
		driver := driver590(listed)
		gpus, err := driver.Visible(t.Context())
		Must(t, err)
		slice := gpus[0]
		Equal(t, "the slice", fmt.Sprintln(slice.Uuid, slice.Model, slice.Driver, slice.Slice, slice.MemoryMib),
			"MIG-11 H100 MIG 3g.40gb 590.48 true <nil>\n")
		idle, err := (&Monitor{Driver: driver, GPUs: gpus}).Idle(t.Context())
		Must(t, err)
		Equal(t, "memory in use", idle.usedMiB["MIG-11"], processMiB)
		Says(t, idle.Foreign, "python a, b (pid 7)")

		reading := parseReading(slice, "0x4", []string{"1980", "2619", "60", "433.78", "700.00", "11125", "[N/A]"})
		want := map[Gauge]float64{SMClock: 1980, MemoryClock: 2619, Temperature: 60}
		Equal(t, "gauges", fmt.Sprint(reading.Gauges), fmt.Sprint(want))
	}
}

func TestEveryThrottleBitIsReportedButThoseThatAreNoThrottling(t *testing.T) {
	for mask, want := range map[string][]string{
		"0x0000000000000113": nil,
		"0x0000000000000604": {"sw_power_cap", "board_limit", "reliability"},
		"0x8000000000000801": {"unknown reason 0x800", "unknown reason 0x8000000000000000"},
	} {
		reading := parseReading(&pb.Gpu{}, mask, nil)
		Equal(t, fmt.Sprint(mask, reading.ThrottleReasons), slices.Equal(reading.ThrottleReasons, want), true)
	}
}

func TestNvidiaSMIsOutputIsRead(t *testing.T) {
	inherit(t, "")
	t.Setenv("TZ", "XYZ-9")
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	Must(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(`#!/bin/sh
case "$*" in
*kmd_version*) echo "1, GPU-ab, [N/A], 610.43, [N/A], NVIDIA GB10, rev 2" ;;
*clocks_event_reasons*) echo "not a valid field"; exit 2 ;;
*"--id=1 --loop-ms=250")
  now=$(date '+%Y/%m/%d %H:%M:%S').000
  echo "GPU-ab, $now, 0x0000000000000001, 1980, [N/A], 60, 200.00, 700.00, 10, [Not Supported]"
  echo "some warning"
  echo "GPU-ab, 2001/01/01 00:00:00.000, 0x44, 1000, [N/A], 70, 400.00, 450.00, 30, nan"
  exec sleep 600 ;;
esac`), 0o755))
	driver := &NvidiaSMI{}
	gpus, err := driver.Visible(t.Context())
	Must(t, err)
	Equal(t, "model", gpus[0].Model, "NVIDIA GB10, rev 2")
	Equal(t, "memory is known", gpus[0].MemoryMib != nil, false)

	var samples []sample
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	driver.Follow(ctx, gpus, sampleInterval, func(reading Reading) {
		samples = append(samples, sample{reading, time.Duration(len(samples)) * sampleInterval})
		if len(samples) == 2 {
			cancel()
		}
	})
	Equal(t, "a reading has its own time", samples[0].At.IsZero(), false)
	Equal(t, "a time before the program started is taken", !samples[1].At.IsZero(), false)
	usage := summarize("GPU-ab", samples, sampleInterval)
	Equal(t, "clocks", fmt.Sprint(*usage.MeanSmClockMhz, *usage.MinSmClockMhz), "1490 1000")
	Equal(t, "power and its limit", fmt.Sprint(*usage.MeanPowerW, *usage.PowerLimitW), "300 450")
	Equal(t, "temperature and memory", fmt.Sprint(*usage.MaxTemperatureC, *usage.MaxMemoryMib), "70 30")
	Equal(t, "throttling", fmt.Sprint(usage.ThrottleReasons), "[sw_power_cap hw_thermal_slowdown]")
	Equal(t, "unknown gauges are set", usage.MeanMemoryClockMhz != nil || usage.MeanUtilizationPercent != nil, false)
}

func TestAHostWithoutNvidiaSMIHasNoGPUs(t *testing.T) {
	inherit(t, "")
	driver := &NvidiaSMI{run: func(context.Context, ...string) (string, error) { return "", exec.ErrNotFound }}
	gpus, err := driver.Visible(t.Context())
	Must(t, err)
	Equal(t, "GPUs", len(gpus), 0)
}

func TestAnNvidiaSMIThatCannotBeKilledIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		m := &Monitor{GPUs: twoGPUs, Driver: &NvidiaSMI{run: func(context.Context, ...string) (string, error) {
			<-stuck
			return "", nil
		}}}
		began := time.Now()
		_, failure := m.Idle(t.Context())
		Says(t, fmt.Sprint(failure), "can no longer be read", "no answer in 30s")
		Equal(t, "the wait", time.Since(began), queryTimeout)
	})
}
