package launch

import (
	"fmt"

	"github.com/orchestrator/orchestrator/agent/internal/gpu"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// For returns the site with only the GPUs that an arm gets.
func (s Site) For(arm *pb.Arm) (Site, error) {
	if arm.Gpus == 0 || arm.Url != "" {
		return s, nil
	}
	if int(arm.Gpus) > len(s.GPUs) {
		return s, fmt.Errorf("arm %s needs %s, and this agent owns %d",
			arm.Name, text.Count(arm.Gpus, "GPU"), len(s.GPUs))
	}
	s.GPUs = s.GPUs[:arm.Gpus]
	return s, nil
}

// gpuEnvironment returns the variables that show a server its own GPUs and no others.
func (s Site) gpuEnvironment() map[string]string {
	switch {
	case len(s.GPUs) > 0:
		return gpu.DriverOf(s.GPUs).Environment(s.GPUs)
	case s.HideGPUs:
		return gpu.Hidden()
	}
	return map[string]string{}
}

// GPUs are those that the server sees.
func (l *Launch) GPUs() []*pb.Gpu { return l.site.GPUs }
