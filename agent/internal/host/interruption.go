package host

import (
	"context"
	"time"
)

// A scheduler that ends a job signals the server and the agent at once, and the server may be the first to go.
const (
	// StopGrace is how far an interruption may lag behind a failure that looks like its work.
	StopGrace = 500 * time.Millisecond
	// SameMoment is how far it may lag behind one that does not.
	SameMoment = 100 * time.Millisecond
)

// Interruption notes when the agent was told to stop its work.
type Interruption struct {
	happened chan struct{}
	at       time.Time
	// Cause is nil until the interruption has come.
	Cause func() error
}

// WatchForInterruption takes the end of ctx for it.
func WatchForInterruption(ctx context.Context) (noted *Interruption, stop func() bool) {
	noted = &Interruption{happened: make(chan struct{}), Cause: func() error { return context.Cause(ctx) }}
	return noted, context.AfterFunc(ctx, func() {
		noted.at = time.Now()
		close(noted.happened)
	})
}

// CameBy reports whether the interruption came no later than a time, and waits until then for it.
func (i *Interruption) CameBy(deadline time.Time) bool {
	select {
	case <-i.happened:
	case <-time.After(time.Until(deadline)):
	}
	select {
	case <-i.happened:
		return !i.at.After(deadline)
	default:
		return false
	}
}
