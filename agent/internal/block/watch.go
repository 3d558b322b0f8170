package block

import (
	"context"
	"strings"

	"github.com/orchestrator/orchestrator/agent/internal/measure"
	"github.com/orchestrator/orchestrator/agent/internal/telemetry/sampler"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// watch gives a phase what it may have of what was seen on the hosts.
func (l *launch) watch(ctx context.Context, load measure.Load) ([]sampler.Source, func() *pb.WatchPhaseResponse) {
	hosts, stop := l.watchHosts(ctx, load.Measured)
	return hosts, func() *pb.WatchPhaseResponse {
		seen := stop()
		if l.group.sideBySide && !load.SharesGPUs {
			return seen
		}
		if load.Measured {
			// The readings are of another launch or lane too, but throttling still bears on the result.
			seen.Notices = append(seen.Notices, throttleNotices(seen.Gpus)...)
		}
		seen.Gpus = nil
		return seen
	}
}

func throttleNotices(usage []*pb.GpuUsage) []*pb.Notice {
	var notices []*pb.Notice
	for _, gpu := range usage {
		if reasons := strings.Join(gpu.ThrottleReasons, ", "); reasons != "" {
			notices = append(notices, finding.Throttled.Notice("a GPU was throttled while measuring ("+reasons+")"))
		}
	}
	return notices
}

func (a *attempt) sampleLog(name string, piece *pb.Log) {
	launch, process := experiment.SplitLogName(name)
	if log, isMeasured := a.logs.Load(launch); isMeasured {
		log.(*sampler.Log).Hear(process, piece.Data)
	}
}
