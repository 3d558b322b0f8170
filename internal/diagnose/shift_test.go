package diagnose

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAShiftIsClearWhateverTheFiguresScale(t *testing.T) {
	for name, c := range map[string]struct {
		baseline, candidate []float64
		clear               bool
	}{
		"from almost nothing":        {[]float64{1e-6, 1e-2, 1e-5, 1e-3}, []float64{0.6, 0.61, 0.59, 0.6}, true},
		"on hosts of unlike speed":   {[]float64{1, 1.02, 10, 9.9}, []float64{2, 2.05, 20.5, 20}, true},
		"below zero":                 {[]float64{-1, -1.01, -0.99, -1}, []float64{1, 1.01, 1, 0.98}, true},
		"noise":                      {[]float64{1, 1.1, 0.9, 1}, []float64{1.1, 1, 1, 0.95}, false},
		"one launch":                 {[]float64{1, 1, 1, 1}, []float64{1, 9, 1, 1}, false},
		"one pair":                   {[]float64{1}, []float64{9}, false},
		"a figure that never varies": {[]float64{3, 3, 3}, []float64{3, 3, 3}, false},
	} {
		var pairs []tally.Figures
		for i := range c.baseline {
			pairs = append(pairs, tally.Figures{A: c.baseline[i], B: c.candidate[i]})
		}
		s := shiftOf(pairs, 0.1, 0.005)
		Equal(t, name, s.isClear(), c.clear)
		Equal(t, name+": the change is outside its bounds", s.change < s.Low || s.change > s.High, false)
	}
}
