package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// maxBreakdown is the most categories or turns that get figures of their own.
const maxBreakdown = 64

// describeArm pools an arm's launches in a lane.
func (l *laneData) describeArm(arm uint32) *document.LaneArm {
	runs := l.runsOf(arm)
	d := &document.LaneArm{Metrics: document.Metrics{}, Quantiles: map[string][]document.Number{}}
	for _, run := range runs {
		d.Requests.Add(run.measured)
	}
	for _, m := range l.allMetrics() {
		if m == metric.ITL {
			d.Metrics[m.Name] = document.SummaryOf(l.gaps[arm].Describe())
			continue
		}
		pooled := pooledSample(runs, m)
		d.Metrics[m.Name] = pooled.summarize(m)
		if len(pooled.values) > 1 && (m == metric.TTFT || m == metric.TPOT || m == metric.E2E) {
			d.Quantiles[m.Name] = everySecondPercentile(pooled.values)
		}
	}
	d.Categories = breakDown(l, runs, func(c caseInfo) string { return c.category })
	if l.multiTurn {
		d.Turns = breakDown(l, runs, func(c caseInfo) uint32 { return c.turn })
	}
	d.ByAgent = l.figuresByAgent(runs)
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

// figuresByAgent gives the main figures for each agent, if there were several.
func (l *laneData) figuresByAgent(runs []*laneRun) map[string]document.Metrics {
	runsByAgent := map[string][]*laneRun{}
	for _, run := range runs {
		agent := run.launch.attempt.AgentName
		runsByAgent[agent] = append(runsByAgent[agent], run)
	}
	if len(runsByAgent) < 2 {
		return nil
	}
	figures := map[string]document.Metrics{}
	for agent, ofAgent := range runsByAgent {
		figures[agent] = document.Metrics{}
		for _, m := range append(guardsOf(l), metric.OutputTPS) {
			if pooled := pooledSample(ofAgent, m); m != metric.ITL && len(pooled.values) > 0 {
				figures[agent][m.Name] = pooled.summarize(m)
			}
		}
	}
	return figures
}

// breakDown summarises the per-request metrics by a property of the cases, leaving out those for which it is zero.
func breakDown[K cmp.Ordered](l *laneData, runs []*laneRun, property func(caseInfo) K) map[K]document.Metrics {
	keys := distinctValues(l.cases, property)
	result := map[K]document.Metrics{}
	if len(keys) == 0 {
		return result
	}
	keyOfCase := make([]int, len(l.cases))
	for id, info := range l.cases {
		keyOfCase[id] = slices.Index(keys, property(info))
	}
	for column, m := range l.metrics {
		for at, s := range samplesByKey(runs, column, keyOfCase, len(keys)) {
			if len(s.values) == 0 {
				continue
			}
			if result[keys[at]] == nil {
				result[keys[at]] = document.Metrics{}
			}
			result[keys[at]][m.Name] = s.summarize(m)
		}
	}
	return result
}

func distinctValues[K cmp.Ordered](cases []caseInfo, property func(caseInfo) K) []K {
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

func samplesByKey(runs []*laneRun, column int, keyOfCase []int, keys int) []sample {
	samples := make([]sample, keys)
	for _, run := range runs {
		for row := range run.known(column) {
			if key := keyOfCase[run.rows[row].id]; key >= 0 {
				samples[key].add(run.columns[column][row], cell(run.seconds, column, row))
			}
		}
	}
	return samples
}
