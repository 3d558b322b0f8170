package node

import (
	"context"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Watch observes a launch's GPUs during a phase, and during a measured one what else runs on the host.
func (n *Node) Watch(ctx context.Context, measured bool, owned []*pb.Gpu) (stop func() ([]*pb.GpuUsage, []*pb.Notice)) {
	ofHost := func() []*pb.Notice { return nil }
	if measured {
		ofBuilds := n.watchBuilds(ctx)
		ofExperiments := n.watchOtherExperiments(len(owned) > 0)
		ofHost = func() []*pb.Notice { return append(ofExperiments(), ofBuilds()...) }
	}
	ofGPUs := n.watchGPUs(ctx, owned)
	return func() ([]*pb.GpuUsage, []*pb.Notice) { return ofGPUs(), ofHost() }
}

// watchGPUs leaves out the node's other GPUs, whose idle power is not the arm's.
func (n *Node) watchGPUs(ctx context.Context, owned []*pb.Gpu) (usage func() []*pb.GpuUsage) {
	if len(owned) == 0 {
		return func() []*pb.GpuUsage { return nil }
	}
	stop := n.Monitor.Watch(ctx)
	return func() []*pb.GpuUsage {
		return slices.DeleteFunc(stop(), func(usage *pb.GpuUsage) bool {
			return !slices.ContainsFunc(owned, func(g *pb.Gpu) bool { return g.Uuid == usage.Uuid })
		})
	}
}

// watchOtherExperiments returns a function that gives a notice if another has measured in the meantime.
func (n *Node) watchOtherExperiments(onGPUs bool) (notices func() []*pb.Notice) {
	own := host.Measurement{Experiment: n.Assignment.Key.Experiment, OnGPUs: onGPUs}
	end := host.Measurements.Post(own)
	return func() []*pb.Notice {
		switch disturbed, err := end(); {
		case disturbed:
			return []*pb.Notice{finding.SharedCPUs.Notice("another experiment measured on the host's CPUs too")}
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
