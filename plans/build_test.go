package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const builtPlan = "version: 1\n" + oneLane + `
vars: {rev: main, bin: '${build}/serve'}
server: {build: 'make ${rev}', build_key: '${rev}', command: '${bin} ${port}'}
arms: [{name: a}, {name: b, vars: {rev: 1a2b}, build_timeout: 2s}]`

func TestArmsBuildWithTheirOwnValues(t *testing.T) {
	s := expanded(t, builtPlan)
	for i, want := range []string{
		"[make main] main 3600000000 [${build}/serve ${port}]\n", "[make 1a2b] 1a2b 2000000 [${build}/serve ${port}]\n",
	} {
		a := s.Arms[i]
		Equal(t, a.Name, fmt.Sprintln(a.Build, a.BuildKey, a.BuildTimeoutUs, a.Command), want)
	}
}

func TestAStudyIsTheScopeOfItsBuildsAndLeavesTheHash(t *testing.T) {
	s, err := Expand(&pb.Plan{Text: []byte(builtPlan), Selection: &pb.Selection{Study: "s1"}}, Options{})
	Must(t, err)
	Equal(t, "scope", s.BuildScope, "s1")
	Equal(t, "hash", s.PlanSha256, expanded(t, builtPlan).PlanSha256)
}

func TestAPlansOwnBuildLaneAndPhaseStillWork(t *testing.T) {
	s := expanded(t, "version: 1\n"+oneLane+`
vars: {build: /opt, lane: l, phase: p}
arms: [{name: a, command: '${build}/serve ${port} ${lane} ${phase}'}]`)
	Equal(t, "command", strings.Join(s.Arms[0].Command, " "), "/opt/serve ${port} l p")
}

func TestEachMistakeInABuildIsOneFault(t *testing.T) {
	for _, c := range []struct{ vars, arm, cause string }{
		{"", "env: {PATH: '${build}/bin'}", "uses ${build}, and has no build"},
		{"", "build_key: k", "has no build for this"},
		{"", "build_timeout: 1m", "has no build for this"},
		{"", "build: 'make ${port.x}'", "cannot use ${port.x}"},
		{"", "build: make && make install", "no shell runs this"},
		{"", "build: make, build_key: '${build}'", "known only on the agent"},
		{"build: x", "build: make", "give the plan's own variable another name"},
	} {
		source := fmt.Sprintf("version: 1\n%s\nvars: {%s}\narms: [{name: a, command: 'serve ${port}', %s}]",
			oneLane, c.vars, c.arm)
		faults := faultsOf(source, Options{})
		Says(t, faults, c.cause)
		Equal(t, "faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}
