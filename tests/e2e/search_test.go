package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	simulator "github.com/orchestrator/orchestrator/internal/serving/sim"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const shortCases = "workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}"

// overloadable is a simulator that hands a request to overloaded when so many are in flight already.
func overloadable(t *testing.T, most int32, overloaded func(http.ResponseWriter, *http.Request)) string {
	server := simulator.New(simulator.Config{TTFT: 5 * time.Millisecond})
	var inFlight atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "completions") {
			defer inFlight.Add(-1)
			if inFlight.Add(1) > most {
				overloaded(w, r)
				return
			}
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestEachProbeIsAPhaseWithItsRows(t *testing.T) {
	r := newRig(t)
	url := r.simulator("--slots", "2", "--ttft", "1ms", "--token-gap", "0")
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: l, %s, concurrency: search, slo: {ttft: 500us}}`, url, shortCases))
	launch := d.Lanes["l"].Incarnations[0]
	Equal(t, "capacity", launch.Search.Capacity.Known(), false)
	rowsOf := map[string]int{}
	for _, row := range r.rows() {
		rowsOf[row.Phase]++
	}
	Equal(t, "phases", len(launch.Phases), 2)
	for _, phase := range launch.Phases {
		Equal(t, "rows of "+phase.Phase, rowsOf[phase.Phase], phase.Attempted)
	}
	Says(t, r.ok("report"), "a missed the SLO at every load", "(limit 0.5 ms)", "have TTFT within 0.500 ms")
	Says(t, r.ok("report", "--format", "html"), "the search for capacity")
}

func TestASearchFindsAKnownCapacity(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	// 16 slots for 80 ms each complete 200 requests a second.
	base := r.simulator("--slots", "16", "--ttft", "20ms", "--token-gap", "20ms")
	slower := r.simulator("--slots", "16", "--ttft", "22ms", "--token-gap", "22ms")
	d := r.submit(0, r.plan(`
arms: [{name: base, url: %q}, {name: slower, url: %q}]
blocks: 2
lanes:
  - {name: l, %s, rate: search, requests: 128, slo: {ttft: 300ms}}`, base, slower, shortCases))
	for _, launch := range d.Lanes["l"].Incarnations {
		ceiling := map[string]float64{"A": 200, "B": 200 / 1.1}[launch.Arm]
		Near(t, "ceiling of "+launch.Incarnation, launch.Search.Ceiling, ceiling, 0.04*ceiling)
		Near(t, "capacity of "+launch.Incarnation, launch.Search.Capacity, 0.95*ceiling, 0.05*ceiling)
	}
	Near(t, "the effect, in percent", d.Lanes["l"].Effects[0].Percent, -9.1, 3)
	Says(t, r.ok("export", "--format", "vllm"), `"max_concurrency":null`)
	Says(t, r.fails(2, "export", "--format", "abba"), "cannot hold a lane that searches")
}

func TestASearchOutlastsAServerThatHangs(t *testing.T) {
	Slow(t)
	r := newRig(t)
	released := make(chan struct{})
	defer close(released)
	// Requests that hang count as in flight, so once two have, all do.
	url := overloadable(t, 2, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-released
	})
	d := r.submit(4, r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: l, %s, rate: search, slo: {ttft: 100ms}}`, url, shortCases))
	Says(t, d.Reasons, "its server hung in lane l: after", "it stopped answering, even one request at a time")
}
