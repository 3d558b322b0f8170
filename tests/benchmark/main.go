// Command benchmark measures what the product costs, beside the least that the same job could cost, in one run.
//
//	go run ./tests/benchmark [NAME...]
//
// The product runs as its own binary, in processes of its own. All traffic stays on loopback.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/shirou/gopsutil/v4/cpu"
)

var benchmarks = []struct {
	name string
	run  func(*lab)
}{
	{"ttft", firstTokenError}, {"cpu", cpuPerChunk}, {"memory", openStreams}, {"open", openLoop}, {"idle", idlePerIncarnation},
	{"scaling", scaling}, {"ingest", ingest}, {"analysis", analysisAtScale}, {"dataset", largeDataset},
}

func main() {
	log.SetFlags(0)
	wanted := os.Args[1:]
	if slices.Equal(wanted, []string{"serve"}) {
		serveFixedTimes()
		return
	}
	dir := must(os.MkdirTemp("", "benchmark-"))
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "github.com/orchestrator/orchestrator/cmd/orchestrator")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	fmt.Printf("%s/%s, %d cores, %s\n\n| What | Product | Floor | Target | Met | Stolen |\n| --- | --- | --- | --- | --- | --- |\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, b := range benchmarks {
		if len(wanted) == 0 || slices.Contains(wanted, b.name) {
			cpuAtStart = must(cpu.Times(false))[0]
			inLab(filepath.Join(dir, "orchestrator"), b.run)
		}
	}
}

// cpuAtStart is the machine's CPU time at the start of the present benchmark.
var cpuAtStart cpu.TimesStat

// result also gives the share of the wanted CPU time that a hypervisor withheld, since that spoils every latency.
func result(what, product, floor, target string, met bool) {
	now := must(cpu.Times(false))[0]
	stolen := now.Steal - cpuAtStart.Steal
	share := stolen / (stolen + now.User - cpuAtStart.User + now.System - cpuAtStart.System + now.Softirq - cpuAtStart.Softirq)
	fmt.Printf("| %s | %s | %s | %s | %s | %.0f%% |\n", what, product, floor, target, map[bool]string{true: "yes", false: "no"}[met], 100*share)
}

func ms(seconds float64) string { return fmt.Sprintf("%.2f ms", 1000*seconds) }

// check panics, so that deferred calls stop the processes.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
