package vllmbench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// latencyNames are vLLM's.
var latencyNames = []string{"ttft", "tpot", "itl", "e2el", clientQueue, withClientQueue}

const (
	// clientQueue is the wait for --max-concurrency. vLLM leaves it out of the other latencies, but for one.
	clientQueue     = "client_queue_time"
	withClientQueue = "e2el_including_client_queue"
)

// queueSeconds counts from the start where there is no rate, since all requests then arrive at once.
func (r *run) queueSeconds(row export.Row) float64 {
	switch {
	case r.MaxConcurrency == nil:
	case r.RequestRate == 0:
		return float64(row.StartUs) / 1e6
	case row.Capped:
		return float64(row.GetLatenessUs()) / 1e6
	}
	return 0
}

func withoutQueue(row export.Row) export.Row {
	if row.GetCapped() {
		row.Row = proto.CloneOf(row.Row)
		row.LatenessUs = nil
	}
	return row
}

func allWithoutQueue(rows iter.Seq2[export.Row, error]) iter.Seq2[export.Row, error] {
	return func(yield func(export.Row, error) bool) {
		for row, err := range rows {
			if !yield(withoutQueue(row), err) {
				return
			}
		}
	}
}

// run is one arm in one lane, with its measured rows in the order of their sending.
type run struct {
	*export.VLLMResult
	rows    []export.Row
	metrics map[string]document.Summary
}

func withRows(results []*export.VLLMResult, rows iter.Seq2[export.Row, error]) ([]*run, error) {
	type laneArm struct{ lane, arm string }
	var runs []*run
	byKey := map[laneArm]*run{}
	for _, result := range results {
		r := &run{VLLMResult: result}
		runs = append(runs, r)
		byKey[laneArm{lane: r.Lane, arm: r.Arm}] = r
	}
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		if r := byKey[laneArm{lane: row.Lane, arm: experiment.Letter(row.Arm)}]; r != nil && row.Measured {
			r.rows = append(r.rows, row)
		}
	}
	for _, r := range runs {
		slices.SortStableFunc(r.rows, func(a, b export.Row) int { return cmp.Compare(a.StartUs, b.StartUs) })
	}
	return runs, nil
}

func gapSeconds(row export.Row) []float64 {
	seconds := []float64{}
	for _, gap := range row.GapsUs {
		seconds = append(seconds, float64(gap)/1e6)
	}
	return seconds
}

// secondsOf gives a request's samples of one of latencyNames.
func (r *run) secondsOf(latency string, row export.Row) []float64 {
	hasQueue := r.MaxConcurrency != nil
	switch {
	case latency == "itl":
		return gapSeconds(row)
	case latency == clientQueue && hasQueue:
		return []float64{r.queueSeconds(row)}
	case latency == withClientQueue && hasQueue && r.RequestRate > 0:
		return []float64{metric.E2E.Of(row.Request)}
	case ofRequest[latency] != nil:
		return []float64{ofRequest[latency].Of(withoutQueue(row).Request)}
	}
	return nil
}

var ofRequest = map[string]*metric.Metric{"ttft": metric.TTFT, "tpot": metric.TPOT, "e2el": metric.E2E}

func (r *run) sortedSeconds(latency string) (samples []float64) {
	for _, row := range r.rows {
		if row.Ok {
			samples = append(samples, r.secondsOf(latency, row)...)
		}
	}
	samples = slices.DeleteFunc(samples, math.IsNaN)
	slices.Sort(samples)
	return samples
}

// interpolated is the value at the index p/100 × (n − 1), between its two neighbours, as NumPy gives it.
func interpolated(sorted []float64, percentile float64) document.Number {
	if len(sorted) == 0 {
		return document.Null
	}
	whole, fraction := math.Modf(percentile / 100 * float64(len(sorted)-1))
	below := sorted[int(whole)]
	above := sorted[min(int(whole)+1, len(sorted)-1)]
	return document.Number(below + fraction*(above-below))
}

