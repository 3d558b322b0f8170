package heap

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestALargeHeapGrowsByLess(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 100, 96: 100, 192: 50, 480: 20, 10_000: 20} {
		Equal(t, fmt.Sprint(mebibytes, " MiB"), growthPercent(mebibytes<<20), want)
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Restrain()
	paceIs := func(percent uint64) func() bool {
		return func() bool {
			runtime.GC()
			sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(sample)
			return sample[0].Value.Uint64() == percent
		}
	}
	// Pages that are never written take no memory.
	large := make([]byte, 500<<20)
	Await(t, "a slower growth", paceIs(leastPercent))
	runtime.KeepAlive(large)
	Await(t, "the usual growth", paceIs(usualPercent))
}
