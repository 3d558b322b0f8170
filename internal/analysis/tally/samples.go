package tally

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Sample is values of a metric, none of them null. For a rate, seconds holds the time that each is over.
type Sample struct{ Values, seconds []float64 }

// Add skips a null value.
func (s *Sample) Add(value, seconds float64) {
	if math.IsNaN(value) {
		return
	}
	s.Values = append(s.Values, value)
	if !math.IsNaN(seconds) {
		s.seconds = append(s.seconds, seconds)
	}
}

func (s *Sample) addAll(more Sample) {
	s.Values = append(s.Values, more.Values...)
	s.seconds = append(s.seconds, more.seconds...)
}

// Figure is the sample's statistic, or NaN if it is empty.
func (s *Sample) Figure(stat string) float64 {
	switch stat {
	case metric.Mean:
		return stats.Mean(s.Values)
	case metric.Pooled:
		var amount, seconds float64
		for i, weight := range s.seconds {
			amount += s.Values[i] * weight
			seconds += weight
		}
		return amount / seconds
	}
	return float64(document.Summarize(s.Values).Stat(stat))
}

// Summarize gives every statistic that the document shows.
func (s *Sample) Summarize(m *metric.Metric) document.Summary {
	summary := document.Summarize(s.Values)
	if m.Rate && summary.Count > 0 {
		summary.Pooled = new(document.Number(s.Figure(metric.Pooled)))
	}
	if m.Share && m.Better == metric.Higher && summary.Count > 0 {
		summary.Passed = new(int(math.Round(float64(summary.Mean) * float64(summary.Count))))
	}
	return summary
}

// Sample returns all of a run's values of a metric. itl has too many; see summary and figure.
func (r *Run) Sample(m *metric.Metric) *Sample {
	if m.OfThroughput != nil {
		return r.restated(m, r.Sample(m.Source()))
	}
	s := &Sample{}
	if m == metric.IdealCacheHitRate && r.Lane.Cache == pb.Cache_CACHE_WARM {
		// The workload's count takes the cache to start empty.
		return s
	}
	switch m.Scope {
	case metric.PerRequest:
		column := r.Lane.Column(m.Name)
		s.Values = make([]float64, 0, r.Known(column))
		for row := range r.Known(column) {
			s.Add(r.Columns[column][row], Cell(r.Seconds, column, row))
		}
	case metric.PerConversation:
		sessions := r.sessions()
		for _, key := range slices.SortedFunc(maps.Keys(sessions), CompareCases) {
			s.Add(sessions[key], metric.Null)
		}
	case metric.PerLaunch:
		if ready := r.Launch.Ready; ready != nil {
			s.Add(float64(document.Optional(ready.StartupUs))/1e6, metric.Null)
		}
	case metric.PerBlock:
		if r.Divergence != nil {
			s.Add(r.Divergence.Figures(m).B, metric.Null)
		}
	case metric.PerFamily:
		s.Add(r.Capacity(), metric.Null)
	default:
		for phase := range r.MeasuredPhases() {
			for _, window := range phase.windows(m.Scope == metric.PerWindow) {
				s.Add(m.OfWindow(&window), window.Seconds)
			}
		}
	}
	return s
}

// restated turns a sample of a metric's source, however the lane finds that, into one of the metric.
func (r *Run) restated(m *metric.Metric, s *Sample) *Sample {
	arm := r.Lane.Collector.Schedule.Arms[r.Launch.Arm]
	switch {
	case m.OfThroughput == nil:
		return s
	case !m.GivenBy(arm):
		return &Sample{}
	}
	for i, tokensPerSecond := range s.Values {
		s.Values[i] = m.OfThroughput(tokensPerSecond, arm)
	}
	return s
}

// Known is the length of a column.
func (r *Run) Known(column int) int {
	if column >= len(r.Columns) {
		return 0
	}
	return len(r.Columns[column])
}

// Summary gives every statistic of a metric in one launch.
func (r *Run) Summary(m *metric.Metric) document.Summary {
	if m == metric.ITL {
		return r.itl
	}
	return r.Sample(m).Summarize(m)
}

// Figure gives one statistic of a metric in one launch.
func (r *Run) Figure(m *metric.Metric, stat string) float64 {
	if m == metric.ITL {
		return float64(r.itl.Stat(stat))
	}
	return r.Sample(m).Figure(stat)
}

// PooledSample joins the values of several launches.
func PooledSample(runs []*Run, m *metric.Metric) *Sample {
	pooled := &Sample{}
	for _, run := range runs {
		pooled.addAll(*run.Sample(m))
	}
	return pooled
}
