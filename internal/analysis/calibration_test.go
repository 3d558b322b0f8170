package analysis

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	fullProof  = 20_000
	sequential = "{min: 2, max: 8}"
)

var experiments = flag.Int("experiments", 200, "simulated experiments in each setting; the manual's figures take 20000")

// setting is a world to run experiments in. Unless it says otherwise, each lane has 32 cases and a 3% gate on e2e.
type setting struct {
	name            string
	launch, request float64
	blocks          string
	arms, gates     int
	gate, lane      string
	// drift is per launch. hosts is the spread of the hosts' speeds, with a host for each block.
	drift, slowFirst, hosts float64
	heavyTails              bool
	// effects holds the true effect in each lane; the last stands for the rest.
	effects []float64
	// oneInTen doubles every tenth case of the candidate.
	oneInTen bool
	// passRates, if set, holds each arm's probability of a right answer.
	passRates []float64
	// truth is what the first gate's interval should cover, if that is not the first effect.
	truth float64
	// alphaFactor, if set, misspends the error, to show that the tests would notice.
	alphaFactor float64
}

// outcome holds shares of the experiments, and their mean number of blocks.
type outcome struct{ covered, passed, regressed, blocks float64 }

// studentT3 has three degrees of freedom and unit variance.
func studentT3(random *rand.Rand) float64 {
	a, b, c := random.NormFloat64(), random.NormFloat64(), random.NormFloat64()
	return random.NormFloat64() / math.Sqrt(a*a+b*b+c*c)
}

func (s setting) fill(random *rand.Rand) filler {
	draw := random.NormFloat64
	if s.heavyTails {
		draw = func() float64 { return studentT3(random) }
	}
	var host, luck float64
	return func(at place, row *pb.Row) {
		if at.index == 0 && at.position == 0 && at.lane == 0 {
			host = s.hosts * random.NormFloat64()
		}
		if at.index == 0 {
			luck = host + s.launch*draw() + s.bias(at)
		}
		scale(row, (1+float64(at.index%4)/4)*math.Exp(luck+s.request*draw()))
		if s.oneInTen && at.arm > 0 && at.index%10 == 9 {
			scale(row, 2)
		}
		if s.passRates != nil {
			row.Passed = new(random.Float64() < s.passRates[at.arm])
		}
	}
}

// bias is the logarithm of all that slows a launch besides noise.
func (s setting) bias(at place) float64 {
	launches := int(at.block.Number-1)*len(at.block.Incarnations) + at.position
	bias := s.drift * float64(launches)
	if launches == 0 {
		bias += math.Log1p(s.slowFirst)
	}
	if at.arm > 0 && s.effects != nil {
		bias += math.Log1p(s.effects[min(at.lane, len(s.effects)-1)])
	}
	return bias
}

// schedules has enough seeds for every first order.
func (s setting) schedules(t *testing.T) (all []*pb.Schedule) {
	plan := fmt.Sprintf("gates: [{%s}]\nblocks: %s", cmp.Or(s.gate, "max_regression: 3%"), s.blocks)
	lanes := slices.Repeat([]string{cmp.Or(s.lane, "requests: 32")}, cmp.Or(s.gates, 1))
	for seed := range uint64(24) {
		all = append(all, schedule(t, seed, cmp.Or(s.arms, 2), plan, lanes...))
	}
	return all
}

func (s setting) simulate(t *testing.T, count int) (sum outcome) {
	schedules := s.schedules(t)
	each := 1 / float64(count)
	for i := range count {
		m := model{schedule: schedules[i%len(schedules)], fill: s.fill(rand.New(rand.NewPCG(uint64(i), 1)))}
		spent := estimate.Alpha(m.schedule) * cmp.Or(s.alphaFactor, 1)
		j := judge.All(m.runToVerdict(t, spent), spent)
		bounds := j.Trials[0].Estimate.Bounds(stats.BothSides(j.Alpha))
		if bounds.Low <= s.truth && s.truth <= bounds.High {
			sum.covered += each
		}
		// One candidate that passes is enough to be shipped.
		if slices.ContainsFunc(j.Candidates(), func(arm uint32) bool { return j.VerdictOf(arm) == document.Pass }) {
			sum.passed += each
		}
		if j.Verdict() == document.Regress {
			sum.regressed += each
		}
		sum.blocks += each * float64(j.Blocks)
	}
	return sum
}

