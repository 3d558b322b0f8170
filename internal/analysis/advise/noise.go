package advise

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Noise splits the noise in a metric by its source, and sizes the effects of drift and of running second.
func Noise(c tally.Comparison, m *metric.Metric) *document.Noise {
	e := estimate.Change(c.Pairs, m, metric.Mean)
	noise := &document.Noise{
		Candidate: experiment.Letter(c.Arm), Metric: m.Name,
		Launch: document.Null, Host: document.Null, Request: document.Null,
		LaunchShare: document.Null, HostShare: document.Null,
		Drift: document.Unknown(document.UnitPercent), Order: document.Unknown(document.UnitPercent),
		Resolvable: document.Null,
	}
	if !e.Logs {
		return noise
	}
	noiseModelOf(subject{Comparison: c, stat: metric.Mean, estimate: e}).describe(noise)
	standardError := math.Sqrt(stats.Variance(e.Values) / float64(len(e.Values)))
	critical := stats.CriticalT(estimate.AlphaNow(c.Lane.Collector), len(e.Values)-1)
	noise.Resolvable = document.Number(e.Shown(critical * standardError))
	var drifts, orderEffects []float64
	for i := 0; i+1 < len(c.Pairs); i++ {
		if drift, orderEffect := withinBlock(c.Pairs[i], c.Pairs[i+1], m); !math.IsNaN(drift + orderEffect) {
			drifts = append(drifts, drift)
			orderEffects = append(orderEffects, orderEffect)
		}
	}
	noise.Drift = estimate.PercentInterval(drifts)
	noise.Order = estimate.PercentInterval(orderEffects)
	return noise
}

// describe takes the variances of a pair's log ratio to deviations of one launch, in percent.
func (n noiseModel) describe(noise *document.Noise) {
	deviation := func(variance float64) document.Number { return document.Number(100 * math.Sqrt(variance/2)) }
	parts := n.observed()
	noise.Launch = deviation(parts.launch)
	if !n.isSplit() {
		return
	}
	noise.Host = deviation(parts.host)
	noise.Request = deviation(n.perRequest)
	noise.LaunchShare = document.Number(parts.launch / parts.total())
	noise.HostShare = document.Number(parts.host / parts.total())
	noise.Source = n.source()
}

// withinBlock gives the slope of the log figure over a block's launches, and what running second in a pair adds. The
// arms cancel out of both. They are null unless the two pairs mirror each other.
func withinBlock(first, second *tally.Pair, m *metric.Metric) (drift, orderEffect float64) {
	block := first.B.Launch.Block
	middle := float64(len(block.Incarnations)-1) / 2
	mirrored := float64(first.A.Launch.Position+second.A.Launch.Position) == 2*middle
	if second.B.Launch.Block != block || !mirrored {
		return metric.Null, metric.Null
	}
	var slope, squares float64
	for _, p := range []*tally.Pair{first, second} {
		f := p.FiguresOf(m, metric.Mean)
		atA := float64(p.A.Launch.Position) - middle
		atB := float64(p.B.Launch.Position) - middle
		slope += atA*math.Log(f.A) + atB*math.Log(f.B)
		squares += atA*atA + atB*atB
		orderEffect += math.Copysign(1, atB-atA) * math.Log(f.B/f.A) / 2
	}
	return slope / squares, orderEffect
}
