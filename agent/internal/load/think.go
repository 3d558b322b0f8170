package load

import (
	"context"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// think waits out a request's think time, and reports whether the request is still to be sent. The time runs from the
// previous answer, so the workload's own time and the encoding fall within it.
func (c *caller) think(ctx context.Context, row *pb.Row, replica int) bool {
	delay := time.Duration(row.DelayUs) * time.Microsecond
	isOpening := experiment.OpensCase(row)
	if isOpening && delay == 0 {
		return true
	}
	began := c.thinkingSince()
	due := began.Add(delay)
	// An open loop has announced its count of cases.
	isPromised := isOpening && c.Streams == 0
	if !isPromised && c.isPastDuration(later(due, time.Now())) {
		c.waitOutDuration(ctx)
		return false
	}
	if delay > 0 {
		c.dropConn()
		if !sleepUntil(ctx, due.Add(-connectAhead)) || c.hasEnough() {
			return false
		}
		c.conn = c.Transport.Connect(ctx, replica)
		sleepUntil(ctx, due)
		c.noteThinking(delay)
		c.lastEnd = due
		if !c.due.IsZero() {
			c.due = due
		}
	}
	if ctx.Err() != nil || c.hasEnough() {
		c.dropConn()
		return false
	}
	return true
}

func (c *caller) thinkingSince() time.Time {
	switch {
	case !c.due.IsZero():
		return c.due
	case !c.lastEnd.IsZero():
		return c.lastEnd
	}
	return time.Now()
}

func (r *runner) isPastDuration(at time.Time) bool {
	return r.Duration > 0 && at.Sub(r.origin) >= r.Duration
}

// waitOutDuration keeps the stream, which would otherwise begin a new session in the middle of this one's think time.
func (c *caller) waitOutDuration(ctx context.Context) {
	c.dropConn()
	if !sleepUntil(ctx, c.origin.Add(c.Duration)) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.Wall = max(c.totals.Wall, c.Duration)
}

// noteThinking counts think time as part of the load that was asked for, and so not as the client's idleness.
func (r *runner) noteThinking(delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.totals.Busy += delay
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
