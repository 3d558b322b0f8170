package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func draw(w Drift, random *rand.Rand, count, length int) (series [][]float64) {
	kept := math.Exp(-1 / w.Memory)
	for range count {
		level := math.Sqrt(w.Slow) * random.NormFloat64()
		values := make([]float64, length)
		for i := range values {
			values[i] = level + math.Sqrt(w.White)*random.NormFloat64()
			level = kept*level + math.Sqrt(w.Slow*(1-kept*kept))*random.NormFloat64()
		}
		series = append(series, values)
	}
	return series
}

func fit(series [][]float64) Drift { return FitDrift(series, func(Drift) float64 { return 0 }) }

func TestADriftingLevelIsFound(t *testing.T) {
	truth := Drift{White: 1, Slow: 2, Memory: 8}
	series := draw(truth, rand.New(rand.NewPCG(1, 1)), 1000, 64)
	var means []float64
	for _, values := range series {
		means = append(means, Mean(values))
	}
	Near(t, "the variance of a mean", Variance(means), truth.SlowMean(64)+truth.White/64, 0.06)
	fitted := fit(series)
	Near(t, "white", fitted.White, 1, 0.1)
	Near(t, "what the level gives a mean", fitted.SlowMean(64), truth.SlowMean(64), 0.08)
}

func TestIndependentValuesRarelySeemToDrift(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	found := 0
	for range 200 {
		if fit(draw(Drift{White: 1, Memory: 1}, random, 8, 32)).Slow > 0 {
			found++
		}
	}
	AtMost(t, "false findings in 200", found, 10)
	Equal(t, "constant values", fit([][]float64{{1, 1, 1, 1}}), Drift{})
	Equal(t, "single values tell nothing", math.IsNaN(fit([][]float64{{1}, {2}}).White), true)
}

func TestFewValuesCannotShowThatNothingIsUnexplained(t *testing.T) {
	Near(t, "many values", Unexplained(3, 1, 10_000), 2, 0.03)
	Near(t, "many values, all explained", Unexplained(1, 1, 10_000), 0, 0.01)
	AtLeast(t, "few values, all explained", Unexplained(1, 1, 3), 0.3)
	Equal(t, "values that do not vary", Unexplained(0, 1, 3), 0)
}
