package search

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// What can limit a capacity, besides the slo's metrics.
const (
	// Throughput: every rate under the ceiling met the slo, or the server was full before a frontier's speed was lost.
	Throughput   = "throughput"
	Failures     = "failures"
	BlankAnswers = "blank_answers"
	ShortAnswers = "short_answers"
	// UnknownSuffix follows the name of a metric that requests did not have.
	UnknownSuffix = "_unknown"
	// Hang: the server stopped answering, and did not recover.
	Hang = "hang"
	// Range: the heaviest load that a search may try met the slo, so the capacity is at least that.
	Range = "range"
	// Client: the agent was too busy to send more, so the capacity is at least that.
	Client = "client"
	// Unsettled: the probes contradicted each other until there were none left.
	Unsettled = "unsettled"
)

// Explain says what it means to be limited by something.
func Explain(limitedBy string) string {
	if name, unknown := strings.CutSuffix(limitedBy, UnknownSuffix); unknown {
		return metric.Label(name) + " could not be measured"
	}
	return cmp.Or(map[string]string{
		Throughput:   "the server completes no more",
		Failures:     "requests failed",
		BlankAnswers: "answers were blank",
		ShortAnswers: "answers were cut short under load",
		Hang:         "the server stopped answering",
		Range:        fmt.Sprintf("it was not full at %d streams, the most that a search tries", MaxStreams),
		Client:       "the load generator was too busy to send more",
		Unsettled:    "the results at different loads contradicted each other",
	}[limitedBy], metric.Label(limitedBy)+" was over its limit even at the lightest load")
}

// Limit names what kept a capacity from being higher, for the words "limited by".
func Limit(limitedBy string) string {
	if name, unknown := strings.CutSuffix(limitedBy, UnknownSuffix); unknown {
		return "unmeasured " + metric.Label(name)
	}
	return cmp.Or(map[string]string{
		Throughput:   "the server's peak throughput",
		Failures:     "failed requests",
		BlankAnswers: "blank answers",
		ShortAnswers: "answers cut short",
		Hang:         "a server that hung",
		Range:        "the search's highest load",
		Client:       "the load generator",
		Unsettled:    "contradictory results",
	}[limitedBy], metric.Label(limitedBy))
}

// Result is what a search found.
type Result struct {
	// Capacity is null where no load was found to meet the slo, which is not a zero.
	Capacity  float64
	LimitedBy string
	// Pass is the heaviest trial that passed, Fail the lightest probe that failed, and Top the one that gave the
	// ceiling. Each may be nil.
	Pass, Fail, Top *Outcome
	// Heaviest is set on a frontier: Fail, or else the probe after which more streams were not tried.
	Heaviest *Outcome
	// Seconds is how long the requests of Pass would take at capacity.
	Seconds float64
}

// MostOverstated is the share by which a rate may lie above what a long run would hold, since a short trial seldom
// meets the rare long queue. The bound is fitted to simulated servers.
func (r Result) MostOverstated() float64 {
	if r.Pass == nil || r.Pass.Rate == 0 {
		return 0
	}
	return 2.5 / math.Sqrt(float64(r.Pass.Cases))
}

// Conclude gives the result of a search that is over.
func (s Search) Conclude(history []Outcome) Result {
	if s.speeds != nil {
		return s.concludeFrontier(history)
	}
	loops := ofKinds(history, Ceiling)
	b := bracketOf(ofKinds(history, Scout, Trial), (*Outcome).Passed)
	r := Result{Capacity: metric.Null, Seconds: metric.Null, Fail: b.fail, Top: s.ceilingOf(loops)}
	switch {
	case isHung(history):
		r.LimitedBy = Hang
	case len(history) == 0, len(history) >= MaxProbes:
		r.LimitedBy = Unsettled
	case b.pass == nil:
		if r.Fail == nil {
			r.Fail = &history[0]
		}
		r.LimitedBy = r.Fail.Worst
	default:
		r.interpolate(b)
		if b.fail == nil && r.Top != nil && (s.isFlat(loops) || bracketOf(loops, (*Outcome).served).fail != nil) {
			r.LimitedBy = Throughput
		}
	}
	return r
}

// interpolate takes the root of the margin as if it were linear between the ends:
//
//	capacity = pass + (fail − pass) × −margin(pass) / (margin(fail) − margin(pass))
func (r *Result) interpolate(b bracket) {
	r.Pass = b.pass
	r.Capacity = b.pass.Level()
	r.LimitedBy = Range
	throughput := b.pass.Throughput
	if b.fail != nil {
		r.LimitedBy = b.fail.Worst
	}
	if b.fail != nil && !math.IsInf(b.fail.Margin, 1) {
		part := -b.pass.Margin / (b.fail.Margin - b.pass.Margin)
		r.Capacity += part * (b.fail.Level() - b.pass.Level())
		throughput += part * (b.fail.Throughput - throughput)
	}
	r.Seconds = float64(b.pass.Served) / throughput
	if b.pass.Rate > 0 {
		r.Seconds = float64(b.pass.Cases) / r.Capacity
	}
}
