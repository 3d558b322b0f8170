package plans

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestASmokeRunHasOneLaunchAnArmAndOneRequestALane(t *testing.T) {
	s, err := Expand(&pb.Plan{Selection: &pb.Selection{Smoke: true}, Text: []byte(`
version: 1
name: p
arms: [{name: a}, {name: b}, {name: c}]
server: {command: 'serve ${port}'}
isolation: lane
discard_first_launch: true
blocks: {min: 2, max: 8, give_up: true, precision: 2%}
lanes:
  - {name: open, workload: {use: synthetic}, rate: 0.01, duration: 1h, warmup: 8, max_failures: 5, cache: warm}
  - {name: closed, workload: {use: synthetic}, concurrency: 8, rounds: 4, iterations: 3}
  - {name: searched, workload: {use: synthetic}, rate: search, slo: {ttft: 1s}}
gates: [{max_regression: 5%}]`)}, Options{})
	Must(t, err)
	Equal(t, "blocks", len(s.Blocks), 1)
	attempt := &pb.Attempt{Key: &pb.AttemptKey{Block: 1}, DiscardFirstLaunch: s.DiscardFirstLaunch}
	Equal(t, "launches", fmt.Sprint(experiment.LaunchNames(s, attempt)), "[1-a 2-b 3-c]")
	Equal(t, "lanes", fmt.Sprint(s.Blocks[0].Lanes), "[0 1 2]")
	for _, lane := range s.Lanes {
		got := fmt.Sprint(len(lane.Phases), lane.Phases[0].Requests, lane.DurationUs, lane.Rounds, lane.MaxFailures)
		Equal(t, lane.Name, got, "1 1 0 0 0")
	}
	Equal(t, "searches", s.Lanes[2].Search != nil, false)
	Equal(t, "has a rule for stopping", s.GiveUp || s.PrecisionPercent > 0, false)
	Equal(t, "gates", len(s.Gates), 0)
}

func TestChoosingArmsKeepsAPlanWithAPrecisionValid(t *testing.T) {
	text := []byte(oneLane + `
version: 1
arms: [{name: a}, {name: b}, {name: c}]
server: {command: 'serve ${port}'}
blocks: {min: 2, max: 6, precision: 2%}`)
	for _, selection := range []*pb.Selection{nil, {Arms: []*pb.ArmChoice{{Arm: "b"}}}} {
		_, err := Expand(&pb.Plan{Selection: selection, Text: text}, Options{})
		Must(t, err)
	}
}

func TestAnArmAloneLeavesOutTheDivergenceLanes(t *testing.T) {
	plan := &pb.Plan{
		Text:      []byte(lanePlan("") + "  - {name: same, workload: {use: corpus}, divergence: true}"),
		Selection: &pb.Selection{Arms: []*pb.ArmChoice{{}}},
	}
	s, err := Expand(plan, Options{})
	Must(t, err)
	Equal(t, "lanes", len(s.Lanes), 1)
	Says(t, s.Warnings, "left out")
	plan.Selection.Lanes = []string{"same"}
	_, err = Expand(plan, Options{})
	Says(t, fmt.Sprint(err), "needs a second arm")
	plan.Aa = true
	_, err = Expand(plan, Options{})
	Must(t, err)
}

func TestEachMistakeAroundAPhaseIsOneFault(t *testing.T) {
	for _, c := range []struct{ vars, arm, cause string }{
		{"", "setup: 'echo ${lane}'", "known only in before_phase and after_phase"},
		{"", "after_phase: stop, artifacts: '${phase}.json'", "known only in before_phase and after_phase"},
		{"", "artifacts: ['a[']", "expected a path or a glob"},
		{"phase: x", "before_phase: start", "give the plan's own variable another name"},
	} {
		source := fmt.Sprintf("version: 1\n%s\nvars: {%s}\narms: [{name: a, command: 'serve ${port}', %s}]",
			oneLane, c.vars, c.arm)
		faults := faultsOf(source, Options{})
		Says(t, faults, c.cause)
		Equal(t, "faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}
