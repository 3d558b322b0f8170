package plans

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans/internal/decoder"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
)

const oneLane = "lanes: [{name: l, workload: {use: synthetic}}]\n"

func armPlan(keys string) string {
	return "version: 1\n" + oneLane + "arms: [{name: a, " + keys + "}]\n"
}

func topPlan(keys string) string { return lanePlan("") + keys }

func faultsOf(source string, options Options) string {
	_, err := Expand(&pb.Plan{FileName: "plan.yaml", Text: []byte(source)}, options)
	return fmt.Sprint(err)
}

func TestEachMistakeIsOneFault(t *testing.T) {
	for _, c := range []struct{ source, cause string }{
		{"", "empty"},
		{"arms: [", "plan.yaml:1:"},
		{twoArms, "needs lanes"},
		{"version: 1\n" + oneLane, "needs arms"},
		{strings.Replace(topPlan(""), "version: 1", "version: 2", 1), "version 1, not 2"},
		{topPlan("seed: -1"), "seed must be from 0"},
		{topPlan("files: [none.txt]"), "no file matches"},
		{topPlan("vars: {a: '${a}'}\nname: ${a}"), "itself"},
		{topPlan("blocks: 100000"), "from 1 to 5000"},
		{topPlan("blocks: {min: 2}"), "both min and max"},
		{topPlan("blocks: {min: 3, max: 2}"), "min is more than max"},
		{topPlan("blocks: {min: 2, max: 8}"), "no gates"},
		{topPlan("blocks: {min: 2, max: 8, give_up: true}"), "give_up"},
		{topPlan("blocks: {min: 2, max: 8, precision: 0%}"), "more than 0%"},
		{topPlan("blocks: {min: 2, max: 3, precision: 2%}"), "from its block 3 on"},
		{topPlan("blocks: {min: 8, max: 8, precision: 2%}"), "more than min"},
		{topPlan("blocks: 2\nblocks_per_agent: 1"), "not both"},

		{armPlan("model: m"), "needs a command"},
		{armPlan("command: serve, url: 'http://h'"), "give command or url"},
		{armPlan("command: serve > log"), "no shell runs this command"},
		{armPlan("command: A=1 serve"), "move A=1 to env"},
		{armPlan("command: ['${none}']"), "unknown variable"},
		{armPlan("url: 'h:80'"), "expected a URL"},
		{armPlan("url: 'http://me:pw@h'"), "cannot hold a password"},
		{armPlan("command: serve, ready: health"), "a path that starts with /"},
		{armPlan("command: serve, engine: vlm"), `did you mean "vllm"`},
		{armPlan("command: serve, api_key: abc"), "${secret:NAME}"},
		{armPlan("command: serve, env: {'A=B': c}"), "environment variable"},
		{armPlan("command: serve, counters: {reqests: x}"), `did you mean "requests"`},
		{armPlan("command: serve, server_ttft: {field: x}"), "a field and its unit"},
		{armPlan("command: serve, request: {n: 2}"), "n must be 1"},
		{armPlan("command: serve, gpus: 0"), "gpus must be from 1"},
		{armPlan("command: serve, gpus: 4") + "placement: {gpus: 0}", "arm a needs 4 GPUs, and the placement gives"},
		{armPlan("command: serve, gpus: 1, env: {CUDA_VISIBLE_DEVICES: '3'}"), "take that out of env"},
		{armPlan("command: serve, cost_per_hour: 0"), "cost_per_hour must be from"},
		{topPlan("gates: [{metric: cost_per_mtok, max: 2}]"), "needs cost_per_hour on every arm"},
		{topPlan("gates: [{metric: output_tps_per_gpu, min: 2}]"), "needs gpus on every arm"},

		{lanePlan("concurrency: 0"), "plan.yaml:4:56: concurrency must be from 1"},
		{lanePlan("concurrency: []"), "the list is empty"},
		{lanePlan("concurrency: [2, 2]"), "two lanes would be named"},
		{lanePlan("concurrency: 2, rate: 3"), "give concurrency or rate"},
		{lanePlan("concurrency: 2, max_in_flight: 3"), "already a cap"},
		{lanePlan("concurrency: 8, requests: 2"), "cannot fill 8 streams"},
		{lanePlan("concurrency: 2, scrape: request"), "only at concurrency 1"},
		{lanePlan("rate: 1, rounds: 2"), "rounds need concurrency"},
		{lanePlan("rate: 1, warmup: {per_stream: 1}"), "no streams"},
		{lanePlan("rate: 1, arrivals: gamma"), "need burstiness"},
		{lanePlan("rate: 1, burstiness: 2"), "goes with arrivals: gamma"},
		{lanePlan("rate: 1, cache: replay"), "plain closed loop"},
		{lanePlan("rate: 9999, duration: 1h"), "a phase has at most"},
		{lanePlan("arrivals: constant"), "need a rate"},
		{lanePlan("requests: 1, duration: 1s"), "give requests or duration"},
		{lanePlan("requests: 1, rounds: 1"), "rounds already set"},
		{lanePlan("duration: 1s, rounds: 1"), "give rounds or duration"},
		{lanePlan("duration: 30"), "with its unit"},
		{lanePlan("cache: hot"), "unknown cache"},
		{lanePlan("requests: 1, requests: 2"), `duplicate key "requests"`},
		{lanePlan("primary_metric: goodput"), "needs an slo"},
		{lanePlan("max_failures: 100%"), "under 100%"},
		{lanePlan("slo: {attainment: 90%}"), "needs a limit"},
		{lanePlan("sweep: {a: []}"), "needs a list of values"},

		{topPlan("gates: [{}]"), "needs max_regression, min or max"},
		{topPlan("gates: [{max: 5}]"), "give its unit"},
		{topPlan("gates: [{min: 2s, max: 1s}]"), "max is less than min"},
		{topPlan("gates: [{max_regression: 3}]"), "with its sign"},
		{topPlan("gates: [{max: 1s, stat: pooled}]"), "only a rate can be pooled"},
		{topPlan("gates: [{max: 1s, metric: tftt}]"), `did you mean "ttft"`},
		{armPlan("command: serve") + "gates: [{max_regression: 3%}]", "needs a second arm"},
	} {
		faults := faultsOf(c.source, Options{})
		Says(t, faults, c.cause)
		Equal(t, "the number of faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}

func TestAPlanPastALimitIsRefused(t *testing.T) {
	bomb := "vars:\n  v0: &v0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  v%d: &v%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*v%d, ", i-1), 8))
	}
	for cause, source := range map[string]string{
		"more lanes than the limit": lanePlan("concurrency: [" + strings.Repeat("1, ", 300) + "1]"),
		"larger than the limit":     topPlan(strings.Repeat("#", decoder.MaxBytes)),
		"deeper than the limit":     topPlan("vars: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000)),
		"with aliases":              bomb + lanePlan("request: {a: *v11}"),
		"blocks, past the limit":    lanePlan("concurrency: [1, 2]") + "blocks: 5000\nisolation: lane",
	} {
		Says(t, faultsOf(source, Options{}), cause)
	}
}

