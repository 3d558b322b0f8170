package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheCanaryRunsWhereThereAreAnswersToCompare(t *testing.T) {
	for source, want := range map[string]bool{
		topPlan(""):                      true,
		topPlan("canary: false"):         false,
		lanePlan("endpoint: embeddings"): false,
		"version: 1\narms: [{name: a, command: serve}]\n" + oneLane: false,
	} {
		Equal(t, source, expanded(t, source).Canary, want)
	}
}

func TestWhichArmsGetAFreshTuningCache(t *testing.T) {
	for keys, want := range map[string]string{
		"arms: [{name: a, command: serve}]":                                          "true false",
		"arms: [{name: a, url: 'http://a'}]":                                         "false false",
		"arms: [{name: a, command: serve, tuning_cache: keep}]":                      "false true",
		"tuning_cache: keep\narms: [{name: a, command: serve}]":                      "false true",
		"tuning_cache: keep\narms: [{name: a, command: serve, tuning_cache: fresh}]": "true false",
	} {
		arm := expanded(t, "version: 1\n"+keys+"\n"+oneLane).Arms[0]
		Equal(t, keys, fmt.Sprint(arm.FreshTuning, arm.KeepsTuning), want)
	}
}

func TestAGateOnDecodingNeedsMoreThanOneToken(t *testing.T) {
	oneToken := lanePlan("request: {max_tokens: 1}")
	Says(t, faultsOf(oneToken+"gates: [{metric: tpot, max_regression: 5%}]", Options{}), "asks for one token")
	Equal(t, "gates", len(expanded(t, oneToken+"gates: [{metric: ttft, max_regression: 5%}]").Gates), 1)
}

func TestARetiredCodeIsAcceptedWithAWarning(t *testing.T) {
	Says(t, expanded(t, topPlan("accept: [held_back_output]")).Warnings, "held_back_output is now coarse_chunks")
}
