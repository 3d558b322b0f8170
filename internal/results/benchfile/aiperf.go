package benchfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	aiperfClient = "AIPerf"
	aiperfFile   = "profile_export_aiperf.json"
)

// countsAgree is the share by which two counts of the same tokens may differ.
const countsAgree = 0.02

func readAIPerf(o *object) ([]*run, error) {
	phase, err := aiperfPhase(o)
	if err != nil {
		return nil, err
	}
	o.require(aiperfClient, "request_throughput.avg", "request_latency.avg")
	r := newRun(aiperfClient, o.text("aiperf_version"), aiperfLoad(phase))
	r.identity = fmt.Sprint(o.text("benchmark_id"), o.text("start_time"), o.number("request_throughput.avg"))
	r.Lost = o.count("error_request_count.avg")
	r.Requests = o.completed("request_count.avg") + r.Lost
	r.readAIPerfFigures(o)
	r.defineAIPerf(o.part("input_config"), phase)
	r.setDate("2006-01-02T15:04:05", o.text("start_time"))
	return []*run{r}, nil
}

// aiperfPhase returns the settings of the measured phase, if the run is one that can be compared.
func aiperfPhase(o *object) (*object, error) {
	phases := slices.DeleteFunc(o.list("input_config.phases"), func(phase *object) bool {
		return phase.text("kind") == "warmup" || phase.is("exclude_from_results", "true")
	})
	switch {
	case !strings.HasPrefix(o.text("schema_version"), "1.") || len(phases) == 0:
		return nil, errors.New("it is from AIPerf or GenAI-Perf, but is not the " + aiperfFile + " of schema 1 " +
			"with input_config.phases that AIPerf 0.13 writes")
	case len(phases) > 1:
		return nil, fmt.Errorf("it pools %d measured phases, so its figures are of no one load", len(phases))
	case o.is("was_cancelled", "true"):
		return nil, errors.New("its run was cancelled")
	case o.is("is_complete", "false"):
		return nil, fmt.Errorf("its run is incomplete: %s", text.Clip(o.text("incomplete_reason"), 300))
	}
	return phases[0], nil
}

func aiperfLoad(phase *object) load {
	l := load{rate: phase.number("rate"), concurrency: phase.count("concurrency")}
	switch kind := phase.text("type"); kind {
	case "concurrency":
		l.concurrency = max(1, l.concurrency)
	case "poisson":
	case "gamma":
		l.burstiness = phase.number("smoothness")
	case "constant":
		l.burstiness = math.Inf(1)
	default:
		l.schedule = kind
	}
	if phase.has("rate_series") {
		l.schedule = "rate_series"
	}
	return l
}

// readAIPerfFigures prefers the server's counts. AIPerf's own come from its tokenizer, unless it is told otherwise.
func (r *run) readAIPerfFigures(o *object) {
	latency := func(m *metric.Metric, key string) {
		if o.has(key) && o.text(key+".unit") != "ms" {
			o.refuse(key+".unit", "ms")
		}
		r.setLatency(m, o.part(key), statKeys{mean: "avg", median: "p50", tail: "p99"}, 1000)
	}
	count := func(servers, own string) float64 {
		if o.number(servers+".count") == o.number("request_count.avg") {
			return o.measured(servers + ".avg")
		}
		return o.measured(own + ".avg")
	}
	tokens, own := count("usage_completion_tokens", "output_sequence_length"), o.measured("output_sequence_length.avg")
	r.setMean(metric.CompletionTokens, tokens)
	r.setMean(metric.PromptTokens, count("usage_prompt_tokens", "input_sequence_length"))
	r.setMean(requestRate, o.measured("request_throughput.avg"))
	r.setMean(metric.OutputTPS, tokens*o.measured("request_throughput.avg"))
	latency(metric.E2E, "request_latency")
	latency(metric.TTFT, "time_to_first_token")
	latency(metric.ITL, "inter_chunk_latency")
	switch {
	case !o.has("inter_token_latency"):
	case math.Abs(own-tokens) > countsAgree*tokens:
		r.note(finding.NotMeasured, "tpot is left out, since AIPerf counted %.1f tokens in an answer and the server "+
			"%.1f; --use-server-token-count mends that", own, tokens)
	case !o.is("input_config.endpoint.per_chunk_usage", "true"):
		// With that setting, it leaves out all tokens of the first chunk.
		latency(metric.TPOT, "inter_token_latency")
	}
}

func (r *run) defineAIPerf(config, phase *object) {
	r.setEndpoint(cmp.Or(config.text("endpoint.type"), "chat"))
	var limits []string
	for _, limit := range [][2]string{{"requests", "request"}, {"sessions", "session"}} {
		if phase.has(limit[0]) {
			limits = append(limits, text.Count(phase.count(limit[0]), limit[1]))
		}
	}
	if phase.has("duration") {
		limits = append(limits, fmt.Sprintf("%g s", phase.number("duration")))
	}
	r.definition[lengthKey] = strings.Join(limits, " or ")
	r.definition["streaming"] = fmt.Sprint(config.is("endpoint.streaming", "true"))
	maps.Copy(r.definition, config.settings("datasets", "datasets"))
	inTheLoad := []string{"type", "kind", "rate", "smoothness", "concurrency", "requests", "sessions", "duration"}
	for key := range phase.fields {
		if !slices.Contains(inTheLoad, key) {
			maps.Copy(r.definition, phase.settings(key, key))
		}
	}
	for key, value := range config.settings("endpoint.extra", "request") {
		r.describe(key, value)
	}
	var models []string
	for _, model := range config.list("models.items") {
		models = append(models, model.text("name"))
	}
	r.describe(compare.Model, strings.Join(models, ", "))
	r.describe("tokenizer", config.text("tokenizer.name"))
}
