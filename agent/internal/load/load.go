// Package load sends the requests of one phase. Encoding, connecting and calls to the workload all happen outside a
// request's clock; what they cost the load is recorded as lateness or as idle time.
package load

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	"github.com/orchestrator/orchestrator/internal/workload"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxTurns = 1000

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
	Cases []*plugins.Case
	// Count is how many cases to send, going round them as needed. Zero leaves it to Duration.
	Count    int
	Duration time.Duration

	// Streams makes a closed loop, in rounds if Rounds is set. Otherwise Arrivals gives each case's time.
	Streams     int
	Rounds      bool
	Arrivals    []time.Duration
	MaxInFlight int

	// Lanes names the lane of each sending of a case: one, or two for a replay.
	Lanes  []string
	Client *stream.Client
	// Encode is told how often the cases have gone round.
	Encode func(request *plugins.Request, cycle int) engine.Encoded
	Next   func(context.Context, *plugins.Exchange) (*plugins.Request, error)
	// Done takes each result. The stream waits for it.
	Done func(Result)
}

// Totals describes a phase that has run.
type Totals struct {
	Wall         time.Duration
	PeakInFlight int
	// Idle is the time that a closed loop's streams spent between requests, and Busy the time in them.
	Idle, Busy time.Duration
}

// job is one case, encoded ahead of its turn.
type job struct {
	index, cycle int
	c            *plugins.Case
	opening      engine.Encoded
}

// runner is a phase in progress.
type runner struct {
	*Phase
	fail   context.CancelCauseFunc
	jobs   chan job
	origin time.Time

	mu       sync.Mutex
	inFlight int
	totals   Totals
}

// Run sends the phase. Its error is that of ctx or of Next; a request's own failure is in its row.
func (p *Phase) Run(ctx context.Context) (Totals, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &runner{Phase: p, fail: fail, jobs: make(chan job, min(max(p.Streams, 16), 1024))}
	go r.prepare(ctx)
	switch {
	case p.Streams == 0:
		r.openLoop(ctx)
	case p.Rounds:
		for round := 1; r.wave(ctx, round); round++ {
		}
	default:
		r.wave(ctx, 0)
	}
	return r.totals, context.Cause(ctx)
}

func (r *runner) prepare(ctx context.Context) {
	defer close(r.jobs)
	count := r.Count
	if r.Streams == 0 {
		count = len(r.Arrivals)
	} else if count == 0 {
		count = workload.MaxCases
	}
	for i := range count {
		c, cycle := r.Cases[i%len(r.Cases)], i/len(r.Cases)
		select {
		case r.jobs <- job{index: i, cycle: cycle, c: c, opening: r.Encode(c.Request, cycle)}:
		case <-ctx.Done():
			return
		}
	}
}

// caller sends cases one after another.
type caller struct {
	*runner
	// conn is open already for the next request, or nil.
	conn  *stream.Conn
	round int
	// due is the scheduled time of the next request, in an open loop.
	due    time.Time
	capped bool
	// lastEnd is when the previous response ended.
	lastEnd time.Time
	failed  bool
}

// play sends a case to its last turn, once for each lane.
func (c *caller) play(ctx context.Context, j job) {
	id := j.c.Id
	if j.cycle > 0 {
		id += "#" + strconv.Itoa(j.cycle+1)
	}
	for _, lane := range c.Lanes {
		request, encoded := j.c.Request, j.opening
		for turn := uint32(1); request != nil; turn++ {
			if turn > 1 {
				encoded = c.Encode(request, j.cycle)
			}
			row := &pb.Row{
				Lane: lane, Phase: c.Name, CaseId: id, Turn: turn, Category: j.c.Category, Round: uint32(c.round),
				RequestSha256: encoded.SHA256, AskedPromptTokens: request.PromptTokens, AskedCompletionTokens: encoded.FixedOutput,
				MaxTokens: encoded.MaxTokens,
			}
			exchange := &plugins.Exchange{Case: j.c, Turn: turn, Request: request, Answer: c.send(ctx, encoded.Request, row)}
			if cutOff(row, ctx.Err() != nil) {
				return
			}
			if request = nil; row.Ok && j.c.Conversation {
				request = c.nextTurn(ctx, exchange)
			}
			c.Done(Result{Row: row, Exchange: exchange, Last: request == nil})
		}
	}
}

// cutOff reports whether a request failed because the phase was stopped, and so says nothing about the server. An
// error that the server itself sent is its own.
func cutOff(row *pb.Row, stopped bool) bool {
	answered := row.Ok || row.Cause == pb.Cause_CAUSE_SERVER_ERROR || row.Cause == pb.Cause_CAUSE_REJECTED
	return stopped && !answered
}

func (c *caller) nextTurn(ctx context.Context, exchange *plugins.Exchange) *plugins.Request {
	request, err := c.Next(ctx, exchange)
	if request != nil && exchange.Turn == maxTurns {
		err = fmt.Errorf("conversation %s is past the limit of %d turns", exchange.Case.Id, maxTurns)
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	return request
}

func (c *caller) send(ctx context.Context, request stream.Request, row *pb.Row) *plugins.Answer {
	conn := c.conn
	if c.conn = nil; conn == nil {
		conn = c.Client.Connect(ctx)
	}
	c.mu.Lock()
	c.inFlight++
	c.totals.PeakInFlight = max(c.totals.PeakInFlight, c.inFlight)
	c.mu.Unlock()

	sent, reply := conn.Send(request, row)

	took := time.Duration(row.EndUs) * time.Microsecond
	row.StartUs = max(0, sent.Sub(c.origin).Microseconds())
	if !c.due.IsZero() {
		row.LatenessUs, row.Capped = new(max(0, sent.Sub(c.due).Microseconds())), c.capped
	}
	c.mu.Lock()
	c.inFlight--
	c.totals.Busy += took
	if !c.lastEnd.IsZero() {
		c.totals.Idle += sent.Sub(c.lastEnd)
	}
	c.totals.Wall = max(c.totals.Wall, sent.Add(took).Sub(c.origin))
	c.mu.Unlock()
	c.due, c.lastEnd, c.failed = time.Time{}, sent.Add(took), !row.Ok
	return reply.Answer
}
