package gpu

import (
	"context"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Driver reads one maker's GPUs.
type Driver interface {
	// Visible describes the GPUs that this process's environment allows. A host without the driver has none.
	Visible(ctx context.Context) ([]*pb.Gpu, error)
	// All describes those that the driver lists, whatever the environment says.
	All(ctx context.Context) ([]*pb.Gpu, error)
	// Environment returns the variables that show a server these GPUs and no others.
	Environment(gpus []*pb.Gpu) map[string]string
	// Memory reads only MemoryUsed, which every driver can be asked for.
	Memory(ctx context.Context, gpus []*pb.Gpu) ([]Reading, error)
	// Follow reads all that the driver knows of the GPUs, at most at each interval, until ctx ends or the driver stops.
	Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading))
	Processes(ctx context.Context, gpus []*pb.Gpu) ([]Process, error)
}

// DriverOf returns the driver of an agent's GPUs, which are all of one maker.
func DriverOf(gpus []*pb.Gpu) Driver {
	if len(gpus) > 0 && gpus[0].Vendor == vendorAMD {
		return &AMDSMI{}
	}
	return &NvidiaSMI{}
}

// Gauge is something that a driver measures.
type Gauge int

// The gauges, in MHz, °C, W, MiB and percent.
const (
	SMClock Gauge = iota
	MemoryClock
	Temperature
	Power
	PowerLimit
	MemoryUsed
	Utilization
)

// Reading is one GPU at one moment.
type Reading struct {
	UUID string
	// At is when the driver took it, or zero where that is the moment of its arrival.
	At time.Time
	// Gauges lacks what is unknown.
	Gauges          map[Gauge]float64
	ThrottleKnown   bool
	ThrottleReasons []string
}

// Process is a program that uses a GPU.
type Process struct {
	UUID, PID, Name string
	// MemoryMiB is zero where it is unknown, or may be that of another slice of the card.
	MemoryMiB float64
}
