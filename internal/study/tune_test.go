package study

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var tunings = flag.Int("tunings", 10, "simulated tunings in each setting")

const chatLane = "{name: chat, workload: {use: synthetic}, warmup: 0, requests: 8, primary_metric: e2e}"

// tuningOf is a baseline with n=0, and candidates numbered from 1.
func tuningOf(candidates int, keys string) *pb.StudySpec {
	var values []string
	for n := range candidates {
		values = append(values, strconv.Itoa(n+1))
	}
	if !strings.Contains(keys, "lanes:") {
		keys += "\nlanes: [" + chatLane + "]"
	}
	plan := "version: 1\nvars: {n: 0}\nserver: {command: 'serve ${n}'}\n" +
		"arms: [{name: base}, {name: m, matrix: {n: [" + strings.Join(values, ",") + "]}}]\n" + keys
	return &pb.StudySpec{Kind: Tune, Plan: &pb.Plan{FileName: "plan.yaml", Text: []byte(plan)}}
}

func numberOf(arm *pb.Arm) int {
	n, _ := strconv.Atoi(arm.Command[1])
	return n
}

// ladder makes arm n take 2n% less time than the baseline, but for those that are odd in some way.
func ladder(odd map[int]server) *world {
	return &world{random: seeded(1), noise: 0.002, launch: func(arm *pb.Arm) server {
		if s, isOdd := odd[numberOf(arm)]; isOdd {
			return s
		}
		return server{time: 1 - 0.02*float64(numberOf(arm))}
	}}
}

func winnerOf(d *document.Study) string {
	if d.Winner == nil {
		return "none: " + d.Outcome
	}
	return d.Winner.Name
}

// removalOf returns the code of the finding that removed an arm.
func removalOf(d *document.Study, arm string) finding.Code {
	for _, ranked := range d.Ranking {
		isRemoval := func(f document.Finding) bool { return f.Arm == arm && f.Message == *ranked.Failure }
		if ranked.Name == arm && ranked.Failure != nil {
			return d.Findings[slices.IndexFunc(d.Findings, isRemoval)].Code
		}
	}
	return ""
}

func TestAnArmThatDoesLessCannotWin(t *testing.T) {
	fast := func(change func(*pb.Row)) server { return server{time: 0.3, change: change} }
	tolerant := "lanes: [" + strings.Replace(chatLane, "}, ", "}, max_failures: 50%, ", 1) + "]"
	for name, c := range map[string]struct {
		server  server
		keys    string
		removal finding.Code
	}{
		"it crashes":        {server{crashes: true}, "", finding.LaunchFailed},
		"it does not build": {server{broken: true}, "", finding.LaunchFailed},
		"it cuts prompts":   {fast(func(row *pb.Row) { *row.PromptTokens = 100 }), "", finding.LessInput},
		"it fails requests": {fast(func(row *pb.Row) { row.Ok = row.CaseId != "0" }), "", finding.RequestsFailed},
		"it says nothing": {fast(func(row *pb.Row) {
			row.FirstTextUs = nil
			clear(row.ChunkBytes)
		}), "", finding.BlankAnswers},
		"it sheds a few": {fast(func(row *pb.Row) { row.Ok = row.CaseId != "0" }), tolerant, finding.LostRequests},
		// A natural end is no fault, so the arm stays, without the time that it saved.
		"it stops early": {server{change: func(row *pb.Row) { answer(row, 1, 2) }}, "", ""},
		"it is cut off": {server{change: func(row *pb.Row) {
			answer(row, 1, 2)
			row.FinishReason = "length"
		}}, "", finding.OutputLength},
		"it misses a gate": {server{change: func(row *pb.Row) {
			answer(row, 0.1, 16)
			*row.FirstOutputUs += 300_000
			*row.FinishUs += 300_000
			row.EndUs += 300_000
		}}, "gates: [{metric: ttft, max: 250ms}]", finding.GateRegressed},
	} {
		// Each place in a batch is another case for the agent, and the first ends the batch.
		for odd := 1; odd < 9; odd += 3 {
			t.Run(fmt.Sprint(name, " ", odd), func(t *testing.T) {
				d := ladder(map[int]server{odd: c.server}).run(t, tuningOf(9, c.keys))
				Equal(t, "winner", winnerOf(d), "m/n=9")
				Equal(t, "why it was removed", removalOf(d, fmt.Sprint("m/n=", odd)), c.removal)
			})
		}
	}
}

