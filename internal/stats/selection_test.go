package stats

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestSelectionFindsWhatSortingWould(t *testing.T) {
	const count = 20 * mostSorted
	random := rand.New(rand.NewPCG(1, 2))
	for name, value := range map[string]func(i float64) float64{
		"random":     func(float64) float64 { return random.NormFloat64() },
		"equal":      func(float64) float64 { return 1 },
		"two values": func(float64) float64 { return float64(random.IntN(2)) },
		"rising":     func(i float64) float64 { return i },
		"falling":    func(i float64) float64 { return -i },
		"a peak":     func(i float64) float64 { return -math.Abs(i - count/2) },
		"infinite":   func(float64) float64 { return 1 / float64(random.IntN(3)) },
	} {
		values := make([]float64, count)
		for i := range values {
			values[i] = value(float64(i))
		}
		s := newSelection(values)
		slices.Sort(values)
		for _, rank := range append(random.Perm(count)[:40], 0, count-1) {
			Equal(t, fmt.Sprint(name, " at ", rank), s.atRank(rank+1), values[rank])
		}
	}
}