// withLuck holds the full proof to its target exactly. A shorter run may be three standard errors past.
func withLuck(target, deviation float64, count int) float64 {
	if count >= fullProof {
		return target
	}
	return target + 3*deviation/math.Sqrt(float64(count))
}

func allowedShare(target float64, count int) float64 {
	return withLuck(target, math.Sqrt(target*(1-target)), count)
}

// meanTime is the geometric mean of a launch's mean e2e: the cases take 1, 1.25, 1.5 and 1.75 s.
func meanTime(request float64) float64 { return 1.375 * math.Exp(request*request/2) }

func settingsOnTheThreshold() []setting {
	settings := []setting{
		{name: "1%/3%", launch: 0.01, request: 0.03},
		{name: "8%/18%", launch: 0.08, request: 0.18},
		{name: "1%/3%, drift of 1% a launch", launch: 0.01, request: 0.03, drift: 0.01},
		{name: "8%/18%, heavy tails", launch: 0.08, request: 0.18, heavyTails: true},
		{name: "1%/3%, first launch 30% slow", launch: 0.01, request: 0.03, slowFirst: 0.3},
		{name: "1%/3%, hosts 20% apart", launch: 0.01, request: 0.03, hosts: 0.2},
		{name: "8%/18%, three arms", launch: 0.08, request: 0.18, arms: 3},
		{name: "1%/3%, ten gates", launch: 0.01, request: 0.03, gates: 10},
		{name: "1%/3%, one gate of ten", launch: 0.01, request: 0.03, gates: 10, effects: []float64{0.03, -0.2}},
	}
	for i := range settings {
		settings[i].truth = 3
		if settings[i].effects == nil {
			settings[i].effects = []float64{0.03}
		}
	}
	return append(settings,
		setting{
			name: "8%/3%, an absolute time", launch: 0.08, request: 0.03,
			gate: fmt.Sprintf("max: %.9fs", meanTime(0.03)), truth: meanTime(0.03),
		},
		setting{
			name: "a share, 90% against 85%", gate: "metric: pass_rate, max_regression: 5%",
			passRates: []float64{0.9, 0.85}, truth: -5,
		},
		setting{
			name: "a share, 100% against 98%", gate: "metric: pass_rate, max_regression: 2%",
			passRates: []float64{1, 0.98}, truth: -2,
		},
		setting{
			name: "an absolute share of 95%", gate: "metric: pass_rate, min: 95%",
			passRates: []float64{0.95, 0.95}, truth: 0.95,
		},
	)
}

func TestCalibrationOnTheThreshold(t *testing.T) {
	Slow(t)
	for _, s := range settingsOnTheThreshold() {
		for _, blocks := range []string{"2", "4", "8", sequential} {
			t.Run(s.name+"/"+blocks, func(t *testing.T) {
				t.Parallel()
				s := s
				s.blocks = blocks
				got := s.simulate(t, *experiments)
				t.Logf("covered, pass, regress: %.1f, %.1f, %.1f", 100*got.covered, 100*got.passed, 100*got.regressed)
				AtMost(t, "the interval misses", 1-got.covered, allowedShare(0.065, *experiments))
				AtMost(t, "pass", got.passed, allowedShare(0.05, *experiments))
				AtMost(t, "regress", got.regressed, allowedShare(0.05, *experiments))
			})
		}
	}
}

