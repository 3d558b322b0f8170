package tally

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestEnergyNeedsALongPhaseThatWasReadThroughout(t *testing.T) {
	read := &pb.GpuUsage{Samples: 40, MeanPowerW: new(300.0)}
	for name, c := range map[string]struct {
		gpus    []*pb.GpuUsage
		seconds float64
		want    string
	}{
		"two GPUs":          {[]*pb.GpuUsage{read, read}, 10, "6000"},
		"no GPU":            {nil, 10, "NaN"},
		"a short phase":     {[]*pb.GpuUsage{read}, 2.9, "NaN"},
		"few readings":      {[]*pb.GpuUsage{read}, 41, "NaN"},
		"one without power": {[]*pb.GpuUsage{read, {Samples: 40}}, 10, "NaN"},
	} {
		Equal(t, name, fmt.Sprint(joules(c.gpus, c.seconds)), c.want)
	}
}
