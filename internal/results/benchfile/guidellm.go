package benchfile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

const guidellmClient = "GuideLLM"

func readGuideLLM(report *object) (runs []*run, err error) {
	if report.number("metadata.version") != 2 {
		return nil, errors.New("it lists benchmarks, but is not the report of version 2 that GuideLLM 0.8 writes")
	}
	for _, b := range report.list("benchmarks") {
		b.require(guidellmClient, "config.strategy.type_", "metrics.requests_per_second.successful.mean")
		r := newRun(guidellmClient, report.text("metadata.guidellm_version"), guidellmLoad(b.part("config.strategy")))
		r.identity = fmt.Sprint(b.text("config.id_"), b.number("start_time"))
		r.readGuideLLMFigures(b)
		r.defineGuideLLM(report.part("config"), b)
		runs = append(runs, r)
	}
	if len(runs) == 0 {
		return nil, errors.New("it is a report of GuideLLM with no benchmark")
	}
	return runs, nil
}

func guidellmLoad(strategy *object) load {
	l := load{rate: strategy.number("rate"), concurrency: strategy.count("max_concurrency")}
	switch kind := strategy.text("type_"); kind {
	case "synchronous":
		l.concurrency = 1
	case "concurrent":
		l.concurrency = strategy.count("streams")
	case "throughput", "poisson":
	case "constant":
		l.burstiness = math.Inf(1)
	default:
		l.schedule = kind
	}
	return l
}

// readGuideLLMFigures leaves out time_per_output_token_ms, which takes in the wait for the first token.
func (r *run) readGuideLLMFigures(b *object) {
	m := b.part("metrics")
	r.Lost = m.count("request_totals.errored")
	r.Requests = m.completed("request_totals.successful") + r.Lost
	if running := m.count("request_totals.incomplete"); running > 0 {
		r.note(finding.LostRequests, "the times leave out %s that had not ended when GuideLLM stopped",
			text.Count(running, "request"))
	}
	r.setMean(metric.OutputTPS, m.measured("output_tokens_per_second.successful.mean"))
	r.setMean(requestRate, m.measured("requests_per_second.successful.mean"))
	r.setMean(metric.PromptTokens, m.measured("prompt_token_count.successful.mean"))
	r.setMean(metric.CompletionTokens, m.measured("output_token_count.successful.mean"))
	keys := statKeys{mean: "successful.mean", median: "successful.median", tail: "successful.percentiles.p99"}
	r.setLatency(metric.E2E, m.part("request_latency"), keys, 1)
	if b.is("config.backend.stream", "false") {
		return
	}
	r.setLatency(metric.TTFT, m.part("time_to_first_token_ms"), keys, 1000)
	// This is each request's tpot, weighted by its tokens, so it is ours only where all answers have one length.
	if lengths := m.part("output_token_count.successful"); lengths.number("min") == lengths.number("max") {
		r.setLatency(metric.TPOT, m.part("inter_token_latency_ms"), keys, 1000)
	}
}

func (r *run) defineGuideLLM(config, b *object) {
	r.setEndpoint(b.text("config.backend.request_format"))
	r.definition[lengthKey] = guidellmLength(b.part("scheduler_state.end_processing_constraints"))
	r.definition["streaming"] = fmt.Sprint(!b.is("config.backend.stream", "false"))
	maps.Copy(r.definition, config.settings("spec.data", "data"))
	for _, key := range []string{"warmup", "cooldown", "profile.rampup_duration"} {
		maps.Copy(r.definition, b.settings("config."+key, key))
	}
	for key, value := range b.settings("config.backend.extras.body", "request") {
		r.describe(key, value)
	}
	r.describe(compare.Model, b.text("config.backend.model"))
	r.describe("tokenizer", config.text("spec.tokenizer.model"))
	labels := config.part("metadata.labels")
	for key := range labels.fields {
		r.describe("metadata."+key, labels.text(key))
	}
	if start := b.number("start_time"); start > 0 {
		r.describe(compare.Date, time.Unix(int64(start), 0).UTC().Format(time.DateOnly))
	}
}

// guidellmLength says what ended a run, so that one which stopped at its errors is unlike one that ran its course.
func guidellmLength(ends *object) string {
	var limits []string
	for _, name := range slices.Sorted(maps.Keys(ends.fields)) {
		switch name {
		case "max_requests":
			limits = append(limits, text.Count(ends.count("max_requests.metadata.max_requests"), "request"))
		case "max_duration":
			limits = append(limits, fmt.Sprintf("%g s", ends.number("max_duration.metadata.max_duration")))
		default:
			limits = append(limits, "an end by "+name)
		}
	}
	return strings.Join(limits, " and ")
}
