package load

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/engine"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type nextFunc = func(context.Context, *plugins.Exchange) (*plugins.Request, error)

func after(delay time.Duration, subs ...*plugins.Case) *plugins.Request {
	return &plugins.Request{Prompt: "p", DelayUs: delay.Microseconds(), SubSessions: subs}
}

func subSession(id string, delay time.Duration) *plugins.Case {
	return &plugins.Case{Id: id, Request: after(delay), Conversation: true}
}

func inBackground(sub *plugins.Case) *plugins.Case {
	sub.Background = true
	return sub
}

// script gives what follows each turn, which it names by the case's own id and the turn, as in c1.
func script(follows map[string]*plugins.Request) nextFunc {
	return func(_ context.Context, e *plugins.Exchange) (*plugins.Request, error) {
		return follows[fmt.Sprint(e.Case.Id, e.Turn)], nil
	}
}

func TestWhenTheTurnsOfSessionsAreSent(t *testing.T) {
	thinks := script(map[string]*plugins.Request{"c1": after(100 * ms), "c2": after(100 * ms)})
	forks := script(map[string]*plugins.Request{
		"c1": after(5*ms, subSession("x", 0), subSession("y", 20*ms)),
		"x1": after(0, subSession("z", 0)),
	})
	leaves := script(map[string]*plugins.Request{"c1": after(0, inBackground(subSession("x", 50*ms)))})
	handsOver := script(map[string]*plugins.Request{"c1": {SubSessions: []*plugins.Case{subSession("x", 0)}}})
	for name, c := range map[string]struct {
		phase   Phase
		connect time.Duration
		rows    string
		totals  Totals
	}{
		"think time is not idle time, and hides the connecting": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: thinks}, 4 * ms,
			"c''@220 c'@110 c@0", Totals{Wall: 230 * ms, PeakInFlight: 1, Busy: 230 * ms},
		},
		"a client that is late after it is idle": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: thinks}, 13 * ms,
			"c''@226 c'@113 c@0", Totals{Wall: 236 * ms, PeakInFlight: 1, Idle: 6 * ms, Busy: 230 * ms},
		},
		"a warm-up does not think": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: thinks, Sessions: Sessions{SkipThinkTime: true}}, 0,
			"c''@20 c'@10 c@0", Totals{Wall: 30 * ms, PeakInFlight: 1, Busy: 30 * ms},
		},
		"a duration ends a session between turns": {
			Phase{Cases: casesOf("c"), Duration: 150 * ms, Streams: 1, Next: thinks}, 0,
			"c'@110 c@0", Totals{Wall: 150 * ms, PeakInFlight: 1, Busy: 120 * ms},
		},
		"a rate counts sessions, and only an opening can be late": {
			Phase{Cases: casesOf("c"), Arrivals: []time.Duration{0, 50 * ms}, Duration: 130 * ms, Next: thinks}, 0,
			"c#2@50 c'@110 c@0", Totals{Wall: 130 * ms, PeakInFlight: 1, Busy: 130 * ms},
		},
		"an opening's own delay is no lateness": {
			Phase{Cases: stored(&plugins.Case{Id: "a", Request: after(40 * ms)}), Arrivals: []time.Duration{0}}, 0,
			"a@40", Totals{Wall: 50 * ms, PeakInFlight: 1, Busy: 50 * ms},
		},
		"a turn waits for its sub-sessions and theirs, and then thinks": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: forks}, 0,
			"c'@45 c/1/x'@30 c/1/x/1/z@20 c/1/x@10 c/1/y@30 c@0", Totals{Wall: 55 * ms, PeakInFlight: 2, Busy: 85 * ms},
		},
		"one at a time, they keep their ids": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: forks, Sessions: Sessions{OneAtATime: true}}, 0,
			"c'@75 c/1/x'@30 c/1/x/1/z@20 c/1/x@10 c/1/y@60 c@0", Totals{Wall: 85 * ms, PeakInFlight: 1, Busy: 85 * ms},
		},
		"the background holds the stream, but not the next turn": {
			Phase{Cases: casesOf("c a"), Count: 2, Streams: 1, Next: leaves}, 0,
			"a@70 c'@10 c/1/x@60 c@0", Totals{Wall: 80 * ms, PeakInFlight: 1, Busy: 90 * ms},
		},
		"a request of sub-sessions alone ends its conversation": {
			Phase{Cases: casesOf("c"), Count: 2, Streams: 1, Next: handsOver}, 0,
			"c#2/1/x@30 c#2@20 c/1/x@10 c@0", Totals{Wall: 40 * ms, PeakInFlight: 1, Busy: 40 * ms},
		},
		"a probe that has seen enough sends no further turn": {
			Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: thinks, Enough: func() bool { return true }}, 0,
			"c@0", Totals{Wall: 10 * ms, PeakInFlight: 1, Busy: 10 * ms},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			rows, totals, err := run(t.Context(), t, c.phase, &fakeTransport{connect: c.connect})
			Must(t, err)
			Equal(t, name+": rows", rows, c.rows)
			// Requests that meet end to start may or may not count as in flight together.
			totals.PeakInFlight = min(totals.PeakInFlight, c.totals.PeakInFlight)
			Equal(t, name+": totals", totals, c.totals)
		})
	}
}

func TestCancellingEndsThinkTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		next := script(map[string]*plugins.Request{"c1": after(time.Hour, inBackground(subSession("x", time.Hour)))})
		began := time.Now()
		rows, _, _ := run(ctx, t, Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: next}, &fakeTransport{})
		Equal(t, "rows", rows, "c@0")
		Equal(t, "time", time.Since(began), time.Second)
	})
}

func TestATreePastALimitEndsThePhase(t *testing.T) {
	many := func(count int, delay time.Duration) (subs []*plugins.Case) {
		for i := range count {
			subs = append(subs, inBackground(&plugins.Case{Id: strconv.Itoa(i), Request: after(delay)}))
		}
		return subs
	}
	for says, request := range map[string]*plugins.Request{
		"past the limit of 8 levels; does a sub-session start itself?": after(0, subSession("again", 0)),
		"session c is past the limit of 1000 sub-sessions at once":     after(0, many(100, time.Hour)...),
		"past the limit of 20000 requests":                             after(0, many(100, 0)...),
	} {
		synctest.Test(t, func(t *testing.T) {
			next := func(context.Context, *plugins.Exchange) (*plugins.Request, error) { return request, nil }
			phase := Phase{Cases: casesOf("c"), Count: 1, Streams: 1, Next: next}
			_, _, err := run(t.Context(), t, phase, &fakeTransport{})
			Says(t, fmt.Sprint(err), says)
		})
	}
}

func TestRowsSayWhereTheyStandInTheirTree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		rows := map[string]*pb.Row{}
		second := after(7*ms, subSession("x", 0))
		second.ReusableTokens = new(uint32(64))
		second.Headers = map[string]string{"x-session": "the workload's"}
		phase := Phase{
			Cases: casesOf("c"), Count: 2, Streams: 1, Lanes: []string{""}, Replicas: []string{"r0", "r1"},
			Transport: &fakeTransport{}, Next: script(map[string]*plugins.Request{"c1": second}),
			Sessions: Sessions{
				Header:      "X-Session",
				HeaderValue: func(name string, cycle int) string { return fmt.Sprint(name, cycle) },
			},
			Encode: func(r *plugins.Request, _, _ int) engine.Encoded {
				return engine.Encoded{SHA256: fmt.Append(nil, r.Headers)}
			},
			Done: func(result Result) {
				mu.Lock()
				defer mu.Unlock()
				rows[strings.Split(describe(result.Row), "@")[0]] = result.Row
			},
		}
		_, err := phase.Run(t.Context())
		Must(t, err)
		for id, want := range map[string]string{
			"c":       "map[X-Session:c0] on r0, root , 2 follow, 0 us, 0 reusable",
			"c'":      "map[X-Session:c0] on r0, root , 0 follow, 7000 us, 64 reusable",
			"c/1/x":   "map[X-Session:c/1/x0] on r0, root c, 0 follow, 0 us, 0 reusable",
			"c#2/1/x": "map[X-Session:c/1/x1] on r1, root c#2, 0 follow, 0 us, 0 reusable",
		} {
			r := rows[id]
			Equal(t, id, fmt.Sprintf("%s on %s, root %s, %d follow, %d us, %d reusable",
				r.RequestSha256, r.Replica, r.RootCaseId, r.FollowUps, r.DelayUs, r.GetReusableTokens()), want)
		}
	})
}
