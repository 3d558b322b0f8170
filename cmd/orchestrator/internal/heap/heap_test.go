package heap

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestALargeHeapGrowsByLess(t *testing.T) {
	for mebibytes, want := range map[uint64]int{0: 300, 12: 100, 96: 100, 192: 50, 480: 20, 10_000: 20} {
		Equal(t, fmt.Sprint(mebibytes, " MiB"), restrained(usage{live: mebibytes << 20}), want)
	}
}

func TestAnAgentMakesAsMuchGarbageAsItScans(t *testing.T) {
	for name, c := range map[string]struct {
		usage
		want int
	}{
		"at the start": {usage{}, 600},
		"long prompts": {usage{live: 239 << 20, roots: 1 << 20, scanned: 8 << 20}, 10},
		"many streams": {usage{live: 200 << 20, roots: 100 << 20, scanned: 150 << 20}, 50},
	} {
		Equal(t, name, byScanning(c.usage), c.want)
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
	Await(t, "the growth of a small heap", paceIs(uint64(restrained(usage{}))))
}
