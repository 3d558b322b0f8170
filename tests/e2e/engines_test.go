package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// mock is a running server of the test's own, which answers with two tokens.
type mock struct {
	owner string
	// pages are served by path. In them, N stands for the number of requests answered.
	pages map[string]string
	// rejects is a field that it refuses, and last the final chunk's fields.
	rejects, last string
	// answer may take over a request.
	answer func(w http.ResponseWriter, body string) bool

	mu     sync.Mutex
	bodies []string
}

const usage = `"usage": {"prompt_tokens": 112, "completion_tokens": 2}`

func (m *mock) serve(t *testing.T) string {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return server.URL
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch body := string(content); {
	case r.URL.Path == "/v1/models":
		fmt.Fprintf(w, `{"data": [{"id": "m", "owned_by": %q}]}`, m.owner)
	case m.pages[r.URL.Path] != "":
		fmt.Fprint(w, strings.ReplaceAll(m.pages[r.URL.Path], " N", fmt.Sprint(" ", len(m.bodies))))
	case r.URL.Path != "/v1/chat/completions":
		http.NotFound(w, r)
	case m.rejects != "" && strings.Contains(body, m.rejects):
		http.Error(w, "unknown field "+m.rejects, http.StatusBadRequest)
	case m.answer == nil || !m.answer(w, body):
		m.bodies = append(m.bodies, body)
		fmt.Fprintf(w, "data: %s\n\ndata: %[1]s\n\ndata: {\"choices\": [{\"finish_reason\": \"length\"}], %s}\n\ndata: [DONE]\n\n",
			`{"choices": [{"delta": {"content": "x"}}]}`, cmp.Or(m.last, usage))
	}
}

const hundredTokens = "{name: l, workload: {use: synthetic, with: {prompt_tokens: 100, output_tokens: 2}}, requests: 4, warmup: 1"

// counter and histogram grow by a known amount with each request, through the exponent after N.
func counter(name, scale string) string {
	return fmt.Sprintf("# TYPE %s counter\n%[1]s{model_name=\"m\"} N%s\n", name, scale)
}

func histogram(name, scale string) string {
	return fmt.Sprintf("# TYPE %s histogram\n%[1]s_bucket{le=\"+Inf\"} N\n%[1]s_sum N%s\n%[1]s_count N\n", name, scale)
}

func TestEnginesAreDetectedAndTheirCountersRead(t *testing.T) {
	for engine, c := range map[string]struct {
		server  *mock
		arm     string
		figures map[string]float64
	}{
		"vllm": {&mock{owner: "vllm", pages: map[string]string{"/version": `{"version": "v1"}`, "/metrics": counter("vllm:request_success_total", "") +
			histogram("vllm:request_queue_time_seconds", "e-3") + histogram("vllm:request_prefill_time_seconds", "e-2") +
			histogram("vllm:request_decode_time_seconds", "e-1") + counter("vllm:num_preemptions_total", "") +
			counter("vllm:prefix_cache_hits_total", "") + counter("vllm:prefix_cache_queries_total", "e2") + counter("vllm:spec_decode_num_drafts_total", "") +
			counter("vllm:spec_decode_num_draft_tokens_total", "e1") + counter("vllm:spec_decode_num_accepted_tokens_total", "")}}, "",
			map[string]float64{"queue_time": 0.001, "prefill_time": 0.01, "decode_time": 0.1, "preemptions": 4, "cache_hit_rate": 0.01, "draft_acceptance": 0.1, "acceptance_length": 2}},
		"sglang": {&mock{owner: "sglang", pages: map[string]string{"/server_info": `{"version": "v1"}`, "/metrics": counter("sglang:num_requests_total", "") +
			histogram("sglang:queue_time_seconds", "e-3") + histogram("sglang:time_to_first_token_seconds", "e-2") +
			histogram("sglang:e2e_request_latency_seconds", "e-1") + counter("sglang:spec_verify_calls_total", "")}}, "",
			map[string]float64{"queue_time": 0.001, "prefill_time": 0.009, "decode_time": 0.09, "acceptance_length": 2}},
		"trtllm": {&mock{owner: "tensorrt_llm", pages: map[string]string{"/version": `{"version": "v1"}`,
			"/prometheus/metrics": counter("trtllm_request_success_total", "") + histogram("trtllm_request_queue_time_seconds", "e-3")}}, "",
			map[string]float64{"queue_time": 0.001}},
		"ollama": {&mock{owner: "library", pages: map[string]string{"/api/version": `{"version": "v1"}`}}, "", nil},
		"openai": {&mock{last: usage + `, "own": {"in": 1700000000000000000, "out": [1700000000002500000]}`,
			pages: map[string]string{"/version": `{"version": "v1"}`, "/stats": counter("own_done_total", "") + histogram("own_wait", "e-2")}},
			`metrics: /stats, counters: {requests: own_done_total, queue_seconds: own_wait}, server_ttft: {field: own.out.0, minus: own.in, unit: ns}`,
			map[string]float64{"queue_time": 0.01, "server_ttft": 0.0025}},
	} {
		t.Run(engine, func(t *testing.T) {
			r := newRig(t)
			d := r.submit(0, r.plan("arms: [{name: a, url: %q, %s}]\nlanes: [%s}]", c.server.serve(t), c.arm, hundredTokens))
			launch := d.Provenance.Incarnations[0]
			Equal(t, "engine, version and model", launch.Engine+" "+launch.EngineVersion+" "+launch.Model, engine+" v1 m")
			for name, want := range c.figures {
				Near(t, name, d.Lanes["l"].Arms["A"].Metrics[name].Mean, want, 1e-9)
			}
			Says(t, d.Warnings, "do not cover launch noise", "such as 112 tokens for 100")
			sent := map[string]bool{}
			for _, body := range c.server.bodies {
				Equal(t, "a request was sent twice", sent[body], false)
				sent[body] = true
			}
		})
	}
}

