package sim

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"
)

const draftWidth = 4

// outcome is what one request came to.
type outcome struct {
	prompt, cached, generated int
	prefill, decode           time.Duration
}

// count adds to the counters. The caller has the lock.
func (s *Server) count(o outcome, requests float64) {
	add := func(name string, amount float64) { s.counters["vllm:"+name] += amount }
	add("request_success_total", requests)
	add("num_preemptions_total", 0)
	add("prompt_tokens_total", float64(o.prompt))
	add("generation_tokens_total", float64(o.generated))
	add("prefix_cache_queries_total", float64(o.prompt))
	add("prefix_cache_hits_total", float64(o.cached))
	for name, took := range map[string]time.Duration{
		"request_queue_time_seconds": 0, "request_prefill_time_seconds": o.prefill,
		"request_decode_time_seconds": o.decode, "time_to_first_token_seconds": o.prefill,
	} {
		add(name+"_sum", took.Seconds())
		add(name+"_count", requests)
	}
	if s.DraftAcceptance > 0 {
		drafts := math.Ceil(float64(o.generated) / (1 + draftWidth*s.DraftAcceptance))
		add("spec_decode_num_drafts_total", drafts)
		add("spec_decode_num_draft_tokens_total", drafts*draftWidth)
		add("spec_decode_num_accepted_tokens_total", math.Round(drafts*draftWidth*s.DraftAcceptance))
	}
}

func (s *Server) writeMetrics(w http.ResponseWriter) {
	s.mu.Lock()
	counters, peak := maps.Clone(s.counters), s.peak
	s.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain")
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		fmt.Fprintf(w, "%s{model_name=\"sim\"} %v\n", name, counters[name])
	}
	fmt.Fprintf(w, "sim_peak_in_flight %d\n", peak)
}
