package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// startRouter puts a real router before workers, and waits until it serves.
func (r *rig) startRouter(command []string, flags ...string) string {
	r.Helper()
	port := r.freePort()
	url := "http://127.0.0.1:" + port
	addresses := []string{
		"--host", "127.0.0.1", "--port", port, "--prometheus-host", "127.0.0.1", "--prometheus-port", r.freePort(),
	}
	r.startServer(url+"/readiness", command[0], slices.Concat(command[1:], addresses, flags)...)
	return url
}

func sglangRouter(t testing.TB) []string {
	t.Helper()
	return []string{installed(t, "routers/bin/python"), "-m", "sglang_router.launch_router"}
}

func TestCountersBehindARouterAreTheWorkers(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"vllm-router":   {installed(t, "routers/bin/vllm-router")},
		"sglang-router": sglangRouter(t),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			one, other := r.simulator("--ttft", "10ms"), r.simulator("--ttft", "10ms")
			url := r.startRouter(command, "--policy", "round_robin", "--worker-urls", one, other)
			d := r.submit(0, r.plan(`
arms:
  - {name: router, url: %q, engine: sglang}
  - {name: workers, url: %[1]q, metrics: ["%s/metrics", "%s/metrics"]}
canary: false
blocks: 1
lanes: [{name: l, %s, requests: 8}]`, url, one, other, hundredTokens))
			Equal(t, "phases with a router's prefill_time", d.Lanes["l"].Arms["A"].Metrics["prefill_time"].Count, 0)
			AtLeast(t, "the workers' prefill_time", d.Lanes["l"].Arms["B"].Metrics["prefill_time"].Mean, 0.009)
			Says(t, messagesOf(d, "no_counters"), "arm router", "list the workers' pages under metrics")
			Omits(t, messagesOf(d, "no_counters"), "arm workers")
			Omits(t, d.Warnings, "fell", "settled")
		})
	}
}

// routersRig has the routers, their Python and etcd on its path.
func routersRig(t *testing.T) *rig {
	t.Helper()
	programs := filepath.Dir(installed(t, "routers/bin/etcd"))
	r := newRig(t)
	r.putOnPath(programs)
	return r
}

const (
	sglangRouterRole = `{serves: true, ready: {page: /readiness, counts: {healthy_workers: 2}},
      command: "python3 -m sglang_router.launch_router ` + routerAddresses + ` %s"}`
	vllmRouterRole  = `{serves: true, after: worker, command: "vllm-router ` + routerAddresses + ` %s"}`
	routerAddresses = "--host ${host} --port ${port} --prometheus-host ${host} --prometheus-port ${port.metrics}"
)

// The numbers of prefixes and of cases are multiples of that of the workers. Were either taken in turn, round robin
// would find a prefix cached exactly as often as a router that looks for it.
func TestCacheAwareRoutingBeatsRoundRobin(t *testing.T) {
	t.Parallel()
	for name, role := range map[string]string{"sglang-router": sglangRouterRole, "vllm-router": vllmRouterRole} {
		t.Run(name, func(t *testing.T) {
			r := routersRig(t)
			d := r.submit(0, r.plan(`
vars: {policy: round_robin}
server:
  roles:
    worker: {replicas: 2, command: "`+sim+` --prefix-cache --prefill-per-token 120us"}
    router: `+role+`
arms: [{name: round-robin}, {name: cache-aware, vars: {policy: cache_aware}}]
canary: false
blocks: 1
lanes:
  - name: prefixes
    workload: {use: synthetic, with: {prompt_tokens: 1024, shared_prefix_tokens: 896, prefixes: 16, output_tokens: 1}}
    requests: 32
    primary_metric: ttft
  - name: warm
    workload: {use: synthetic, with: {prompt_tokens: 1024, output_tokens: 1}}
    cache: warm
    requests: 16
    primary_metric: ttft`, "--policy ${policy} --worker-urls ${worker.urls}"))
			for lane, possible := range map[string]float64{"prefixes": 0.5, "warm": 1} {
				Near(t, lane+": hits of the cache-aware router", r.shareOfHits(lane, "B"), possible, 0.05)
				Near(t, lane+": hits of round robin", r.shareOfHits(lane, "A"), possible/2, possible/4)
				// The workers' own clocks leave out what busy cores add on the way.
				prefill := func(arm string) document.Number {
					return d.Lanes[lane].Arms[arm].Metrics["prefill_time"].Mean
				}
				AtMost(t, lane+": prefill_time against round robin's", prefill("B")/prefill("A"), 0.9)
				t.Logf("%s: %s %+.1f%%", lane, d.Lanes[lane].Effects[0].Metric, d.Lanes[lane].Effects[0].Percent)
			}
			AtMost(t, "the change in ttft on warm prompts, in percent", d.Lanes["warm"].Effects[0].Percent, -10)
		})
	}
}

// shareOfHits is of an arm's measured requests that found most of their prompt cached.
func (r *rig) shareOfHits(lane, arm string) float64 {
	r.Helper()
	var sent, hits float64
	for _, row := range r.rows() {
		if row.Lane != lane || row.Arm != arm || row.Phase != "measured" {
			continue
		}
		sent++
		if row.CachedTokens != nil && *row.CachedTokens > 512 {
			hits++
		}
	}
	return hits / sent
}

