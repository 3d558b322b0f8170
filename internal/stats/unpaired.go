package stats

import "math"

// UnpairedBounds bounds the mean of the second sample less that of the first, each side at a one-sided alpha. They are
// NaN unless both samples have two values.
//
// The margin is Banerjee's, √(t₁²·s₁²/n₁ + t₂²·s₂²/n₂). It keeps its level whatever the two variances are, which
// Welch's does not when one sample is of two or three values.
func UnpairedBounds(first, second []float64, alpha float64) Range {
	marginOf := func(values []float64) float64 {
		return CriticalT(alpha, len(values)-1) * math.Sqrt(Variance(values)/float64(len(values)))
	}
	difference := Mean(second) - Mean(first)
	margin := math.Hypot(marginOf(first), marginOf(second))
	return Range{Low: difference - margin, High: difference + margin}
}
