// Package load sends the requests of one phase. Encoding, connecting and calls to the workload all happen outside a
// request's clock; what they cost the load is recorded as lateness or as idle time.
package load

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// aheadBytes bounds the memory of the jobs that wait for a stream.
	aheadBytes = 24 << 20
	// leastJobBytes allows for the headers and fields of a small case.
	leastJobBytes = 1 << 10
)

// Result is one attempted request.
type Result struct {
	Row      *pb.Row
	Exchange *plugins.Exchange
	// Last is set on the request that ends its case.
	Last bool
}

// Phase is one pass of a lane.
type Phase struct {
	Name  string
	Cases []casefile.Case
	// Count is how many cases to send, going round them as needed. Zero leaves it to Duration.
	Count    int
	Duration time.Duration
	Order    Order

	// Streams makes a closed loop, in rounds if Rounds is set. Otherwise Arrivals gives each case's time.
	Streams     int
	Rounds      bool
	Arrivals    []time.Duration
	MaxInFlight int

	// Lanes names the lane of each sending of a case: one, or two for a replay.
	Lanes []string
	// Replicas names the servers that take the cases in turn, if there are several. All of a case goes to one.
	Replicas  []string
	Transport Transport
	// Encode is told how often the cases have gone round.
	Encode func(request *plugins.Request, cycle, replica int) engine.Encoded
	Next   func(context.Context, *plugins.Exchange) (*plugins.Request, error)
	// Done takes each result. The stream waits for it.
	Done func(Result)
	// Enough, if set, is asked before each further case. Once it holds, those in flight end and no more are sent.
	Enough func() bool
	// StreamEnded, if set, is called when one of a closed loop without rounds has sent all that it will.
	StreamEnded func()
	// AwaitTurn, if set, is called before each case of a lone stream. The phase's clock stands still meanwhile.
	AwaitTurn func(index int)

	Sessions Sessions

	// Progress, if set, is kept up to date.
	Progress *Progress
}

// Totals describes a phase that has run.
type Totals struct {
	Wall         time.Duration
	PeakInFlight int
	// Idle is the time that a closed loop's streams spent between requests, and Busy that in them or in think time.
	Idle, Busy time.Duration
}

// job is one case, encoded ahead of its turn.
type job struct {
	index, cycle, replica int
	stored                casefile.Case
	// testCase and opening are filled in by prepare.
	testCase *plugins.Case
	opening  engine.Encoded
}

// runner is a phase in progress.
type runner struct {
	*Phase
	fail     context.CancelCauseFunc
	jobs     chan job
	origin   time.Time
	progress *Progress

	mu     sync.Mutex
	totals Totals
}

// Run sends the phase. Its error is that of ctx or of Next; a request's own failure is in its row.
func (p *Phase) Run(ctx context.Context) (Totals, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &runner{Phase: p, fail: fail, jobs: make(chan job, p.jobsAhead()), progress: cmp.Or(p.Progress, &Progress{})}
	go r.prepare(ctx)
	switch {
	case p.Streams == 0:
		r.openLoop(ctx)
	case p.Rounds:
		round := 1
		for r.wave(ctx, round) {
			round++
		}
	default:
		r.wave(ctx, 0)
	}
	return r.totals, context.Cause(ctx)
}

func (p *Phase) hasEnough() bool { return p.Enough != nil && p.Enough() }

// jobCount is the most cases that the phase can send.
func (p *Phase) jobCount() int {
	if p.Streams == 0 {
		return len(p.Arrivals)
	}
	return cmp.Or(p.Count, workload.MaxCases)
}

// jobsAhead is one for each stream, since all may end at once, but no more than fit in aheadBytes.
func (p *Phase) jobsAhead() int {
	largest := leastJobBytes
	for _, c := range p.Cases {
		largest = max(largest, c.Size())
	}
	// A job holds its case twice: as it is, and encoded.
	fitting := max(1, aheadBytes/(2*largest))
	return min(max(p.Streams, 16), fitting)
}

// prepare reads and encodes the cases ahead of the streams.
func (r *runner) prepare(ctx context.Context) {
	defer close(r.jobs)
	for next := range r.inOrder() {
		loaded, err := next.stored.Load()
		if err != nil {
			r.fail(err)
			return
		}
		next.testCase = loaded
		next.replica = next.index % max(1, len(r.Replicas))
		next.opening = r.encodeTurn(next, "", next.testCase.Request)
		select {
		case r.jobs <- next:
		case <-ctx.Done():
			return
		}
	}
}

func (r *runner) setOrigin(origin time.Time) {
	r.origin = origin
	r.progress.runFrom(origin)
}

func (r *runner) noteSend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	inFlight := int(r.progress.InFlight.Add(1))
	r.totals.PeakInFlight = max(r.totals.PeakInFlight, inFlight)
}

// noteEnd takes the end of the stream's previous request too, which is zero for its first.
func (r *runner) noteEnd(previousEnd, sent, ended time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress.InFlight.Add(-1)
	r.totals.Busy += ended.Sub(sent)
	if !previousEnd.IsZero() {
		r.totals.Idle += sent.Sub(previousEnd)
	}
	r.totals.Wall = max(r.totals.Wall, ended.Sub(r.origin))
}
