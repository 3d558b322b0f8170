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
	release, started := make(chan struct{}), 0
	for ; started < r.Streams && ctx.Err() == nil; started++ {
		first, ok := <-r.jobs
		if !ok {
			break
		}
		connected.Add(1)
		streams.Go(func() {
			c := &caller{runner: r, round: round, conn: r.Client.Connect(ctx)}
			connected.Done()
			<-release
			if time.Since(c.conn.Opened) > maxConnectionAge {
				c.conn.Close()
				c.conn = nil
			}
			for j, more := first, true; more; j, more = c.nextJob(ctx) {
				c.play(ctx, j)
			}
		})
	}
	connected.Wait()
	if r.origin.IsZero() {
		r.origin = time.Now()
	}
	close(release)
	streams.Wait()
	return started > 0
}

func (c *caller) nextJob(ctx context.Context) (job, bool) {
	if c.failed && c.Count == 0 {
		time.Sleep(failurePause)
	}
	if c.Rounds || ctx.Err() != nil || c.Duration > 0 && time.Since(c.origin) >= c.Duration {
		return job{}, false
	}
	j, ok := <-c.jobs
	return j, ok
}
