package measure

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/load"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var (
	warmup   = &pb.Phase{Name: "warmup", Kind: pb.PhaseKind_PHASE_KIND_WARMUP, Requests: 1}
	prime    = &pb.Phase{Name: "prime", Kind: pb.PhaseKind_PHASE_KIND_PRIME, Requests: 3}
	measured = &pb.Phase{Name: "measured", Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: 3}
)

func TestTheLoadOfAPhase(t *testing.T) {
	cases := []casefile.Case{{ArrivalUs: 2e6}, {ArrivalUs: 0}, {ArrivalUs: 1e6}}
	for name, c := range map[string]struct {
		lane  *pb.Lane
		phase *pb.Phase
		timed bool
		want  string
	}{
		"the default":         {&pb.Lane{}, measured, false, "3 cases, 1 streams, at [], 1 lanes"},
		"a closed loop":       {&pb.Lane{Concurrency: 2}, measured, false, "3 cases, 2 streams, at [], 1 lanes"},
		"a rate":              {&pb.Lane{Rate: 1}, measured, false, "3 cases, 0 streams, at [0s 1s 2s], 1 lanes"},
		"priming has no rate": {&pb.Lane{Rate: 1}, prime, false, "3 cases, 4 streams, at [], 1 lanes"},
		"but keeps the cap":   {&pb.Lane{MaxInFlight: 2}, prime, true, "3 cases, 2 streams, at [], 1 lanes"},
		"a trace, cut short":  {&pb.Lane{DurationUs: 2e6}, measured, true, "2 cases, 0 streams, at [0s 1s], 1 lanes"},
		"a replay":            {&pb.Lane{ReplayLane: "r"}, measured, false, "3 cases, 1 streams, at [], 2 lanes"},
		"its warm-up":         {&pb.Lane{ReplayLane: "r"}, warmup, false, "1 cases, 1 streams, at [], 1 lanes"},
	} {
		c.lane.Phases = []*pb.Phase{measured}
		p := planLoad(&pb.Schedule{Seed: 1}, c.lane, c.phase, &plugins.Shape{Timed: c.timed}, cases)
		got := fmt.Sprintf("%d cases, %d streams, at %v, %d lanes", p.Count, p.Streams, p.Arrivals, len(p.Lanes))
		Equal(t, name, got, c.want)
	}
}

func TestWhichLaunchesShareTheirPrompts(t *testing.T) {
	launched, apart, together := []*pb.Arm{{}, {}}, []*pb.Arm{{Url: "x"}, {Url: "y"}}, []*pb.Arm{{Url: "x"}, {Url: "x"}}
	first, partner := &pb.Incarnation{Name: "1-a"}, &pb.Incarnation{Name: "2-b", Arm: 1}
	scope := func(arms []*pb.Arm, launch *pb.Incarnation, attempt uint32) string {
		assignment := &pb.Assignment{
			Key: &pb.AttemptKey{Attempt: attempt}, Schedule: &pb.Schedule{Arms: arms}, Block: &pb.Block{Number: 1},
		}
		return nonceScope(assignment, launch, &pb.Lane{})
	}
	for name, c := range map[string]struct {
		arms    []*pb.Arm
		other   *pb.Incarnation
		attempt uint32
		shared  bool
	}{
		"a pair":                      {launched, partner, 1, true},
		"the other half":              {launched, &pb.Incarnation{Name: "4-a", Half: 1}, 1, false},
		"a discarded launch":          {launched, &pb.Incarnation{Name: "1-a-discarded"}, 1, false},
		"a retry":                     {launched, first, 2, true},
		"a pair of running servers":   {apart, partner, 1, true},
		"a retry on a running server": {apart, first, 2, false},
		"a pair on one server":        {together, partner, 1, false},
	} {
		Equal(t, name, scope(c.arms, first, 1) == scope(c.arms, c.other, c.attempt), c.shared)
	}
}

func TestWhichPhasesShareTheirPrompts(t *testing.T) {
	cold, warm := &pb.Lane{Cache: pb.Cache_CACHE_COLD}, &pb.Lane{Cache: pb.Cache_CACHE_WARM}
	Equal(t, "as is", nonce("", &pb.Lane{Cache: pb.Cache_CACHE_AS_IS}, measured, 0), "")
	Equal(t, "warm, primed", nonce("", warm, prime, 0) == nonce("", warm, measured, 1), true)
	Equal(t, "warm, warmed up", nonce("", warm, warmup, 0) == nonce("", warm, measured, 0), false)
	Equal(t, "cold, warmed up", nonce("", cold, warmup, 0) == nonce("", cold, measured, 0), false)
	Equal(t, "cold, going round", nonce("", cold, measured, 0) == nonce("", cold, measured, 1), false)
}

func TestALaneHasAWallTimeOnlyWhereItIsItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		load    *load.Phase
		scrapes bool
		wallUs  int64
	}{
		"alone":                {&load.Phase{Lanes: []string{"l"}, Streams: 2}, false, 100},
		"with scrapes between": {&load.Phase{Lanes: []string{"l"}, Streams: 1}, true, 40},
		"with a replay":        {&load.Phase{Lanes: []string{"l", "r"}, Streams: 1}, false, 40},
		"with replays at once": {&load.Phase{Lanes: []string{"l", "r"}, Streams: 2}, false, 0},
	} {
		run := &phaseRun{
			load: c.load, scrapesEachRequest: c.scrapes,
			totals: load.Totals{Wall: 100 * time.Microsecond}, tallies: map[string]tally{"l": {busyUs: 40}},
		}
		Equal(t, name, run.end("l").GetWallUs(), c.wallUs)
	}
}

func TestARowPassesOnlyIfEveryCheckPassesIt(t *testing.T) {
	yes, no := new(true), new(false)
	for _, c := range []struct{ expectation, grade, want *bool }{
		{nil, yes, yes}, {yes, nil, yes}, {yes, no, no}, {no, yes, no},
	} {
		row := &pb.Row{Passed: c.expectation}
		Must(t, applyGrade(row, &plugins.Grade{Passed: c.grade}))
		Equal(t, "passed", *row.Passed, *c.want)
	}
	for name, score := range map[string]float64{"nan": math.NaN(), "infinite": math.Inf(1), "": 1} {
		err := applyGrade(&pb.Row{}, &plugins.Grade{Scores: map[string]float64{name: score}})
		Says(t, fmt.Sprint(err), "a finite number with a short name")
	}
}

func TestTheShareOfPromptsThatACacheWouldHave(t *testing.T) {
	var cases []*plugins.Case
	for _, prompt := range []string{"abc", "xyz", "abd"} {
		cases = append(cases, &plugins.Case{Request: &plugins.Request{Prompt: prompt}})
	}
	Near(t, "share", setOfCases(t, cases).prefixes.sharedShare(), 0.2, 1e-9)
}

func TestAnExactRateHoldsWhateverTheSeed(t *testing.T) {
	phase := &pb.Phase{Name: "measured", Kind: pb.PhaseKind_PHASE_KIND_MEASURED, Requests: 100}
	lane := &pb.Lane{Rate: 10, ArrivalCv: 1, ExactRate: true, Phases: []*pb.Phase{phase}}
	for seed := range uint64(20) {
		arrivals := planLoad(&pb.Schedule{Seed: seed}, lane, phase, &plugins.Shape{}, nil).Arrivals
		Equal(t, "arrivals", len(arrivals), 100)
		// One gap is left of the 10 s.
		Near(t, "the last arrival", arrivals[99].Seconds(), 9.7, 0.3)
	}
}
