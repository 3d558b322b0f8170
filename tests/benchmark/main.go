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
	{"ttft", firstTokenError},
	{"cores", aCoreEach},
	{"long", longPrompts},
	{"long-memory", longPromptMemory},
	{"many", manyStreams},
	{"shared", sharedCores},
	{"peers", besidePeers},
	{"cpu", cpuPerChunk},
	{"memory", openStreams},
	{"open", openLoop},
	{"ports", fewPorts},
	{"idle", idlePerLaunch},
	{"gang", idlePerGangLaunch},
	{"scaling", scaling},
	{"ingest", ingest},
	{"analysis", analysisAtScale},
	{"export", exportAtScale},
	{"wide", widestAnalysis},
	{"dataset", largeDataset},
	{"history", manyExperiments},
	{"pages", pages},
	{"together", pairDeviation},
	{"alarms", falseAlarms},
	{"sampling", samplingCost},
	{"sampling-llama", samplingCostOnLlama},
	{"sampling-vllm", samplingCostOnVLLM},
}

func main() {
	log.SetFlags(0)
	wanted := os.Args[1:]
	if len(wanted) > 0 && playPart(wanted[0], wanted[1:]) {
		return
	}
	dir := must(os.MkdirTemp("", "benchmark-"))
	defer os.RemoveAll(dir)
	binary := buildProduct(dir)

	fmt.Printf("%s/%s, %d cores, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	fmt.Println("| What | Product | Floor | Target | Met | Stolen |")
	fmt.Println("| --- | --- | --- | --- | --- | --- |")
	for _, b := range benchmarks {
		if len(wanted) == 0 || slices.Contains(wanted, b.name) {
			inLab(binary, b.run)
		}
	}
}

// playPart reports whether the program was started by itself, to be a part of a benchmark.
func playPart(part string, args []string) bool {
	switch part {
	case "serve":
		serveFixedTimes(slices.Contains(args, withTokenizer))
	case draining:
		runFloor(args[0], args[1])
	case askingStatus:
		askStatus(args[0], args[1])
	case inNamespace:
		runInNamespace(args[0])
	default:
		return false
	}
	return true
}

func buildProduct(dir string) (binary string) {
	binary = filepath.Join(dir, "orchestrator")
	build := exec.Command("go", "build", "-o", binary, "github.com/orchestrator/orchestrator/cmd/orchestrator")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	check(build.Run())
	return binary
}

// result is a row of the table.
type result struct {
	what    string
	product string
	floor   string
	target  string
	met     bool
}

func (l *lab) print(r result) {
	met := "no"
	if r.met {
		met = "yes"
	}
	stolen := stolenShare(l.cpuAtStart, machineCPU())
	fmt.Printf("| %s | %s | %s | %s | %s | %.0f%% |\n", r.what, r.product, r.floor, r.target, met, 100*stolen)
}

func machineCPU() cpu.TimesStat { return must(cpu.Times(false))[0] }

// stolenShare is the share of the wanted CPU time that a hypervisor withheld, which spoils every latency.
func stolenShare(before, after cpu.TimesStat) float64 {
	stolen := after.Steal - before.Steal
	given := (after.User - before.User) + (after.System - before.System) + (after.Softirq - before.Softirq)
	return stolen / (stolen + given)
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
