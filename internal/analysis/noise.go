package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// oddness flags an agent or a first launch one time in two hundred by chance, and only for 3% or more.
var oddness = stats.Oddness{Alpha: 0.005, Least: 0.03}

func (c comparison) noise(m *metric.Metric) *document.Noise {
	e := estimateChange(c.pairs, m, metric.Mean)
	noise := &document.Noise{
		Candidate: experiment.Letter(c.arm), Metric: m.Name,
		Launch: document.Null, Host: document.Null, Request: document.Null,
		LaunchShare: document.Null, HostShare: document.Null,
		Drift: document.Unknown(document.UnitPercent), Order: document.Unknown(document.UnitPercent),
		Resolvable: document.Null,
	}
	if !e.Logs {
		return noise
	}
	claim{comparison: c, stat: metric.Mean, estimate: e}.noiseModel().describe(noise)
	standardError := math.Sqrt(stats.Variance(e.Values) / float64(len(e.Values)))
	critical := stats.CriticalT(c.lane.collector.alpha, len(e.Values)-1)
	noise.Resolvable = document.Number(e.Shown(critical * standardError))
	var drifts, orderEffects []float64
	for i := 0; i+1 < len(c.pairs); i++ {
		if drift, orderEffect := withinBlock(c.pairs[i], c.pairs[i+1], m); !math.IsNaN(drift + orderEffect) {
			drifts = append(drifts, drift)
			orderEffects = append(orderEffects, orderEffect)
		}
	}
	noise.Drift = percentInterval(drifts)
	noise.Order = percentInterval(orderEffects)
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
func withinBlock(first, second *pair, m *metric.Metric) (drift, orderEffect float64) {
	block := first.b.launch.block
	middle := float64(len(block.Incarnations)-1) / 2
	mirrored := float64(first.a.launch.position+second.a.launch.position) == 2*middle
	if second.b.launch.block != block || !mirrored {
		return metric.Null, metric.Null
	}
	var slope, squares float64
	for _, p := range []*pair{first, second} {
		f := p.figuresOf(m, metric.Mean)
		atA := float64(p.a.launch.position) - middle
		atB := float64(p.b.launch.position) - middle
		slope += atA*math.Log(f.a) + atB*math.Log(f.b)
		squares += atA*atA + atB*atB
		orderEffect += math.Copysign(1, atB-atA) * math.Log(f.b/f.a) / 2
	}
	return slope / squares, orderEffect
}

func percentInterval(logRatios []float64) document.Interval {
	e := estimate{Estimate: stats.PercentChange(logRatios), unit: document.UnitPercent}
	e.percent = e.Centre()
	return e.interval(e.Bounds(stats.BothSides(0.025)))
}

// groupEffects gives the effect within each group of agents, and flags a group whose effect or speed stands out.
func (c comparison) groupEffects(m *metric.Metric, groupOf func(*launch) string) (effects []*document.GroupEffect) {
	groups := map[string][]*pair{}
	for _, p := range c.pairs {
		if name := groupOf(p.b.launch); name != "" {
			groups[name] = append(groups[name], p)
		}
	}
	var ratios, speeds [][]float64
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		var ofGroup struct{ ratios, speeds []float64 }
		for _, p := range groups[name] {
			if f := p.figuresOf(m, metric.Mean); f.a > 0 && f.b > 0 {
				ofGroup.ratios = append(ofGroup.ratios, math.Log(f.b/f.a))
				ofGroup.speeds = append(ofGroup.speeds, math.Log(f.a*f.b)/2)
			}
		}
		ratios = append(ratios, ofGroup.ratios)
		speeds = append(speeds, ofGroup.speeds)
		c.pairs = groups[name]
		effects = append(effects, &document.GroupEffect{Group: name, Effect: *c.effect(m, metric.Mean)})
	}
	oddRatio, oddSpeed := oddness.Groups(ratios), oddness.Groups(speeds)
	for i, effect := range effects {
		effect.Odd = oddRatio[i] || oddSpeed[i]
	}
	return effects
}

// oddFirstLaunch returns an arm's first launch on an agent that stands out from its later ones there, and by how many
// percent.
func (l *laneData) oddFirstLaunch(m *metric.Metric) (*launch, float64) {
	type place struct {
		agent string
		arm   uint32
	}
	runs := slices.SortedStableFunc(slices.Values(l.runs), func(a, b *laneRun) int {
		return cmp.Compare(a.launch.record.GetUnixUs(), b.launch.record.GetUnixUs())
	})
	var firsts []*launch
	var series [][]float64
	index := map[place]int{}
	for _, run := range runs {
		at := place{agent: run.launch.attempt.AgentId, arm: run.launch.Arm}
		logFigure := metric.Null
		if figure := run.figure(m, metric.Mean); figure > 0 {
			logFigure = math.Log(figure)
		}
		if i, seen := index[at]; !seen {
			index[at] = len(firsts)
			firsts = append(firsts, run.launch)
			series = append(series, []float64{logFigure})
		} else if !math.IsNaN(logFigure) {
			series[i] = append(series[i], logFigure)
		}
	}
	if at, distance := oddness.First(series); at >= 0 {
		return firsts[at], 100 * math.Expm1(distance)
	}
	return nil, 0
}
