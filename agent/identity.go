package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"os"
	"runtime"
	"strings"

	"github.com/shirou/gopsutil/v4/cpu"
	"golang.org/x/sys/unix"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/system/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func introduce(ctx context.Context, config Config) (*pb.Hello, error) {
	host := describeHost()
	hello := &pb.Hello{
		ProtocolVersion: version.Protocol, BootId: rand.Text(), Name: host.Name, Host: host,
		Labels: map[string]string{"host": host.Name}, OnlyExperiment: config.OnlyExperiment, Address: config.Address,
	}
	if len(config.GPUs) > 0 {
		gpus, err := usableGPUs(ctx, config.GPUs)
		if err != nil {
			return nil, err
		}
		host.Gpus = gpus
		hello.GpuPool, err = gpu.Pool(ctx, gpus)
		if err != nil {
			return nil, err
		}
		hello.Name += "-gpu" + gpu.Indices(host.Gpus)
		hello.Labels["gpu_model"] = host.Gpus[0].Model
	}
	hello.Name = cmp.Or(config.Name, hello.Name)
	hello.Labels["agent"] = hello.Name
	maps.Copy(hello.Labels, config.Labels)
	return hello, nil
}

// describeHost leaves empty what the system does not tell.
func describeHost() *pb.Host {
	host := &pb.Host{
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Cores: uint32(runtime.NumCPU()), Revision: version.String(),
	}
	host.Name, _ = os.Hostname()
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		host.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	if cpus, _ := cpu.Info(); len(cpus) > 0 {
		host.Cpu = cpus[0].ModelName
	}
	governor, _ := os.ReadFile("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
	host.CpuGovernor = strings.TrimSpace(string(governor))
	return host
}
