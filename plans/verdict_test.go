package plans

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func acceptances(s *pb.Schedule) string {
	spelled := ""
	for _, a := range s.Accept {
		spelled += fmt.Sprintf("%s,%s,%s;", a.Code, a.Lane, a.Metric)
	}
	return spelled
}

func TestVerdictKeysReachTheSchedule(t *testing.T) {
	s := expanded(t, lanePlan("concurrency: [1, 2]")+`
accept: [lost_requests, {code: guard_worse, lane: l, metric: tpot}, {code: guard_worse, metric: failures}]
on_arm_failure: drop
gates:
  - {lane: l/c1, max_regression: 1%, severity: warn}
  - {lane: l/c1, max_regression: 2%, severity: error}
  - {lane: l/c1, max_regression: 3%, severity: fail}
  - {lane: l/c1, max_regression: 4%}`)
	Equal(t, "accept", acceptances(s), "lost_requests,,;guard_worse,l,tpot;guard_worse,,failures;")
	Equal(t, "drops failed arms", s.DropFailedArms, true)
	for i, want := range []bool{true, false, false, false} {
		Equal(t, fmt.Sprint("gate ", i, " only warns"), s.Gates[i].WarnOnly, want)
	}
	Equal(t, "stop drops failed arms", expanded(t, lanePlan("")+"on_arm_failure: stop").DropFailedArms, false)
}

func TestFaultsInVerdictKeys(t *testing.T) {
	for keys, cause := range map[string]string{
		"accept: [guard_wrose]":                        `"guard_wrose"; did you mean "guard_worse"?`,
		"accept: [gate_regressed]":                     "no plan can accept gate_regressed",
		"accept: [{code: launch_failed}]":              "no plan can accept launch_failed",
		"accept: [{lane: l}]":                          "needs a finding's code",
		"accept: [{code: guard_worse, lane: m}]":       `no lane is named "m"; did you mean "l"?`,
		"accept: [{code: guard_worse, metric: tpto}]":  `did you mean "tpot"?`,
		"accept: [{code: guard_worse, metrics: tpot}]": `unknown key "metrics"`,
		"on_arm_failure: dorp":                         `did you mean "drop"?`,
		"gates: [{max: 1s, severity: warm}]":           `did you mean "warn"?`,
		"gates: [{metric: imported.x, max: 1}]":        "imported.x is null in lane l",

		"gates: [{max: 1s, severity: warn}]\nblocks: {min: 2, max: 4}": "the plan has no gates that decide",
	} {
		_, err := Expand(&pb.Plan{Text: []byte(lanePlan("") + keys)}, Options{})
		Says(t, fmt.Sprint(err), cause)
	}
	_, err := Expand(&pb.Plan{Text: []byte(lanePlan("primary_metric: imported.x"))}, Options{})
	Says(t, fmt.Sprint(err), "imported.x is null in lane l")
}

func TestAMisspeltLabelGetsAWarning(t *testing.T) {
	warnings := func(keys string) []string { return expanded(t, lanePlan("")+keys).Warnings }
	Says(t, warnings("gates: [{max: 1s, by: gpu_mdoel}]"), `"gpu_mdoel"`, `did you mean "gpu_model"?`)
	for _, keys := range []string{
		"gates: [{max: 1s, by: gpu_model}]",
		"gates: [{max: 1s, by: datacenter}]",
		"gates: [{max: 1s, by: cpu_model}]\nplacement: {labels: {cpu_model: x}}",
	} {
		Omits(t, warnings(keys), "did you mean")
	}
}

func TestRegateTakesGatesAndAcceptances(t *testing.T) {
	original := expanded(t, lanePlan("")+"accept: [less_input]\ngates: [{max: 1s}]")
	original.Lanes[0].PrimaryMetric = "imported.own"
	for source, want := range map[string]string{
		"gates: [{metric: ttft, max: 1s}]":                        "ttft less_input,,;",
		"gates: [{metric: ttft, max: 1s}]\naccept: [guard_worse]": "ttft guard_worse,,;",
		"gates: [{metric: imported.own, max: 1}]\naccept: []":     "imported.own ",
		"accept: [guard_worse]":                                   "e2e guard_worse,,;",
	} {
		s, err := Regate(original, &pb.Plan{Text: []byte(source)})
		Must(t, err)
		Equal(t, source, s.Gates[0].Metric+" "+acceptances(s), want)
	}
	_, err := Regate(original, &pb.Plan{Text: []byte("gates: [{metric: imported.other, max: 1}]")})
	Says(t, fmt.Sprint(err), "imported.other is null in lane l")
}

func TestThePlanHashCoversWhatIsMeasuredAndHowItIsJudged(t *testing.T) {
	base := lanePlan("concurrency: [1, 2]") + "gates: [{max_regression: 3%}]\n"
	const firstRelease = "21202ac8427126d0cc59bf16b3ec6035c418eeade1362baa144181de1e9665e9"
	for keys, same := range map[string]bool{
		"":                           true,
		"name: other\nseed: 9":       true,
		"blocks: {min: 2, max: 9}":   true,
		"blocks_per_agent: 3":        true,
		"isolation: shared":          true,
		"on_arm_failure: stop":       true,
		"diagnostic_only: true":      true,
		"discard_first_launch: true": true,
		"isolation: lane":            false,
		"on_arm_failure: drop":       false,
		"accept: [guard_worse]":      false,
		"placement: {gpus: 1}":       false,
	} {
		Equal(t, keys+" keeps the hash", expanded(t, base+keys).PlanSha256 == firstRelease, same)
	}
	isolated := base + "isolation: lane\n"
	Equal(t, "isolated, in 9 blocks", expanded(t, isolated+"blocks: 9").PlanSha256, expanded(t, isolated).PlanSha256)
}
