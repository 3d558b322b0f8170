package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

func exportAtScale(l *lab) {
	analysed := l.conclude(1_000_000)
	path := filepath.Join(l.dir, "rows.parquet")
	command := exec.CommandContext(l.ctx, l.binary, "export", "--format", "parquet", "--out", path,
		"--controller", l.address, "--token-file", filepath.Join(l.dir, "admin.token"))
	command.Stderr = os.Stderr
	began := time.Now()
	check(command.Start())
	stopWatching := watchMemory(command.Process.Pid, anonymousResident)
	check(command.Wait())
	seconds := time.Since(began).Seconds()
	megabytes := stopWatching()
	fileMegabytes := float64(must(os.Stat(path)).Size()) / 1e6
	l.print(result{
		what:    "Parquet export of a million rows with their answers",
		product: fmt.Sprintf("%.1f s, %.0f MB; a file of %.0f MB", seconds, megabytes, fileMegabytes),
		floor:   fmt.Sprintf("%.1f s to analyse them", analysed.seconds),
		target:  "500 MB, as for the analysis",
		met:     megabytes < 500,
	})
}
