package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/agent/internal/telemetry/gpu"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// ErrGPUOwned is wrapped by Run's error when another agent on the host has one of the GPUs.
var ErrGPUOwned = gpu.ErrOwned

// GPUGroups splits GPUs into groups of the given size, one for each agent. With no names, it takes all that this
// process may use. A host without GPUs has no groups.
func GPUGroups(ctx context.Context, names []string, size int) (groups [][]string, err error) {
	gpus, err := usableGPUs(ctx, names)
	if err != nil {
		return nil, err
	}
	if len(gpus) > 0 && len(gpus) < size {
		return nil, fmt.Errorf("an agent is to own %d GPUs, and there are only %d", size, len(gpus))
	}
	for members := range slices.Chunk(gpus, size) {
		if len(members) == size {
			groups = append(groups, gpu.Names(members))
		}
	}
	return groups, nil
}

// usableGPUs returns the named GPUs, or with no names all that this process may use.
func usableGPUs(ctx context.Context, names []string) ([]*pb.Gpu, error) {
	visible, err := gpu.Visible(ctx)
	if err != nil || len(names) == 0 {
		return gpu.OnePerCard(visible), err
	}
	return gpu.Select(visible, names)
}
