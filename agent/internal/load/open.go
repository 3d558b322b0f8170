package load

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/orchestrator/orchestrator/internal/workload"
)

const (
	// connectAhead is how long before its arrival a request's connection is opened, besides what opening takes.
	connectAhead = 10 * time.Millisecond
	// openStreamLimit protects the agent where the plan sets no cap. Waiting for it shows as lateness.
	openStreamLimit = 16_384
)

// Arrivals returns the times of count arrivals, or if count is zero of all within the duration. cv is the standard
// deviation of the gaps over their mean.
func Arrivals(seed uint64, rate, cv float64, count int, duration time.Duration) []time.Duration {
	gap := func() float64 { return 1 / rate }
	if cv > 0 {
		shape := 1 / (cv * cv)
		gap = distuv.Gamma{Alpha: shape, Beta: shape * rate, Src: rand.NewPCG(seed, 1)}.Rand
	}
	var times []time.Duration
	for seconds := 0.0; len(times) < cmp.Or(count, workload.MaxCases); seconds += gap() {
		at := time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
		if count == 0 && at >= duration {
			break
		}
		times = append(times, at)
	}
	return times
}

// openLoop starts each case at its time, whatever became of the earlier ones.
func (r *runner) openLoop(ctx context.Context) {
	var requests sync.WaitGroup
	dialer := &timedDialer{Transport: r.Transport}
	dialer.Connect(ctx, 0).Close()
	slots := make(chan struct{}, cmp.Or(r.MaxInFlight, openStreamLimit))
	var capHeldUntil time.Time
	for j := range r.jobs {
		if r.origin.IsZero() {
			r.setOrigin(time.Now().Add(dialer.lead()))
		}
		due := r.origin.Add(r.Arrivals[j.index])
		if !sleepUntil(ctx, due.Add(-dialer.lead())) || r.hasEnough() {
			break
		}
		select {
		case slots <- struct{}{}:
		default:
			slots <- struct{}{}
			capHeldUntil = time.Now()
		}
		c := &caller{runner: r, due: due, capped: r.MaxInFlight > 0 && capHeldUntil.After(due)}
		requests.Go(func() {
			defer func() { <-slots }()
			c.conn = dialer.Connect(ctx, j.replica)
			sleepUntil(ctx, due)
			c.play(ctx, j)
		})
	}
	requests.Wait()
	r.totals.Wall = max(r.totals.Wall, r.Duration)
}

// timedDialer remembers how long the latest connection took to open.
type timedDialer struct {
	Transport
	took atomic.Int64
}

func (d *timedDialer) Connect(ctx context.Context, replica int) Conn {
	began := time.Now()
	conn := d.Transport.Connect(ctx, replica)
	d.took.Store(int64(time.Since(began)))
	return conn
}

// lead is how long before its arrival a request should begin to connect.
func (d *timedDialer) lead() time.Duration {
	return min(connectAhead+2*time.Duration(d.took.Load()), time.Second)
}

// sleepUntil reports whether ctx is still live.
func sleepUntil(ctx context.Context, at time.Time) bool {
	if wait := time.Until(at); wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return ctx.Err() == nil
}
