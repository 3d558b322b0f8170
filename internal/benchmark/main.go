// Command benchmark measures what the product costs, beside the least that the same job could cost, in one run.
//
//	go run ./internal/benchmark [NAME...]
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
	fmt.Printf("%s/%s, %d cores, %s\n\n| What | Product | Floor | Target | Met |\n| --- | --- | --- | --- | --- |\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, b := range benchmarks {
		if len(wanted) == 0 || slices.Contains(wanted, b.name) {
			inLab(filepath.Join(dir, "orchestrator"), b.run)
		}
	}
}

func result(what, product, floor, target string, met bool) {
	fmt.Printf("| %s | %s | %s | %s | %s |\n", what, product, floor, target, map[bool]string{true: "yes", false: "no"}[met])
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
