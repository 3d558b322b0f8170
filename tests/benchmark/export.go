package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func exportAtScale(l *lab) {
	l.conclude(1_000_000)
	// A bundle holds the records as they are stored, so it costs little more than their transfer.
	floor := l.export("bundle")
	for _, format := range []string{"parquet", "jsonl"} {
		cost := l.export(format)
		l.print(result{
			what:    "Export of a million rows with their answers, as " + format,
			product: fmt.Sprintf("%.1f s, %.0f MB; a file of %.0f MB", cost.seconds, cost.megabytes, cost.fileMegabytes),
			floor:   fmt.Sprintf("%.1f s as a bundle", floor.seconds),
			target:  "300 MB",
			met:     cost.megabytes < 300,
		})
	}
}

type exportCost struct{ seconds, megabytes, fileMegabytes float64 }

func (l *lab) export(format string) (cost exportCost) {
	path := filepath.Join(l.dir, "exported")
	defer os.Remove(path)
	command := exec.CommandContext(l.ctx, l.binary, "export", "--format", format, "--out", path,
		"--controller", l.address, "--token-file", filepath.Join(l.dir, "admin.token"))
	command.Stderr = os.Stderr
	began := time.Now()
	check(command.Start())
	stopWatching := watchMemory(command.Process.Pid, anonymousResident)
	check(command.Wait())
	cost.seconds = time.Since(began).Seconds()
	cost.megabytes = stopWatching()
	cost.fileMegabytes = float64(must(os.Stat(path)).Size()) / 1e6
	return cost
}
