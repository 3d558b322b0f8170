package block

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// maxStall is how long the agent may go without running before its timings are worthless.
	maxStall = 2 * time.Second
	// minCPUWindow is the shortest phase in which the kernel's count of CPU time means something.
	minCPUWindow = 200 * time.Millisecond
)

// watchSelf watches the instrument for a stall, as from SIGSTOP or a suspended host, which would otherwise be put down
// to the server. stop returns the share of its cores that the agent kept busy.
func watchSelf(stalled func(error)) (stop func() *float64) {
	began, cpuBefore, stopped := time.Now(), cpuTime(), make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for last, watching := began, true; watching; {
			select {
			case <-stopped:
				watching = false
			case <-time.After(maxStall / 10):
			}
			now := time.Now()
			if gap := now.Sub(last); gap > maxStall {
				stalled(hostError{error: fmt.Errorf("the agent did not run for %s", gap.Round(100*time.Millisecond))})
			}
			last = now
		}
	})
	return func() *float64 {
		close(stopped)
		watcher.Wait()
		if wall := time.Since(began); wall >= minCPUWindow {
			return new(float64(cpuTime()-cpuBefore) / float64(wall) / float64(runtime.GOMAXPROCS(0)))
		}
		return nil
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
