package load

import (
	"context"
	"fmt"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/stream"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// StretchedArrivals gives one sequence for a seed, stretched so that its own mean rate is the one asked for. Left to
// chance, that of 256 Poisson arrivals is off by 6%, and a capacity would be off by as much.
func StretchedArrivals(seed uint64, rate, cv float64, count int) []time.Duration {
	times := Arrivals(seed, 1, cv, count+1, 0)
	stretch := float64(count) / rate / max(times[count].Seconds(), 1e-6)
	for i := range times {
		times[i] = time.Duration(float64(times[i]) * stretch).Round(time.Microsecond)
	}
	return times[:count]
}

// Impatient is a transport that gives a request up before the arm's own timeout.
type Impatient struct {
	Transport
	// Patience says how long to wait for a request with that limit on its tokens, if anything does.
	Patience func(maxTokens uint32) (wait time.Duration, bounded bool)
}

// Connect implements Transport.
func (t Impatient) Connect(ctx context.Context, replica int) Conn {
	ctx, giveUp := context.WithCancel(ctx)
	return &impatientConn{conn: t.Transport.Connect(ctx, replica), transport: t, giveUp: giveUp}
}

type impatientConn struct {
	conn      Conn
	transport Impatient
	giveUp    context.CancelFunc
}

func (c *impatientConn) Close() {
	c.conn.Close()
	c.giveUp()
}

func (c *impatientConn) Send(request stream.Request, row *pb.Row) (time.Time, stream.Reply) {
	defer c.giveUp()
	wait, bounded := c.transport.Patience(row.MaxTokens)
	if !bounded {
		return c.conn.Send(request, row)
	}
	timer := time.AfterFunc(wait, c.giveUp)
	sent, reply := c.conn.Send(request, row)
	if gaveUp := !timer.Stop(); gaveUp && !row.Ok {
		row.Cause = pb.Cause_CAUSE_TIMEOUT
		row.Error = fmt.Sprintf("the search gave it up after %s", wait.Round(time.Second))
	}
	return sent, reply
}
