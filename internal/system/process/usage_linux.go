package process

import (
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// UsageOf totals that of the processes which are still there, and reports whether any is.
func UsageOf(pids []int) (total Usage, known bool) {
	for _, pid := range pids {
		member, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		stat, err := member.Stat()
		var own unix.Timespec
		if err != nil || unix.ClockGettime(cpuClockOf(pid), &own) != nil {
			continue
		}
		total.CPU += time.Duration(own.Nano()) + time.Duration(stat.CUTime+stat.CSTime)*clockTick
		total.ResidentBytes += stat.ResidentMemory()
		known = true
	}
	return total, known
}

// cpuClockOf is clock_getcpuclockid(3). That clock counts nanoseconds, where /proc would round a short phase to ticks.
func cpuClockOf(pid int) int32 {
	const schedulerClock = 2
	return int32(^pid<<3 | schedulerClock)
}
