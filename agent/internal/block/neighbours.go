package block

import (
	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/internal/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// watchNeighbours returns a function that gives a notice if another experiment has measured in the meantime.
func (i *incarnation) watchNeighbours(run *phaseRun) (notices func() []*pb.Notice) {
	if !run.measured {
		return func() []*pb.Notice { return nil }
	}
	onGPUs := i.launched() && len(i.site.GPUs) > 0
	end := host.Measurements.Post(host.Measurement{Experiment: i.Key.Experiment, OnGPUs: onGPUs})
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
