package host

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
)

const (
	// maxStall is how long the agent may go without running before its timings are worthless.
	maxStall = 2 * time.Second
	// minCPUWindow is the shortest phase in which the kernel's count of CPU time means something.
	minCPUWindow = 200 * time.Millisecond
)

// SelfWatch watches the instrument for a stall, as from SIGSTOP or a suspended host, which would otherwise be put
// down to the server.
type SelfWatch struct {
	began     time.Time
	cpuBefore time.Duration
	stopping  chan struct{}
	stall     chan error
}

// SelfReport is what a watch saw.
type SelfReport struct {
	Stall error
	// CPUShare is the share of its cores that the agent kept busy, if the time was long enough to tell.
	CPUShare *float64
}

// WatchSelf tells onStall, which may be nil, of the first stall.
func WatchSelf(onStall func(error)) *SelfWatch {
	w := &SelfWatch{began: time.Now(), cpuBefore: cpuTime(), stopping: make(chan struct{}), stall: make(chan error, 1)}
	go func() {
		stall := w.awaitStall()
		if stall != nil && onStall != nil {
			onStall(stall)
		}
		w.stall <- stall
	}()
	return w
}

func (w *SelfWatch) awaitStall() error {
	last := w.began
	for stopping := false; !stopping; {
		select {
		case <-w.stopping:
			stopping = true
		case <-time.After(maxStall / 10):
		}
		now := time.Now()
		if gap := now.Sub(last); gap > maxStall {
			return fmt.Errorf("the agent did not run for %s", gap.Round(100*time.Millisecond))
		}
		last = now
	}
	return nil
}

// Stop ends the watch.
func (w *SelfWatch) Stop() SelfReport {
	close(w.stopping)
	report := SelfReport{Stall: <-w.stall}
	if wall := time.Since(w.began); wall >= minCPUWindow {
		busyCores := float64(cpuTime()-w.cpuBefore) / float64(wall)
		report.CPUShare = new(busyCores / float64(runtime.GOMAXPROCS(0)))
	}
	return report
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	// It fails only on a bad argument.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
