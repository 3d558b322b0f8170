// Package engine knows how the servers differ: where their routes are, what their counters are called, and which
// request fields they take. Fields are probed, never assumed from a version.
package engine

import (
	"encoding/json"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	llamaCpp = "llamacpp"
	ollama   = "ollama"
	generic  = "openai"
)

// dialect is what one engine does its own way.
type dialect struct {
	// owner is what /v1/models says in owned_by.
	owner string
	// version lists the routes that may give the version, and versionKey the field.
	version    []string
	versionKey string
	// tokenizerRoot is in front of /tokenize and /detokenize.
	tokenizerRoot string
	metrics       string
	counters      map[string]string
	work          []string
	serverTTFT    *pb.ResponseTime
	salts         bool
}

var dialects = map[string]dialect{
	"vllm": {
		owner: "vllm", version: []string{"/version"}, versionKey: "version", metrics: "/metrics", salts: true,
		serverTTFT: &pb.ResponseTime{Field: "metrics.time_to_first_token_ms", UnitNs: 1e6},
		counters: map[string]string{
			metric.RoleRequests:       "vllm:request_success_total",
			metric.RoleOutputTokens:   "vllm:generation_tokens_total",
			metric.RoleQueue:          "vllm:request_queue_time_seconds",
			metric.RolePrefill:        "vllm:request_prefill_time_seconds",
			metric.RoleDecode:         "vllm:request_decode_time_seconds",
			metric.RoleFirstToken:     "vllm:time_to_first_token_seconds",
			metric.RolePreemptions:    "vllm:num_preemptions_total",
			metric.RoleCachedTokens:   "vllm:prefix_cache_hits_total",
			metric.RoleCacheQueries:   "vllm:prefix_cache_queries_total",
			metric.RoleDrafts:         "vllm:spec_decode_num_drafts_total",
			metric.RoleDraftTokens:    "vllm:spec_decode_num_draft_tokens_total",
			metric.RoleAcceptedTokens: "vllm:spec_decode_num_accepted_tokens_total",
		},
		work: []string{"vllm:prompt_tokens_total", "vllm:generation_tokens_total", "vllm:prefix_cache_hits_total", "vllm:spec_decode_num_*"},
	},
	"sglang": {
		owner: "sglang", version: []string{"/server_info", "/get_server_info"}, versionKey: "version",
		tokenizerRoot: "/v1", metrics: "/metrics", salts: true,
		counters: map[string]string{
			metric.RoleRequests:     "sglang:num_requests_total",
			metric.RoleOutputTokens: "sglang:generation_tokens_total",
			metric.RoleQueue:        "sglang:queue_time_seconds",
			metric.RoleFirstToken:   "sglang:time_to_first_token_seconds",
			metric.RoleEndToEnd:     "sglang:e2e_request_latency_seconds",
			metric.RolePreemptions:  "sglang:num_retracted_requests_total",
			metric.RoleCachedTokens: "sglang:cached_tokens_total",
			metric.RoleCacheQueries: "sglang:prompt_tokens_total",
			metric.RoleDrafts:       "sglang:spec_verify_calls_total",
		},
		work: []string{"sglang:prompt_tokens_total", "sglang:generation_tokens_total", "sglang:cached_tokens_total", "sglang:spec_verify_calls_total"},
	},
	llamaCpp: {
		owner: "llamacpp", version: []string{"/props"}, versionKey: "build_info", metrics: "/metrics",
		serverTTFT: &pb.ResponseTime{Field: "timings.prompt_ms", UnitNs: 1e6},
		counters: map[string]string{
			metric.RoleOutputTokens:   "llamacpp:tokens_predicted_total",
			metric.RolePrefill:        "llamacpp:prompt_seconds_total",
			metric.RoleDecode:         "llamacpp:tokens_predicted_seconds_total",
			metric.RoleCachedTokens:   "llamacpp:prompt_tokens_cached_total",
			metric.RoleDrafts:         "llamacpp:spec_decode_num_drafts_total",
			metric.RoleDraftTokens:    "llamacpp:spec_decode_num_draft_tokens_total",
			metric.RoleAcceptedTokens: "llamacpp:spec_decode_num_accepted_tokens_total",
		},
		work: []string{"llamacpp:prompt_tokens_total", "llamacpp:tokens_predicted_total", "llamacpp:spec_decode_num_*"},
	},
	"trtllm": {
		owner: "tensorrt_llm", version: []string{"/version"}, versionKey: "version", metrics: "/prometheus/metrics", salts: true,
		counters: map[string]string{
			metric.RoleRequests:       "trtllm_request_success_total",
			metric.RoleQueue:          "trtllm_request_queue_time_seconds",
			metric.RolePrefill:        "trtllm_request_prefill_time_seconds",
			metric.RoleDecode:         "trtllm_request_decode_time_seconds",
			metric.RoleFirstToken:     "trtllm_time_to_first_token_seconds",
			metric.RoleCachedTokens:   "trtllm_prompt_cached_tokens_total",
			metric.RoleDraftTokens:    "trtllm_spec_decode_num_draft_tokens_total",
			metric.RoleAcceptedTokens: "trtllm_spec_decode_num_accepted_tokens_total",
		},
		work: []string{"trtllm_prompt_cached_tokens_total", "trtllm_spec_decode_num_*"},
	},
	ollama:  {version: []string{"/api/version"}, versionKey: "version"},
	generic: {version: []string{"/version"}, versionKey: "version", metrics: "/metrics"},
}

// The fields that the product adds to a request, and that a server may reject.
const (
	featureUsage     = "stream_options"
	featureIgnoreEOS = "ignore_eos"
	featureTokenIDs  = "token_ids"
	featureSalt      = "cache_salt"
)

// featureName is how records and reports name a feature. A server may take it on one endpoint and not on the other.
func featureName(feature string, endpoint pb.Endpoint) string {
	if endpoint == pb.Endpoint_ENDPOINT_CHAT {
		return feature + " (chat)"
	}
	return feature + " (completions)"
}

// fields spells a feature for this server.
func (s *Server) fields(feature string, endpoint pb.Endpoint, salt string) jsonobject.Object {
	yes, one := json.RawMessage("true"), json.RawMessage("1")
	switch {
	case feature == featureUsage:
		return jsonobject.Object{feature: json.RawMessage(`{"include_usage":true}`)}
	case feature == featureIgnoreEOS:
		return jsonobject.Object{feature: yes}
	case feature == featureSalt:
		return jsonobject.Object{feature: jsonobject.Encode(salt)}
	case s.Engine != llamaCpp:
		return jsonobject.Object{"return_token_ids": yes}
	case endpoint == pb.Endpoint_ENDPOINT_CHAT:
		return jsonobject.Object{"logprobs": yes, "top_logprobs": one}
	}
	return jsonobject.Object{"logprobs": one}
}
