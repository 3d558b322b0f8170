package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAnyRegressionKeepsOneGateAndTheLanesBehindIt(t *testing.T) {
	const plan = `
version: 1
arms: [{name: a, command: 'a ${port}'}, {name: b, command: 'b ${port}'}]
lanes:
  - {name: chat, workload: {use: synthetic}, concurrency: [1, 4], slo: {ttft: 1s}, primary_metric: tpot}
  - {name: same, workload: {use: synthetic}, divergence: true}
gates: `
	for _, c := range []struct {
		gates string
		lanes []string
		want  string
	}{
		{"[]", nil, "mean tpot in chat/c1, of 1"},
		{"[{metric: ttft, stat: p90, max: 1s, by: host}, {max_regression: 1%}]", nil, "p90 ttft in chat/c1, of 1"},
		{"[{metric: e2e, max_regression: 3%, severity: warn}]", []string{"chat/c4"}, "mean e2e in chat/c4, of 1"},
		{"[{metric: capacity, min: 4}]", nil, "mean capacity in chat/c1, of 2"},
		{"[{metric: kl, max: 0.002}]", nil, "mean kl in same, of 1"},
	} {
		selection := &pb.Selection{AnyRegression: true, Lanes: c.lanes}
		s, err := Expand(&pb.Plan{Text: []byte(plan + c.gates), Selection: selection}, Options{})
		Must(t, err)
		Equal(t, "gates", len(s.Gates), 1)
		gate := s.Gates[0]
		Equal(t, c.gates, fmt.Sprintf("%s %s in %s, of %d", gate.Stat, gate.Metric, gate.Lane, len(s.Lanes)), c.want)
		Equal(t, "its limit", gate.GetMax()+gate.GetMin()+gate.GetMaxRegressionPercent(), 0)
		Equal(t, "it decides, for all agents", !gate.WarnOnly && gate.By == "", true)
		Equal(t, "outside a study, it recommends nothing", s.DiagnosticOnly, true)
	}
}
