// Package heap keeps a large heap from doubling between collections, as Go lets any heap do. A memory limit would not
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
)

// Restrain sets the pace anew after each collection, unless GOGC says what it should be.
func Restrain() {
	if os.Getenv("GOGC") == "" {
		started.Do(func() { pace(struct{}{}) })
	}
}

var started sync.Once

func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthPercent(live[0].Value.Uint64()))
	// Nothing refers to this object, so the next collection finds it.
	runtime.AddCleanup(new(*int), pace, struct{}{})
}

func growthPercent(liveBytes uint64) int {
	return max(leastPercent, int(usualPercent*leastGarbage/max(leastGarbage, liveBytes)))
}
