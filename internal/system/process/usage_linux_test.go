package process

import (
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestUsageIsFinerThanAClockTick(t *testing.T) {
	var least syscall.Rusage
	Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &least))
	first, known := UsageOf([]int{os.Getpid()})
	second, _ := UsageOf([]int{os.Getpid()})
	Equal(t, "known", known, true)
	AtLeast(t, "CPU time", first.CPU, time.Duration(least.Utime.Nano()+least.Stime.Nano()))
	AtLeast(t, "CPU time of one reading", second.CPU-first.CPU, 1)
	AtLeast(t, "memory", first.ResidentBytes, 1<<20)
}
