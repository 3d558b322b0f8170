// Package heap sets the pace of garbage collection, which by default lets any heap double. A memory limit would not
// serve: a process that really needs more would spend half its time collecting.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// Up to leastGarbage, a heap is collected as seldom as in any Go program.
	leastGarbage = 96 << 20
	usualPercent = 100
	leastPercent = 20
	// commandGarbage is the least that a command makes between collections, so that streaming a file takes few.
	commandGarbage = 12 << 20
	// agentGarbage is the least that an agent makes between collections.
	agentGarbage = 24 << 20
	// smallestHeap is what Go takes any smaller heap for.
	smallestHeap = 4 << 20
)

// usage is what the latest collection found, in bytes.
type usage struct {
	live uint64
	// roots are the stacks and globals. scanned adds the part of the heap that may hold pointers.
	roots, scanned uint64
}

// Restrain keeps a large heap from doubling.
func Restrain() { start(restrained) }

// PaceAgent collects seldom while the heap is small, since a collection delays streams. It leaves out the size of
// prompts, which cost nothing to collect.
func PaceAgent() { start(byScanning) }

func restrained(u usage) int {
	live := max(smallestHeap, u.live)
	garbage := min(max(commandGarbage, live), leastGarbage)
	return max(leastPercent, int(usualPercent*garbage/live))
}

func byScanning(u usage) int {
	return max(1, int(usualPercent*max(agentGarbage, u.scanned)/max(smallestHeap, u.live+u.roots)))
}

var started sync.Once

// start sets the pace anew after each collection, unless GOGC says what it should be.
func start(growthPercent func(usage) int) {
	if os.Getenv("GOGC") == "" {
		started.Do(func() { pace(growthPercent) })
	}
}

func pace(growthPercent func(usage) int) {
	debug.SetGCPercent(growthPercent(usage{
		live: read("/gc/heap/live:bytes"), scanned: read("/gc/scan/total:bytes"),
		roots: read("/gc/scan/stack:bytes") + read("/gc/scan/globals:bytes"),
	}))
	// Nothing refers to this object, so the next collection finds it.
	runtime.AddCleanup(new(*int), pace, growthPercent)
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
