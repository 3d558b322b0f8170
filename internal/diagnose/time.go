package diagnose

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

const (
	// smallShare is the part of the baseline's e2e below which a time's noise is taken not to grow with it.
	smallShare = 0.1
	// leastChange is the share of itself by which a total must change for that to need a cause.
	leastChange = 0.01
	// overcount is how far the engine's times may exceed the client's before they are taken to be of something else.
	overcount = 0.1
)

// totals are the times that a cause can be of.
var totals = []document.Part{document.PartEndToEnd, document.PartBeforeFirstToken, document.PartAfterFirstToken}

// times is where the mean request of one launch spent its time, in seconds.
type times struct {
	ttft, e2e, queue, prefill, decode float64
	// isUnlikeCounted is set where the requests that are compared are unlike the whole that the counters cover.
	isUnlikeCounted bool
}

func timesOf(run *tally.Run) times {
	counted := func(name string) float64 { return run.PerRequest(metric.Find(name).OfWindow) }
	return times{
		ttft: run.Figure(metric.TTFT, metric.Mean), e2e: run.Figure(metric.E2E, metric.Mean),
		queue: counted("queue_time"), prefill: counted("prefill_time"), decode: counted("decode_time"),
	}
}

func (t times) isCounted() bool { return !math.IsNaN(t.prefill + t.decode) }

// detail is how finely the launches of a comparison all split their time.
type detail int

const (
	atFirstToken detail = iota
	withoutQueue
	withQueue
)

// stretch is a part with the seconds that it took.
type stretch struct {
	part    document.Part
	seconds float64
}

// split gives a total, and then the parts that add up to it.
func (t times) split(total document.Part, d detail) []stretch {
	before := []stretch{{document.PartPrefill, t.prefill}}
	after := []stretch{{document.PartDecode, t.decode}}
	rest := document.PartQueueOrOutside
	if d == withQueue {
		before = slices.Insert(before, 0, stretch{document.PartQueue, t.queue})
		rest = document.PartOutside
	}
	whole, parts := t.e2e, slices.Concat(before, after)
	switch total {
	case document.PartBeforeFirstToken:
		whole, parts = t.ttft, before
	case document.PartAfterFirstToken:
		whole, parts, rest = t.e2e-t.ttft, after, document.PartOutside
	}
	all := []stretch{{total, whole}}
	switch {
	case d == atFirstToken && total == document.PartEndToEnd:
		return append(all,
			stretch{document.PartBeforeFirstToken, t.ttft}, stretch{document.PartAfterFirstToken, t.e2e - t.ttft})
	case d == atFirstToken:
		return all
	}
	for _, part := range parts {
		whole -= part.seconds
	}
	return slices.Concat(all, parts, []stretch{{rest, whole}})
}

// timeSplit is the change in each total, and in its parts.
type timeSplit struct {
	totals []document.PartChange
	parts  map[document.Part][]document.PartChange
	// whyCoarse says what kept the engine's counters from splitting it.
	whyCoarse string
}

func (c comparison) splitTime() timeSplit {
	var ofBaseline, ofCandidate []times
	var e2e []float64
	for _, p := range c.Pairs {
		a, b := timesOfPair(p)
		ofBaseline = append(ofBaseline, a)
		ofCandidate = append(ofCandidate, b)
		e2e = append(e2e, a.e2e)
	}
	d, whyCoarse := c.detailOf(slices.Concat(ofBaseline, ofCandidate))
	split := timeSplit{parts: map[document.Part][]document.PartChange{}, whyCoarse: whyCoarse}
	// What lies outside the engine is also looked at on either side of the first token.
	partCount := len(times{}.split(document.PartEndToEnd, d)) + 1
	small := smallShare * stats.Mean(e2e)
	for _, total := range totals {
		for at, each := range (times{}).split(total, d) {
			var pairs []tally.Figures
			for i := range ofBaseline {
				a, b := ofBaseline[i].split(total, d)[at], ofCandidate[i].split(total, d)[at]
				pairs = append(pairs, tally.Figures{A: a.seconds, B: b.seconds})
			}
			tested := partCount
			// A part that is itself a total has one interval, not two.
			if slices.Contains(totals, each.part) {
				tested = len(totals)
			}
			split.add(total, each.part, shiftOf(pairs, small, c.alpha/float64(tested)))
		}
	}
	return split
}

