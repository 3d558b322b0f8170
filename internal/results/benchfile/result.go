package benchfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/compare"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
)

// No benchmark measures past these, and the ratio of two figures within them cannot overflow.
const smallest, largest = 1e-9, 1e15

const mostRequests = 10_000_000

// result is one run of the benchmark. Reading a wrong field sets err.
type result struct {
	fields map[string]json.RawMessage
	err    error
}

func (r *result) has(key string) bool { return r.fields[key] != nil && string(r.fields[key]) != "null" }

// text is empty for a field that is none.
func (r *result) text(key string) string {
	var value string
	if json.Unmarshal(r.fields[key], &value) != nil {
		return ""
	}
	return strings.TrimSpace(value)
}

func (r *result) refuse(key, want string) {
	r.err = cmp.Or(r.err, fmt.Errorf("its %s is %s, and must be %s", key, text.Clip(string(r.fields[key]), 60), want))
}

// load is a number that may be infinite, which vLLM also writes as "inf". It is NaN where the field is missing.
func (r *result) load(key string) float64 {
	if !r.has(key) {
		return metric.Null
	}
	if r.text(key) == "inf" {
		return math.Inf(1)
	}
	value, err := strconv.ParseFloat(string(r.fields[key]), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || value < 0 {
		r.refuse(key, "a number of zero or more")
	}
	return value
}

func (r *result) number(key string) float64 {
	value := r.load(key)
	if value > largest || value > 0 && value < smallest {
		r.refuse(key, fmt.Sprintf("zero, or from %g to %g", smallest, largest))
	}
	return value
}

func (r *result) count(key string) int {
	value := r.number(key)
	if value != math.Trunc(value) || value > mostRequests {
		r.refuse(key, fmt.Sprint("a whole number of at most ", mostRequests))
	}
	return int(value)
}

// measured is NaN for zero, which vLLM writes where it has no sample.
func (r *result) measured(key string) float64 { return cmp.Or(r.number(key), metric.Null) }

func (r *result) backend() string { return cmp.Or(r.text("backend"), r.text("endpoint_type")) }

// kindOfBackend lets two engines be compared, but not two routes: chat adds a template to every prompt.
func (r *result) kindOfBackend() string {
	switch backend := strings.ToLower(r.backend()); {
	case backend == "":
		return ""
	case strings.Contains(backend, "chat"):
		return "one for chat"
	}
	return "one without chat"
}

func (r *result) lane(file string) compare.Lane {
	load := r.describeLoad()
	launch := r.launch(file)
	return compare.Lane{
		// Our own export names its lanes.
		Name:          cmp.Or(r.text("lane"), load),
		PrimaryMetric: r.primaryMetric(launch), LengthsUnrecorded: true, Launches: []compare.Launch{launch},
		Definition: map[string]string{
			"load": load, "num_prompts": strconv.Itoa(launch.Requests), "backend": r.kindOfBackend(),
		},
	}
}

// describeLoad names a lane, such as rate=4/concurrency=16.
func (r *result) describeLoad() string {
	var parts []string
	rate := r.load("request_rate")
	strategy := r.text("ramp_up_strategy")
	switch {
	case strategy != "":
		parts = append(parts,
			fmt.Sprintf("%s=%g..%g", strategy, r.number("ramp_up_start_rps"), r.number("ramp_up_end_rps")))
	case !math.IsInf(rate, 0):
		parts = append(parts, fmt.Sprintf("rate=%g", rate))
	}
	// With no rate, everything arrives at once however bursty it is.
	if burstiness := r.load("burstiness"); len(parts) > 0 && r.has("burstiness") && burstiness != 1 {
		parts = append(parts, "burstiness="+strings.Replace(fmt.Sprint(burstiness), "+Inf", "inf", 1))
	}
	if r.has("max_concurrency") {
		parts = append(parts, fmt.Sprint("concurrency=", r.count("max_concurrency")))
	}
	return cmp.Or(strings.Join(parts, "/"), "rate=inf")
}

// primaryMetric is a latency where arrivals are paced, since throughput then only repeats their rate.
func (r *result) primaryMetric(launch compare.Launch) string {
	choices := []string{metric.OutputTPS.Name}
	if !math.IsInf(r.load("request_rate"), 0) || r.has("ramp_up_strategy") {
		choices = []string{metric.TTFT.Name, metric.E2E.Name, metric.TPOT.Name}
	}
	for _, name := range choices {
		if !math.IsNaN(launch.Figures[compare.Figure{Metric: name, Stat: metric.Mean}]) {
			return name
		}
	}
	return requestRate.Name
}

var requestRate = metric.Find("request_rate")

// launch leaves out request_goodput, since no file says what its objective was.
func (r *result) launch(name string) compare.Launch {
	requests, completed := r.count("num_prompts"), r.count("completed")
	if completed == 0 || completed > requests {
		r.refuse("completed", fmt.Sprintf("from 1 to its num_prompts, %d", requests))
	}
	figures := map[compare.Figure]float64{
		compare.MeanOf(metric.OutputTPS):        r.measured("output_throughput"),
		compare.MeanOf(requestRate):             r.measured("request_throughput"),
		compare.MeanOf(metric.PromptTokens):     r.measured("total_input_tokens") / float64(completed),
		compare.MeanOf(metric.CompletionTokens): r.measured("total_output_tokens") / float64(completed),
	}
	for _, m := range compare.Latencies {
		word := strings.Replace(m.Name, "e2e", "e2el", 1)
		for _, stat := range []string{metric.Mean, metric.Median, compare.Tail} {
			figures[compare.Figure{Metric: m.Name, Stat: stat}] = r.measured(stat+"_"+word+"_ms") / 1000
		}
	}
	return compare.Launch{Name: name, Requests: requests, Lost: requests - completed, Figures: figures}
}

// ownTexts are the fields of text that the benchmark writes. Any other comes from its --metadata.
var ownTexts = []string{
	"date", "backend", "endpoint_type", "label", "model_id", "tokenizer_id", "request_rate", "ramp_up_strategy",
	"lane", "arm", "arm_name",
}

func (r *result) describe(setup compare.Setup) {
	setup.Add(compare.Model, r.text("model_id"))
	setup.Add(compare.Label, r.text("label"))
	setup.Add("tokenizer", r.text("tokenizer_id"))
	setup.Add("backend", r.backend())
	if date, err := time.Parse("20060102-150405", r.text("date")); err == nil {
		setup.Add(compare.Date, date.Format(time.DateOnly))
	}
	for key := range r.fields {
		if !slices.Contains(ownTexts, key) {
			setup.Add("metadata."+text.Clip(key, 100), text.Clip(r.text(key), 300))
		}
	}
}
