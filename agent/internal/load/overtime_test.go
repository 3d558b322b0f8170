package load

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// sendLog notes when each request is sent, in milliseconds.
type sendLog struct {
	fakeTransport
	began time.Time
	mu    sync.Mutex
	sent  []int64
}

func (l *sendLog) Connect(ctx context.Context, replica int) Conn {
	return waitingConn(func(request stream.Request, row *pb.Row) (time.Time, stream.Reply) {
		if ctx.Err() == nil {
			l.mu.Lock()
			l.sent = append(l.sent, time.Since(l.began).Milliseconds())
			l.mu.Unlock()
		}
		return l.fakeTransport.Connect(ctx, replica).Send(request, row)
	})
}

func TestOvertimeKeepsUpTheLoadWithoutADip(t *testing.T) {
	for name, c := range map[string]struct {
		measured Phase
		// overtime is the case that the overtime sends, and want holds the times of all sends in the first 55 ms.
		overtime string
		want     []int64
	}{
		"a stream is taken over while another goes on": {
			Phase{Cases: casesOf("a b"), Count: 2, Streams: 2}, "a", []int64{0, 0, 10, 20, 30, 30, 40, 40, 50, 50},
		},
		"a session keeps its stream while it thinks": {
			Phase{
				Cases: casesOf("a b"), Count: 2, Streams: 2,
				Next: script(map[string]*plugins.Request{"c1": after(time.Hour)}),
			},
			"c", []int64{0, 0, 10, 30},
		},
		"rounds end first": {
			Phase{Cases: casesOf("a b"), Count: 2, Streams: 2, Rounds: true}, "b", []int64{0, 0, 30, 30},
		},
		"arrivals repeat": {
			Phase{Cases: casesOf("a"), Count: 2, Arrivals: []time.Duration{0, 12 * ms}}, "a", []int64{10, 22, 34, 46},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 55*ms)
			defer cancel()
			log := &sendLog{began: time.Now()}
			measured := c.measured
			measured.Lanes = []string{"l"}
			measured.Transport = log
			measured.Encode = func(*plugins.Request, int, int) engine.Encoded { return engine.Encoded{} }
			measured.Done = func(Result) {}
			double := measured
			double.Cases = casesOf(c.overtime)
			o := NewOvertime(&measured, &double)
			var both sync.WaitGroup
			both.Go(func() { Equal(t, "why it ended", o.Run(ctx), context.DeadlineExceeded) })
			_, err := measured.Run(ctx)
			Must(t, err)
			o.TakeOver()
			both.Wait()
			if !slices.Equal(log.sent, c.want) {
				t.Errorf("%s: sent at %v, want %v", name, log.sent, c.want)
			}
		})
	}
}