func (s *timeSplit) add(total, part document.Part, found shift) {
	change := document.PartChange{
		Part: part, Baseline: document.Number(found.baseline), Change: document.Number(found.change),
		Low: document.Number(found.Low), High: document.Number(found.High),
	}
	switch {
	case !change.Change.Known():
	case part == total:
		s.totals = append(s.totals, change)
	default:
		s.parts[total] = append(s.parts[total], change)
	}
}

// detailOf trusts the counters only where they mean the same in every launch, and are of the requests that were timed.
func (c comparison) detailOf(launches []times) (_ detail, whyCoarse string) {
	isUncounted := func(t times) bool { return !t.isCounted() }
	d := withQueue
	if slices.ContainsFunc(launches, func(t times) bool { return math.IsNaN(t.queue) }) {
		d = withoutQueue
	}
	overcounts := func(t times) bool {
		parts := t.split(document.PartEndToEnd, d)
		return parts[len(parts)-1].seconds < -overcount*t.e2e
	}
	switch {
	case !slices.ContainsFunc(launches, times.isCounted):
		return atFirstToken, "no counters time prefill and decode for the arm as a whole"
	case slices.ContainsFunc(launches, isUncounted):
		return atFirstToken, "some launches have no counters that time prefill and decode"
	case slices.ContainsFunc(c.Pairs, differsInEngine):
		return atFirstToken, "the arms' engines do not time the same things"
	case slices.ContainsFunc(c.Pairs, lostRequests):
		return atFirstToken, "the counters may include requests that failed"
	case slices.ContainsFunc(launches, func(t times) bool { return t.isUnlikeCounted }):
		return atFirstToken, "the counters include turns that only one arm reached"
	case slices.ContainsFunc(launches, overcounts):
		return atFirstToken, "the engine's times add up to more than the requests took"
	}
	return d, ""
}

func differsInEngine(p *tally.Pair) bool {
	return p.A.Launch.Ready.GetEngine() != p.B.Launch.Ready.GetEngine()
}

func lostRequests(p *tally.Pair) bool {
	for _, run := range []*tally.Run{p.A, p.B} {
		for phase := range run.MeasuredPhases() {
			if phase.Counts.Failed > 0 {
				return true
			}
		}
	}
	return false
}

func (s timeSplit) changedTotals() []document.PartChange {
	return slices.DeleteFunc(slices.Clone(s.totals), func(total document.PartChange) bool {
		return !total.IsClear() || math.Abs(float64(total.Change)) < leastChange*float64(total.Baseline)
	})
}

func (c comparison) describe(s timeSplit) (parts []document.TimeChange) {
	for _, part := range s.parts[document.PartEndToEnd] {
		parts = append(parts, document.TimeChange{Lane: c.Lane.Name, Candidate: c.candidate, PartChange: part})
	}
	return parts
}

// unsplitLanes holds, by the reason, the lanes whose time the counters do not split.
type unsplitLanes map[string][]string

func (u unsplitLanes) add(c comparison, why string) {
	if why != "" && !slices.Contains(u[why], c.Lane.Name) {
		u[why] = append(u[why], c.Lane.Name)
	}
}

func (u unsplitLanes) notes() (notes []string) {
	const maxNamed = 3
	for _, why := range slices.Sorted(maps.Keys(u)) {
		lanes := strings.Join(u[why][:min(len(u[why]), maxNamed)], ", ")
		if more := len(u[why]) - maxNamed; more > 0 {
			lanes += fmt.Sprintf(" and %d more", more)
		}
		notes = append(notes, fmt.Sprintf("Time is split only at the first token in %s, since %s.", lanes, why))
	}
	return notes
}
