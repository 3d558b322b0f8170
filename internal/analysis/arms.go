package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// maxBreakdown is the most categories or turns that get figures of their own.
const maxBreakdown = 64

// describeArm pools an arm's launches in a lane.
func describeArm(l *tally.Lane, arm uint32) *document.LaneArm {
	runs := l.RunsOf(arm)
	d := &document.LaneArm{Metrics: document.Metrics{}, Quantiles: map[string][]document.Number{}}
	for _, run := range runs {
		d.Requests.Add(run.Measured)
	}
	for _, m := range allMetrics(l) {
		if m == metric.ITL {
			d.Metrics[m.Name] = document.SummaryOf(l.Gaps[arm].Describe())
			continue
		}
		pooled := tally.PooledSample(runs, m)
		d.Metrics[m.Name] = pooled.Summarize(m)
		if len(pooled.Values) > 1 && (m == metric.TTFT || m == metric.TPOT || m == metric.E2E) {
			d.Quantiles[m.Name] = everySecondPercentile(pooled.Values)
		}
	}
	d.Categories = breakDown(l, runs, func(c tally.CaseInfo) string { return c.Category })
	if l.MultiTurn {
		d.Turns = breakDown(l, runs, func(c tally.CaseInfo) uint32 { return c.Turn })
	}
	d.ByAgent = figuresByAgent(l, runs)
	d.Roles = describeRoles(l.Collector.Schedule.Arms[arm], runs)
	return d
}

func everySecondPercentile(values []float64) (quantiles []document.Number) {
	slices.Sort(values)
	quantiles = make([]document.Number, 0, 51)
	for percentile := 0; percentile <= 100; percentile += 2 {
		quantiles = append(quantiles, document.Number(values[stats.NearestRank(percentile, len(values))-1]))
	}
	return quantiles
}

// mainMetrics lists the lane's primary metric, and those that say most about any lane.
func mainMetrics(l *tally.Lane) []*metric.Metric {
	main := []*metric.Metric{
		metric.TTFT, metric.VisibleTTFT, metric.TPOT, metric.E2E, metric.PassRate, metric.Attainment,
	}
	switch {
	case l.Frontier != nil:
		main = nil
	case l.Search != nil:
		main = []*metric.Metric{metric.Capacity}
	}
	return append(main, metric.Find(l.PrimaryMetric), metric.OutputTPS)
}

// figuresByAgent gives the main figures for each agent, if there were several.
func figuresByAgent(l *tally.Lane, runs []*tally.Run) map[string]document.Metrics {
	runsByAgent := map[string][]*tally.Run{}
	for _, run := range runs {
		agent := run.Launch.Attempt.AgentName
		runsByAgent[agent] = append(runsByAgent[agent], run)
	}
	if len(runsByAgent) < 2 {
		return nil
	}
	figures := map[string]document.Metrics{}
	for agent, ofAgent := range runsByAgent {
		figures[agent] = document.Metrics{}
		for _, m := range mainMetrics(l) {
			if pooled := tally.PooledSample(ofAgent, m); m != metric.ITL && len(pooled.Values) > 0 {
				figures[agent][m.Name] = pooled.Summarize(m)
			}
		}
	}
	return figures
}

// breakDown summarises the per-request metrics by a property of the cases, leaving out those for which it is zero.
func breakDown[K cmp.Ordered](
	l *tally.Lane, runs []*tally.Run, property func(tally.CaseInfo) K,
) map[K]document.Metrics {
	keys := distinctValues(l.Cases, property)
	result := map[K]document.Metrics{}
	if len(keys) == 0 {
		return result
	}
	keyOfCase := make([]int, len(l.Cases))
	for id, info := range l.Cases {
		keyOfCase[id] = slices.Index(keys, property(info))
	}
	for column, m := range l.Metrics {
		for at, s := range samplesByKey(runs, column, keyOfCase, len(keys)) {
			if len(s.Values) == 0 {
				continue
			}
			if result[keys[at]] == nil {
				result[keys[at]] = document.Metrics{}
			}
			result[keys[at]][m.Name] = s.Summarize(m)
		}
	}
	return result
}

func distinctValues[K cmp.Ordered](cases []tally.CaseInfo, property func(tally.CaseInfo) K) []K {
	var none K
	seen := map[K]bool{}
	for _, info := range cases {
		if value := property(info); value != none {
			seen[value] = true
		}
	}
	values := slices.Sorted(maps.Keys(seen))
	return values[:min(len(values), maxBreakdown)]
}

func samplesByKey(runs []*tally.Run, column int, keyOfCase []int, keys int) []tally.Sample {
	samples := make([]tally.Sample, keys)
	for _, run := range runs {
		for row := range run.Known(column) {
			if key := keyOfCase[run.Rows[row].ID]; key >= 0 {
				samples[key].Add(run.Columns[column][row], tally.Cell(run.Seconds, column, row))
			}
		}
	}
	return samples
}
