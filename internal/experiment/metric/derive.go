package metric

import (
	"bytes"
	"math"
	"slices"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The roles that a server's counters can play. A role for a time names a counter of seconds or a histogram.
const (
	RoleRequests        = "requests"
	RoleOutputTokens    = "output_tokens"
	RoleQueue           = "queue_seconds"
	RolePrefill         = "prefill_seconds"
	RoleDecode          = "decode_seconds"
	RoleFirstToken      = "first_token_seconds"
	RoleEndToEnd        = "e2e_seconds"
	RolePreemptions     = "preemptions"
	RoleCachedTokens    = "cached_tokens"
	RoleCacheQueries    = "cache_queried_tokens"
	RoleDrafts          = "drafts"
	RoleDraftTokens     = "draft_tokens"
	RoleAcceptedTokens  = "accepted_tokens"
	RoleFailedTransfers = "failed_kv_transfers"
	// CountSuffix after a role names the number of observations in its histogram.
	CountSuffix = "_count"
)

// Roles lists the roles that a plan can assign.
var Roles = []string{
	RoleRequests, RoleOutputTokens, RoleQueue, RolePrefill, RoleDecode, RoleFirstToken, RoleEndToEnd, RolePreemptions,
	RoleCachedTokens, RoleCacheQueries, RoleDrafts, RoleDraftTokens, RoleAcceptedTokens, RoleFailedTransfers,
	RoleDeviceCachedTokens, RoleHostCachedTokens, RoleExternalCachedTokens,
}

// Add counts a completed request into the window. One unknown count makes its total unknown.
func (w *Window) Add(r Request) {
	w.Requests++
	w.WithinSLO += withinSLO(r)
	w.PromptTokens += known(r.PromptTokens)
	w.CompletionTokens += known(r.CompletionTokens)
	w.CachedTokens += known(r.CachedTokens)
	w.AskedPromptTokens += float64(r.AskedPromptTokens)
	w.ReusableTokens += reusableTokens(r)
	// llama.cpp leaves these two out of a response for which it drafted nothing.
	w.DraftTokens += float64(r.GetDraftTokens())
	w.AcceptedTokens += float64(r.GetAcceptedTokens())
}

func (w *Window) roleOr(role string, fallback float64) float64 {
	if value, ok := w.Roles[role]; ok {
		return value
	}
	return fallback
}

// serverMean is the mean time of a window's requests in one stage. SGLang times neither prefill nor decode, but they
// follow from the times on either side.
func (w *Window) serverMean(role string) float64 {
	_, counted := w.Roles[role]
	switch {
	case !counted && role == RolePrefill:
		return max(0, w.serverMean(RoleFirstToken)-w.serverMean(RoleQueue))
	case !counted && role == RoleDecode:
		return max(0, w.serverMean(RoleEndToEnd)-w.serverMean(RoleFirstToken))
	}
	return over(lookup(w.Roles, role), w.roleOr(role+CountSuffix, w.Requests))
}

// RequestSeconds is the mean time from a request's arrival at the server to its end, by the server's counters.
func (w *Window) RequestSeconds() float64 {
	if _, counted := w.Roles[RoleEndToEnd]; counted {
		return w.serverMean(RoleEndToEnd)
	}
	return w.serverMean(RoleQueue) + w.serverMean(RolePrefill) + w.serverMean(RoleDecode)
}

// cacheHitRate takes both of its terms from usage where no counter gives the hits, or one gives more than there can be.
func cacheHitRate(w *Window) float64 {
	counted := over(lookup(w.Roles, RoleCachedTokens), w.roleOr(RoleCacheQueries, w.PromptTokens))
	if counted <= 1 {
		return counted
	}
	return over(w.CachedTokens, w.PromptTokens)
}

func acceptanceLength(w *Window) float64 {
	drafts := lookup(w.Roles, RoleDrafts)
	if accepted, ok := w.Roles[RoleAcceptedTokens]; ok {
		return 1 + over(accepted, drafts)
	}
	return over(w.CompletionTokens, drafts)
}

func known[N uint32 | int64](value *N) float64 {
	if value == nil {
		return Null
	}
	return float64(*value)
}

func over(amount, base float64) float64 {
	if base > 0 {
		return amount / base
	}
	return Null
}

// latency counts from the scheduled arrival, so that a client that falls behind hides no queueing.
func (r Request) latency(microseconds float64) float64 {
	return (microseconds + float64(r.GetLatenessUs())) / 1e6
}

func ttft(r Request) float64        { return r.latency(known(r.FirstOutputUs)) }
func visibleTTFT(r Request) float64 { return r.latency(known(r.FirstVisibleUs)) }
func e2e(r Request) float64         { return r.latency(float64(r.GetEndUs())) }

// NewRequest is for a row that many metrics will be taken of. It adds up the gaps once, so they must not change.
func NewRequest(row *pb.Row, slo *pb.Slo) Request {
	r := Request{Row: row, SLO: slo}
	r.outputUs = r.OutputUs()
	return r
}

// OutputUs is the time from the first chunk with output to the last.
func (r Request) OutputUs() (sum uint64) {
	if r.outputUs > 0 {
		return r.outputUs
	}
	for _, gap := range r.GapsUs {
		sum += gap
	}
	return sum
}

// OutputSeconds is OutputUs in seconds.
func (r Request) OutputSeconds() float64 { return float64(r.OutputUs()) / 1e6 }

// DecodeSeconds runs on to the chunk with the finish reason, since tokens may carry no text. In a row without that
// time, it ends at the last output.
func (r Request) DecodeSeconds() float64 {
	return max(r.OutputSeconds(), float64(r.GetFinishUs()-r.GetFirstOutputUs())/1e6)
}

// AtOnceUs is a gap between chunks that no model can make: chunks this close were written together.
const AtOnceUs = 20

// Paced reports whether the output came over time, and so says how fast it was made.
func (r Request) Paced() bool {
	const atOnce = AtOnceUs / 1e6
	chunksApart := r.OutputSeconds() >= atOnce*float64(len(r.GapsUs))
	tokensApart := r.DecodeSeconds() >= atOnce*(float64(r.GetCompletionTokens())-1)
	return len(r.GapsUs) > 0 && chunksApart && tokensApart
}

func tpot(r Request) float64 {
	if !r.Paced() {
		return Null
	}
	tokens, seconds := r.pacedPart()
	if seconds < AtOnceUs/1e6*(tokens-1) {
		// Only a summary of the reasoning came over time.
		return Null
	}
	return over(seconds, tokens-1)
}

// Streamed is false for a response of one document, and for a row from another tool.
func (r Request) Streamed() bool { return r.FinishReason != "" && len(r.Imported) == 0 }

// BlankLeadSeconds runs from the first output to the first that prints.
func (r Request) BlankLeadSeconds() float64 {
	var leadUs uint64
	for i := 0; i < min(len(r.ChunkBytes), len(r.GapsUs)) && r.ChunkBytes[i] == 0; i++ {
		leadUs += r.GapsUs[i]
	}
	return float64(leadUs) / 1e6
}

// LongestGapSeconds is zero for output that came in one chunk.
func (r Request) LongestGapSeconds() float64 {
	if len(r.GapsUs) == 0 {
		return 0
	}
	return float64(slices.Max(r.GapsUs)) / 1e6
}

func stall(r Request) float64 {
	switch {
	case len(r.Imported) > 0:
		return Null
	case r.FirstOutputUs == nil:
		return e2e(r)
	}
	return max(ttft(r)+r.BlankLeadSeconds(), r.LongestGapSeconds())
}

// Blank reports whether a stream had nothing that prints, or only white space after its reasoning.
func (r Request) Blank() bool {
	switch {
	case !r.Streamed():
		return false
	case r.FirstOutputUs == nil:
		return true
	case r.MaxTokens == 1 || r.FinishReason == "tool_calls":
		// A single token may well be a space.
		return false
	case len(r.ChunkBytes) == 0:
		// Format 1 has no sizes of chunks, but the start of the answer.
		return r.ReasoningCharacters == 0 && len(r.Answer) > 0 && len(bytes.TrimSpace(r.Answer)) == 0
	}
	return slices.Max(r.ChunkBytes) == 0 || r.FirstVisibleUs != nil && r.FirstTextUs == nil
}

func malformed(r Request) float64 {
	switch {
	case !r.Streamed():
		return Null
	case r.Blank() || r.Defect != pb.Defect_DEFECT_UNSPECIFIED:
		return 1
	}
	return 0
}

func passed(r Request) float64 {
	switch {
	case r.Passed == nil:
		return Null
	case *r.Passed:
		return 1
	}
	return 0
}

// Objectives holds the metrics that an slo can limit.
var Objectives = map[string]func(Request) float64{"ttft": ttft, "visible_ttft": visibleTTFT, "tpot": tpot, "e2e": e2e}

// StepTokens is the most that one step of a model is taken to yield, with speculative decoding.
const StepTokens = 8

// slowestPace is tpot, or the most that it can have been where the output came at once.
func slowestPace(r Request) float64 {
	tokens := known(r.CompletionTokens)
	switch {
	case tokens <= 1:
		return 0
	case r.Paced():
		return tpot(r)
	case tokens > StepTokens:
		return e2e(r) / tokens
	}
	// So short an answer had no pace to miss.
	return 0
}

// Objective is the figure of a request that an slo's limit of that name is held against.
func (r Request) Objective(name string) float64 {
	if name == "tpot" {
		return slowestPace(r)
	}
	return Objectives[name](r)
}

func withinSLO(r Request) float64 {
	if r.SLO == nil {
		return Null
	}
	if !r.GetOk() {
		return 0
	}
	result := 1.0
	for name, limit := range r.SLO.GetLimits() {
		switch value := r.Objective(name); {
		case name == "tpot" && math.IsNaN(value):
			// Without a token count, the pace is unknown.
			result = Null
		case math.IsNaN(value) || value > limit:
			return 0
		}
	}
	return result
}
