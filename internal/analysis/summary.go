package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
)

// sample is values of a metric, none of them null. For a rate, seconds holds the time that each is over.
type sample struct{ values, seconds []float64 }

func (s *sample) add(value, seconds float64) {
	if !math.IsNaN(value) {
		if s.values = append(s.values, value); !math.IsNaN(seconds) {
			s.seconds = append(s.seconds, seconds)
		}
	}
}

func (s *sample) addAll(more sample) {
	s.values, s.seconds = append(s.values, more.values...), append(s.seconds, more.seconds...)
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// variance is NaN for fewer than two values.
func variance(values []float64) float64 {
	centre, sum := mean(values), 0.0
	for _, value := range values {
		sum += (value - centre) * (value - centre)
	}
	if len(values) < 2 {
		return math.NaN()
	}
	return sum / float64(len(values)-1)
}

// figure is the sample's statistic, or NaN if it is empty.
func (s sample) figure(stat string) float64 {
	switch stat {
	case metric.Mean:
		return mean(s.values)
	case metric.Pooled:
		amount, seconds := 0.0, 0.0
		for i, weight := range s.seconds {
			amount, seconds = amount+s.values[i]*weight, seconds+weight
		}
		return amount / seconds
	}
	return float64(Summarize(s.values).Stat(stat))
}

func (s sample) summarize(m *metric.Metric) Summary {
	summary := Summarize(s.values)
	if m.Rate && summary.Count > 0 {
		summary.Pooled = new(Number(s.figure(metric.Pooled)))
	}
	if m.Share && summary.Count > 0 {
		summary.Passed = new(int(math.Round(float64(summary.Mean) * float64(summary.Count))))
	}
	return summary
}

// Summarize describes values, none of which may be NaN.
func Summarize(values []float64) Summary {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return describe(len(sorted), mean(sorted), variance(sorted), func(rank int) float64 { return sorted[rank-1] })
}

// nearestRank is ceil(p·n), in integers so that 95% of 20 is 19.
func nearestRank(percentile, count int) int { return max(1, (percentile*count+99)/100) }

func describe(count int, mean, variance float64, atRank func(rank int) float64) Summary {
	if count == 0 {
		return Summary{Mean: null, Min: null, Median: null, P90: null, P95: null, P99: null, Max: null, Stddev: null}
	}
	at := func(percentile int) Number { return Number(atRank(nearestRank(percentile, count))) }
	return Summary{
		Count: count, Mean: Number(mean), Stddev: Number(math.Sqrt(variance)),
		Median: Number((atRank((count+1)/2) + atRank(count/2+1)) / 2), Min: at(0), P90: at(90), P95: at(95), P99: at(99), Max: at(100),
	}
}

// Stat returns one statistic by its name in a plan.
func (s Summary) Stat(stat string) Number {
	switch {
	case s.Count == 0:
		return null
	case stat == metric.Pooled:
		return Optional((*float64)(s.Pooled))
	}
	return map[string]Number{metric.Mean: s.Mean, metric.Median: s.Median, "p90": s.P90, "p95": s.P95, "p99": s.P99}[stat]
}

const pageSize = 256

// gapCounts counts chunk gaps by the microsecond, which gives exact percentiles of more gaps than memory could hold.
type gapCounts struct {
	// near is indexed by page, for the gaps under a second. far holds the rest.
	near []*[pageSize]uint32
	far  map[uint64]uint32
}

func (g *gapCounts) add(gap uint64, times uint32) {
	if gap >= 1<<20 {
		if g.far == nil {
			g.far = map[uint64]uint32{}
		}
		g.far[gap] += times
		return
	}
	page := int(gap / pageSize)
	if page >= len(g.near) {
		g.near = append(g.near, make([]*[pageSize]uint32, page+1-len(g.near))...)
	}
	if g.near[page] == nil {
		g.near[page] = new([pageSize]uint32)
	}
	g.near[page][gap%pageSize] += times
}

// each visits the gaps in rising order.
func (g *gapCounts) each(visit func(gap uint64, times uint32)) {
	for page, counts := range g.near {
		for i := 0; counts != nil && i < pageSize; i++ {
			if counts[i] > 0 {
				visit(uint64(page*pageSize+i), counts[i])
			}
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(g.far)) {
		visit(gap, g.far[gap])
	}
}

func (g *gapCounts) summarize() Summary {
	var seconds []float64
	var ranks []int
	count, sum, squares := 0, 0.0, 0.0
	g.each(func(gap uint64, times uint32) {
		value := float64(gap) / 1e6
		count, sum = count+int(times), sum+value*float64(times)
		seconds, ranks = append(seconds, value), append(ranks, count)
	})
	centre := sum / float64(count)
	g.each(func(gap uint64, times uint32) { squares += float64(times) * math.Pow(float64(gap)/1e6-centre, 2) })
	return describe(count, centre, squares/float64(count-1), func(rank int) float64 {
		at, _ := slices.BinarySearch(ranks, rank)
		return seconds[at]
	})
}
