package load

import (
	"sync"
	"time"
)

// Clock is the time of a phase, which its rows count in. It stands still before the first request, and during the
// turns of other launches.
type Clock struct {
	mu     sync.Mutex
	origin time.Time
	// pausedAt is zero while it runs.
	pausedAt time.Time
}

// Elapsed also reports whether the clock runs.
func (c *Clock) Elapsed() (elapsed time.Duration, running bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.origin.IsZero():
		return 0, false
	case !c.pausedAt.IsZero():
		return c.pausedAt.Sub(c.origin), false
	}
	return time.Since(c.origin), true
}

func (c *Clock) runFrom(origin time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.origin = origin
	c.pausedAt = time.Time{}
}

func (c *Clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pausedAt = time.Now()
}
