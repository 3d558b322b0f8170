package node

import (
	"context"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Watch observes a launch's processes on the node during a phase.
type Watch struct {
	meters []meter
	// owned leaves out the node's other GPUs, whose idle power is not the arm's.
	owned     []*pb.Gpu
	freshGPUs func() []gpu.Reading
	stopGPUs  func() []*pb.GpuUsage
	ofHost    func() []*pb.Notice
}

// Watch also observes, during a measured phase, what else runs on the host. The caller must call Stop.
func (n *Node) Watch(ctx context.Context, measured bool, processes []deploy.Running) *Watch {
	w := &Watch{ofHost: func() []*pb.Notice { return nil }}
	for _, running := range processes {
		w.owned = append(w.owned, running.GPUs...)
	}
	if measured {
		ofBuilds := n.watchBuilds(ctx)
		ofExperiments := n.watchOtherExperiments(len(w.owned) > 0)
		w.ofHost = func() []*pb.Notice { return append(ofExperiments(), ofBuilds()...) }
	}
	for _, running := range processes {
		w.meters = append(w.meters, newMeter(running))
	}
	monitor := n.Monitor
	if len(w.owned) == 0 {
		monitor = &gpu.Monitor{}
	}
	w.freshGPUs, w.stopGPUs = monitor.Watch(ctx)
	return w
}

// Read gives what the processes have taken so far, and the readings of their GPUs since its last call.
func (w *Watch) Read(context.Context) []*pb.Reading {
	return append(w.readProcesses(), w.readGPUs()...)
}

func (w *Watch) readProcesses() (readings []*pb.Reading) {
	for _, m := range w.meters {
		readings = append(readings, m.read()...)
	}
	return readings
}

func (w *Watch) readGPUs() (readings []*pb.Reading) {
	fresh := w.freshGPUs()
	for _, m := range w.meters {
		readings = append(readings, m.ofOwnGPUs(fresh)...)
	}
	return readings
}

// Stop reads the processes first, since it may have to wait for the GPUs.
func (w *Watch) Stop() *pb.WatchPhaseResponse {
	stopped := time.Now()
	seen := &pb.WatchPhaseResponse{Readings: w.readProcesses(), CpuSeconds: map[string]float64{}}
	for _, m := range w.meters {
		if seconds, known := m.cpuSeconds(); known {
			seen.CpuSeconds[m.Name] = seconds
		}
	}
	seen.Gpus = slices.DeleteFunc(w.stopGPUs(), func(usage *pb.GpuUsage) bool { return !hasGPU(w.owned, usage.Uuid) })
	seen.Notices = w.ofHost()
	for _, reading := range seen.Readings {
		reading.AgeUs = time.Since(stopped).Microseconds()
	}
	seen.Readings = append(seen.Readings, w.readGPUs()...)
	return seen
}

func hasGPU(gpus []*pb.Gpu, uuid string) bool {
	return slices.ContainsFunc(gpus, func(g *pb.Gpu) bool { return g.Uuid == uuid })
}

// watchOtherExperiments returns a function that gives a notice if another has measured in the meantime.
func (n *Node) watchOtherExperiments(onGPUs bool) (notices func() []*pb.Notice) {
	own := host.Measurement{Experiment: n.Assignment.Key.Experiment, OnGPUs: onGPUs}
	end := host.Measurements.Post(own)
	return func() []*pb.Notice {
		switch disturbed, err := end(); {
		case disturbed:
			const message = "another experiment competed for this host's CPUs, which may have disturbed the timings"
			return []*pb.Notice{finding.SharedCPUs.Notice(message)}
		case err != nil:
			return []*pb.Notice{finding.SharedCPUs.Notice("another experiment may have measured too: " + err.Error())}
		}
		return nil
	}
}

// watchBuilds returns a function that gives a notice if a build has run on the host in the meantime.
func (n *Node) watchBuilds(ctx context.Context) (notices func() []*pb.Notice) {
	built := n.Builds.Watch(ctx)
	return func() []*pb.Notice {
		switch built, err := built(); {
		case err != nil:
			return []*pb.Notice{finding.BesideBuild.Notice("a build may have run while measuring: " + err.Error())}
		case built:
			return []*pb.Notice{finding.BesideBuild.Notice("another agent of the host ran a build while measuring")}
		}
		return nil
	}
}