func TestHowATuningEnds(t *testing.T) {
	everyArm := func(s server) map[int]server { return map[int]server{1: s, 2: s, 3: s, 4: s} }
	for name, c := range map[string]struct {
		odd     map[int]server
		verdict document.Verdict
		winner  string
		says    string
	}{
		"a gain":             {nil, document.Pass, "m/n=4", ""},
		"all are worse":      {everyArm(server{time: 1.2}), document.Inconclusive, "none: no gain", ""},
		"all crash":          {everyArm(server{crashes: true}), document.Invalid, "none: invalid", "none of the 4"},
		"none builds":        {everyArm(server{broken: true}), document.Invalid, "none: invalid", "none of the 4"},
		"a crashed baseline": {map[int]server{0: {crashes: true}}, document.Invalid, "none: invalid", "the baseline"},
		"a broken baseline":  {map[int]server{0: {broken: true}}, document.Invalid, "none: invalid", "the baseline"},
	} {
		t.Run(name, func(t *testing.T) {
			d := ladder(c.odd).run(t, tuningOf(4, ""))
			Equal(t, "verdict", d.Verdict, c.verdict)
			Equal(t, "winner", winnerOf(d), c.winner)
			Says(t, document.Lines(d.Findings), c.says)
			_, err := json.Marshal(d)
			Must(t, err)
		})
	}
}

// changingAfterTheSearch makes the best of four arms behave otherwise after its 3 and 6 launches in the two rounds.
func changingAfterTheSearch(later server) *world {
	w := ladder(nil)
	honest, launches := w.launch, 0
	w.launch = func(arm *pb.Arm) server {
		if numberOf(arm) == 4 {
			launches++
		}
		if numberOf(arm) == 4 && launches > 3+6 {
			return later
		}
		return honest(arm)
	}
	return w
}

func TestOnlyTheConfirmationMakesAClaim(t *testing.T) {
	lucky := changingAfterTheSearch(server{time: 0.97}).run(t, tuningOf(4, ""))
	Equal(t, "winner", winnerOf(lucky), "m/n=4")
	Near(t, "its gain", lucky.Winner.Gain, 3, 0.4)

	disappointing := changingAfterTheSearch(server{time: 1.01}).run(t, tuningOf(4, ""))
	Equal(t, "after a disappointment, no other is tried", winnerOf(disappointing), "none: no gain")

	crashed := changingAfterTheSearch(server{crashes: true}).run(t, tuningOf(4, ""))
	Equal(t, "after a crash, the next is", winnerOf(crashed), "m/n=3")
	Equal(t, "why the leader was removed", removalOf(crashed, "m/n=4"), finding.LaunchFailed)
}

func TestTheBoundOnLaunchesHolds(t *testing.T) {
	twoLanes := strings.Replace(chatLane, "{", "{concurrency: [1, 2], ", 1)
	for _, keys := range []string{"", "isolation: lane\nlanes: [" + twoLanes + "]"} {
		spec := tuningOf(12, keys)
		subject, err := NewSubject(spec, 0)
		Must(t, err)
		cost, err := tuneCost(subject)
		Must(t, err)
		for _, bound := range []int{cost.Least, cost.Least + 7, cost.Expected} {
			spec.MaxLaunches = uint32(bound)
			d := ladder(nil).run(t, spec)
			AtMost(t, "launches", d.Launches, bound)
			Equal(t, "verdict", d.Verdict, document.Pass)
			isBound := func(f document.Finding) bool { return f.Code == finding.LaunchBound }
			if bound != cost.Least+7 {
				Equal(t, "launches", d.Launches, bound)
				Equal(t, "it says that it was cut short", slices.ContainsFunc(d.Findings, isBound), bound == cost.Least)
			}
		}
	}
}

func TestWhatEachVariableDoes(t *testing.T) {
	const plan = `
version: 1
vars: {a: 1, b: 1}
server: {command: 'serve ${a} ${b}'}
arms: [{name: base}, {name: m, matrix: {a: [1, 2, 4], b: [1, 2, 3, 4, 5, 6]}}]
lanes: [` + chatLane + "]"
	w := &world{random: seeded(1), hostSpread: 0.3, launch: func(arm *pb.Arm) server {
		return server{time: 1 / float64(numberOf(arm)), crashes: arm.Vars["b"] == "6"}
	}}
	d := w.run(t, &pb.StudySpec{Kind: Tune, Plan: &pb.Plan{Text: []byte(plan)}})
	a, b := d.Variables[0], d.Variables[1]
	Equal(t, "the variable that matters", a.Name, "a")
	for i, behind := range []float64{300, 100, 0} {
		Near(t, "a="+a.Values[i].Value, a.Values[i].Behind, behind, 5)
	}
	Near(t, "the spread of b, whatever the hosts", spread(b), 0, 2)
	Equal(t, "arms removed with b=6", b.Values[5].Removed, 3)
	Equal(t, "b=6 has a figure", b.Values[5].Behind.Known(), false)
}

