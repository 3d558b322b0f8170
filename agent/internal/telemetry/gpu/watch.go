package gpu

import (
	"context"
	"slices"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// patience is how long a phase that was shorter than the interval waits for its reading.
	patience = 2 * time.Second
	// maxDelay is how long a buffer of 4 KiB takes to fill with one GPU's readings, and some more.
	maxDelay = 15 * time.Second
	// unreadTail is how much of a phase's end may go without a reading.
	unreadTail = time.Second
)

// watch gathers the readings of one phase.
type watch struct {
	began time.Time
	// samples is by UUID.
	samples map[string][]sample
	// fresh holds the readings that have not been handed out yet.
	fresh []Reading
}

// add leaves out a reading from before the phase, which may be of another arm's power limit.
func (w *watch) add(reading Reading) {
	if at := reading.At.Sub(w.began); at >= 0 {
		w.samples[reading.UUID] = append(w.samples[reading.UUID], sample{reading, at})
		w.fresh = append(w.fresh, reading)
	}
}

// within returns the samples of a phase, or the first one after it if it was too short to have any.
func within(samples []sample, length time.Duration) []sample {
	if after := slices.IndexFunc(samples, func(s sample) bool { return s.at > length }); after >= 0 {
		return samples[:max(1, after)]
	}
	return samples
}

// Watch gathers what Follow reads until stop is called. fresh gives each reading once, also after that.
func (m *Monitor) Watch(ctx context.Context) (fresh func() []Reading, stop func() []*pb.GpuUsage) {
	if len(m.GPUs) == 0 {
		return func() []Reading { return nil }, func() []*pb.GpuUsage { return nil }
	}
	w := &watch{began: time.Now(), samples: map[string][]sample{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches = append(m.watches, w)
	fresh = func() []Reading {
		m.mu.Lock()
		defer m.mu.Unlock()
		taken := w.fresh
		w.fresh = nil
		return taken
	}
	return fresh, func() (usage []*pb.GpuUsage) {
		length := time.Since(w.began)
		for ctx.Err() == nil && m.awaitsReadings(w, length) {
			time.Sleep(pollInterval)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watches = slices.DeleteFunc(m.watches, func(other *watch) bool { return other == w })
		for _, g := range m.GPUs {
			usage = append(usage, summarize(g.Uuid, within(w.samples[g.Uuid], length), length))
		}
		return usage
	}
}

// awaitsReadings holds while the readings of a phase's end are missing, and may still come.
func (m *Monitor) awaitsReadings(w *watch, length time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	delay := m.longestDelay
	if !m.heard {
		delay = maxDelay
	}
	if time.Since(w.began) >= max(length, patience)+delay {
		return false
	}
	return slices.ContainsFunc(m.GPUs, func(g *pb.Gpu) bool {
		samples := w.samples[g.Uuid]
		return len(samples) == 0 || samples[len(samples)-1].at < length-unreadTail
	})
}
