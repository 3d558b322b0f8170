package benchfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

// The clients that write vLLM's keys. Its older releases ask for temperature 0, and let random prompts end early.
// VLLM_USE_RUST_BENCH=1 selects the one in Rust.
const (
	vllmClient      = "vllm bench serve"
	olderVLLMClient = "an older vllm bench serve"
	rustVLLMClient  = "vllm bench serve in Rust"
	ownClient       = "orchestrator"
)

// readVLLM leaves out request_goodput, since no file says what its objective was.
func readVLLM(o *object) ([]*run, error) {
	o.require(vllmClient, "completed", "duration", "request_rate", "request_throughput")
	r := newRun(writerOf(o), "", vllmLoad(o))
	r.identity = fmt.Sprint(o.text("date"), o.number("duration"), o.number("request_throughput"))
	r.setEndpoint(cmp.Or(o.text("backend"), o.text("endpoint_type")))
	r.setTotals(o)
	r.countVLLM(o)
	for _, m := range compare.Latencies {
		r.setLatency(m, o, keysInMilliseconds(strings.Replace(m.Name, "e2e", "e2el", 1)), 1000)
	}
	r.describeVLLM(o)
	return []*run{r}, nil
}

func writerOf(o *object) string {
	switch {
	case o.has("arm") && o.has("arm_name"):
		return ownClient
	case o.raw("steady_state") != nil:
		return rustVLLMClient
	case o.has("failed") || o.has("latencies"):
		return vllmClient
	}
	return olderVLLMClient
}

func vllmLoad(o *object) load {
	l := load{
		rate: o.unbounded("request_rate"), burstiness: o.unbounded("burstiness"),
		concurrency: o.count("max_concurrency"),
	}
	if strategy := o.text("ramp_up_strategy"); strategy != "" {
		l.schedule = fmt.Sprintf("%s=%g..%g", strategy, o.number("ramp_up_start_rps"), o.number("ramp_up_end_rps"))
	}
	return l
}

// setTotals reads the keys that SGLang's client shares with vLLM's.
func (r *run) setTotals(o *object) {
	completed := float64(o.completed("completed"))
	r.setMean(metric.OutputTPS, o.measured("output_throughput"))
	r.setMean(requestRate, o.measured("request_throughput"))
	r.setMean(metric.PromptTokens, o.measured("total_input_tokens")/completed)
	r.setMean(metric.CompletionTokens, o.measured("total_output_tokens")/completed)
}

func keysInMilliseconds(latency string) statKeys {
	end := "_" + latency + "_ms"
	return statKeys{mean: "mean" + end, median: "median" + end, tail: "p99" + end}
}

// countVLLM takes num_prompts last, since that only repeats a flag: 128 prompts over 10 prefixes are 120 requests,
// and -1 is a whole file.
func (r *run) countVLLM(o *object) {
	sent := cmp.Or(o.length("latencies"), o.length("errors"))
	switch {
	case r.client == ownClient:
		// Our own count takes in requests that got no row, which failed does not.
		sent = o.count("num_prompts")
	case o.has("failed"):
		sent = o.count("completed") + o.count("failed")
	case sent == 0 && !o.is("num_prompts", "-1"):
		sent = o.count("num_prompts")
	}
	r.setSent(o, sent)
}

// setSent takes zero where the file does not say how many requests were sent.
func (r *run) setSent(o *object, sent int) {
	completed := o.count("completed")
	if sent > 0 && completed > sent {
		o.refuse("completed", fmt.Sprintf("at most the %d that were sent", sent))
	}
	r.Requests = cmp.Or(sent, completed)
	r.Lost = r.Requests - completed
	r.OnlyCompleted = sent == 0
	r.definition[lengthKey] = text.Count(sent, "request")
	if r.OnlyCompleted {
		r.definition[lengthKey] = compare.Unrecorded
	}
}

// vllmTexts are the fields of text that the client writes. Any other comes from its --metadata.
var vllmTexts = []string{
	"date", "backend", "endpoint_type", "label", "model_id", "tokenizer_id", "request_rate", "ramp_up_strategy",
	"lane", "arm", "arm_name",
}

func (r *run) describeVLLM(o *object) {
	r.describe(compare.Model, o.text("model_id"))
	r.describe(compare.Label, o.text("label"))
	if r.client == ownClient {
		// Only an export names its lanes. The server counted our tokens, whatever tokenizer_id says.
		if lane := o.text("lane"); lane != "" {
			r.loadName = r.lane
			r.lane = lane
			r.definition["lane"] = lane
		}
		r.describe("arm", o.text("arm_name"))
		r.identity += o.text("arm")
	} else {
		r.describe("tokenizer", o.text("tokenizer_id"))
	}
	r.setDate("20060102-150405", o.text("date"))
	for key := range o.fields {
		if !slices.Contains(vllmTexts, key) {
			r.describe("metadata."+key, o.text(key))
		}
	}
}
