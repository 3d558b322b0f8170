package diagnose

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// mostUnlike is how far the mean times of the turns that a pair has in common may be from those of all a launch's
// turns, for the launch's counters to speak for them.
const mostUnlike = 0.05

// timesOfPair gives both launches' times for the same work.
func timesOfPair(p *tally.Pair) (a, b times) {
	a, b = timesOf(p.A), timesOf(p.B)
	if !p.ReachesOtherTurns {
		return a, b
	}
	ttft, e2e := p.FiguresOf(metric.TTFT, metric.Mean), p.FiguresOf(metric.E2E, metric.Mean)
	return a.scaledTo(ttft.A, e2e.A), b.scaledTo(ttft.B, e2e.B)
}

// scaledTo gives the times of some of a launch's requests, whose parts are taken to be in the proportions of all.
func (t times) scaledTo(ttft, e2e float64) times {
	before, after := ttft/t.ttft, 1.0
	if t.e2e > t.ttft {
		after = (e2e - ttft) / (t.e2e - t.ttft)
	}
	return times{
		ttft: ttft, e2e: e2e, queue: before * t.queue, prefill: before * t.prefill, decode: after * t.decode,
		isUnlikeCounted: math.Abs(before-1) > mostUnlike || math.Abs(e2e/t.e2e-1) > mostUnlike,
	}
}

// growsWithTheTurn lists the indicators that differ between a session's early and late turns.
var growsWithTheTurn = []string{
	"cache_hit_rate", "draft_acceptance", "preemptions", "queue_time", "prefill_time", "decode_time",
	metric.CPUTime, metric.GaugeKVUsage,
}

// readingsOfPair gives both launches' readings, but for those that would only show that one reached later turns.
func readingsOfPair(p *tally.Pair) (a, b readings) {
	a, b = readingsOf(p.A), readingsOf(p.B)
	if !p.ReachesOtherTurns {
		return a, b
	}
	if ofA, ofB := timesOfPair(p); ofA.isUnlikeCounted || ofB.isUnlikeCounted {
		isOfTurns := func(key counterKey, _ float64) bool {
			return !isIndicator(key.name) || slices.Contains(growsWithTheTurn, key.name)
		}
		maps.DeleteFunc(a, isOfTurns)
		maps.DeleteFunc(b, isOfTurns)
	}
	for _, m := range []*metric.Metric{metric.PromptTokens, metric.CompletionTokens, metric.Find("cache_hit_rate")} {
		if common := p.FiguresOf(m, metric.Mean); !math.IsNaN(common.A + common.B) {
			a[counterKey{name: m.Name}] = common.A
			b[counterKey{name: m.Name}] = common.B
		}
	}
	return a, b
}
