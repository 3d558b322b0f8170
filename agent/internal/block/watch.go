package block

import (
	"context"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// watch observes the GPUs during a phase, and during a measured one what else runs on the host.
func (l *launch) watch(ctx context.Context, load measure.Load) (stop func() measure.Observed) {
	if !load.Measured {
		return l.watchGPUs(ctx, load)
	}
	ofBuilds := l.attempt.watchBuilds(ctx)
	ofExperiments := l.watchOtherExperiments()
	ofGPUs := l.watchGPUs(ctx, load)
	return func() measure.Observed {
		observed := ofGPUs()
		observed.Notices = slices.Concat(observed.Notices, ofExperiments(), ofBuilds())
		return observed
	}
}

// watchOtherExperiments returns a function that gives a notice if another has measured in the meantime.
func (l *launch) watchOtherExperiments() (notices func() []*pb.Notice) {
	own := host.Measurement{Experiment: l.attempt.Key.Experiment, OnGPUs: len(l.deployment.GPUs()) > 0}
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
func (a *attempt) watchBuilds(ctx context.Context) (notices func() []*pb.Notice) {
	built := a.Builds.Watch(ctx)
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
