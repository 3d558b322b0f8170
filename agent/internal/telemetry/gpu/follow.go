package gpu

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	sampleInterval = 250 * time.Millisecond
	// retryInterval is how soon a driver that stopped is asked again.
	retryInterval = 500 * time.Millisecond
	// checkInterval is how often every GPU must have been heard of.
	checkInterval = time.Second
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
		m.markHeard()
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

func (m *Monitor) markHeard() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard = true
}

func (m *Monitor) take(reading Reading) {
	if reading.At.IsZero() {
		reading.At = time.Now()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recent == nil {
		m.recent = map[string]Reading{}
	}
	m.recent[reading.UUID] = reading
	m.heard = true
	m.longestDelay = min(max(m.longestDelay, time.Since(reading.At)), maxDelay)
	for _, w := range m.watches {
		w.add(reading)
	}
}

func (m *Monitor) takeRecent() []Reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.recent)
	return slices.Collect(maps.Values(m.recent))
}
