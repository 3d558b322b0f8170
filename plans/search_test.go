package plans

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const searchSLO = "slo: {ttft: 1s}, "

func searchPlan(keys string) string {
	return "version: 1\nvars: {load: search}\narms: [{name: a, command: serve}]\n" +
		"lanes: [{name: l, workload: {use: synthetic}, " + keys + "}]\n"
}

func TestALaneSearches(t *testing.T) {
	lane := func(keys string) *pb.Lane {
		s, err := Expand(&pb.Plan{Text: []byte(searchPlan(searchSLO + keys))}, Options{})
		Must(t, err)
		return s.Lanes[0]
	}
	open := lane("rate: '${load}', requests: 100")
	Equal(t, "name", open.Name, "l")
	Equal(t, "open loop", open.Search.OpenLoop, true)
	Equal(t, "arrivals", open.ArrivalCv, 1)
	Equal(t, "primary metric", open.PrimaryMetric, "capacity")
	Equal(t, "requests", open.Phases[0].Requests, 100)

	closed := lane("concurrency: search, requests: {per_stream: 10}, primary_metric: output_tps")
	Equal(t, "open loop", closed.Search.OpenLoop, false)
	Equal(t, "requests for each stream", closed.Search.PerStream, 10)
	Equal(t, "requests", closed.Phases[0].Requests, 0)
	Equal(t, "primary metric", closed.PrimaryMetric, "output_tps")
}

func TestEachMistakeInASearchIsOneFault(t *testing.T) {
	for keys, cause := range map[string]string{
		"rate: search":                                     "and the lane has none",
		"rate: search, primary_metric: capacity":           "and the lane has none",
		searchSLO + "rate: serach":                         `did you mean "search"`,
		searchSLO + "rate: [1, search]":                    "stands alone",
		searchSLO + "rate: search, concurrency: search":    "not both",
		searchSLO + "rate: search, duration: 1m":           "sizes its probes by requests",
		searchSLO + "concurrency: search, rounds: 2":       "sizes its probes by requests",
		searchSLO + "rate: search, iterations: 2":          "add blocks",
		searchSLO + "rate: search, max_in_flight: 2":       "takes no cap",
		searchSLO + "rate: search, max_failures: 2":        "every failure is a miss",
		searchSLO + "rate: search, equal: output":          "a lane with a fixed load",
		searchSLO + "concurrency: search, cache: replay":   "not a search",
		searchSLO + "concurrency: search, scrape: request": "only at concurrency 1",
		searchSLO + "rate: search, requests: 4":            "at least 16 requests",
		searchSLO + "rate: search, primary_metric: ttft":   "ttft does not compare",
	} {
		faults := faultsOf(searchPlan(keys), Options{})
		Says(t, faults, cause)
		Equal(t, keys+": faults in "+faults, strings.Count(faults, "plan.yaml:"), 1)
	}
}