func TestALaneMustSuitItsWorkload(t *testing.T) {
	timed := &workloadpb.Shape{Timed: true}
	refusing := &workloadpb.Shape{Problems: []*workloadpb.Problem{{Setting: "size", Message: "too large"}}}
	for _, c := range []struct {
		shape       *workloadpb.Shape
		keys, cause string
	}{
		{timed, "max_in_flight: 4", "<nil>"},
		{timed, "rate: 4", "brings its own arrivals"},
		{timed, "cache: replay", "brings its own arrivals"},
		{&workloadpb.Shape{}, "max_in_flight: 4", "give a rate"},
		{refusing, "sweep: {size: [1, 2]}", "4:51: too large"},
	} {
		options := Options{CheckWorkload: func(*pb.Workload) *workloadpb.Shape { return c.shape }}
		Says(t, faultsOf(lanePlan(c.keys), options), c.cause)
	}
}

func TestAWeakGateGetsAWarning(t *testing.T) {
	freeLength := Options{CheckWorkload: func(*pb.Workload) *workloadpb.Shape { return &workloadpb.Shape{Cases: 10} }}
	for keys, warning := range map[string]string{
		"gates: [{max: 1s}]\nblocks: 1":           "will rarely decide",
		"gates: [{max_regression: 3%}]":           "the length of answers is not fixed",
		"gates: [{metric: pass_rate, min: 100%}]": "leaves no margin",
		"gates: [{metric: pass_rate, min: 99%}]":  "needs about 460 requests an arm to pass, and the plan has 80",
	} {
		s, err := Expand(&pb.Plan{Text: []byte(topPlan(keys))}, freeLength)
		Must(t, err)
		Says(t, s.Warnings, warning)
	}
}

func TestACredentialInPlainTextGetsAWarningWithoutItsValue(t *testing.T) {
	for keys, place := range map[string]string{
		"command: serve, env: {HF_TOKEN: hunter2, A: b}":        "in env HF_TOKEN.",
		"command: serve --api-key hunter2":                      "in command.",
		"command: serve, setup: [sh, -c, 'A_KEY=hunter2 pull']": "in setup.",
	} {
		warnings := expanded(t, armPlan(keys)).Warnings
		Says(t, warnings, place, "${secret:NAME}")
		Omits(t, warnings, "hunter2")
	}
	safe := armPlan(`command: "serve --api-key ${secret:KEY}", env: {HF_TOKEN: "${secret:HF_TOKEN}"}`)
	Omits(t, expanded(t, safe).Warnings, "credential")
}
