package plans

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func frontierPlan(arms, keys string) string {
	return "version: 1\nserver: {command: serve}\narms: " + arms + "\n" +
		"lanes: [{name: l, workload: {use: synthetic}, " + keys + "}]\n"
}

func TestAFrontierHasALaneForEachSpeed(t *testing.T) {
	plan := frontierPlan("[{name: a, gpus: 1}, {name: b, gpus: 2}]", "frontier: [50, 12.5], cache: [cold, warm]") +
		"isolation: lane\nblocks: 1\ngates: [{max_regression: 5%}]"
	s, err := Expand(&pb.Plan{Text: []byte(plan)}, Options{})
	Must(t, err)
	var names []string
	for _, lane := range s.Lanes {
		names = append(names, lane.Name)
		Equal(t, "primary metric", lane.PrimaryMetric, "output_tps_per_gpu")
	}
	Equal(t, "lanes", strings.Join(names, " "), "l/cold/at12.5 l/cold/at50 l/warm/at12.5 l/warm/at50")
	Equal(t, "gates", len(s.Gates), 4)
	Equal(t, "blocks, one for each search", len(s.Blocks), 2)

	s, err = Expand(&pb.Plan{Text: []byte(frontierPlan("[{name: a}]", "frontier: 50"))}, Options{})
	Must(t, err)
	Equal(t, "a lone speed's lane", s.Lanes[0].Name, "l/at50")
	Equal(t, "primary metric without gpus", s.Lanes[0].PrimaryMetric, "output_tps")
}

func TestEachMistakeInAFrontierIsOneFault(t *testing.T) {
	for keys, cause := range map[string]string{
		"frontier: []":                           "the list is empty",
		"frontier: [20, 20]":                     "the speed 20 is listed twice",
		"frontier: [0]":                          "from 0.1 to 100000",
		"frontier: [20, -5]":                     "from 0.1 to 100000",
		"frontier: [1e9]":                        "from 0.1 to 100000",
		"frontier: [1, 2, 3, 4, 5, 6, 7, 8, 9]":  "at most 8 speeds",
		"frontier: 20, concurrency: 4":           "finds its own concurrency",
		"frontier: 20, rate: search":             "finds its own concurrency",
		"frontier: 20, slo: {ttft: 1s}":          "takes no slo",
		"frontier: 20, duration: 1m":             "sizes its probes by requests",
		"frontier: 20, max_failures: 2":          "missed its speed",
		"frontier: 20, cache: replay":            "not a search",
		"frontier: 20, endpoint: embeddings":     "gives none",
		"frontier: 20, primary_metric: ttft":     "ttft cannot be primary",
		"frontier: 20, primary_metric: capacity": "capacity cannot be primary",
		"frontier: 20, primary_metric: goodput":  "goodput does not compare",
	} {
		faults := faultsOf(frontierPlan("[{name: a}]", keys), Options{})
		Says(t, faults, cause)
		Equal(t, keys+": faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
	Says(t, faultsOf(frontierPlan("[{name: a, gpus: 2}, {name: b}]", "frontier: 20"), Options{}), "arm b has no gpus")
	gated := frontierPlan("[{name: a}]", "frontier: 20") + "gates: [{metric: ttft, max: 1s}]"
	Says(t, faultsOf(gated, Options{}), "ttft does not compare")
}
