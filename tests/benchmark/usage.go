package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// The fields of a process's status that the benchmarks read.
const (
	peakResident = "VmHWM"
	// anonymousResident leaves out the mapped pages of the database, which belong to the file cache.
	anonymousResident = "RssAnon"
)

func cpuSeconds(pid int) float64 {
	times := must(must(process.NewProcess(int32(pid))).Times())
	return times.User + times.System
}

// megabytes reads a field of a process's status. It is zero once the process has ended.
func megabytes(pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, found := strings.Cut(string(status), field+":")
	if err != nil || !found {
		return 0
	}
	var kibibytes float64
	must(fmt.Sscan(value, &kibibytes))
	return kibibytes * 1024 / 1e6
}

// watchMemory samples a field until the returned function is called, which gives the most megabytes seen.
func watchMemory(pid int, field string) (peak func() float64) {
	most := 0.0
	stop := every(20*time.Millisecond, func() { most = max(most, megabytes(pid, field)) })
	return func() float64 {
		stop()
		return most
	}
}

// every calls sample at an interval, until the returned function is called.
func every(interval time.Duration, sample func()) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(interval):
				sample()
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
