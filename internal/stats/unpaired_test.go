package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestUnpairedBoundsByHand(t *testing.T) {
	// The margins are 4.3027·√(1/3) and 12.7062·√(2/2).
	bounds := UnpairedBounds([]float64{1, 2, 3}, []float64{11, 13}, 0.025)
	Near(t, "low", bounds.Low, 10-12.9467, 1e-3)
	Near(t, "high", bounds.High, 10+12.9467, 1e-3)
	Equal(t, "one value gives none", math.IsNaN(UnpairedBounds([]float64{1}, []float64{1, 2}, 0.025).Low), true)
}

func TestUnpairedBoundsKeepTheirLevel(t *testing.T) {
	const runs = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(count int, deviation float64) (values []float64) {
		for range count {
			values = append(values, deviation*random.NormFloat64())
		}
		return values
	}
	for _, counts := range [][2]int{{2, 2}, {2, 10}, {3, 3}, {3, 20}, {8, 8}} {
		for _, deviation := range []float64{0.125, 1, 8} {
			covered := 0.0
			for range runs {
				if b := UnpairedBounds(draw(counts[0], 1), draw(counts[1], deviation), 0.025); b.Low < 0 && b.High > 0 {
					covered++
				}
			}
			t.Logf("%v values, deviations 1 and %g: %.1f%%", counts, deviation, 100*covered/runs)
			AtLeast(t, "coverage", covered/runs, 0.95-3*math.Sqrt(0.95*0.05/runs))
		}
	}
}
