package history

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/stats"
)

const (
	// Window is the most points that a scan covers.
	Window = 45
	// recent is the most points that may follow a step for the scan to notice it.
	recent = 14
	// leastBefore is the fewest that must come before one.
	leastBefore = 5
	// LeastPoints is the fewest that can be scanned.
	LeastPoints = leastBefore + 1
	suspectT    = 3
)

// step is a split of some levels into those before an index and the rest.
type step struct {
	at int
	t  float64
	// percent is how much the level changed.
	percent float64
}

// scan looks for a step among the last of some levels. It compares their logarithms, unless one is not positive.
func scan(levels []float64) (found step, isSuspect bool) {
	if len(levels) < LeastPoints {
		return step{}, false
	}
	values := slices.Clone(levels)
	logs := slices.Min(levels) > 0
	if logs {
		for i, level := range levels {
			values[i] = math.Log(level)
		}
	}
	firstRecent := max(leastBefore, len(values)-recent)
	for at := firstRecent; at < len(values); at++ {
		if t := pooledT(values[:at], values[at:]); math.Abs(t) > math.Abs(found.t) {
			found = step{at: at, t: t}
		}
	}
	if math.Abs(found.t) <= suspectT {
		return step{}, false
	}
	// An older step shows in the recent splits too, and would be blamed on the wrong night.
	for at := 1; at < firstRecent; at++ {
		if t := pooledT(values[:at], values[at:]); t/found.t > 1 {
			found = step{at: at, t: t}
		}
	}
	before, after := stats.Mean(values[:found.at]), stats.Mean(values[found.at:])
	found.percent = 100 * (after - before) / math.Abs(before)
	if logs {
		found.percent = 100 * math.Expm1(after-before)
	}
	return found, true
}

// pooledT is (mean after − mean before) / (s·√(1/m + 1/n)), where s² is the variance within both groups.
func pooledT(before, after []float64) float64 {
	meanBefore, meanAfter := stats.Mean(before), stats.Mean(after)
	// Rounding is no step, even among points with no noise.
	if math.Abs(meanAfter-meanBefore) <= 1e-9*max(math.Abs(meanBefore), 1e-3) {
		return 0
	}
	m, n := float64(len(before)), float64(len(after))
	variance := (squaresAround(meanBefore, before) + squaresAround(meanAfter, after)) / (m + n - 2)
	return (meanAfter - meanBefore) / math.Sqrt(variance*(1/m+1/n))
}

func squaresAround(mean float64, values []float64) (sum float64) {
	for _, value := range values {
		sum += (value - mean) * (value - mean)
	}
	return sum
}
