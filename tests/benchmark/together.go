package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/load"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/testkit/drifting"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	separate = "separate"
	together = "together"
)

// identicalArms takes the command, the launch mode and the number of blocks.
const identicalArms = `
arms: [{name: a}, {name: b}]
server: {command: %q, request: {temperature: 0}}
launch: %s
blocks: %d
lanes:
  - {name: l, workload: {use: synthetic, with: {prompt_tokens: 64, output_tokens: 32}}, warmup: 2, requests: 24}`

// llama starts an agent, and returns the command of a llama-server with a tiny model. It is empty without one.
func (l *lab) llama() string {
	program, err := exec.LookPath("llama-server")
	if err != nil {
		fmt.Fprintln(os.Stderr, "skipped a benchmark:", err)
		return ""
	}
	model := filepath.Join(l.dir, "tiny.gguf")
	check(exec.Command("go", "run", "github.com/orchestrator/orchestrator/tests/tinygguf", "-o", model).Run())
	l.startAgents(1)
	return fmt.Sprintf("'%s' -m '%s' --host 127.0.0.1 --port ${port} --offline -np 1 -c 1024 -t 1 -fa off",
		program, model)
}

func (l *lab) againstItself(command, launch string, blocks int) (*document.Lane, time.Duration) {
	d, took := l.await(l.submit(fmt.Sprintf(identicalArms, command, launch, blocks)))
	return d.Lanes["l"], took
}

func logRatios(lane *document.Lane) (ratios []float64) {
	means := map[string]float64{}
	for _, launch := range lane.Incarnations {
		means[launch.Incarnation] = float64(launch.Metrics["e2e"].Mean)
	}
	for _, pair := range lane.Pairs {
		ratios = append(ratios, math.Log(means[pair.Candidate]/means[pair.Baseline]))
	}
	return ratios
}

func pairDeviation(l *lab) {
	command := l.llama()
	if command == "" {
		return
	}
	l.compareLaunchModes(command, "the host as it is")
	ctx, stop := context.WithCancel(l.ctx)
	var burners sync.WaitGroup
	defer burners.Wait()
	defer stop()
	// Twice the cores, so that at times the server has to wait for one.
	count := 2 * runtime.NumCPU()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(count + 1))
	for index := range count {
		burners.Go(func() { burnAtTimes(ctx, uint64(index)) })
	}
	l.compareLaunchModes(command, "a varying CPU load")
}

// burnAtTimes spins and rests by turns, each for half a second on average.
func burnAtTimes(ctx context.Context, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	span := func() time.Duration { return time.Duration(random.ExpFloat64() * float64(time.Second/2)) }
	for ctx.Err() == nil {
		for until := time.Now().Add(span()); time.Now().Before(until) && ctx.Err() == nil; {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(span()):
		}
	}
}

// compareLaunchModes alternates the modes in mirrored order, so that both meet the same host.
func (l *lab) compareLaunchModes(command, condition string) {
	const blocksEach = 5
	ratios := map[string][]float64{}
	seconds := map[string]float64{}
	for _, launch := range []string{separate, together, together, separate, together, separate, separate, together} {
		lane, took := l.againstItself(command, launch, blocksEach)
		ratios[launch] = append(ratios[launch], logRatios(lane)...)
		seconds[launch] += took.Seconds()
	}
	deviation := func(launch string) float64 { return math.Sqrt(stats.Variance(ratios[launch])) }
	share := deviation(together) / deviation(separate)
	l.print(result{
		what: fmt.Sprintf("Deviation of %d pairs, %s (load average %.1f)",
			len(ratios[together]), condition, must(load.Avg()).Load1),
		product: fmt.Sprintf("%.1f%% together, %.2f×, in %.0f s", 100*deviation(together), share, seconds[together]),
		floor:   fmt.Sprintf("%.1f%% separate, in %.0f s", 100*deviation(separate), seconds[separate]),
		target:  "at most 0.5×",
		met:     share <= 0.5,
	})
}

// isFalseAlarm holds where the 95% interval of identical arms leaves out zero.
func isFalseAlarm(lane *document.Lane) bool {
	return lane.Effects[0].Low > 0 || lane.Effects[0].High < 0
}

func falseAlarms(l *lab) {
	l.simulatedFalseAlarms()
	command := l.llama()
	if command == "" {
		return
	}
	const experiments = 40
	alarms := 0
	for range experiments {
		if lane, _ := l.againstItself(command, together, 2); isFalseAlarm(lane) {
			alarms++
		}
	}
	l.print(result{
		what:    fmt.Sprintf("False alarms of llama-server together (load average %.1f)", must(load.Avg()).Load1),
		product: fmt.Sprintf("%d of %d", alarms, experiments),
		floor:   "one in twenty by design",
		target:  "at most 4",
		met:     alarms <= 4,
	})
}

func (l *lab) simulatedFalseAlarms() {
	const experiments = 2000
	host := drifting.Host{
		LaunchNoise: 0.01, HostNoise: 0.1, RequestNoise: 0.05,
		Memory: 20 * time.Second, Startup: time.Minute, Request: time.Second,
	}
	text := "version: 1" + fmt.Sprintf(identicalArms, "serve", together, 2)
	alarms := 0
	for seed := range uint64(experiments) {
		e := host.Run(must(plans.Expand(&pb.Plan{Text: []byte(text)}, plans.Options{Seed: 1 + seed})))
		if isFalseAlarm(must(analysis.Analyze(e.Snapshot, e.Records)).Lanes["l"]) {
			alarms++
		}
	}
	l.print(result{
		what:    "False alarms on a simulated host that drifts, launched together",
		product: fmt.Sprintf("%d of %d", alarms, experiments),
		floor:   "one in twenty by design",
		target:  "at most 5%",
		met:     alarms <= experiments/20,
	})
}
