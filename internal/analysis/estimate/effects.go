package estimate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// oddness flags an agent or a first launch one time in two hundred by chance, and only for 3% or more.
var oddness = stats.Oddness{Alpha: 0.005, Least: 0.03}

// Effect describes the change in a statistic.
func Effect(c tally.Comparison, m *metric.Metric, stat string) *document.Effect {
	e := Change(c.Pairs, m, stat)
	oneSided, level := IntervalError(c.Lane.Collector)
	return &document.Effect{
		Candidate: experiment.Letter(c.Arm), Metric: m.Name, Stat: stat, Better: string(m.Better),
		Pairs:    len(e.Figures),
		Interval: e.Interval(e.Bounds(stats.BothSides(oneSided))), Level: level,
		Baseline: document.Number(e.Means.A), Value: document.Number(e.Means.B),
	}
}

// GroupEffects gives the effect within each group of agents, and flags a group whose effect or speed stands out.
func GroupEffects(
	c tally.Comparison, m *metric.Metric, groupOf func(*tally.Launch) string,
) (effects []*document.GroupEffect) {
	groups := map[string][]*tally.Pair{}
	for _, p := range c.Pairs {
		if name := groupOf(p.B.Launch); name != "" {
			groups[name] = append(groups[name], p)
		}
	}
	var ratios, speeds [][]float64
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		var ofGroup struct{ ratios, speeds []float64 }
		for _, p := range groups[name] {
			if f := p.FiguresOf(m, metric.Mean); f.A > 0 && f.B > 0 {
				ofGroup.ratios = append(ofGroup.ratios, math.Log(f.B/f.A))
				ofGroup.speeds = append(ofGroup.speeds, math.Log(f.A*f.B)/2)
			}
		}
		ratios = append(ratios, ofGroup.ratios)
		speeds = append(speeds, ofGroup.speeds)
		c.Pairs = groups[name]
		effects = append(effects, &document.GroupEffect{Group: name, Effect: *Effect(c, m, metric.Mean)})
	}
	oddRatio, oddSpeed := oddness.Groups(ratios), oddness.Groups(speeds)
	for i, effect := range effects {
		effect.Odd = oddRatio[i] || oddSpeed[i]
	}
	return effects
}

// OddFirstLaunch returns an arm's first launch on an agent that stands out from its later ones there, and by how many
// percent.
func OddFirstLaunch(l *tally.Lane, m *metric.Metric) (*tally.Launch, float64) {
	type place struct {
		agent string
		arm   uint32
	}
	runs := slices.SortedStableFunc(slices.Values(l.Runs), func(a, b *tally.Run) int {
		return cmp.Compare(a.Launch.Record.GetUnixUs(), b.Launch.Record.GetUnixUs())
	})
	var firsts []*tally.Launch
	var series [][]float64
	index := map[place]int{}
	for _, run := range runs {
		at := place{agent: run.Launch.Attempt.AgentId, arm: run.Launch.Arm}
		logFigure := metric.Null
		if figure := run.Figure(m, metric.Mean); figure > 0 {
			logFigure = math.Log(figure)
		}
		if i, seen := index[at]; !seen {
			index[at] = len(firsts)
			firsts = append(firsts, run.Launch)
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

// PercentInterval is the 95% confidence interval of a change, from the logarithms of ratios.
func PercentInterval(logRatios []float64) document.Interval {
	return PercentIntervalAt(logRatios, 0.025)
}

// PercentIntervalAt is PercentInterval with some other one-sided error.
func PercentIntervalAt(logRatios []float64, oneSided float64) document.Interval {
	e := Estimate{Estimate: stats.PercentChange(logRatios), Unit: document.UnitPercent}
	e.percent = e.Centre()
	return e.Interval(e.Bounds(stats.BothSides(oneSided)))
}