func TestTheCommandToPaste(t *testing.T) {
	arm := &pb.Arm{
		Command: []string{"${build}/serve", "--port=${port}", "it's; here", "", "--key", "${secret:KEY}"},
		Env:     map[string]string{"B": "a b", "A": "1"}, Dir: "/srv/my engine",
	}
	Equal(t, "command", commandsOf(arm).Command,
		`cd '/srv/my engine' && env A=1 'B=a b' "${build:?}"/serve --port=8000 'it'\''s; here' '' --key "${KEY:?}"`)
}

// tuningFigures sums up simulated tunings.
type tuningFigures struct {
	launches, overstated []float64
	claims, nearBest     int
}

// simulate draws true gains of 15% − |N(0, 12%)|, or none. Of the arms, 15% always crash and 5% in one launch of
// five, and hosts are 10% apart.
func (f *tuningFigures) simulate(t *testing.T, seed uint64, arms int, noise float64, equal bool) {
	random := seeded(seed)
	gains := map[int]float64{}
	crashes := map[int]float64{}
	for n := 1; n <= arms; n++ {
		switch draw := random.Float64(); {
		case draw < 0.15:
			crashes[n] = 1
			continue
		case draw < 0.2:
			crashes[n] = 0.2
		}
		if !equal {
			gains[n] = 0.15 - math.Abs(0.12*random.NormFloat64())
		}
	}
	w := &world{random: random, noise: noise, hostSpread: 0.1, launch: func(arm *pb.Arm) server {
		n := numberOf(arm)
		return server{time: math.Exp(-gains[n]), crashes: random.Float64() < crashes[n]}
	}}
	d := w.run(t, tuningOf(arms, "lanes: ["+strings.Replace(chatLane, "requests: 8", "requests: 1", 1)+"]"))
	f.launches = append(f.launches, float64(d.Launches))
	leader, err := strconv.Atoi(d.Ranking[0].Vars["n"])
	Must(t, err)
	if d.Winner != nil {
		f.claims++
	}
	if equal {
		return
	}
	gain := -math.Log1p(float64(objectiveChange(d.Confirmation, d.Objective).Percent) / 100)
	f.overstated = append(f.overstated, 100*(gain-gains[leader]))
	sound := maps.Clone(gains)
	maps.DeleteFunc(sound, func(n int, _ float64) bool { return crashes[n] > 0 })
	if gains[leader] > slices.Max(slices.Collect(maps.Values(sound)))-0.02 {
		f.nearBest++
	}
}

func TestCalibrationOfTuning(t *testing.T) {
	Slow(t)
	for _, c := range []struct {
		arms                      int
		noise, launches, nearBest float64
	}{{100, 0.01, 199, 1}, {100, 0.03, 198, 0.98}, {100, 0.08, 197, 0.73}, {24, 0.03, 70, 0.9}} {
		t.Run(fmt.Sprint(c.arms, "-", c.noise), func(t *testing.T) {
			var f tuningFigures
			for seed := range uint64(*tunings) {
				f.simulate(t, seed, c.arms, c.noise, false)
			}
			runs := float64(*tunings)
			t.Logf("%.0f launches, within 2%% of the best %.1f%%, confirmed %.1f%%, overstated by %.2f",
				stats.Mean(f.launches), 100*float64(f.nearBest)/runs, 100*float64(f.claims)/runs,
				stats.Mean(f.overstated))
			AtMost(t, "launches", stats.Mean(f.launches), 1.1*c.launches)
			chance := 3 * math.Sqrt(max(0.01, c.nearBest*(1-c.nearBest))/runs)
			AtLeast(t, "leaders within 2% of the best", float64(f.nearBest)/runs, c.nearBest-chance)
			// A confirmation's gain is the mean of 8 differences of two launches.
			Near(t, "points overstated", stats.Mean(f.overstated), 0, 3*100*c.noise/2/math.Sqrt(runs))
		})
	}
}

func TestCalibrationOfTuningEqualArms(t *testing.T) {
	Slow(t)
	var f tuningFigures
	runs := 5 * *tunings
	for seed := range uint64(runs) {
		f.simulate(t, seed, 24, 0.03, true)
	}
	t.Logf("a gain was claimed in %d of %d", f.claims, runs)
	AtMost(t, "false claims", float64(f.claims)/float64(runs), 0.04+2*math.Sqrt(0.04*0.96/float64(runs)))
}