// The router answers as soon as it has the early worker, and only its count tells of the other.
func TestNothingIsMeasuredWhileAWorkerIsLateOrDead(t *testing.T) {
	r := routersRig(t)
	plan := r.plan(`
vars: {loading: 4s}
arms:
- name: a
  roles:
    early: {command: "`+sim+`"}
    late: {command: "`+sim+` --load-time ${loading}", ready: none}
    router: `+sglangRouterRole+`
canary: false
lanes: [{name: l, `+hundredTokens+`, requests: 8}]`, "--policy round_robin --worker-urls ${early.urls} ${late.urls}")
	d := r.submit(0, plan)
	AtLeast(t, "startup", d.Lanes["l"].Arms["A"].Metrics["startup"].Mean, 4)
	for _, worker := range d.Lanes["l"].Arms["A"].Roles[:2] {
		Equal(t, "requests of the role "+worker.Role, worker.Requests, 4)
	}

	dead := r.submit(4, plan, "--set", "loading=never")
	Equal(t, "the process that failed", dead.Failures[0].Process, "late/0")
	Says(t, dead.Failures[0].LogTail, "never")
	Equal(t, "rows", len(r.rows()), 0)
}

func TestTheExamplesRunOnTheRealRouters(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"vllm-router", "vllm-disaggregated", "sglang-router", "sglang-disaggregated"} {
		t.Run(name, func(t *testing.T) {
			r := routersRig(t)
			const simulate = `while [ "$1" != --port ]; do shift; done
exec orchestrator sim --seed 1 --port "$2" --token-gap 0s`
			r.write("bin/vllm", "#!/bin/sh\n"+simulate)
			r.write("bin/python3", fmt.Sprintf("#!/bin/sh\n[ $2 = sglang.launch_server ] || exec %q \"$@\"\n%s",
				installed(t, "routers/bin/python"), simulate))
			r.putOnPath(r.path("bin") + ":" + installed(t, "routers/bin"))
			r.submit(0, append(r.example(name, "tp=0"), "--smoke")...)
			Equal(t, "rows, one for each arm", len(r.rows()), 2)
		})
	}
}

// submitToDynamo runs a plan in a network namespace, since Dynamo's workers open ports on every interface.
func (r *rig) submitToDynamo(args ...string) *document.Document {
	r.Helper()
	Program(r, "unshare")
	Program(r, "ip")
	r.setenv("HOME", r.dir)
	r.setenv("HF_HUB_OFFLINE", "1")
	isolated := []string{"-rn", "sh", "-c", `ip link set lo up && exec orchestrator submit --json "$@"`, "sh"}
	mocker := fmt.Sprintf("server=[python3, -m, dynamo.mocker, --model-path, %q, --model-name, served]", smolFolder(r))
	return r.startProgram("unshare", slices.Concat(isolated, args, []string{"--set", mocker})...).exits(0).document()
}

var lanesKey = regexp.MustCompile(`(?m)^lanes:\n( .*\n)+`)

func TestDynamoIsAnEngineOfItsOwn(t *testing.T) {
	r := routersRig(t)
	args := r.ungatedExample("dynamo-router", "tp=0", "workers=1", "blocks=1")
	r.write(args[0], lanesKey.ReplaceAllString(r.read(args[0]), `lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 4, as_token_ids: true}}
    cache: warm
    requests: 4
    token_ids: true
`))
	d := r.submitToDynamo(append(args, "--arm", "kv")...)
	Equal(t, "engine", d.Provenance.Incarnations[0].Engine, "dynamo")
	Omits(t, d.Warnings, "counters", "token ids", "left out")
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(t, "prompt_tokens", metrics["prompt_tokens"].Mean, 256)
	AtLeast(t, "first_token_time", metrics["first_token_time"].Mean, 1e-4)
	AtLeast(t, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 0.75)
	Equal(t, "token ids", len(r.rows()[0].TokenIDs), 4)
}

func TestDynamosDisaggregatedStackGivesFiguresForEachRole(t *testing.T) {
	r := routersRig(t)
	args := r.ungatedExample("dynamo-disaggregated", "tp=0", "streams=2", "output_tokens=4", "blocks=1")
	d := r.submitToDynamo(append(args, "--arm", "2p1d")...)
	arm := d.Lanes["long-prompts"].Arms["A"]
	Equal(t, "completed", arm.Requests.Completed, 32)
	byName := map[string]document.RoleFigures{}
	for _, role := range arm.Roles {
		byName[role.Role] = role
	}
	whole := float64(byName["frontend"].Figure(document.RequestTime))
	for _, name := range []string{"prefill", "decode", "frontend"} {
		Equal(t, "requests of "+name, byName[name].Requests, 32)
		AtLeast(t, "time in "+name, float64(byName[name].Figure(document.RequestTime)), 1e-4)
		AtMost(t, "time in "+name, float64(byName[name].Figure(document.RequestTime)), whole)
	}
	Equal(t, "prefill has a decode_time", byName["prefill"].Figure("decode_time").Known(), false)
	AtLeast(t, "decode_time of decode", float64(byName["decode"].Figure("decode_time")), 1e-4)

	// The workers' own counters must agree with what the responses say of their routes.
	routed := map[string]document.Number{}
	for _, row := range r.rows() {
		if row.Phase == "measured" {
			routed[row.Recorded["nvext.worker_id.prefill_worker_id"]]++
		}
	}
	var counted []document.Number
	for _, worker := range byName["prefill"].Processes {
		counted = append(counted, worker.Requests)
	}
	slices.Sort(counted)
	Equal(t, "requests of each prefill worker", fmt.Sprint(counted), fmt.Sprint(slices.Sorted(maps.Values(routed))))
	Says(t, r.ok("report", "--verbose"), "By role", "prefill ×2", "prefill/1")
}
