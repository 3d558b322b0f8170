package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// hundredTokens is a workload whose answers are as long as a mock's.
const hundredTokens = "workload: {use: synthetic, with: {prompt_tokens: 100, output_tokens: 2}}"

const versionPage = `{"version": "v1"}`

type engineCase struct {
	owner   string
	pages   map[string]string
	last    string
	armKeys string
	figures map[string]float64
}

var engineCases = map[string]engineCase{
	"vllm": {
		owner: "vllm",
		pages: map[string]string{
			"/version": versionPage,
			"/metrics": counter("vllm:request_success_total", "") +
				histogram("vllm:request_queue_time_seconds", "e-3") +
				histogram("vllm:request_prefill_time_seconds", "e-2") +
				histogram("vllm:request_decode_time_seconds", "e-1") +
				counter("vllm:num_preemptions_total", "") +
				counter("vllm:prefix_cache_hits_total", "e3") +
				counter("vllm:prompt_tokens_cached_total", "") +
				counter("vllm:prompt_tokens_total", "e2") +
				counter("vllm:spec_decode_num_drafts_total", "") +
				counter("vllm:spec_decode_num_draft_tokens_total", "e1") +
				counter("vllm:spec_decode_num_accepted_tokens_total", ""),
		},
		figures: map[string]float64{
			"queue_time": 0.001, "prefill_time": 0.01, "decode_time": 0.1, "preemptions": 4,
			"cache_hit_rate": 0.01, "draft_acceptance": 0.1, "acceptance_length": 2,
		},
	},
	"sglang": {
		owner: "sglang",
		pages: map[string]string{
			"/server_info": versionPage,
			"/metrics": counter("sglang:num_requests_total", "") +
				histogram("sglang:queue_time_seconds", "e-3") +
				histogram("sglang:time_to_first_token_seconds", "e-2") +
				histogram("sglang:e2e_request_latency_seconds", "e-1") +
				counter("sglang:spec_verify_calls_total", ""),
		},
		figures: map[string]float64{
			"queue_time": 0.001, "prefill_time": 0.009, "decode_time": 0.09, "acceptance_length": 2, "preemptions": 0,
		},
	},
	"trtllm": {
		owner: "tensorrt_llm",
		pages: map[string]string{
			"/version": versionPage,
			"/prometheus/metrics": counter("trtllm_request_success_total", "") +
				histogram("trtllm_request_queue_time_seconds", "e-3"),
		},
		figures: map[string]float64{"queue_time": 0.001},
	},
	"ollama": {
		owner: "library",
		pages: map[string]string{"/api/version": versionPage},
	},
	"openai": {
		pages: map[string]string{
			"/version": versionPage,
			"/stats":   counter("own_done_total", "") + histogram("own_wait", "e-2"),
		},
		last: usage + `, "own": {"in": 1700000000000000000, "out": [1700000000002500000]}`,
		armKeys: `
    metrics: /stats
    counters: {requests: own_done_total, queue_seconds: own_wait}
    server_ttft: {field: own.out.0, minus: own.in, unit: ns}`,
		figures: map[string]float64{"queue_time": 0.01, "server_ttft": 0.0025},
	},
}

func TestEnginesAreDetectedAndTheirCountersRead(t *testing.T) {
	t.Parallel()
	for engine, c := range engineCases {
		t.Run(engine, func(t *testing.T) {
			r := newRig(t)
			server := &mock{owner: c.owner, pages: c.pages, last: c.last}
			d := r.submit(0, r.plan(`
arms:
  - name: a
    url: %q %s
lanes: [{name: l, %s, requests: 4, warmup: 1}]`, server.serve(t), c.armKeys, hundredTokens))
			launch := d.Provenance.Incarnations[0]
			Equal(t, "engine", launch.Engine, engine)
			Equal(t, "version", launch.EngineVersion, "v1")
			Equal(t, "model", launch.Model, "m")
			for name, want := range c.figures {
				Near(t, name, d.Lanes["l"].Arms["A"].Metrics[name].Mean, want, 1e-9)
			}
			Says(t, d.Warnings, "a restart may perform differently", "such as 112 tokens for 100")
			bodies := server.answered()
			for i, body := range bodies {
				if slices.Contains(bodies[:i], body) {
					t.Errorf("sent twice: %s", body)
				}
			}
		})
	}
}

