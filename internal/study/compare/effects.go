package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// alpha is the one-sided error of an interval.
const alpha = 0.025

// Tail is the percentile that is compared.
const Tail = "p99"

// Latencies are compared by their median and tail too, and otherMetrics by their mean alone.
var (
	Latencies    = []*metric.Metric{metric.TTFT, metric.TPOT, metric.ITL, metric.E2E}
	otherMetrics = []string{
		"output_tps", "request_rate", "goodput", "attainment", "capacity", "pass_rate", "malformed",
		"output_tps_per_gpu", "cost_per_mtok", "joules_per_token", "user_tps", "total_tps", "total_tps_per_gpu",
	}
)

// figures lists the primary metric's mean, and then whatever else either side has.
func (l lane) figures() []Figure {
	var others []Figure
	for _, m := range Latencies {
		others = append(others, MeanOf(m), Figure{m.Name, metric.Median}, Figure{m.Name, Tail})
	}
	for _, name := range otherMetrics {
		others = append(others, Figure{name, metric.Mean})
	}
	primary := Figure{l.primary, metric.Mean}
	others = slices.DeleteFunc(others, func(f Figure) bool {
		onNeitherSide := math.IsNaN(l.baseline.mean(f)) && math.IsNaN(l.candidate.mean(f))
		return f == primary || onNeitherSide || !l.compares(metric.Find(f.Metric))
	})
	return append([]Figure{primary}, others...)
}

func (l lane) compares(m *metric.Metric) bool { return !l.searches || m.ComparesAtCapacity() }

// describe shares the error of a claimed change among all lanes.
func (l lane) describe(findings []document.Finding, lanes int) document.ComparedLane {
	figures := l.figures()
	d := document.ComparedLane{
		Name: l.name, PrimaryMetric: l.primary,
		Baseline: l.baseline.describe(figures[0]), Candidate: l.candidate.describe(figures[0]),
	}
	for _, f := range figures {
		d.Effects = append(d.Effects, l.effect(f, alpha))
	}
	standsInTheWay := func(f document.Finding) bool {
		return (f.Lane == "" || f.Lane == l.name) && f.WithholdsChange()
	}
	if !slices.ContainsFunc(findings, standsInTheWay) {
		d.Effects[0].Change = changeOf(l.effect(figures[0], alpha/float64(lanes)))
	}
	return d
}

func changeOf(e document.UnpairedEffect) string {
	rose, fell := e.Low > 0, e.High < 0
	switch {
	case !rose && !fell:
		return ""
	case rose == (e.Better == string(metric.Higher)):
		return document.Better
	}
	return document.Worse
}

func (l lane) effect(f Figure, oneSided float64) document.UnpairedEffect {
	m := metric.Find(f.Metric)
	a, b := l.baseline.values(f), l.candidate.values(f)
	e := document.UnpairedEffect{
		Metric: f.Metric, Stat: f.Stat, Better: string(m.Better), Interval: document.Unknown(document.UnitPercent),
		Baseline: document.Number(stats.Mean(a)), Value: document.Number(stats.Mean(b)),
		NoInterval: l.whyNoInterval(m, a, b),
	}
	e.Percent = 100 * (e.Value - e.Baseline) / document.Number(math.Abs(float64(e.Baseline)))
	e.Estimate = e.Percent
	var bounds stats.Range
	switch {
	case m.Share:
		e.Unit = document.UnitPoints
		e.Estimate = 100 * (e.Value - e.Baseline)
		bounds = l.shareBounds(f, oneSided)
	case allPositive(a, b):
		// Times and rates vary by factors, so the means are geometric.
		logA, logB := logsOf(a), logsOf(b)
		e.Baseline = document.Number(math.Exp(stats.Mean(logA)))
		e.Value = document.Number(math.Exp(stats.Mean(logB)))
		e.Percent = 100 * (e.Value/e.Baseline - 1)
		e.Estimate = e.Percent
		bounds = stats.UnpairedBounds(logA, logB, oneSided)
		bounds = stats.Range{Low: 100 * math.Expm1(bounds.Low), High: 100 * math.Expm1(bounds.High)}
	}
	if e.NoInterval == "" {
		e.Low = document.Number(bounds.Low)
		e.High = document.Number(bounds.High)
	}
	return e
}

func (l lane) whyNoInterval(m *metric.Metric, a, b []float64) string {
	switch {
	case slices.ContainsFunc(a, math.IsNaN) || slices.ContainsFunc(b, math.IsNaN):
		return "a launch lacks the figure"
	case min(len(a), len(b)) < 2:
		return "a side has one launch"
	case !l.compares(m):
		return "each launch searched its way to a load of its own"
	case m == metric.Capacity && !l.searches:
		return "it is one of the listed levels"
	case m.Share:
		return ""
	case !allPositive(a, b):
		return "a launch's figure is zero or less"
	case slices.Min(a) == slices.Max(a) && slices.Min(b) == slices.Max(b):
		return "the launches show no spread to go by"
	}
	return ""
}

// shareBounds is in points, and no narrower than the count of cases allows: launches may all agree by chance.
func (l lane) shareBounds(f Figure, oneSided float64) stats.Range {
	bounds := stats.UnpairedBounds(l.baseline.values(f), l.candidate.values(f), oneSided)
	floor := stats.Newcombe(l.baseline.share(f), l.candidate.share(f), distuv.UnitNormal.Quantile(1-oneSided))
	return stats.Range{Low: 100 * max(-1, min(bounds.Low, floor.Low)), High: 100 * min(1, max(bounds.High, floor.High))}
}

func (all launches) share(f Figure) (pooled stats.Share) {
	for _, launch := range all {
		cases := float64(launch.Cases[f])
		pooled.Add(stats.Share{Count: cases * launch.figure(f), Of: cases})
	}
	return pooled
}

func allPositive(a, b []float64) bool { return min(slices.Min(a), slices.Min(b)) > 0 }

func logsOf(values []float64) (logs []float64) {
	for _, value := range values {
		logs = append(logs, math.Log(value))
	}
	return logs
}
