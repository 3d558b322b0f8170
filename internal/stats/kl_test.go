package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestKLOfTopLists(t *testing.T) {
	list := func(first uint64, probabilities ...float32) TopList {
		l := TopList{Probabilities: probabilities}
		for i := range probabilities {
			l.Outcomes = append(l.Outcomes, first+uint64(i))
		}
		return l
	}
	term := func(p, q float64) float64 { return p * math.Log(p/q) }
	for name, c := range map[string]struct {
		p, q TopList
		want float64
	}{
		"equal":             {list(0, 0.6, 0.3), list(0, 0.6, 0.3), 0},
		"rounded past one":  {list(0, 0.7, 0.3000001), list(0, 0.7, 0.3), 0},
		"the same outcomes": {list(0, 0.6, 0.3), list(0, 0.5, 0.2), term(0.6, 0.5) + term(0.3, 0.2) + term(0.1, 0.3)},
		"a longer list":     {list(0, 0.6, 0.2, 0.1), list(0, 0.6, 0.2), 0},
		"nothing in common": {list(0, 0.9), list(1, 0.9), term(0.9, 0.1) + term(0.1, 0.9)},
		"both certain":      {list(0, 1), list(1, 1), term(1, leastProbability)},
		"a new favourite": {
			list(1, 0.05, 0.05), list(0, 0.9, 0.05, 0.05), term(0.05, 0.9) + term(0.85, leastProbability),
		},
	} {
		Near(t, name, KL(c.p, c.q), c.want, 1e-4)
	}
}

func TestKLOfTopListsIsALowerBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		spread := 3 * random.Float64()
		p, q := make([]float64, 30), make([]float64, 30)
		for i := range p {
			p[i] = math.Exp(2 * random.NormFloat64())
			q[i] = p[i] * math.Exp(spread*random.NormFloat64())
		}
		ofLists := KL(topFive(p), topFive(q))
		whole := 0.0
		for i := range p {
			whole += p[i] * math.Log(p[i]/q[i])
		}
		AtMost(t, "the divergence of the lists", ofLists, whole+1e-5)
	}
}

// topFive first scales the weights to a total of one.
func topFive(weights []float64) (l TopList) {
	total := Mean(weights) * float64(len(weights))
	for i := range weights {
		weights[i] /= total
	}
	for _, weight := range slices.Sorted(slices.Values(weights))[len(weights)-5:] {
		l.Outcomes = append(l.Outcomes, uint64(slices.Index(weights, weight)))
		l.Probabilities = append(l.Probabilities, float32(weight))
	}
	return l
}
