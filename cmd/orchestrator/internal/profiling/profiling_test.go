package profiling

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func changed(low, high document.Number) *document.Lane {
	interval := document.Interval{Percent: (low + high) / 2, Low: low, High: high, Unit: document.UnitPercent}
	return &document.Lane{
		PrimaryMetric: "tpot", Effects: []*document.Effect{{Candidate: "B", Metric: "tpot", Interval: interval}},
		Incarnations: []*document.Incarnation{{Arm: "A", Phases: []*document.Phase{{MeanInFlight: 6.6}}}},
	}
}

func TestTheLaneThatSurelyChangedMostIsChosen(t *testing.T) {
	d := &document.Document{
		Arms:      map[string]*document.Arm{"A": {Name: "old"}, "B": {Name: "new"}},
		LaneOrder: []string{"slower", "noisy", "faster"},
		Lanes: map[string]*document.Lane{
			"slower": changed(5, 9), "noisy": changed(-20, 300), "faster": changed(-30, -20),
		},
		Provenance: document.Provenance{Incarnations: []*document.Launch{
			{Arm: "A", Engine: "vllm"}, {Arm: "B", Engine: "sglang"},
		}},
	}
	chosen := func(lane, arm string) string {
		p, err := Choose(d, lane, arm)
		return fmt.Sprintln(p.GetLane(), p.GetConcurrency(), p.GetEngines(), err)
	}
	Says(t, chosen("", ""), "faster 7 [vllm sglang]")
	d.Gates = []*document.Gate{{Lane: "slower", Candidate: "B", Verdict: document.Regress}}
	Says(t, chosen("", ""), "slower")
	Says(t, chosen("noisy", "new"), "noisy")
	Says(t, chosen("noisi", ""), `did you mean "noisy"`)
	Says(t, chosen("", "old"), `no candidate is named "old"`)
}