func parsePercentiles(written []string) (percentiles []float64, err error) {
	for _, word := range written {
		p, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil || !(p >= 0 && p <= 100) {
			return nil, fmt.Errorf("--metric-percentiles takes numbers from 0 to 100, not %q", word)
		}
		percentiles = append(percentiles, p)
	}
	return percentiles, nil
}

// fields gives the keys of a result file. The 99th percentile is always there.
func (r *run) fields(percentiles []float64) (jsonobject.Object, error) {
	fields, err := jsonobject.Parse(string(jsonobject.Encode(r.VLLMResult)))
	if err != nil {
		return nil, err
	}
	// compare then names the lane by its load, as it does for vLLM's own files.
	delete(fields, "lane")
	fields["latencies"] = r.list(func(row export.Row) float64 { return metric.E2E.Of(withoutQueue(row).Request) })
	fields["queue_times"] = r.list(r.queueSeconds)
	for key, value := range r.further() {
		fields[key] = jsonobject.Encode(value)
	}
	for _, latency := range latencyNames {
		for _, f := range r.figures(latency, slices.Concat(percentiles, []float64{99})) {
			fields[f.key] = jsonobject.Encode(f.milliseconds)
		}
	}
	return fields, nil
}

// further gives the figures that vLLM's client has only for some endpoints or servers.
func (r *run) further() map[string]document.Number {
	figures := map[string]document.Number{
		"spec_decode_acceptance_rate":   100 * r.mean("draft_acceptance"),
		"spec_decode_acceptance_length": r.mean("acceptance_length"),
	}
	maps.DeleteFunc(figures, func(_ string, value document.Number) bool { return !value.Known() })
	if r.Backend == "openai-embeddings" {
		figures["total_input_sequences"] = document.Number(r.Completed)
		figures["input_sequence_throughput"] = r.RequestThroughput
	}
	return figures
}

func (r *run) mean(name string) document.Number {
	if summary := r.metrics[name]; summary.Count > 0 {
		return summary.Mean
	}
	return document.Null
}

type figure struct {
	key          string
	milliseconds document.Number
}

// figures is empty where a latency has no samples.
func (r *run) figures(latency string, percentiles []float64) (figures []figure) {
	samples := r.sortedSeconds(latency)
	if len(samples) == 0 {
		return nil
	}
	add := func(name string, seconds document.Number) {
		figures = append(figures, figure{key: name + "_" + latency + "_ms", milliseconds: 1000 * seconds})
	}
	mean, deviation := stat.PopMeanStdDev(samples, nil)
	add("mean", document.Number(mean))
	add("median", interpolated(samples, 50))
	add("std", document.Number(deviation))
	for _, p := range percentiles {
		add(fmt.Sprintf("p%g", p), interpolated(samples, p))
	}
	return figures
}

// list gives a figure of each request.
func (r *run) list(of func(export.Row) float64) json.RawMessage {
	values := []document.Number{}
	for _, row := range r.rows {
		values = append(values, document.Number(of(row)))
	}
	return jsonobject.Encode(values)
}

// details gives the lists that --save-detailed adds.
func (r *run) details() jsonobject.Object {
	var itls [][]float64
	var failures []string
	for _, row := range r.rows {
		itls = append(itls, gapSeconds(row))
		failures = append(failures, row.Error)
	}
	return jsonobject.Object{
		"input_lens":  r.list(func(row export.Row) float64 { return float64(document.Optional(row.PromptTokens)) }),
		"output_lens": r.list(func(row export.Row) float64 { return float64(document.Optional(row.CompletionTokens)) }),
		"ttfts":       r.list(func(row export.Row) float64 { return metric.TTFT.Of(withoutQueue(row).Request) }),
		"start_times": r.list(func(row export.Row) float64 { return float64(row.StartUs) / 1e6 }),
		"itls":        jsonobject.Encode(itls),
		"errors":      jsonobject.Encode(failures),
	}
}
