package gpu

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// slackMiB is what the driver itself may come to hold.
const slackMiB = 256

// Idle is the state of the GPUs while no server of ours runs.
type Idle struct {
	usedMiB map[string]float64
	// Foreign describes the processes on the GPUs.
	Foreign []string
}

// Idle reads the state between two launches.
func (m *Monitor) Idle(ctx context.Context) Idle {
	idle := Idle{usedMiB: map[string]float64{}}
	if m == nil || len(m.GPUs) == 0 {
		return idle
	}
	var queries sync.WaitGroup
	queries.Go(func() {
		lines, _ := query(ctx, "gpu", "uuid", "memory.used")
		for _, v := range lines {
			if used := number(v[1]); used != nil {
				idle.usedMiB[v[0]] = *used
			}
		}
	})
	lines, _ := query(ctx, "compute-apps", "gpu_uuid", "pid", "process_name")
	for _, v := range lines {
		if i := slices.IndexFunc(m.GPUs, func(g *pb.Gpu) bool { return g.Uuid == v[0] }); i >= 0 {
			idle.Foreign = append(idle.Foreign, fmt.Sprintf("a foreign process was on GPU %d: %s (pid %s)", m.GPUs[i].Index, v[2], v[1]))
		}
	}
	queries.Wait()
	return idle
}

// AwaitRelease waits until the GPUs hold no more memory than they did before the launch, and returns their state.
func (m *Monitor) AwaitRelease(ctx context.Context, before Idle) (Idle, error) {
	if m == nil {
		return Idle{}, nil
	}
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		now := m.Idle(ctx)
		held := slices.IndexFunc(m.GPUs, func(g *pb.Gpu) bool {
			was, known := before.usedMiB[g.Uuid]
			return known && now.usedMiB[g.Uuid] > was+slackMiB
		})
		if held < 0 {
			return now, nil
		}
		if g := m.GPUs[held]; time.Since(began) > m.ReleaseTimeout {
			return now, fmt.Errorf("GPU %d still holds %.0f MiB more than before the launch, %s after the server stopped",
				g.Index, now.usedMiB[g.Uuid]-before.usedMiB[g.Uuid], m.ReleaseTimeout)
		}
	}
}
