package gpu

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	sampleInterval = 250 * time.Millisecond
	// retryInterval is how soon a driver that stopped is asked again.
	retryInterval = 500 * time.Millisecond
	// checkInterval is how often every GPU must have been heard of.
	checkInterval = time.Second
	// patience is how long a phase that was shorter than the interval waits for its reading.
	patience = 2 * time.Second
)

// Follow reads the GPUs until the returned function is called, or until they cannot be read and fail is told why.
func (m *Monitor) Follow(ctx context.Context, fail func(error)) (stop func()) {
	if len(m.GPUs) == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var follower sync.WaitGroup
	follower.Go(func() {
		for ctx.Err() == nil {
			if err := m.followDriver(ctx); err != nil && ctx.Err() == nil {
				fail(err)
				return
			}
			select {
			case <-ctx.Done():
			case <-time.After(retryInterval):
			}
		}
	})
	return func() {
		cancel()
		follower.Wait()
	}
}

// followDriver returns when the driver's readings end. Whether the GPUs are unreadable is for a plain query to say:
// a driver may refuse the full set of gauges, and a signal to the agent may end its readings.
func (m *Monitor) followDriver(ctx context.Context) error {
	following, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		m.Driver.Follow(following, m.GPUs, sampleInterval, m.take)
	}()
	defer func() {
		cancel()
		<-ended
	}()
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	for {
		select {
		case <-ended:
			_, err := m.Idle(ctx)
			return err
		case <-checks.C:
		}
		if m.checkComplete(m.takeRecent()) == nil {
			continue
		}
		if _, err := m.Idle(ctx); err != nil {
			return err
		}
	}
}

func (m *Monitor) take(reading Reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil {
		m.recent = map[string]Reading{}
	}
	m.recent[reading.UUID] = reading
	for _, w := range m.watches {
		w.samples[reading.UUID] = append(w.samples[reading.UUID], sample{reading, time.Since(w.began)})
		if len(w.samples) == len(m.GPUs) {
			w.markSampled()
		}
	}
}

func (m *Monitor) takeRecent() []Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.recent)
	return slices.Collect(maps.Values(m.recent))
}

// watch gathers the readings of one phase.
type watch struct {
	began time.Time
	// samples is by UUID.
	samples map[string][]sample
	// markSampled is called once every GPU has a sample.
	markSampled func()
}

// Watch gathers what Follow reads until the returned function is called.
func (m *Monitor) Watch(ctx context.Context) (stop func() []*pb.GpuUsage) {
	if len(m.GPUs) == 0 {
		return func() []*pb.GpuUsage { return nil }
	}
	unsampled, markSampled := context.WithCancel(ctx)
	w := &watch{began: time.Now(), samples: map[string][]sample{}, markSampled: markSampled}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watches = append(m.watches, w)
	return func() (usage []*pb.GpuUsage) {
		defer markSampled()
		length := time.Since(w.began)
		// A reading from before the phase will not do: it may be of another arm's power limit.
		select {
		case <-unsampled.Done():
		case <-time.After(patience - length):
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.watches = slices.DeleteFunc(m.watches, func(other *watch) bool { return other == w })
		for _, g := range m.GPUs {
			usage = append(usage, summarize(g.Uuid, w.samples[g.Uuid], length))
		}
		return usage
	}
}
