package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	"github.com/orchestrator/orchestrator/agent/internal/stream"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const ms = time.Millisecond

// fakeTransport answers case a in 10 ms, b in 30 ms and c in 10 ms, or fails all at once.
type fakeTransport struct {
	connect time.Duration
	failure pb.Cause
	lent    atomic.Int32
}

type fakeConn struct {
	*fakeTransport
	stopped <-chan struct{}
}

func (f *fakeTransport) Connect(ctx context.Context, _ int) Conn {
	time.Sleep(f.connect)
	f.lent.Add(1)
	return fakeConn{fakeTransport: f, stopped: ctx.Done()}
}

func (c fakeConn) Close() { c.lent.Add(-1) }

func (c fakeConn) Send(_ stream.Request, row *pb.Row) (time.Time, stream.Reply) {
	defer c.Close()
	sent := time.Now()
	row.Cause = c.failure
	if c.failure == pb.Cause_CAUSE_UNSPECIFIED {
		select {
		case <-time.After(map[byte]time.Duration{'a': 10 * ms, 'b': 30 * ms, 'c': 10 * ms}[row.CaseId[0]]):
			row.Ok = true
		case <-c.stopped:
			row.Cause = pb.Cause_CAUSE_CONNECTION
		}
	}
	row.EndUs = time.Since(sent).Microseconds()
	return sent, stream.Reply{Answer: &plugins.Answer{}}
}

func casesOf(ids string) []casefile.Case {
	var listed []*plugins.Case
	for id := range strings.FieldsSeq(ids) {
		listed = append(listed, &plugins.Case{Id: id, Request: &plugins.Request{}, Conversation: id == "c"})
	}
	return stored(listed...)
}

// stored takes cases that are small enough to stay in memory.
func stored(listed ...*plugins.Case) (kept []casefile.Case) {
	var file casefile.File
	for _, c := range listed {
		added, err := file.Add(c)
		if err != nil {
			panic(err)
		}
		kept = append(kept, added)
	}
	return kept
}

// run describes each row as lane, case and turn @ its start in ms, + its lateness, and ! if that is the cap's.
func run(ctx context.Context, t *testing.T, p Phase, transport *fakeTransport) (string, Totals, error) {
	var mu sync.Mutex
	var rows []string
	p.Transport = transport
	p.Encode = func(*plugins.Request, int, int) engine.Encoded { return engine.Encoded{} }
	p.Done = func(result Result) {
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, describe(result.Row))
	}
	if p.Lanes == nil {
		p.Lanes = []string{""}
	}
	totals, err := p.Run(ctx)
	Equal(t, "connections not given back", transport.lent.Load(), 0)
	slices.Sort(rows)
	return strings.Join(rows, " "), totals, err
}

func describe(row *pb.Row) string {
	laterTurns := strings.Repeat("'", int(row.Turn-1))
	description := fmt.Sprintf("%s%s%s@%d", row.Lane, row.CaseId, laterTurns, row.StartUs/1000)
	if row.GetLatenessUs() > 0 {
		description += fmt.Sprintf("+%d", row.GetLatenessUs()/1000)
	}
	if row.Capped {
		description += "!"
	}
	return description
}

func twoTurns(_ context.Context, exchange *plugins.Exchange) (*plugins.Request, error) {
	if exchange.Turn == 2 {
		return nil, nil
	}
	time.Sleep(5 * ms)
	return &plugins.Request{}, nil
}

