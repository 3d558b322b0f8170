package gpu

import (
	"context"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Driver reads the GPUs of a host.
type Driver interface {
	// List describes every GPU. A host without the driver has none.
	List(ctx context.Context) ([]*pb.Gpu, error)
	// Memory reads only MemoryUsed, which every driver can be asked for.
	Memory(ctx context.Context) ([]Reading, error)
	// Follow reads all that the driver knows of some GPUs at each interval, until ctx ends or the driver stops.
	Follow(ctx context.Context, gpus []*pb.Gpu, interval time.Duration, each func(Reading))
	Processes(ctx context.Context) ([]Process, error)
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
	// Gauges lacks what is unknown.
	Gauges          map[Gauge]float64
	ThrottleKnown   bool
	ThrottleReasons []string
}

// Process is a program that uses a GPU.
type Process struct{ UUID, PID, Name string }

// DriverOf returns the driver of an agent's GPUs.
func DriverOf([]*pb.Gpu) Driver { return &NvidiaSMI{} }
