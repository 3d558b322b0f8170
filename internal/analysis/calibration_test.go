package analysis

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/metric"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const fullProof = 20_000

var experiments = flag.Int("experiments", 200, "simulated experiments in each setting; the documented figures take 20000")

// setting is a world to run experiments in. Each lane has 32 cases and a 3% gate on e2e.
type setting struct {
	name            string
	launch, request float64
	blocks          string
	arms, gates     int
	// drift is per launch. hosts is the spread of the hosts' speeds, with a host for each block.
	drift, slowFirst, hosts float64
	heavyTails              bool
	// effects holds the true effect in each lane; the last stands for the rest.
	effects []float64
	// oneInTen doubles every tenth case of the candidate. duration measures request_rate over a fixed time.
	oneInTen, duration bool
}

// tally holds shares of the experiments, and their mean number of blocks.
type tally struct{ covered, passed, regressed, blocks float64 }

func (s setting) fill(random *rand.Rand) func(place, *pb.Row) {
	draw := random.NormFloat64
	if s.heavyTails {
		// Student's t with three degrees of freedom, at unit variance.
		draw = func() float64 {
			a, b, c := random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
			return random.NormFloat64() / math.Sqrt(a*a+b*b+c*c)
		}
	}
	var host, luck float64
	return func(at place, row *pb.Row) {
		if at.index == 0 {
			if at.position == 0 && at.lane == 0 {
				host = s.hosts * random.NormFloat64()
			}
			launches := float64(int(at.block.Number-1)*len(at.block.Incarnations) + at.position)
			if luck = host + s.launch*draw() + s.drift*launches; launches == 0 {
				luck += math.Log1p(s.slowFirst)
			}
			if at.arm > 0 {
				luck += math.Log1p(s.effects[min(at.lane, len(s.effects)-1)])
			}
		}
		if scale(row, (1+float64(at.index%4)/4)*math.Exp(luck+s.request*draw())); s.oneInTen && at.arm > 0 && at.index%10 == 9 {
			scale(row, 2)
		}
	}
}

func (s setting) schedules(t *testing.T) (all []*pb.Schedule) {
	lane := "requests: 32"
	if s.duration {
		lane = "duration: 44s, primary_metric: request_rate"
	}
	// Enough seeds for every first order.
	for seed := range uint64(24) {
		all = append(all, schedule(t, seed, cmp.Or(s.arms, 2), "gates: [{max_regression: 3%}]\nblocks: "+s.blocks, slices.Repeat([]string{lane}, cmp.Or(s.gates, 1))...))
	}
	return all
}

// runToVerdict adds blocks until the gates are decided. It is Decided without reading the earlier blocks again at each look.
func runToVerdict(t *testing.T, m model) *collector {
	c := newCollector(m.schedule, true)
	for _, block := range m.schedule.Blocks {
		Must(t, c.addAttempt(m.attempt(block), m.records))
		if block.Repeat >= m.schedule.MinRepeats && c.decided() {
			break
		}
	}
	return c
}

func (s setting) simulate(t *testing.T) (sum tally) {
	schedules, each := s.schedules(t), 1/float64(*experiments)
	for i := range *experiments {
		c := runToVerdict(t, model{schedule: schedules[i%len(schedules)], fill: s.fill(rand.New(rand.NewPCG(uint64(i), 1)))})
		gates, lane := c.judgeGates(), c.lanes[0]
		if e, truth := lane.effect(lane.pairsOf(1), 1, metric.E2E, metric.Mean), Number(100*s.effects[0]); e.Low <= truth && truth <= e.High {
			sum.covered += each
		}
		// One candidate that passes is enough to be shipped.
		if slices.ContainsFunc(c.candidates(), func(arm uint32) bool {
			return !slices.ContainsFunc(gates, func(g *Gate) bool { return g.Candidate == Letter(arm) && g.Verdict != Pass })
		}) {
			sum.passed += each
		}
		if c.verdict(gates) == Regress {
			sum.regressed += each
		}
		sum.blocks += each * float64(c.blocks)
	}
	return sum
}

// atMost holds the full proof to its target exactly. A shorter run fails when it is three standard errors past.
func atMost(t *testing.T, what string, got, target, deviation float64) {
	t.Helper()
	if *experiments < fullProof {
		target += 3 * deviation / math.Sqrt(float64(*experiments))
	}
	if got > target {
		t.Errorf("%s: %.4f is past %.4f", what, got, target)
	}
}

