package sim

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const draftWidth = 4

// outcome is what one request came to.
type outcome struct {
	promptTokens    int
	cachedTokens    int
	generatedTokens int
	queue           time.Duration
	prefill         time.Duration
	decode          time.Duration
}

// counters are the metrics page, under vLLM's names.
type counters struct {
	draftAcceptance float64

	mu     sync.Mutex
	totals map[string]float64
	// waiting counts the requests that have no slot yet.
	waiting atomic.Int64
}

func newCounters(draftAcceptance float64) *counters {
	c := &counters{draftAcceptance: draftAcceptance, totals: map[string]float64{}}
	// Every series is on the page from the start.
	c.add(outcome{}, 0)
	return c
}

func (c *counters) add(o outcome, requests float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(name string, amount float64) { c.totals["vllm:"+name] += amount }
	observe := func(histogram string, took time.Duration) {
		add(histogram+"_sum", took.Seconds())
		add(histogram+"_count", requests)
	}
	add("request_success_total", requests)
	add("num_preemptions_total", 0)
	add("prompt_tokens_total", float64(o.promptTokens))
	add("prompt_tokens_cached_total", float64(o.cachedTokens))
	add("generation_tokens_total", float64(o.generatedTokens))
	add("prefix_cache_queries_total", float64(o.promptTokens))
	add("prefix_cache_hits_total", float64(o.cachedTokens))
	observe("request_queue_time_seconds", o.queue)
	observe("request_prefill_time_seconds", o.prefill)
	observe("request_decode_time_seconds", o.decode)
	observe("time_to_first_token_seconds", o.queue+o.prefill)
	if c.draftAcceptance > 0 {
		// A step gives one token of its own, and those of its draft that are accepted.
		drafts := math.Ceil(float64(o.generatedTokens) / (1 + draftWidth*c.draftAcceptance))
		add("spec_decode_num_drafts_total", drafts)
		add("spec_decode_num_draft_tokens_total", drafts*draftWidth)
		add("spec_decode_num_accepted_tokens_total", math.Round(drafts*draftWidth*c.draftAcceptance))
	}
}

func (c *counters) write(w io.Writer) {
	c.mu.Lock()
	totals := maps.Clone(c.totals)
	c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		fmt.Fprintf(w, "%s{model_name=\"sim\"} %v\n", name, totals[name])
	}
	// All of its cache is on the device.
	const bySource = "vllm:prompt_tokens_by_source_total{model_name=\"sim\",source=%q} %v\n"
	fmt.Fprintf(w, bySource, "local_cache_hit", totals["vllm:prompt_tokens_cached_total"])
	fmt.Fprintf(w, bySource, "external_kv_transfer", 0)
}

// takeSlot counts the request as waiting meanwhile.
func (s *Server) takeSlot(ctx context.Context, arrived time.Time) (began time.Time, ok bool) {
	s.counters.waiting.Add(1)
	defer s.counters.waiting.Add(-1)
	return s.slots.take(ctx, arrived)
}

func (s *Server) writeGauges(w io.Writer) {
	s.traffic.mu.Lock()
	running := s.traffic.inFlight
	s.traffic.mu.Unlock()
	fmt.Fprintf(w, "vllm:num_requests_running{model_name=\"sim\"} %d\n", running)
	fmt.Fprintf(w, "vllm:num_requests_waiting{model_name=\"sim\"} %d\n", s.counters.waiting.Load())
}
