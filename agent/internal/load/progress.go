package load

import (
	"sync"
	"sync/atomic"
	"time"
)

// Progress is what others may read of a phase while it runs.
type Progress struct {
	InFlight atomic.Int64

	mu     sync.Mutex
	origin time.Time
	// pausedAt is zero while it runs.
	pausedAt time.Time
}

// Elapsed is the time that the rows count in. It stands still before the first request, and during the turns of other
// launches.
func (p *Progress) Elapsed() (elapsed time.Duration, running bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.origin.IsZero():
		return 0, false
	case !p.pausedAt.IsZero():
		return p.pausedAt.Sub(p.origin), false
	}
	return time.Since(p.origin), true
}

func (p *Progress) runFrom(origin time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.origin = origin
	p.pausedAt = time.Time{}
}

func (p *Progress) pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pausedAt = time.Now()
}
