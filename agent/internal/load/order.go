package load

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// Order decides the order of each pass over a phase's cases. Were it the same every time, round robin over workers
// whose number divides that of the cases would send each case back to the worker that has it cached.
type Order struct {
	// Seed must be equal in the arms.
	Seed uint64
	// Repeats is set where the server sees these cases in another phase too. The first pass is then shuffled like the
	// later ones, and otherwise keeps the workload's order.
	Repeats bool
}

// inOrder yields the phase's jobs, not yet read. A last pass that is short takes the first cases, among which the
// workload has balanced its shares.
func (p *Phase) inOrder() iter.Seq[job] {
	return func(yield func(job) bool) {
		total := p.jobCount()
		for cycle, start := 0, 0; start < total; cycle, start = cycle+1, start+len(p.Cases) {
			pass := slices.Clone(p.Cases[:min(len(p.Cases), total-start)])
			if cycle > 0 || p.Order.Repeats {
				random := rand.New(rand.NewPCG(p.Order.Seed, uint64(cycle)))
				random.Shuffle(len(pass), func(i, j int) { pass[i], pass[j] = pass[j], pass[i] })
			}
			for i, c := range pass {
				if !yield(job{index: start + i, cycle: cycle, stored: c}) {
					return
				}
			}
		}
	}
}
