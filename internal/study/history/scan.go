package history

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/stats"
)

const (
	// Window is the most points that the scan for a recent step covers.
	Window = 45
	// recent is the most points that may follow a step for the scan to notice it.
	recent = 14
	// leastBefore is the fewest that must come before one.
	leastBefore = 5
	// LeastPoints is the fewest that can be scanned.
	LeastPoints = leastBefore + 1
	suspectT    = 3
	// A step that is no longer recent must be clearer, since any of a long series' points could have one by chance. It
	// also needs so many points on each side, and to be so many percent.
	olderT, olderPoints, olderPercent = 5, 3, 2
)

// step is a split of some levels into those before an index and the rest.
type step struct {
	at int
	t  float64
	// percent is how much the level changed.
	percent float64
}

// scan looks for a step among the last of some levels.
func scan(levels []float64) (found step, isSuspect bool) {
	if len(levels) < LeastPoints {
		return step{}, false
	}
	values, logs := scaled(levels)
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
	found.percent = percentAt(found.at, values, logs)
	return found, true
}

// scaled returns the logarithms of some levels, unless one is not positive.
func scaled(levels []float64) (values []float64, logs bool) {
	if slices.Min(levels) <= 0 {
		return levels, false
	}
	values = make([]float64, len(levels))
	for i, level := range levels {
		values[i] = math.Log(level)
	}
	return values, true
}

func percentAt(at int, values []float64, logs bool) float64 {
	before, after := stats.Mean(values[:at]), stats.Mean(values[at:])
	if logs {
		return 100 * math.Expm1(after-before)
	}
	return 100 * (after - before) / math.Abs(before)
}

// clearSteps finds those among any number of levels by binary segmentation, oldest first. Each is sized between its
// neighbours.
func clearSteps(levels []float64) (steps []step) {
	if len(levels) < 2*olderPoints {
		return nil
	}
	values, logs := scaled(levels)
	splits := segment(values, 0)
	for i, found := range splits {
		from, to := 0, len(values)
		if i > 0 {
			from = splits[i-1].at
		}
		if i+1 < len(splits) {
			to = splits[i+1].at
		}
		found.percent = percentAt(found.at-from, values[from:to], logs)
		// A split that only falls within a slope or among others can lean the other way than its neighbourhood.
		if math.Abs(found.percent) >= olderPercent && found.percent*found.t > 0 {
			steps = append(steps, found)
		}
	}
	return steps
}

// segment splits some values, which begin at an offset, where that explains most, and then each side.
func segment(values []float64, offset int) []step {
	if len(values) < 2*olderPoints {
		return nil
	}
	at := bestSplit(values)
	t := pooledT(values[:at], values[at:])
	if math.Abs(t) <= olderT {
		return nil
	}
	steps := segment(values[:at], offset)
	// Fewer are outliers at an end, which are set aside.
	if min(at, len(values)-at) >= olderPoints {
		steps = append(steps, step{at: offset + at, t: t})
	}
	return append(steps, segment(values[at:], offset+at)...)
}

// bestSplit has the largest |t|, which grows with S²/(k·(n − k)) for the sum S of the first k deviations from the mean.
func bestSplit(values []float64) int {
	mean := stats.Mean(values)
	best, most, sum := 1, 0.0, 0.0
	for k := 1; k < len(values); k++ {
		sum += values[k-1] - mean
		if explained := sum * sum / float64(k*(len(values)-k)); explained > most {
			best, most = k, explained
		}
	}
	return best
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
