package e2e

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// forkingPlugin has trees of five requests: two turns, a sub-session of two that is awaited, and one in the background.
// The simulator takes a word for a token. Each request has a session id of its own, unless the lane replaces that.
const forkingPlugin = `
from orchestrator_workload import *
def turn(name, words, reusable):
    prompt = " ".join(f"{name}-{i}" for i in range(words))
    headers = {"x-session-id": f"{name}-{words}"}
    return pb.Request(prompt=prompt, max_tokens=2, prompt_tokens=words + 8, reusable_tokens=reusable, headers=headers)
class Mine(Workload):
    settings = {"think": Setting(0.2), "loops": Setting(False)}
    def cases(self, settings, draw):
        for i in range(draw.count):
            yield pb.Case(id=str(i), request=turn(i, 504, 0), conversation=True, state=str(i).encode())
    def next(self, settings, exchange):
        name = exchange.case.state.decode()
        if exchange.turn > 1:
            return None
        if exchange.case.id == "search" and not settings["loops"]:
            return turn(name, 1016, 512)
        own = name + "s"
        search = pb.Case(id="search", request=turn(own, 504, 0), conversation=True, state=own.encode())
        log = pb.Case(id="log", request=turn(name + "l", 504, 0), background=True)
        return start(after(settings["think"], turn(name, 1016, 512)), search, log)
serve(Mine())`

// forkingWorkload writes the plugin, and returns the keys that name it.
func (r *rig) forkingWorkload() string {
	r.Helper()
	r.copyPythonExample(".")
	r.write("mine.py", forkingPlugin)
	return "plugin: [" + Python(r) + ", mine.py]"
}

func TestAPluginThinksAndStartsSubSessions(t *testing.T) {
	Slow(t)
	r := newRig(t)
	const plan = `
arms: [{name: a, url: %q}]
lanes: [{name: l, requests: 2, concurrency: 2, warmup: 0, workload: {%s, with: {%s}}}]`
	server, workload := r.simulator("--prefix-cache"), r.forkingWorkload()
	d := r.submit(0, r.plan(plan, server, workload, ""))
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(t, "sessions", metrics["session_e2e"].Count, 2)
	Near(t, "ideal_cache_hit_rate", metrics["ideal_cache_hit_rate"].Mean, 2.0/7, 1e-9)
	Near(t, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 2.0/7, 0.01)
	Equal(t, "hits on the device", metrics["device_cache_hit_rate"].Mean, metrics["cache_hit_rate"].Mean)
	Equal(t, "findings of the cache", len(messagesOf(d, "cache_hit")), 0)
	Says(t, r.ok("report", d.ID, "--format", "html"), "ideal_cache_hit_rate")

	rows := map[string]row{}
	for _, each := range r.rows() {
		rows[fmt.Sprint(each.CaseID, " ", each.Turn)] = each
	}
	Equal(t, "rows", len(rows), 10)
	awaited, resumed := rows["1/1/search 2"], rows["1 2"]
	Equal(t, "root", awaited.RootCaseID, "1")
	Equal(t, "think_time", resumed.ThinkTime, 0.2)
	AtLeast(t, "the pause after the sub-session", resumed.Start-awaited.Start-awaited.E2E, 0.199)

	Equal(t, "a smoke run, which does not think", r.submit(0, r.plan(plan, server, workload, "think: 3000"),
		"--smoke").Lanes["l"].Arms["A"].Requests.Completed, 5)
	Says(t, r.submit(4, r.plan(plan, server, workload, "loops: true")).Reasons, "does a sub-session start itself?")
}

func TestARouterKeepsASessionOnOneWorker(t *testing.T) {
	r := routersRig(t)
	one, other := r.simulator("--prefix-cache"), r.simulator("--prefix-cache")
	url := r.startRouter([]string{installed(t, "routers/bin/vllm-router")},
		"--policy", "consistent_hash", "--worker-urls", one, other)
	d := r.submit(0, r.plan(`
arms: [{name: router, url: %q}]
lanes:
  - {name: with, requests: 16, concurrency: 4, workload: {%s, with: {think: 0}}, session_header: X-Session-ID}
  - {name: without, requests: 16, concurrency: 4, workload: {%[2]s, with: {think: 0}}}`, url, r.forkingWorkload()))
	misses := func(lane string) int {
		return len(slices.DeleteFunc(r.rows(d.ID), func(each row) bool {
			hit := each.CachedTokens != nil && *each.CachedTokens >= 496
			return each.Lane != lane || each.Phase != "measured" || each.Turn == 1 || hit
		}))
	}
	Equal(t, "later turns that missed, with session_header", misses("with"), 0)
	AtLeast(t, "later turns that missed, without it", misses("without"), 1)
	t.Logf("of 32 later turns, %d missed with the header and %d without", misses("with"), misses("without"))
}
