package adversarial

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// inSteps sends the first token alone, and then one to six after each step of the same length, as a draft model does.
// Over a whole answer it is exactly as fast as it was.
func inSteps(random *rand.Rand) func(*response, int) {
	return func(r *response, _ int) {
		chunks := []event{r.events[0]}
		for tokens := r.events[1:]; len(tokens) > 0; {
			accepted := min(len(tokens), 1+random.IntN(6))
			var chunk event
			for _, token := range tokens[:accepted] {
				chunk.text += token.text
			}
			chunks = append(chunks, chunk)
			tokens = tokens[accepted:]
		}
		stepMs := (r.finishMs - chunks[0].ms) / float64(len(chunks)-1)
		for i := range chunks {
			chunks[i].ms = chunks[0].ms + float64(i)*stepMs
		}
		r.events = chunks
	}
}

func TestUnevenSpeculationIsNotTakenForHoldingBack(t *testing.T) {
	for _, laterStart := range []float64{1, 1.2, 3} {
		var explained float64
		const seeds = 5
		for seed := range uint64(seeds) {
			b := baseline
			b.ttft *= laterStart
			b.habits = append(b.habits, inSteps(rand.New(rand.NewPCG(seed, 2))))
			d := run(t, seed, "primary_metric: tpot", "max_regression: 10%", baseline, b)
			explained += d.Gates[0].Explained / seeds
		}
		AtMost(t, fmt.Sprint("percent of tpot in doubt, with ttft times ", laterStart), explained, 1)
	}
}
