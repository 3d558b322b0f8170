package e2e

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var (
	faultCount = flag.Int("faults", 12, "how many faults TestSeededFaults injects")
	faultSeed  = flag.Uint64("fault-seed", 1, "the seed of their order and timing")
)

const faultPlan = `
arms: [{name: a}, {name: b}]
server:
  command:
    - sh
    - -c
    - |
      echo ${launch_id} >> $ACTOR_DIR/launches
      exec ` + sim + ` --token-gap 5ms
blocks: 12
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 8}}
    concurrency: 4
    requests: 24
    equal: [output, work]`

const (
	faultLease            = 3 * time.Second
	faultBlocks           = 12
	faultLaunchesPerBlock = 4
	faultRowsPerBlock     = 96
)

var (
	faultAgents    = []string{"one", "two"}
	faultDurations = []time.Duration{50 * time.Millisecond, 400 * time.Millisecond, faultLease * 3 / 2}
)

// fault breaks something for a while. It returns the most blocks that this may cost.
type fault func(f *fleet, agent string, lasts time.Duration) int

var faults = map[string]fault{
	"kill the controller": func(f *fleet, _ string, lasts time.Duration) int {
		f.killController()
		time.Sleep(lasts)
		f.startController()
		return 0
	},
	"stop the controller": func(f *fleet, _ string, lasts time.Duration) int {
		pause(f.controller, lasts)
		return 0
	},
	"kill an agent": func(f *fleet, agent string, lasts time.Duration) int {
		f.agents[agent].kill()
		time.Sleep(lasts)
		f.startAgent(agent)
		return 1
	},
	"stop an agent": func(f *fleet, agent string, lasts time.Duration) int {
		pause(f.agents[agent], lasts)
		return 1
	},
	"cut connections": func(f *fleet, _ string, _ time.Duration) int {
		f.relay.cut()
		return 0
	},
	"stall connections": func(f *fleet, _ string, lasts time.Duration) int {
		f.relay.flowing.Lock()
		defer f.relay.flowing.Unlock()
		time.Sleep(lasts)
		// The rest of the lease allows for a heartbeat that was already due, and for busy cores.
		if lasts < faultLease/6 {
			return 0
		}
		return len(f.agents)
	},
}

func pause(p *process, lasts time.Duration) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(lasts)
	p.signal(syscall.SIGCONT)
}

// faultRun injects faults into one experiment after another, and adds up what they cost.
type faultRun struct {
	*fleet
	random *rand.Rand
	// kinds is shuffled anew each time that all have been used.
	kinds []string

	injected     int
	experiments  int
	countedRows  int
	lostAttempts int
	allowedLoss  int
}

func TestSeededFaults(t *testing.T) {
	Slow(t)
	run := &faultRun{
		fleet:  newSerialRig(t).fleet("--lease", faultLease.String()),
		random: rand.New(rand.NewPCG(*faultSeed, 0)),
		kinds:  slices.Sorted(maps.Keys(faults)),
	}
	run.join(faultAgents...)
	for run.injected < *faultCount {
		run.experiment()
	}
	t.Logf("%d faults in %d experiments: %d rows counted, %d attempts lost of the %d that the faults could cost",
		run.injected, run.experiments, run.countedRows, run.lostAttempts, run.allowedLoss)
	AtLeast(t, "attempts lost, which shows that the faults struck running blocks", run.lostAttempts, 1)
}

func (run *faultRun) experiment() {
	launchesBefore := run.launches()
	submit := run.start("submit", run.plan(faultPlan), "--json")
	run.awaitLaunches(launchesBefore + 1)
	allowedLoss := 0
	for run.injected < *faultCount && !submit.hasEnded() {
		allowedLoss += run.inject()
	}
	d, withdrawn := run.finish(submit)
	Equal(run, "verdict", d.Verdict, document.None)
	run.checkExactlyOnce(d.ID, faultRowsPerBlock)
	lost := d.Blocks.LostAttempts
	AtMost(run, "lost attempts", lost, allowedLoss)
	AtMost(run, "launches", run.launches()-launchesBefore, faultLaunchesPerBlock*(faultBlocks+lost+withdrawn))
	if run.Failed() {
		run.Fatal(run.ok("status"))
	}

	run.experiments++
	run.countedRows += 2 * d.Lanes["l"].Arms["A"].Requests.Completed
	run.lostAttempts += lost
	run.allowedLoss += allowedLoss
}

// inject returns the most blocks that the next fault may cost.
func (run *faultRun) inject() int {
	turn := run.injected % len(run.kinds)
	if turn == 0 {
		run.random.Shuffle(len(run.kinds), func(i, j int) { run.kinds[i], run.kinds[j] = run.kinds[j], run.kinds[i] })
	}
	lasts := faultDurations[run.random.IntN(len(faultDurations))]
	agent := faultAgents[run.random.IntN(len(faultAgents))]
	cost := faults[run.kinds[turn]](run.fleet, agent, lasts)
	run.injected++
	time.Sleep(time.Duration(300+run.random.IntN(900)) * time.Millisecond)
	return cost
}

// finish resumes an experiment in which one block was unlucky three times. Stopping it withdrew the other agents'.
func (run *faultRun) finish(submit *process) (d *document.Document, withdrawn int) {
	submit.awaitEnd()
	d = submit.document()
	if d.Finished() {
		submit.exits(0)
		return d, 0
	}
	submit.exits(5)
	return run.document(0, "resume", d.ID), len(faultAgents) - 1
}
