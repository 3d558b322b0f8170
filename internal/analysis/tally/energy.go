package tally

import (
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// leastEnergySeconds leaves a phase two whole seconds after the one that a card's first readings average over.
const leastEnergySeconds = 3

// joules is null for a phase that is too short, or that had under one reading a second.
func joules(gpus []*pb.GpuUsage, seconds float64) (total float64) {
	if len(gpus) == 0 || seconds < leastEnergySeconds {
		return metric.Null
	}
	for _, gpu := range gpus {
		if float64(gpu.Samples) < seconds {
			return metric.Null
		}
		total += float64(document.Optional(gpu.MeanPowerW)) * seconds
	}
	return total
}
