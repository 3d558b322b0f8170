package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// slackMiB is what the driver itself may come to hold.
	slackMiB     = 256
	pollInterval = 50 * time.Millisecond
)

// ErrUnreadable is wrapped when the driver fails, hangs, or no longer knows one of the agent's GPUs.
var ErrUnreadable = errors.New("the agent's GPUs can no longer be read")

// Monitor watches an agent's GPUs. With none, it asks its driver nothing.
type Monitor struct {
	Driver Driver
	GPUs   []*pb.Gpu
	// ReleaseTimeout is how long memory may stay in use after a server has stopped.
	ReleaseTimeout time.Duration

	mu sync.Mutex
	// memoryKnown holds the GPUs whose memory has been read before, by UUID.
	memoryKnown map[string]bool
	// recent holds each GPU's last reading since the last check.
	recent  map[string]Reading
	watches []*watch
	// longestDelay is how late a reading has come, since a driver's program may buffer its output.
	longestDelay time.Duration
	// heard is set once the driver has given a reading, or has stopped without one.
	heard bool
}

// Idle is the state of the GPUs while no server of ours runs.
type Idle struct {
	usedMiB map[string]float64
	// Foreign describes the processes on the GPUs.
	Foreign []string
}

// Idle reads the state between two launches. It asks twice, since a signal to the agent may end one query too.
func (m *Monitor) Idle(ctx context.Context) (Idle, error) {
	if len(m.GPUs) == 0 {
		return Idle{}, nil
	}
	idle, err := m.readIdle(ctx)
	if err != nil && !errors.Is(err, errHung) {
		idle, err = m.readIdle(ctx)
	}
	return idle, explain(ctx, err)
}

// explain keeps an interruption, or a host that could not start the query, from being put down to the GPUs.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	unreadable := fmt.Errorf("%w: %w; repair the driver, then restore or restart the agent", ErrUnreadable, err)
	return cmp.Or(context.Cause(ctx), host.Shortage(err), unreadable)
}

func (m *Monitor) readIdle(ctx context.Context) (Idle, error) {
	var processes []Process
	var processesErr error
	var query sync.WaitGroup
	query.Go(func() { processes, processesErr = m.Driver.Processes(ctx, m.GPUs) })
	readings, memoryErr := m.Driver.Memory(ctx, m.GPUs)
	query.Wait()
	if err := cmp.Or(memoryErr, processesErr, m.checkComplete(readings)); err != nil {
		return Idle{}, err
	}
	idle := Idle{usedMiB: map[string]float64{}}
	for _, g := range m.GPUs {
		for _, p := range processes {
			if p.UUID == g.Uuid {
				message := fmt.Sprintf("a foreign process was on GPU %d: %s (pid %s)", g.Index, p.Name, p.PID)
				idle.Foreign = append(idle.Foreign, message)
				idle.usedMiB[g.Uuid] += p.MemoryMiB
			}
		}
	}
	// The sum over processes remains for a GPU with no figure of its own: a slice, or one with unified memory.
	for _, reading := range readings {
		if used, known := reading.Gauges[MemoryUsed]; known {
			idle.usedMiB[reading.UUID] = used
		}
	}
	return idle, nil
}

// checkComplete wants every GPU listed, and its memory where that was known before. Some cards never give theirs.
func (m *Monitor) checkComplete(readings []Reading) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.memoryKnown == nil {
		m.memoryKnown = map[string]bool{}
	}
	for _, g := range m.GPUs {
		at := slices.IndexFunc(readings, func(r Reading) bool { return r.UUID == g.Uuid })
		if at < 0 {
			return fmt.Errorf("the driver does not list GPU %d", g.Index)
		}
		_, known := readings[at].Gauges[MemoryUsed]
		if m.memoryKnown[g.Uuid] && !known {
			return fmt.Errorf("the driver has stopped giving the memory of GPU %d", g.Index)
		}
		m.memoryKnown[g.Uuid] = known
	}
	return nil
}

// ErrHeld is wrapped when memory stays in use after a server has stopped.
var ErrHeld = errors.New("still holds")

// AwaitRelease waits until the GPUs hold no more memory than they did before the launch, and returns their state.
func (m *Monitor) AwaitRelease(ctx context.Context, before Idle) (Idle, error) {
	deadline := time.Now().Add(m.ReleaseTimeout)
	for {
		now, err := m.Idle(ctx)
		if err != nil {
			return before, err
		}
		held := slices.IndexFunc(m.GPUs, func(g *pb.Gpu) bool { return grownMiB(g, before, now) > slackMiB })
		if held < 0 {
			return now, nil
		}
		if time.Now().After(deadline) {
			g := m.GPUs[held]
			return now, fmt.Errorf("GPU %d %w %.0f MiB more than before the launch, %s after the server stopped",
				g.Index, ErrHeld, grownMiB(g, before, now), m.ReleaseTimeout)
		}
		time.Sleep(pollInterval)
	}
}

func grownMiB(g *pb.Gpu, before, now Idle) float64 {
	return now.usedMiB[g.Uuid] - before.usedMiB[g.Uuid]
}
