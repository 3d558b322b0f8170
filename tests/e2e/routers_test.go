package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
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

// awaitWorkers is needed since a router is ready with the first of them.
func (r *rig) awaitWorkers(url string, count int) {
	r.Helper()
	Await(r, "the router's workers join", func() bool {
		response, err := http.Get(url + "/readiness")
		Must(r, err)
		defer response.Body.Close()
		var readiness struct {
			HealthyWorkers int `json:"healthy_workers"`
		}
		Must(r, json.NewDecoder(response.Body).Decode(&readiness))
		return readiness.HealthyWorkers == count
	})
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

func TestTheSimulatorIsAPrefillWorker(t *testing.T) {
	r := newRig(t)
	url := r.startRouter([]string{installed(t, "routers/bin/vllm-router")},
		"--vllm-pd-disaggregation", "--prefill", r.simulator(), "--decode", r.simulator())
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, %s, requests: 4}]`, url, hundredTokens))
	Equal(t, "completed", d.Lanes["l"].Arms["A"].Requests.Completed, 4)
}

// Dynamo's workers open ports on every interface, so all of it runs in a network namespace.
func TestDynamoIsAnEngineOfItsOwn(t *testing.T) {
	r := newRig(t)
	python := installed(t, "routers/bin/python")
	Program(t, "unshare")
	Program(t, "ip")
	r.write("dynamo", fmt.Sprintf(`#!/bin/sh
export HOME=$2 HF_HUB_OFFLINE=1 DYN_DISCOVERY_BACKEND=file DYN_FILE_KV=$2/discovery
export DYN_TCP_RPC_HOST=127.0.0.1 DYN_TCP_RESPONSE_STREAM_HOST=127.0.0.1 DYN_EVENT_PLANE_HOST=127.0.0.1
%s -m dynamo.mocker --model-path %s --model-name smol &
exec %[1]s -m dynamo.frontend --http-host 127.0.0.1 --http-port $1`, python, smolFolder(t)))
	plan := r.plan(`
arms: [{name: a, command: [%q, "${port}", "${scratch}"]}]
lanes:
  - name: l
    workload: {use: synthetic, with: {prompt_tokens: 256, output_tokens: 4, as_token_ids: true}}
    cache: warm
    requests: 4
    token_ids: true`, r.path("dynamo"))
	r.shell(`unshare -rn sh -c 'ip link set lo up && orchestrator submit --json ` + plan + `' > result.json`)
	var d document.Document
	Must(t, json.Unmarshal([]byte(r.read("result.json")), &d))
	Equal(t, "engine", d.Provenance.Incarnations[0].Engine, "dynamo")
	Omits(t, d.Warnings, "counters", "token ids", "left out")
	metrics := d.Lanes["l"].Arms["A"].Metrics
	Equal(t, "prompt_tokens", metrics["prompt_tokens"].Mean, 256)
	AtLeast(t, "first_token_time", metrics["first_token_time"].Mean, 1e-4)
	AtLeast(t, "cache_hit_rate", metrics["cache_hit_rate"].Mean, 0.75)
	Equal(t, "token ids", len(r.rows()[0].TokenIDs), 4)
}
