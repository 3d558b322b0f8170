package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhichGPUsAreVisible(t *testing.T) {
	for inherited, want := range map[string]string{
		"":         "[] <nil>",
		"-1":       "[] <nil>",
		"1, 0":     "[1,0] <nil>",
		"GPU-ab":   "[1] <nil>",
		"GPU-a":    `"GPU-a" is not one of the usable GPUs, which are [0,1]`,
		"2":        `"2" is not one of the usable GPUs`,
		"0,GPU-aa": "GPU GPU-aa is listed twice",
		"MIG-1":    "not supported",
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", inherited)
		gpus, err := Visible(t.Context(), &fakeDriver{})
		Says(t, fmt.Sprintf("[%s] %v", Indices(gpus), err), want)
	}
}

func TestAGPUHasOneOwner(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has abstract sockets")
	}
	gpus := []*pb.Gpu{{Uuid: fmt.Sprint("GPU-test-", os.Getpid())}}
	for range 2 {
		release, err := Claim(gpus)
		Must(t, err)
		_, err = Claim(gpus)
		Equal(t, "a second claim is refused", errors.Is(err, ErrOwned), true)
		release()
	}
}

func TestNvidiaSMIsOutputIsRead(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	Must(t, os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(`#!/bin/sh
case "$*" in
*driver_version*) echo "1, GPU-ab, 570.86, [N/A], NVIDIA GB10, rev 2" ;;
*clocks_event_reasons*) echo "not a valid field"; exit 2 ;;
*"--id=1 --loop-ms=250")
  echo "GPU-ab, 0x0000000000000001, 1980, [N/A], 60, 200.00, 700.00, 10, [Not Supported]"
  echo "some warning"
  echo "GPU-ab, 0x0000000000000044, 1000, [N/A], 70, 400.00, 450.00, 30, nan"
  exec sleep 600 ;;
esac`), 0o755))
	driver := &NvidiaSMI{}
	gpus, err := driver.List(t.Context())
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
	usage := summarize("GPU-ab", samples, sampleInterval)
	Equal(t, "clocks", fmt.Sprint(*usage.MeanSmClockMhz, *usage.MinSmClockMhz), "1490 1000")
	Equal(t, "power and its limit", fmt.Sprint(*usage.MeanPowerW, *usage.PowerLimitW), "300 450")
	Equal(t, "temperature and memory", fmt.Sprint(*usage.MaxTemperatureC, *usage.MaxMemoryMib), "70 30")
	Equal(t, "throttling", fmt.Sprint(usage.ThrottleReasons), "[sw_power_cap hw_thermal_slowdown]")
	Equal(t, "unknown gauges are set", usage.MeanMemoryClockMhz != nil || usage.MeanUtilizationPercent != nil, false)
}

func TestAHostWithoutNvidiaSMIHasNoGPUs(t *testing.T) {
	driver := &NvidiaSMI{run: func(context.Context, ...string) (string, error) { return "", exec.ErrNotFound }}
	gpus, err := driver.List(t.Context())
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
