package plans

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const selectable = `version: 1
name: whole
seed: 5
vars: {rev: main, idle: 0}
server: {command: 'serve ${port} ${rev}'}
arms: [{name: a}, {name: g, matrix: {rev: [x, y]}}]
blocks: {min: 2, max: 3}
lanes:
  - {name: load, workload: {use: synthetic}, rate: [1, 2], slo: {ttft: 1s}}
  - {name: again, workload: {use: synthetic}, cache: replay}
gates: [{lane: load, metric: capacity, max_regression: 5%}]
`

func selected(t *testing.T, source, selection string) (*pb.Schedule, error) {
	t.Helper()
	plan := &pb.Plan{FileName: "plan.yaml", Text: []byte(source), Selection: &pb.Selection{}}
	Must(t, prototext.Unmarshal([]byte(selection), plan.Selection))
	return Expand(plan, Options{})
}

func outline(s *pb.Schedule) string {
	var lanes, gates []string
	for _, lane := range s.Lanes {
		lanes = append(lanes, lane.Name)
	}
	for _, gate := range s.Gates {
		gates = append(gates, gate.Lane)
	}
	return fmt.Sprintf("%s %d (%s) lanes%v gates%v %d-%d part=%v;",
		s.Name, s.Seed, describeArms(s), lanes, gates, s.MinRepeats, s.MaxRepeats, s.Part)
}

func TestASelectionMakesAnotherExperiment(t *testing.T) {
	for _, c := range []struct{ selection, want string }{
		{"", "whole 5 (a: main; g/rev=x: x; g/rev=y: y) lanes[load/r1 load/r2 again/cold again/warm] gates[load/r1] " +
			"2-3 part=false"},
		{`name: "step" seed: 0`, "step 0 ("},
		{`min_repeats: 7`, "7-7 part=false"},
		{`arms {arm: "g"} arms {arm: "a"}`, "(g/rev=x: x; g/rev=y: y; a: main)"},
		{`arms {arm: "g"} arms {arm: "a"}`, "part=false"},
		{`arms {arm: "g"}`, "gates[load/r1] 2-3 part=true"},
		{`arms {arm: "g"} study: "s"`, "part=false"},
		{`arms {arm: "a"}`, "gates[] 2-2 part=true"},
		{`arms {name: "good"} arms {name: "bad" vars {key: "rev" value: "1e3"}}`, "(good: main; bad: 1e3)"},
		{`arms {arm: "g/rev=x" vars {key: "rev" value: "z"}}`, "(g/rev=x: z)"},
		{`lanes: "load/r2"`, "lanes[load/r2] gates[load/r2] 2-3 part=true"},
		{`lanes: "again/warm" study: "s"`, "lanes[again/cold again/warm] gates[] 2-2 part=true"},
		{`lanes: "again" lanes: "load"`, "part=false"},
		{`without_gates: true`, "gates[] 2-2 part=true"},
	} {
		s, err := selected(t, selectable, c.selection)
		Must(t, err)
		Says(t, outline(s), c.want)
		Equal(t, "a part never recommends", s.DiagnosticOnly, s.Part)
	}
}

func TestAWrongSelectionNamesItsCause(t *testing.T) {
	for _, c := range []struct{ selection, cause string }{
		{`arms {arm: "g/rev"}`, `no arm is named "g/rev"`},
		{`arms {arm: "a"} arms {}`, "chosen twice"},
		{`arms {vars {key: "ref" value: "1"}}`, `did you mean "rev"`},
		{`arms {vars {key: "idle" value: "1"}}`, "never uses ${idle}"},
		{`arms {name: "a\nb"}`, "one line"},
		{`lanes: "loads"`, `did you mean "load"`},
		{`min_repeats: 4000000000`, "past the limit"},
		{`min_repeats: 1 max_repeats: 2 without_gates: true`, "no gates that decide"},
	} {
		_, err := selected(t, selectable, c.selection)
		Says(t, fmt.Sprint(err), c.cause)
	}
}

func TestAValueFromOutsideIsOnlyEverText(t *testing.T) {
	for _, value := range []string{"1a2b3c", "v1.0~rc1+cu12", "host:5000/vllm@sha256:ab", "a=1,b=2", "größe"} {
		Must(t, CheckValue(value))
	}
	refused := []string{"", "-x", "--help", "~", "a b", "a\nb", "${port}", "[a]", "\xff", strings.Repeat("a", 201)}
	for _, r := range "$`'\"\\;&|<>(){}*?!#^\t\x00" {
		refused = append(refused, "a"+string(r)+"b")
	}
	for _, value := range refused {
		Says(t, fmt.Sprint(CheckValue(value)), "the value")
	}
}
