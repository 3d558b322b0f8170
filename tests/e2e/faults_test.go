package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/rpc/client"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

var (
	faultCount  = flag.Int("faults", 20, "how many faults each test of seeded faults injects")
	faultFleets = flag.Int("fault-fleets", 2, "how many fleets share them, side by side")
	faultSeed   = flag.Uint64("fault-seed", 1, "the seed of their order and timing")
)

const faultLease = 3 * time.Second

var faultDurations = []time.Duration{50 * time.Millisecond, 400 * time.Millisecond, faultLease * 3 / 2}

// faultFleet is a fleet, with what may strike it and what it runs meanwhile.
type faultFleet struct {
	*fleet
	client *client.Client
	// names are those of its agents, which boot starts.
	names []string
	boot  func(agent string)
	// atOnce is how many blocks it can run.
	atOnce     int
	faults     map[string]fault
	candidates []candidate
	// strikes has those of earlier experiments too, since one may last into the next.
	strikes []strike
}

// strike is a fault that was injected.
type strike struct {
	cost
	what     string
	from, to time.Time
}

// awaitAllConnected comes before a fault that is harmless only by itself, and not on top of an earlier silence.
func (f *faultFleet) awaitAllConnected() {
	f.Helper()
	for _, name := range f.names {
		f.awaitConnected(name)
	}
}

// faultTotals adds up what the faults of all fleets cost.
type faultTotals struct {
	mu          sync.Mutex
	faults      int
	countedRows int
	wasted      int
	allowedLoss int
	// outcomes counts the experiments by candidate and verdict.
	outcomes map[string]int
}

// faultRun injects faults into one fleet, which runs one experiment after another.
type faultRun struct {
	*faultFleet
	totals *faultTotals
	random *rand.Rand
	// kinds is shuffled anew each time that all have been used.
	kinds    []string
	injected int
	toInject int
}

func TestSeededFaults(t *testing.T) {
	Slow(t)
	strikeFleets(t, func(f *fleet, _ int) *faultFleet {
		return &faultFleet{
			fleet: f, names: []string{"one", "two"}, boot: func(agent string) { f.startAgent(agent) }, atOnce: 2,
			faults: faults, candidates: candidates,
		}
	})
}

// strikeFleets shares the faults among fleets that run side by side.
func strikeFleets(t *testing.T, equip func(f *fleet, number int) *faultFleet) {
	totals := &faultTotals{outcomes: map[string]int{}}
	t.Run("fleets", func(t *testing.T) {
		for number := range *faultFleets {
			t.Run(fmt.Sprint(number), func(t *testing.T) {
				f := equip(newRig(t).fleet("--lease", faultLease.String()), number)
				run := &faultRun{
					faultFleet: f,
					totals:     totals,
					random:     rand.New(rand.NewPCG(*faultSeed, uint64(number))),
					kinds:      slices.Sorted(maps.Keys(f.faults)),
					toInject:   (*faultCount + number) / *faultFleets,
				}
				run.experiments(2 * number)
			})
		}
	})
	t.Logf("%d faults: %d rows counted, %d attempts lost or withdrawn of the %d that the faults could cost",
		totals.faults, totals.countedRows, totals.wasted, totals.allowedLoss)
	for _, outcome := range slices.Sorted(maps.Keys(totals.outcomes)) {
		t.Logf("%4d %s", totals.outcomes[outcome], outcome)
	}
	AtLeast(t, "attempts lost, which shows that the faults struck running blocks", totals.wasted, 1)
}

// experiments takes the candidates in turn, at least two of them.
func (run *faultRun) experiments(firstCandidate int) {
	for _, name := range run.names {
		run.boot(name)
	}
	run.awaitAllConnected()
	var err error
	run.client, err = client.Dial(run.target())
	Must(run, err)
	defer run.client.Close()
	for turn := 0; run.injected < run.toInject || turn < 2; turn++ {
		run.experiment(startTrial(run.faultFleet, run.candidates[(firstCandidate+turn)%len(run.candidates)]))
	}
}

func (run *faultRun) experiment(t *trial) {
	defer t.explainFailure()
	for !t.hasFinished() {
		if run.injected < run.toInject {
			run.inject(t)
		} else {
			t.follower.awaitEnd()
		}
	}
	d := t.follower.document()
	t.checkVerdict(d)
	wasted := t.checkCost()
	t.checkNothingIsLeft()
	if run.Failed() {
		run.FailNow()
	}

	run.totals.mu.Lock()
	defer run.totals.mu.Unlock()
	run.totals.faults += len(run.strikes) - t.strikesBefore
	run.totals.outcomes[fmt.Sprintf("%s: %s", t.candidate.name, d.Verdict)]++
	run.totals.wasted += wasted
	run.totals.allowedLoss += t.allowedLoss
	for _, arm := range d.Lanes["l"].Arms {
		run.totals.countedRows += arm.Requests.Attempted
	}
}

func (run *faultRun) inject(t *trial) {
	turn := run.injected % len(run.kinds)
	if turn == 0 {
		run.random.Shuffle(len(run.kinds), func(i, j int) { run.kinds[i], run.kinds[j] = run.kinds[j], run.kinds[i] })
	}
	lasts := faultDurations[run.random.IntN(len(faultDurations))]
	agent := run.names[run.random.IntN(len(run.names))]
	what := fmt.Sprintf("%s (%s, %s)", run.kinds[turn], agent, lasts)
	run.strikes = append(run.strikes, strike{what: what, from: time.Now()})
	latest := &run.strikes[len(run.strikes)-1]
	latest.cost = run.faults[run.kinds[turn]](t, agent, lasts)
	latest.to = time.Now()
	t.allowedLoss += latest.attempts
	run.injected++
	time.Sleep(time.Duration(300+run.random.IntN(900)) * time.Millisecond)
}
