package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestMistakesWithDivergence(t *testing.T) {
	gated := func(gate string) string { return lanePlan("divergence: true") + "gates: [{" + gate + "}]" }
	for plan, want := range map[string]string{
		lanePlan("divergence: true, rate: 2"):                     "is untimed",
		lanePlan("divergence: true, duration: 2s"):                "is untimed",
		lanePlan("divergence: true, primary_metric: ttft"):        "so it has no ttft",
		lanePlan("divergence: true, endpoint: embeddings"):        "gives none",
		lanePlan("divergence: true, cache: as_is"):                "new prompts in each block",
		lanePlan("divergence: true, request: {temperature: 0.7}"): "needs temperature 0",
		topPlan("gates: [{metric: kl, max: 0.01}]"):               "kl needs divergence: true",
		gated("metric: e2e, max: 1s"):                             "so it has no e2e",
		gated("max_regression: 5%"):                               "give its max",
		gated("max: 0"):                                           "must be above 0",
		gated("max: 1%"):                                          "takes a plain number",
		gated("max: 0.1, stat: p99"):                              "has only a mean",

		"version: 1\narms: [{name: a, command: serve}]\n" +
			"lanes: [{name: l, workload: {use: corpus}, divergence: true}]": "needs a second arm",
	} {
		Says(t, faultsOf(plan, Options{}), want)
	}
}

func TestAGateWithoutALaneFindsThoseOfItsKind(t *testing.T) {
	s := expanded(t, lanePlan("")+`  - {name: same, workload: {use: corpus}, divergence: true}
gates: [{max_regression: 5%}, {metric: kl, max: 0.01}, {metric: ttft, max: 1s}, {metric: pass_rate, min: 50%}]`)
	var gated []string
	for _, gate := range s.Gates {
		gated = append(gated, gate.Lane+":"+gate.Metric)
	}
	Equal(t, "gates", fmt.Sprint(gated), "[l:e2e same:kl l:ttft l:pass_rate same:pass_rate]")
	Equal(t, "request", s.Lanes[1].RequestJson, `{"temperature":0}`)
}