// The targets above leave room for stopping early, and would let a doubled error through. This test would not.
func TestFixedBlocksSpendTheErrorThatTheyState(t *testing.T) {
	const count = 2000
	limit := allowedShare(0.025, count)
	for _, s := range []setting{
		{name: "a relative time", launch: 0.03, effects: []float64{0.03}},
		{name: "an absolute time", launch: 0.03, gate: "max: 1s"},
	} {
		s.blocks = "2"
		s.lane = "requests: 1"
		got := s.simulate(t, count)
		AtMost(t, s.name+": pass", got.passed, limit)
		AtMost(t, s.name+": regress", got.regressed, limit)

		s.alphaFactor = 2
		got = s.simulate(t, count)
		AtLeast(t, s.name+", with twice the error: pass", got.passed, limit)
		AtLeast(t, s.name+", with twice the error: regress", got.regressed, limit)
	}
}

// statedSequentialError is the manual's bound on a wrong pass, or a wrong regression, over all a plan's analyses.
const statedSequentialError = 0.035

func TestEarlyStoppingSpendsTheErrorThatItStates(t *testing.T) {
	Slow(t)
	const count = 5000
	limit := allowedShare(statedSequentialError, count)
	for _, blocks := range []string{sequential, "{min: 2, max: 4}"} {
		t.Run(blocks, func(t *testing.T) {
			t.Parallel()
			s := setting{launch: 0.03, effects: []float64{0.03}, blocks: blocks, lane: "requests: 1"}
			got := s.simulate(t, count)
			t.Logf("pass %.1f%%, regress %.1f%%", 100*got.passed, 100*got.regressed)
			AtMost(t, "pass", got.passed, limit)
			AtMost(t, "regress", got.regressed, limit)

			s.alphaFactor = 2
			got = s.simulate(t, count)
			AtLeast(t, "with twice the error: pass", got.passed, limit)
			AtLeast(t, "with twice the error: regress", got.regressed, limit)
		})
	}
}

func TestCalibrationOfPower(t *testing.T) {
	Slow(t)
	for _, s := range []setting{
		{name: "identical arms", gates: 1, effects: []float64{0}},
		{name: "identical arms", gates: 10, effects: []float64{0}},
		{name: "10% slower", gates: 1, effects: []float64{0.1}},
		{name: "10% slower in one lane", gates: 10, effects: []float64{0.1, 0}},
		{name: "one case in ten takes twice as long", gates: 1, effects: []float64{0}, oneInTen: true},
		{
			name: "10% slower, in a duration lane", gates: 1, effects: []float64{0.1},
			lane: "duration: 44s, primary_metric: request_rate",
		},
	} {
		t.Run(fmt.Sprint(s.name, "/", s.gates), func(t *testing.T) {
			t.Parallel()
			s.launch = 0.01
			s.request = 0.03
			s.blocks = sequential
			got := s.simulate(t, *experiments)
			right := got.passed
			if s.effects[0] > 0 || s.oneInTen {
				right = got.regressed
			}
			t.Logf("| %s | %d | %.2f%% | %.2f |", s.name, s.gates, 100*right, got.blocks)
			AtMost(t, "a wrong or undecided verdict", 1-right, allowedShare(0.01, *experiments))
			if !s.oneInTen && s.lane == "" {
				AtMost(t, "blocks", got.blocks, withLuck(map[int]float64{1: 3.2, 10: 5.2}[s.gates], 1, *experiments))
			}
		})
	}
}

func TestTheSimulationStopsWhereTheControllerWould(t *testing.T) {
	for seed := range uint64(30) {
		m := model{schedule: schedule(t, seed, 2, gate+"\nblocks: "+sequential, "requests: 8")}
		m.fill = noisy(seed, 0, 0.02, 0.03)
		snapshot := m.snapshot()
		repeats := uint32(2)
		for ; repeats < 8; repeats++ {
			decided, err := Decided(snapshot, m.records, repeats)
			Must(t, err)
			if decided {
				break
			}
		}
		snapshot.Experiment.RepeatsJudged = repeats
		d := m.analyzeSnapshot(t, snapshot)
		j := judge.All(m.runToVerdict(t, estimate.Alpha(m.schedule)), estimate.Alpha(m.schedule))
		Equal(t, "blocks", d.Blocks.Analyzed, j.Blocks)
		Equal(t, "verdict", d.Verdict, j.Verdict())
	}
}
