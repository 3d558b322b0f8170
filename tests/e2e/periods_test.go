package e2e

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// routerOfTwo starts sglang-router before two simulators that cache prefixes, and returns its URL.
func (r *rig) routerOfTwo(policy string) string {
	r.Helper()
	flags := []string{"--prefix-cache", "--prefill-per-token", "20us"}
	one, other := r.simulator(flags...), r.simulator(flags...)
	url := r.startRouter(sglangRouter(r), "--policy", policy, "--worker-urls", one, other)
	r.awaitWorkers(url, 2)
	return url
}

// The numbers of prefixes and of cases are multiples of that of the workers. Were either taken in turn, round robin
// would find a prefix cached exactly as often as a router that looks for it.
func TestRoundRobinCannotFallInWithAWorkload(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms: [{name: round-robin, url: %q}, {name: cache-aware, url: %q}]
blocks: 1
lanes:
  - name: prefixes
    workload: {use: synthetic, with: {prompt_tokens: 1024, shared_prefix_tokens: 896, prefixes: 16, output_tokens: 1}}
    requests: 32
    primary_metric: ttft
  - name: warm
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 1}}
    cache: warm
    requests: 32
    primary_metric: ttft`, r.routerOfTwo("round_robin"), r.routerOfTwo("cache_aware")))
	for name, lane := range d.Lanes {
		t.Logf("%s: %s %+.1f%%", name, lane.Effects[0].Metric, lane.Effects[0].Percent)
	}

	type laneOfArm struct{ lane, arm string }
	sent, hits := map[laneOfArm]float64{}, map[laneOfArm]float64{}
	for _, row := range r.rows() {
		if row.Phase == "prime" || row.Phase == "warmup" {
			continue
		}
		key := laneOfArm{row.Lane, row.Arm}
		sent[key]++
		if row.CachedTokens != nil && *row.CachedTokens > 512 {
			hits[key]++
		}
	}
	for lane, possible := range map[string]float64{"prefixes": 0.5, "warm": 1} {
		hitShare := func(arm string) float64 { return hits[laneOfArm{lane, arm}] / sent[laneOfArm{lane, arm}] }
		Near(t, lane+": hits of the cache-aware router", hitShare("B"), possible, 0.05)
		Near(t, lane+": hits of round robin", hitShare("A"), possible/2, possible/4)
	}
}