func TestWhenRequestsAreSent(t *testing.T) {
	for name, c := range map[string]struct {
		phase   Phase
		connect time.Duration
		rows    string
		totals  Totals
	}{
		"a closed loop refills each stream": {
			Phase{Cases: casesOf("a b"), Count: 3, Streams: 2}, 0,
			"a#2@10 a@0 b@0", Totals{Wall: 30 * ms, PeakInFlight: 2, Busy: 50 * ms},
		},
		"the clock stands still during the turns of others": {
			Phase{Cases: casesOf("a"), Duration: 25 * ms, Streams: 1, AwaitTurn: func(int) { time.Sleep(time.Hour) }},
			0, "a#2@10 a#3@20 a@0", Totals{Wall: 30 * ms, PeakInFlight: 1, Busy: 30 * ms},
		},
		"a round waits for its slowest": {
			Phase{Cases: casesOf("a b"), Count: 4, Streams: 2, Rounds: true}, 0,
			"a#2@30 a@0 b#2@30 b@0", Totals{Wall: 60 * ms, PeakInFlight: 2, Busy: 80 * ms},
		},
		"a duration lets the last request finish": {
			Phase{Cases: casesOf("a"), Duration: 25 * ms, Streams: 1}, 0,
			"a#2@10 a#3@20 a@0", Totals{Wall: 30 * ms, PeakInFlight: 1, Busy: 30 * ms},
		},
		"connecting is idle time": {
			Phase{Cases: casesOf("a"), Count: 2, Streams: 1}, 4 * ms,
			"a#2@14 a@0", Totals{Wall: 24 * ms, PeakInFlight: 1, Idle: 4 * ms, Busy: 20 * ms},
		},
		"so is the workload's time between turns": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: twoTurns}, 0,
			"c'@15 c@0", Totals{Wall: 25 * ms, PeakInFlight: 1, Idle: 5 * ms, Busy: 20 * ms},
		},
		"a replay follows at once": {
			Phase{Cases: casesOf("a"), Count: 1, Streams: 1, Lanes: []string{"1", "2"}}, 0,
			"1a@0 2a@10", Totals{Wall: 20 * ms, PeakInFlight: 1, Busy: 20 * ms},
		},
		"an open loop waits for no answer, and connects ahead": {
			Phase{Cases: casesOf("b a"), Arrivals: []time.Duration{0, 5 * ms}}, 50 * ms,
			"a@5 b@0", Totals{Wall: 30 * ms, PeakInFlight: 2, Busy: 40 * ms},
		},
		"a wait for the cap is lateness": {
			Phase{Cases: casesOf("b a"), Arrivals: []time.Duration{0, 5 * ms}, MaxInFlight: 1, Duration: 99 * ms}, 0,
			"a@30+25! b@0", Totals{Wall: 99 * ms, PeakInFlight: 1, Busy: 40 * ms},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			rows, totals, err := run(t.Context(), t, c.phase, &fakeTransport{connect: c.connect})
			Must(t, err)
			Equal(t, name+": rows", rows, c.rows)
			Equal(t, name+": totals", totals, c.totals)
		})
	}
}

func TestATimedPhaseDoesNotSpinOnRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		phase := Phase{Cases: casesOf("a"), Duration: 50 * ms, Streams: 1}
		rows, _, err := run(t.Context(), t, phase, &fakeTransport{failure: pb.Cause_CAUSE_REJECTED})
		Must(t, err)
		Equal(t, "rows", rows, "a#2@20 a#3@40 a@0")
	})
}

func TestAStoppedPhaseKeepsNoRowThatItCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 15*ms)
		defer cancel()
		rows, _, err := run(ctx, t, Phase{Cases: casesOf("a b"), Count: 9, Streams: 1}, &fakeTransport{})
		Equal(t, "rows", rows, "a@0")
		Equal(t, "error", err, context.DeadlineExceeded)
	})
	for cause, want := range map[pb.Cause]bool{
		pb.Cause_CAUSE_CONNECTION: true, pb.Cause_CAUSE_BAD_STREAM: true, pb.Cause_CAUSE_TIMEOUT: true,
		pb.Cause_CAUSE_SERVER_ERROR: false, pb.Cause_CAUSE_REJECTED: false,
	} {
		Equal(t, cause.String()+" after a stop is cut off", cutOff(&pb.Row{Cause: cause}, true), want)
		Equal(t, cause.String()+" before it is cut off", cutOff(&pb.Row{Cause: cause}, false), false)
	}
}

func TestAWorkloadsFailureEndsThePhase(t *testing.T) {
	for says, next := range map[string]func(context.Context, *plugins.Exchange) (*plugins.Request, error){
		"broken": func(context.Context, *plugins.Exchange) (*plugins.Request, error) {
			return nil, errors.New("broken")
		},
		"past the limit of 1000 turns": func(context.Context, *plugins.Exchange) (*plugins.Request, error) {
			return &plugins.Request{}, nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			phase := Phase{Cases: casesOf("c a"), Count: 2, Streams: 1, Next: next}
			rows, _, err := run(t.Context(), t, phase, &fakeTransport{})
			Says(t, fmt.Sprint(err), says)
			Omits(t, rows, "a@")
		})
	}
}