func TestAFieldThatOneArmRejectsIsLeftOutOfBoth(t *testing.T) {
	r := newRig(t)
	lenient, strict := &mock{}, &mock{rejects: "return_token_ids"}
	d := r.submit(0, r.plan("arms: [{name: a, url: %q}, {name: b, url: %q}]\nblocks: 2\nlanes: [%s, token_ids: true, equal: work}]",
		lenient.serve(t), strict.serve(t), hundredTokens))
	Says(t, d.Warnings, "does not take the request field token_ids (chat), so it was left out in every arm")
	Omits(t, lenient.bodies[len(lenient.bodies)-20:], "return_token_ids")
}

func TestSurvivorsOfFailuresGetNoVerdict(t *testing.T) {
	r := newRig(t)
	flaky := &mock{answer: func(w http.ResponseWriter, body string) bool {
		var request struct {
			MaxTokens int `json:"max_tokens"`
		}
		if json.Unmarshal([]byte(body), &request) != nil || request.MaxTokens < 100 {
			return false
		}
		fmt.Fprint(w, "data: {\"error\": {\"message\": \"KV cache is full\"}}\n\ndata: [DONE]\n\n")
		return true
	}}
	r.write("cases.jsonl", "{\"prompt\": \"short\", \"max_tokens\": 2}\n{\"prompt\": \"long\", \"max_tokens\": 500}")
	d := r.submit(4, r.plan("arms: [{name: a, url: %q}, {name: b, url: %q}]\nlanes: [{name: l, workload: {use: dataset, with: {path: cases.jsonl}}}]\n"+
		"gates: [{max_regression: 1000%%}]", (&mock{}).serve(t), flaky.serve(t)))
	Equal(t, "the gate has a figure", d.Gates[0].Percent.Known(), false)
	text := r.ok("report")
	Says(t, text, "KV cache is full")
	Equal(t, "failures come first", strings.Index(text, "Failed requests") < strings.Index(text, "Figures"), true)
}

func TestAStalledStreamIsAFailedRow(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan("arms: [{name: a, command: '%s --token-gap 1h', request_timeout: 1s}]\nlanes: [%s, concurrency: 4}]", sim, hundredTokens))
	Says(t, d.Lanes["l"].Errors[0].Error, "timed out")
	Equal(t, "counts", d.Lanes["l"].Arms["A"].Requests, analysis.Counts{Expected: 4, Attempted: 4, Failed: 4})
}

func TestWithoutUsageTokenCountsAreNull(t *testing.T) {
	r := newRig(t)
	d := r.start("bench", "--json", "--url", (&mock{last: `"id": "x"`}).serve(t)+"/v1", "--requests", "2").exits(0).document()
	Says(t, d.Warnings, "the server sent no usage")
	Equal(t, "completion tokens", r.rows()[0].CompletionTokens, nil)
}

func TestALeftoverServerOnThePortIsNeverMeasured(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(`arms: [{name: a, command: [sh, -c, "echo ${port} > port.new; mv port.new port; sleep 600"]}]`+"\nlanes: [%s]", tiny))
	Await(t, "the arm has its port", func() bool { return r.read("port") != "" })
	leftover := r.start("sim", "--port", strings.TrimSpace(r.read("port")))
	Await(t, "the attempt ends", func() bool { return strings.Contains(submit.all(), "so it was not measured") })
	Equal(t, "rows", len(r.rows("--all")), 0)
	Omits(t, leftover.all(), "peak in flight")
}

func TestRouterExampleStartsAndStopsThreeProcesses(t *testing.T) {
	r := newRig(t)
	Program(t, "curl")
	r.withGPUs()
	// In place of SGLang, each of the three processes is a simulator.
	r.write("engine", `#!/bin/sh
echo "$2 on $CUDA_VISIBLE_DEVICES"
while [ "$1" != --port ]; do shift; done
exec orchestrator sim --port "$2" --token-gap 0s`)
	d := r.start(append([]string{"submit", "--json"}, example("router", "python="+r.path("engine"), "model=sim", "blocks=1", "requests=2")...)...).exits(0, 1, 3).document()
	Says(t, r.ok("logs"), "sglang.launch_server on 0", "sglang.launch_server on 1", "sglang_router.launch_router on 0,1")
	Equal(t, "completed", d.Lanes["shared"].Arms["B"].Requests.Completed, 4)
}
