package load

import (
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
)

// sentOrder gives each job's case as its place among the cases.
func sentOrder(distinct, count int, order Order) (places []int) {
	p := &Phase{Count: count, Streams: 1, Order: order}
	for i := range distinct {
		p.Cases = append(p.Cases, casefile.Case{ArrivalUs: int64(i)})
	}
	for j := range p.inOrder() {
		places = append(places, int(j.stored.ArrivalUs))
	}
	return places
}

func TestEachPassSendsEveryCaseOnceInAnOrderOfItsOwn(t *testing.T) {
	const distinct = 200
	sent := sentOrder(distinct, 2*distinct+50, Order{Seed: 1})
	first, second, last := sent[:distinct], sent[distinct:2*distinct], sent[2*distinct:]
	Equal(t, "the first pass is in the workload's order", slices.IsSorted(first), true)
	Equal(t, "the second has the same cases", slices.Equal(slices.Sorted(slices.Values(second)), first), true)
	Equal(t, "a short one has the first cases", slices.Equal(slices.Sorted(slices.Values(last)), first[:50]), true)
	Equal(t, "a seed gives one order", slices.Equal(sentOrder(distinct, len(sent), Order{Seed: 1}), sent), true)

	repeated := sentOrder(distinct, distinct, Order{Seed: 1, Repeats: true})
	for name, pass := range map[string][]int{"a second pass": second, "a repeated phase": repeated} {
		for _, workers := range []int{2, 4, 8} {
			backToItsWorker := 0.0
			for position, place := range pass {
				if position%workers == place%workers {
					backToItsWorker++
				}
			}
			Near(t, name+" under round robin", backToItsWorker/distinct, 1/float64(workers), 0.1)
		}
	}
}
