package kineto

import (
	"maps"
	"slices"
)

// Waiting stands among the operations for the time that ranks spent in collectives before the last of them came.
const Waiting = "(waiting for the slowest rank)"

// OfRanks adds up the traces of one server's ranks. A collective starts on each rank when that rank is ready, and ends
// on all together, so one slow rank would look like a slow network. Only the shortest time counts as communication.
func OfRanks(ranks []*Trace) *Trace {
	all := &Trace{Device: ranks[0].Device, Steps: map[Shape]*Steps{}}
	for _, rank := range ranks {
		all.Add(rank)
	}
	known := KindCache{}
	for shape, steps := range all.Steps {
		waited := 0.0
		for _, name := range slices.Sorted(maps.Keys(steps.Operations)) {
			if known.Of(name) == communicationKind {
				waiting := waitingIn(ranks, shape, name)
				steps.add(name, Usage{Seconds: -waiting})
				waited += waiting
			}
		}
		if waited > 0 {
			steps.add(Waiting, Usage{Seconds: waited})
		}
	}
	return all
}

// waitingIn is the time that ranks spent in an operation beyond what the quickest took for as many steps.
func waitingIn(ranks []*Trace, shape Shape, operation string) (seconds float64) {
	var counts, perStep []float64
	for _, rank := range ranks {
		if steps := rank.Steps[shape]; steps != nil && steps.Operations[operation].Calls > 0 {
			counts = append(counts, float64(steps.Count))
			perStep = append(perStep, steps.Operations[operation].Seconds/float64(steps.Count))
		}
	}
	for i, count := range counts {
		seconds += count * (perStep[i] - slices.Min(perStep))
	}
	return seconds
}
