package load

import (
	"context"
	"sync"
	"time"
)

const (
	// maxConnectionAge is well under the five seconds after which most servers close an idle connection.
	maxConnectionAge = 2 * time.Second
	// failurePause keeps a timed phase from spinning on a server that refuses at once.
	failurePause = 20 * time.Millisecond
)

// wave connects every stream, then releases them together. In a round each sends one case; otherwise they go on until
// the phase is over. It reports whether there was anything to send.
func (r *runner) wave(ctx context.Context, round int) bool {
	var connected, streams sync.WaitGroup
	release := make(chan struct{})
	started := 0
	for started < r.Streams && ctx.Err() == nil {
		first, ok := <-r.jobs
		if !ok {
			break
		}
		started++
		connected.Add(1)
		streams.Go(func() {
			c := &caller{runner: r, round: round, conn: r.Transport.Connect(ctx, first.replica)}
			opened := time.Now()
			connected.Done()
			<-release
			if time.Since(opened) > maxConnectionAge {
				c.conn.Close()
				c.conn = nil
			}
			c.playFrom(ctx, first)
			if r.StreamEnded != nil && !r.Rounds {
				r.StreamEnded()
			}
		})
	}
	connected.Wait()
	if r.origin.IsZero() {
		r.setOrigin(time.Now())
	}
	close(release)
	streams.Wait()
	return started > 0
}

// playFrom sends one case after another until the stream's part is over.
func (c *caller) playFrom(ctx context.Context, next job) {
	for {
		c.awaitTurn(next)
		c.play(ctx, next)
		if c.lastFailed && c.Count == 0 {
			time.Sleep(failurePause)
			// The pause is no sign of a slow client.
			c.lastEnd = time.Time{}
		}
		timeIsUp := c.Duration > 0 && time.Since(c.origin) >= c.Duration
		if c.Rounds || timeIsUp || ctx.Err() != nil {
			return
		}
		var more bool
		next, more = <-c.jobs
		if !more || c.hasEnough() {
			return
		}
	}
}

// awaitTurn takes the wait out of the phase's times.
func (c *caller) awaitTurn(next job) {
	if c.AwaitTurn == nil {
		return
	}
	if c.conn != nil {
		// A server would give up on it, or keep a thread polling it.
		c.conn.Close()
		c.conn = nil
	}
	began := time.Now()
	c.progress.pause()
	c.AwaitTurn(next.index)
	waited := time.Since(began)
	c.setOrigin(c.origin.Add(waited))
	if !c.lastEnd.IsZero() {
		c.lastEnd = c.lastEnd.Add(waited)
	}
}
