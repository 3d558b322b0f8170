// Package stats is statistics over plain numbers. It knows nothing of launches or metrics. What cannot be worked out,
// such as the mean of nothing, is NaN.
package stats

import (
	"math"
	"slices"
)

// Mean is the arithmetic mean.
func Mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// Variance is the sample variance, which needs two values.
func Variance(values []float64) float64 {
	if len(values) < 2 {
		return math.NaN()
	}
	centre := Mean(values)
	sum := 0.0
	for _, value := range values {
		sum += (value - centre) * (value - centre)
	}
	return sum / float64(len(values)-1)
}

// Description summarises a sample. Its percentiles are by nearest rank.
type Description struct {
	Count                                int
	Mean, Stddev                         float64
	Min, P10, Median, P90, P95, P99, Max float64
}

// Describe summarises values, none of which may be NaN.
func Describe(values []float64) Description {
	if len(values) > mostSorted {
		return describe(len(values), Mean(values), Variance(values), newSelection(values).atRank)
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return describe(len(sorted), Mean(sorted), Variance(sorted), func(rank int) float64 { return sorted[rank-1] })
}

// NearestRank is ceil(p·n), in integers so that 95% of 20 is 19. Ranks start at 1.
func NearestRank(percentile, count int) int { return max(1, (percentile*count+99)/100) }

func describe(count int, mean, variance float64, atRank func(rank int) float64) Description {
	if count == 0 {
		atRank = func(int) float64 { return math.NaN() }
	}
	at := func(percentile int) float64 { return atRank(NearestRank(percentile, count)) }
	return Description{
		Count:  count,
		Mean:   mean,
		Stddev: math.Sqrt(variance),
		Min:    at(0),
		Median: (atRank((count+1)/2) + atRank(count/2+1)) / 2,
		P10:    at(10),
		P90:    at(90),
		P95:    at(95),
		P99:    at(99),
		Max:    at(100),
	}
}
