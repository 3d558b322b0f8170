package e2e

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var (
	faultCount = flag.Int("faults", 12, "how many faults TestSeededFaults injects")
	faultSeed  = flag.Uint64("fault-seed", 1, "the seed of their order and timing")
)

const (
	faultLease = 3 * time.Second
	faultPlan  = `
arms: [{name: a}, {name: b}]
server: {command: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/launches; exec ` + sim + ` --token-gap 5ms']}
blocks: 12
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 8}}, concurrency: 4, requests: 24, equal: [output, work]}]`
)

// fault breaks something for a while. It returns the most blocks that this may cost.
type fault func(f *fleet, agent string, lasts time.Duration) int

// costIfLong allows for a heartbeat that was already due, and for busy cores.
func costIfLong(lasts time.Duration, agents int) int {
	if lasts < faultLease/6 {
		return 0
	}
	return agents
}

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
		return costIfLong(lasts, len(f.agents))
	},
}

func pause(p *process, lasts time.Duration) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(lasts)
	p.signal(syscall.SIGCONT)
}

func TestSeededFaults(t *testing.T) {
	f, random := newSerialRig(t).fleet("--lease", faultLease.String()), rand.New(rand.NewPCG(*faultSeed, 0))
	agents, kinds := []string{"one", "two"}, slices.Sorted(maps.Keys(faults))
	f.join(agents...)
	plan, injected, experiments, lost, allowed, rows := f.plan(faultPlan), 0, 0, 0, 0, 0
	for ; injected < *faultCount; experiments++ {
		submit, budget, launched := f.start("submit", plan, "--json"), 0, f.launches()
		f.awaitLaunches(launched + 1)
		for ; injected < *faultCount && !submit.hasEnded(); injected++ {
			if injected%len(kinds) == 0 {
				random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			}
			lasts := []time.Duration{50 * time.Millisecond, 400 * time.Millisecond, faultLease * 3 / 2}[random.IntN(3)]
			budget += faults[kinds[injected%len(kinds)]](f, agents[random.IntN(len(agents))], lasts)
			time.Sleep(time.Duration(300+random.IntN(900)) * time.Millisecond)
		}
		d, withdrawn := submit.exits(0, 5).document(), 0
		if !d.Finished() {
			// One block was unlucky three times, and stopping the experiment withdrew the other agent's.
			d, withdrawn = f.start("resume", d.ID, "--json").exits(0).document(), len(agents)-1
		}
		Equal(t, "verdict", d.Verdict, analysis.None)
		f.checkExactlyOnce(d.ID, 96)
		if d.Blocks.LostAttempts > budget || f.launches()-launched > 4*(12+d.Blocks.LostAttempts+withdrawn) {
			t.Errorf("%d attempts were lost and %d servers launched, where the faults allow %d:\n%s", d.Blocks.LostAttempts, f.launches()-launched, budget, f.ok("status"))
		}
		lost, allowed, rows = lost+d.Blocks.LostAttempts, allowed+budget, rows+2*d.Lanes["l"].Arms["A"].Requests.Completed
	}
	t.Logf("%d faults in %d experiments: %d rows counted, %d attempts lost of the %d that the faults could cost", injected, experiments, rows, lost, allowed)
	Equal(t, "the faults struck running blocks", lost > 0, true)
}
