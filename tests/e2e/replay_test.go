package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// checkHitsAreNearTheIdeal holds an arm's hits, as its usage gives them, to within 5 points of the ideal.
func checkHitsAreNearTheIdeal(r *rig, d *document.Document, lane, arm string) {
	r.Helper()
	metrics := d.Lanes[lane].Arms[arm].Metrics
	ideal := float64(metrics["ideal_cache_hit_rate"].Mean)
	hits := float64(metrics["cached_tokens"].Mean / metrics["prompt_tokens"].Mean)
	r.Logf("%s: hits %.4f, ideal %.4f, ttft %.3f s", lane, hits, ideal, metrics["ttft"].Mean)
	AtLeast(r, "the ideal", ideal, 0.4)
	Near(r, "hits", hits, ideal, 0.05)
}

func TestSessionTracesTravelFromAFolderOutsideThePlans(t *testing.T) {
	r := newRig(t)
	outside := t.TempDir()
	for i, name := range []string{"a1.json", "a2.json", "b.json"} {
		trace := fmt.Sprintf(`{"id": "s%d", "requests": [{"t": 0, "in": 320, "out": 2, "hash_ids": [1, 2, 3, 4, 5]},
			{"t": 1, "type": "subagent", "requests": [{"t": 0, "in": 256, "out": 2, "hash_ids": [1, 2, 3, 9]}]},
			{"t": 9, "in": 400, "out": 2, "hash_ids": [1, 2, 3, 4, 5, 6]}]}`, i)
		Must(t, os.WriteFile(filepath.Join(outside, name), []byte(trace), 0o600))
	}
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes:
  - {name: folder, workload: {use: trace, with: {path: %q, max_think_time: 1ms}}, concurrency: 3, warmup: 0}
  - {name: glob, workload: {use: trace, with: {path: %q, speed: 1000}}, concurrency: 2, warmup: 0}`,
		r.simulator("--prefix-cache", "--ttft", "1ms", "--token-gap", "1ms"), outside, outside+"/a*.json"))
	Equal(t, "requests from the folder", d.Lanes["folder"].Arms["A"].Requests.Completed, 9)
	Equal(t, "requests from the glob", d.Lanes["glob"].Arms["A"].Requests.Completed, 6)
	checkHitsAreNearTheIdeal(r, d, "folder", "A")
	Says(t, r.ok("workloads", "plan.yaml", "glob"), "sub-agents", "s0 3 1 9ms 400 976")
}

func TestTheExamplesOfSessions(t *testing.T) {
	Slow(t)
	for example, lane := range map[string]string{"sessions": "agents", "session-trace": "replay"} {
		t.Run(example, func(t *testing.T) {
			r := newRig(t)
			d := r.submit(0, r.example(example)...)
			checkHitsAreNearTheIdeal(r, d, lane, "B")
			arms := d.Lanes[lane].Arms
			AtMost(t, "ttft with a cache", arms["B"].Metrics["ttft"].Mean, 0.8*arms["A"].Metrics["ttft"].Mean)
		})
	}
}

// One thread each, since several wait on each other when the cores are busy. No two requests overlap, since each slot
// has a cache of its own and timing would decide which one a request gets.
func TestASessionReplayShowsLlamasPrefixCache(t *testing.T) {
	r := newSerialRig(t)
	llama := r.trainedLlama()
	r.write("trace.json", `{"block_size": 50, "system_tokens": 100, "requests": [
		{"t": 0, "in": 160, "out": 2, "hash_ids": [1, 2, 3]},
		{"t": 2, "in": 210, "out": 2, "hash_ids": [1, 2, 3, 4]},
		{"t": 3, "type": "subagent", "system_tokens": 30, "requests": [
			{"t": 0, "in": 60, "out": 2, "hash_ids": [20]}, {"t": 2, "in": 110, "out": 2, "hash_ids": [20, 21]}]},
		{"t": 9, "in": 260, "out": 2, "hash_ids": [1, 2, 3, 4, 5]},
		{"t": 11, "in": 290, "out": 2, "hash_ids": [1, 2, 3, 4, 5]},
		{"t": 13, "in": 170, "out": 2, "hash_ids": [1, 2, 6]}]}`)
	d := r.submit(0, r.plan(`
arms:
  - {name: no-cache, command: '%[1]sQ8_0.gguf -t 1 --no-cache-prompt'}
  - {name: cache, command: '%[1]sQ8_0.gguf -t 1'}
blocks: 1
canary: false
lanes:
  - {name: l, workload: {use: trace, with: {path: trace.json, max_think_time: 10ms}}, warmup: 0}`, llama))
	checkHitsAreNearTheIdeal(r, d, "l", "B")
	arms := d.Lanes["l"].Arms
	t.Logf("ttft with no cache: %.3f s", arms["A"].Metrics["ttft"].Mean)
	Equal(t, "cached tokens with no cache", arms["A"].Metrics["cached_tokens"].Mean, 0)
	Near(t, "the prompts as the server counts them", arms["B"].Metrics["prompt_tokens"].Mean, 1260.0/7, 1e-9)
}