func TestAFieldThatOneArmRejectsIsLeftOutOfBoth(t *testing.T) {
	r := newRig(t)
	lenient := &mock{}
	strict := &mock{rejects: "return_token_ids"}
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}, {name: b, url: %q}]
blocks: 2
lanes: [{name: l, %s, requests: 4, warmup: 1, token_ids: true, equal: work}]`,
		lenient.serve(t), strict.serve(t), hundredTokens))
	Says(t, d.Warnings, "does not take the request field token_ids (chat), so it was left out in every arm")
	// Before these come the probe's.
	const requestsOfAnArm = 20
	bodies := lenient.answered()
	Omits(t, bodies[len(bodies)-requestsOfAnArm:], "return_token_ids")
}

func failLongAnswers(w http.ResponseWriter, body string) bool {
	var request struct {
		MaxTokens int `json:"max_tokens"`
	}
	if json.Unmarshal([]byte(body), &request) != nil || request.MaxTokens < 100 {
		return false
	}
	sendEvents(w, `{"error": {"message": "KV cache is full"}}`, "[DONE]")
	return true
}

func TestSurvivorsOfFailuresGetNoVerdict(t *testing.T) {
	r := newRig(t)
	sound := &mock{}
	failing := &mock{answer: failLongAnswers}
	r.write("cases.jsonl", `{"prompt": "short", "max_tokens": 2}
{"prompt": "long", "max_tokens": 500}`)
	d := r.submit(4, r.plan(`
arms: [{name: a, url: %q}, {name: b, url: %q}]
lanes: [{name: l, workload: {use: dataset, with: {path: cases.jsonl}}}]
gates: [{max_regression: 1000%%}]`, sound.serve(t), failing.serve(t)))
	Equal(t, "the gate has a figure", d.Gates[0].Percent.Known(), false)
	Says(t, r.ok("report"), "KV cache is full")
	beforeFigures, _, hasFigures := strings.Cut(r.ok("report", "--verbose"), "Measurements")
	Equal(t, "the report has figures", hasFigures, true)
	Says(t, beforeFigures, "Failed requests")
}

func TestAStalledStreamIsAFailedRow(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan(`
arms: [{name: a, command: '%s --token-gap 1h', request_timeout: 1s}]
lanes: [{name: l, %s, requests: 4, warmup: 1, concurrency: 4}]`, sim, hundredTokens))
	Says(t, d.Lanes["l"].Errors[0].Error, "timed out")
	Equal(t, "counts", d.Lanes["l"].Arms["A"].Requests, document.Counts{Expected: 4, Attempted: 4, Failed: 4})
}

func TestWithoutUsageTokenCountsAreNull(t *testing.T) {
	r := newRig(t)
	server := &mock{last: `"id": "x"`}
	plan := r.ok("bench", "--print-plan", "--url", server.serve(t)+"/v1", "--requests", "2")
	d := r.submit(0, r.write("plan.yaml", seeded(plan)))
	Says(t, d.Warnings, "the server sent no usage")
	Equal(t, "completion tokens", r.rows()[0].CompletionTokens, nil)
}

func TestALeftoverServerOnThePortIsNeverMeasured(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(`
arms: [{name: a, command: [sh, -c, "echo ${port} > port.new; mv port.new port; sleep 600"]}]
lanes: [%s]`, tiny))
	Await(t, "the arm has its port", func() bool { return r.read("port") != "" })
	leftover := r.start("sim", "--seed", "1", "--port", strings.TrimSpace(r.read("port")))
	submit.awaitOutput("so it was not measured")
	Equal(t, "rows", len(r.rows("--all")), 0)
	Omits(t, leftover.all(), "peak in flight")
}
