package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func variedPlan(arms string) string {
	return "version: 1\nvars: {ub: 512, np: 4, more: [], idle: 0, n: 8, twice: '${ub}${ub}'}\n" +
		"server: {command: 'serve ${port} ${ub} ${np} ${more}'}\n" +
		"lanes: [{name: l, workload: {use: synthetic}, requests: '${n}'}]\narms: [" + arms + "]\n"
}

func describeArms(s *pb.Schedule) string {
	var arms []string
	for _, arm := range s.Arms {
		arms = append(arms, arm.Name+": "+strings.Join(arm.Command[2:], " "))
	}
	return strings.Join(arms, "; ")
}

func numbers(count int) string {
	var list []string
	for i := range count {
		list = append(list, fmt.Sprint(i))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func TestArmsTakeTheirOwnValues(t *testing.T) {
	long := strings.Repeat("x", 61)
	for _, c := range []struct{ arms, want string }{
		{"{name: a, vars: {ub: 0.10}}, {name: b}", "a: 0.10 4; b: 512 4"},
		{"{name: 'ub-${ub}', vars: {ub: '${np}'}}", "ub-4: 4 4"},
		{"{name: a, vars: {ub: 1}, command: 'own ${port} ${twice}'}", "a: 11"},
		{
			"{name: g, matrix: {ub: [1, 2], np: [8, 16]}}",
			"g/ub=1,np=8: 1 8; g/ub=1,np=16: 1 16; g/ub=2,np=8: 2 8; g/ub=2,np=16: 2 16",
		},
		{
			"{name: g, matrix: {ub: [1, 2, 3], np: [8, 16]}, exclude: [{ub: [1, 3]}, {ub: 2, np: 8}]}",
			"g/ub=2,np=16: 2 16",
		},
		{
			"{name: g, vars: {np: 1}, matrix: {more: [[], [-a, -b], -c]}, exclude: [{more: -c}]}",
			"g/more=[]: 512 1; g/more=[-a, -b]: 512 1 -a -b",
		},
		{"{name: g, matrix: {more: [[], [-a]]}, exclude: [{more: []}]}", "g/more=[-a]: 512 4 -a"},
		{"{name: g, matrix: {ub: [" + long + "]}}", "g/ub=#1: " + long + " 4"},
	} {
		Equal(t, c.arms, describeArms(expanded(t, variedPlan(c.arms))), c.want)
	}
}

func TestAnArmsValuesAreKeptButNeedNoNewAgent(t *testing.T) {
	s := expanded(t, variedPlan("{name: a}, {name: g, vars: {np: 1}, matrix: {ub: [2]}}"), "np", "9")
	Equal(t, "commands", describeArms(s), "a: 512 9; g/ub=2: 2 1")
	Equal(t, "vars", fmt.Sprint(s.Arms[0].Vars, s.Arms[1].Vars), "map[] map[np:1 ub:2]")
}

func TestAVariableMayHaveValuesOnlyInArms(t *testing.T) {
	source := strings.Replace(variedPlan("{name: a, vars: {ub: 1}}"), "ub: 512", "ub: null", 1)
	Equal(t, "arms", describeArms(expanded(t, source)), "a: 1 4")
}

func TestEachMistakeInVariablesIsOneFault(t *testing.T) {
	for _, c := range []struct{ arms, cause string }{
		{"{name: a, vars: {mor: 1}}", `did you mean "more"`},
		{"{name: a, vars: [ub]}", "expected a mapping"},
		{"{name: a, vars: {ub: null}}", "expected a value"},
		{"{name: a, vars: {ub: '${ub}0'}}", "refers to itself"},
		{"{name: a, vars: {n: 1}}", "only outside the arms"},
		{"{name: a, matrix: {none: [1]}}", `have no "none"`},
		{"{name: a, matrix: {ub: 1}}", "needs a list"},
		{"{name: a, matrix: {ub: []}}", "needs a list"},
		{"{name: a, vars: {ub: 1}, matrix: {ub: [1]}}", "both vars and matrix"},
		{"{name: a, matrix: {ub: [1, 1]}}", "ub=1 twice"},
		{"{name: a, exclude: [{ub: 1}]}", "needs a matrix"},
		{"{name: a, matrix: {ub: [1]}, exclude: [{ub: 2}]}", "has no ub=2"},
		{"{name: a, matrix: {ub: [1]}, exclude: [{np: 4}]}", `has no "np"`},
		{"{name: a, matrix: {ub: [1]}, exclude: [{ub: 1}]}", "every combination"},
		{"{name: a, matrix: {ub: [1]}}, {name: a/ub=1}", "duplicate arm name"},
		{"{name: a, matrix: {ub: " + numbers(27) + "}}", "`orchestrator tune`"},
		{"{name: a, matrix: {ub: " + numbers(27) + ", np: " + numbers(19) + "}}", "limit of 512"},
		{"{name: a, matrix: {ub: " + numbers(500) + ", np: " + numbers(500) + "}}", "limit is 512"},
	} {
		faults := faultsOf(variedPlan(c.arms), Options{})
		Says(t, faults, c.cause)
		Equal(t, "faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}

func TestValuesWithoutEffectGetAWarning(t *testing.T) {
	Says(t, expanded(t, variedPlan("{name: a, vars: {idle: 1}}")).Warnings, "own ${idle} and never uses it")
	Says(t, expanded(t, variedPlan("{name: a, vars: {ub: 1}}"), "ub", "2").Warnings, "--set ub changes nothing")
	Says(t, expanded(t, variedPlan("{name: a, vars: {n: 1, ub: '${n}'}}")).Warnings, "take the plan's value")
	Equal(t, "warnings", len(expanded(t, variedPlan("{name: a}, {name: b, vars: {ub: 1}}"), "ub", "2").Warnings), 0)
}

func TestListOnlyGivesEveryArmAndNoBlock(t *testing.T) {
	source := variedPlan("{name: a, matrix: {ub: " + numbers(32) + ", np: " + numbers(16) + "}}")
	s, err := Expand(&pb.Plan{Text: []byte(source)}, Options{ListOnly: true})
	Must(t, err)
	Equal(t, "arms", len(s.Arms), 512)
	Equal(t, "the last", fmt.Sprint(s.Arms[511].Vars), "map[np:15 ub:31]")
	Equal(t, "blocks", len(s.Blocks), 0)
}