func rarely(t *testing.T, what string, share, target float64) {
	t.Helper()
	atMost(t, what, share, target, math.Sqrt(target*(1-target)))
}

const sequential = "{min: 2, max: 8}"

func TestCalibrationOnTheThreshold(t *testing.T) {
	for _, s := range []setting{
		{name: "1%/3%", launch: 0.01, request: 0.03},
		{name: "8%/18%", launch: 0.08, request: 0.18},
		{name: "1%/3%, drift of 1% a launch", launch: 0.01, request: 0.03, drift: 0.01},
		{name: "8%/18%, heavy tails", launch: 0.08, request: 0.18, heavyTails: true},
		{name: "1%/3%, first launch 30% slow", launch: 0.01, request: 0.03, slowFirst: 0.3},
		{name: "1%/3%, hosts 20% apart", launch: 0.01, request: 0.03, hosts: 0.2},
		{name: "8%/18%, three arms", launch: 0.08, request: 0.18, arms: 3},
		{name: "1%/3%, ten gates", launch: 0.01, request: 0.03, gates: 10},
		{name: "1%/3%, one gate of ten", launch: 0.01, request: 0.03, gates: 10, effects: []float64{0.03, -0.2}},
	} {
		if s.effects == nil {
			s.effects = []float64{0.03}
		}
		for _, s.blocks = range []string{"2", "4", "8", sequential} {
			t.Run(s.name+"/"+s.blocks, func(t *testing.T) {
				got := s.simulate(t)
				t.Logf("| %s | %s | %.1f%% | %.1f%% | %.1f%% |", s.name, s.blocks, 100*got.covered, 100*got.passed, 100*got.regressed)
				rarely(t, "the interval misses", 1-got.covered, 0.065)
				rarely(t, "pass", got.passed, 0.05)
				rarely(t, "regress", got.regressed, 0.05)
			})
		}
	}
}

func TestCalibrationOfPower(t *testing.T) {
	for _, s := range []setting{
		{name: "identical arms", gates: 1, effects: []float64{0}},
		{name: "identical arms", gates: 10, effects: []float64{0}},
		{name: "10% slower", gates: 1, effects: []float64{0.1}},
		{name: "10% slower in one lane", gates: 10, effects: []float64{0.1, 0}},
		{name: "one case in ten takes twice as long", gates: 1, effects: []float64{0}, oneInTen: true},
		{name: "10% slower, in a duration lane", gates: 1, effects: []float64{0.1}, duration: true},
	} {
		t.Run(fmt.Sprint(s.name, "/", s.gates), func(t *testing.T) {
			s.launch, s.request, s.blocks = 0.01, 0.03, sequential
			got := s.simulate(t)
			right := got.passed
			if s.effects[0] > 0 || s.oneInTen {
				right = got.regressed
			}
			t.Logf("| %s | %d | %.2f%% | %.2f |", s.name, s.gates, 100*right, got.blocks)
			rarely(t, "a wrong or undecided verdict", 1-right, 0.01)
			if !s.oneInTen && !s.duration {
				atMost(t, "blocks", got.blocks, map[int]float64{1: 3.2, 10: 5.2}[s.gates], 1)
			}
		})
	}
}

func TestTheSimulationStopsWhereTheControllerWould(t *testing.T) {
	for seed := range uint64(30) {
		m := model{schedule: schedule(t, seed, 2, "gates: [{max_regression: 3%}]\nblocks: "+sequential, "requests: 8"), fill: noisy(seed, 0, 0.02, 0.03)}
		snapshot, repeats := m.snapshot(), uint32(2)
		for ; repeats < 8; repeats++ {
			decided, err := Decided(snapshot, m.records, repeats)
			if Must(t, err); decided {
				break
			}
		}
		snapshot.Experiment.RepeatsJudged = repeats
		d, err := Analyze(snapshot, m.records)
		Must(t, err)
		c := runToVerdict(t, m)
		Equal(t, "blocks", d.Blocks.Analyzed, c.blocks)
		Equal(t, "verdict", d.Verdict, c.verdict(c.judgeGates()))
	}
}
