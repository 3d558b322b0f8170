package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// sample is values of a metric, none of them null. For a rate, seconds holds the time that each is over.
type sample struct{ values, seconds []float64 }

func (s *sample) add(value, seconds float64) {
	if math.IsNaN(value) {
		return
	}
	s.values = append(s.values, value)
	if !math.IsNaN(seconds) {
		s.seconds = append(s.seconds, seconds)
	}
}

func (s *sample) addAll(more sample) {
	s.values = append(s.values, more.values...)
	s.seconds = append(s.seconds, more.seconds...)
}

// figure is the sample's statistic, or NaN if it is empty.
func (s *sample) figure(stat string) float64 {
	switch stat {
	case metric.Mean:
		return stats.Mean(s.values)
	case metric.Pooled:
		var amount, seconds float64
		for i, weight := range s.seconds {
			amount += s.values[i] * weight
			seconds += weight
		}
		return amount / seconds
	}
	return float64(document.Summarize(s.values).Stat(stat))
}

func (s *sample) summarize(m *metric.Metric) document.Summary {
	summary := document.Summarize(s.values)
	if m.Rate && summary.Count > 0 {
		summary.Pooled = new(document.Number(s.figure(metric.Pooled)))
	}
	if m.Share && summary.Count > 0 {
		summary.Passed = new(int(math.Round(float64(summary.Mean) * float64(summary.Count))))
	}
	return summary
}

// sample returns all of a run's values of a metric. itl has too many; see summary and figure.
func (r *laneRun) sample(m *metric.Metric) *sample {
	if m.OfThroughput != nil {
		return r.restatedThroughput(m)
	}
	s := &sample{}
	switch m.Scope {
	case metric.PerRequest:
		column := r.lane.column(m.Name)
		s.values = make([]float64, 0, r.known(column))
		for row := range r.known(column) {
			s.add(r.columns[column][row], cell(r.seconds, column, row))
		}
	case metric.PerConversation:
		sessions := r.sessions()
		for _, key := range slices.SortedFunc(maps.Keys(sessions), compareCases) {
			s.add(sessions[key], metric.Null)
		}
	case metric.PerLaunch:
		if ready := r.launch.ready; ready != nil {
			s.add(float64(document.Optional(ready.StartupUs))/1e6, metric.Null)
		}
	case metric.PerBlock:
		if r.divergence != nil {
			s.add(r.divergence.figures(m).b, metric.Null)
		}
	case metric.PerFamily:
		s.add(r.capacity(), metric.Null)
	default:
		for phase := range r.measuredPhases() {
			for _, window := range phase.windows(m.Scope == metric.PerWindow) {
				s.add(m.OfWindow(&window), window.Seconds)
			}
		}
	}
	return s
}

// restatedThroughput follows output_tps, however the lane finds that.
func (r *laneRun) restatedThroughput(m *metric.Metric) *sample {
	arm := r.lane.collector.schedule.Arms[r.launch.Arm]
	if !m.GivenBy(arm) {
		return &sample{}
	}
	s := r.sample(metric.OutputTPS)
	for i, tokensPerSecond := range s.values {
		s.values[i] = m.OfThroughput(tokensPerSecond, arm)
	}
	return s
}

// known is the length of a column.
func (r *laneRun) known(column int) int {
	if column >= len(r.columns) {
		return 0
	}
	return len(r.columns[column])
}

func (r *laneRun) summary(m *metric.Metric) document.Summary {
	if m == metric.ITL {
		return r.itl
	}
	return r.sample(m).summarize(m)
}

func (r *laneRun) figure(m *metric.Metric, stat string) float64 {
	if m == metric.ITL {
		return float64(r.itl.Stat(stat))
	}
	return r.sample(m).figure(stat)
}

// sessions sums each conversation's turns. One with a failed turn is null.
func (r *laneRun) sessions() map[caseKey]float64 {
	sums := map[caseKey]float64{}
	for i := range r.rows {
		row := &r.rows[i]
		conversation := r.lane.cases[row.id].caseKey
		conversation.turn = 0
		if row.ok {
			sums[conversation] += float64(row.e2eUs)
		} else {
			sums[conversation] = metric.Null
		}
	}
	for conversation := range sums {
		sums[conversation] /= 1e6
	}
	return sums
}

func pooledSample(runs []*laneRun, m *metric.Metric) *sample {
	pooled := &sample{}
	for _, run := range runs {
		pooled.addAll(*run.sample(m))
	}
	return pooled
}
