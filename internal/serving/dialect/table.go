package dialect

import (
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Generic is any other server of OpenAI's API.
var Generic = Dialect{
	Name: "openai", VersionRoutes: []string{"/version"}, VersionField: "version",
	MetricsRoute: "/metrics",
}

const dynamoTokenIDs = `{"nvext":{"extra_fields":["completion_token_ids"]}}`

var engines = []Dialect{
	{
		Name: "vllm", Owner: "vllm", VersionRoutes: []string{"/version"}, VersionField: "version",
		Config:       vllmConfig,
		Profiler:     vllmProfiler,
		Salts:        true,
		ServerTTFT:   &pb.ResponseTime{Field: "metrics.time_to_first_token_ms", UnitNs: 1e6},
		MetricsRoute: "/metrics", CountersAdvice: "start vLLM without --disable-log-stats",
		Counters: Counters{
			Gauges: vllmGauges,
			Roles: map[string]string{
				metric.RoleRequests:       "vllm:request_success_total",
				metric.RoleOutputTokens:   "vllm:generation_tokens_total",
				metric.RoleQueue:          "vllm:request_queue_time_seconds",
				metric.RolePrefill:        "vllm:request_prefill_time_seconds",
				metric.RoleDecode:         "vllm:request_decode_time_seconds",
				metric.RoleFirstToken:     "vllm:time_to_first_token_seconds",
				metric.RolePreemptions:    "vllm:num_preemptions_total",
				metric.RoleCachedTokens:   "vllm:prompt_tokens_cached_total",
				metric.RoleCacheQueries:   "vllm:prompt_tokens_total",
				metric.RoleDrafts:         "vllm:spec_decode_num_drafts_total",
				metric.RoleDraftTokens:    "vllm:spec_decode_num_draft_tokens_total",
				metric.RoleAcceptedTokens: "vllm:spec_decode_num_accepted_tokens_total",

				metric.RoleDeviceCachedTokens:   `vllm:prompt_tokens_by_source_total{source="local_cache_hit"}`,
				metric.RoleExternalCachedTokens: `vllm:prompt_tokens_by_source_total{source="external_kv_transfer"}`,
			},
			Work: []string{
				"vllm:prompt_tokens_total", "vllm:generation_tokens_total", "vllm:prefix_cache_hits_total",
				"vllm:spec_decode_num_*",
			},
			CacheHits: "vllm:prefix_cache_hits_total", CacheLookups: "vllm:prefix_cache_queries_total",
		},
		// NIXL's failed notifications are among its failed transfers.
		FailedTransfers: []string{
			"vllm:nixl_num_failed_transfers_total", "vllm:nixl_num_kv_expired_reqs_total",
			"vllm:nixl_num_declined_expired_reads_total", "vllm:mooncake_num_failed_transfers_total",
			"vllm:mooncake_num_failed_recvs_total", "vllm:mooncake_num_kv_expired_reqs_total",
		},
	},
	{
		Name: "sglang", Owner: "sglang",
		Config:        sglangConfig,
		Profiler:      sglangProfiler,
		VersionRoutes: []string{"/server_info", "/get_server_info"}, VersionField: "version",
		Salts: true, AdapterSeparator: ":",
		Tokenizer:    Tokenizer{Root: "/v1"},
		MetricsRoute: "/metrics", CountersAdvice: "start SGLang with --enable-metrics",
		Counters: Counters{
			Gauges: sglangGauges,
			Roles: map[string]string{
				metric.RoleRequests:     "sglang:num_requests_total",
				metric.RoleOutputTokens: "sglang:generation_tokens_total",
				metric.RoleQueue:        "sglang:queue_time_seconds",
				metric.RoleFirstToken:   "sglang:time_to_first_token_seconds",
				metric.RoleEndToEnd:     "sglang:e2e_request_latency_seconds",
				metric.RolePreemptions:  "sglang:num_retracted_requests_total",
				metric.RoleCachedTokens: "sglang:cached_tokens_total",
				metric.RoleCacheQueries: "sglang:prompt_tokens_total",
				metric.RoleDrafts:       "sglang:spec_verify_calls_total",

				metric.RoleDeviceCachedTokens:   `sglang:cached_tokens_total{cache_source="device"}`,
				metric.RoleHostCachedTokens:     `sglang:cached_tokens_total{cache_source="host"}`,
				metric.RoleExternalCachedTokens: `sglang:cached_tokens_total{cache_source="storage"}`,
			},
			Work: []string{
				"sglang:prompt_tokens_total", "sglang:generation_tokens_total", "sglang:cached_tokens_total",
				"sglang:spec_verify_calls_total",
			},
			ZeroUntilFirst: []string{
				metric.RolePreemptions, metric.RoleCachedTokens,
				metric.RoleDeviceCachedTokens, metric.RoleHostCachedTokens, metric.RoleExternalCachedTokens,
			},
		},
		FailedTransfers: []string{"sglang:num_bootstrap_failed_reqs_total", "sglang:num_transfer_failed_reqs_total"},
		RankLabels:      []string{"tp_rank", "pp_rank", "moe_ep_rank"}, ReplicaLabel: "dp_rank",
	},
	{
		Name: "llamacpp", Owner: "llamacpp", VersionRoutes: []string{"/props"}, VersionField: "build_info",
		Config: llamacppConfig,
		TokenIDs: map[pb.Endpoint]string{
			pb.Endpoint_ENDPOINT_CHAT:        `{"logprobs":true,"top_logprobs":1}`,
			pb.Endpoint_ENDPOINT_COMPLETIONS: `{"logprobs":1}`,
		},
		ServerTTFT:   &pb.ResponseTime{Field: "timings.prompt_ms", UnitNs: 1e6},
		Usage:        &Usage{Object: "timings", Cached: "cache_n", Drafted: "draft_n", Accepted: "draft_n_accepted"},
		Tokenizer:    Tokenizer{TextField: "content", SpecialField: "add_special", TemplateRoute: "/apply-template"},
		MetricsRoute: "/metrics", CountersAdvice: "start llama-server with --metrics", RouterModelQuery: "model",
		Counters: Counters{
			Gauges: llamacppGauges,
			Roles: map[string]string{
				metric.RoleOutputTokens:   "llamacpp:tokens_predicted_total",
				metric.RolePrefill:        "llamacpp:prompt_seconds_total",
				metric.RoleDecode:         "llamacpp:tokens_predicted_seconds_total",
				metric.RoleCachedTokens:   "llamacpp:prompt_tokens_cached_total",
				metric.RoleDrafts:         "llamacpp:spec_decode_num_drafts_total",
				metric.RoleDraftTokens:    "llamacpp:spec_decode_num_draft_tokens_total",
				metric.RoleAcceptedTokens: "llamacpp:spec_decode_num_accepted_tokens_total",
			},
			Work: []string{
				"llamacpp:prompt_tokens_total", "llamacpp:tokens_predicted_total", "llamacpp:spec_decode_num_*",
			},
		},
		// A high-water mark.
		FalseCounters: []string{"llamacpp:n_tokens_max"},
	},
	{
		Name: "trtllm", Owner: "tensorrt_llm", VersionRoutes: []string{"/version"}, VersionField: "version",
		Salts:          true,
		MetricsRoute:   "/prometheus/metrics",
		CountersAdvice: "put return_perf_metrics: true in the file that --extra_llm_api_options names",
		Counters: Counters{
			Gauges: trtllmGauges,
			Roles: map[string]string{
				metric.RoleRequests:       "trtllm_request_success_total",
				metric.RoleQueue:          "trtllm_request_queue_time_seconds",
				metric.RolePrefill:        "trtllm_request_prefill_time_seconds",
				metric.RoleDecode:         "trtllm_request_decode_time_seconds",
				metric.RoleFirstToken:     "trtllm_time_to_first_token_seconds",
				metric.RoleCachedTokens:   "trtllm_prompt_cached_tokens_total",
				metric.RoleDraftTokens:    "trtllm_spec_decode_num_draft_tokens_total",
				metric.RoleAcceptedTokens: "trtllm_spec_decode_num_accepted_tokens_total",
			},
			Work: []string{"trtllm_prompt_cached_tokens_total", "trtllm_spec_decode_num_*"},
		},
	},
	{
		Name: "dynamo", Owner: "nvidia",
		TokenIDs: map[pb.Endpoint]string{
			pb.Endpoint_ENDPOINT_CHAT:        dynamoTokenIDs,
			pb.Endpoint_ENDPOINT_COMPLETIONS: dynamoTokenIDs,
		},
		TokenIDsPath: []string{"nvext", "completion_token_ids"},
		MetricsRoute: "/metrics", CountersAdvice: "list the page of Dynamo's frontend under metrics",
		Counters: Counters{
			Gauges: dynamoGauges,
			Roles: map[string]string{
				metric.RoleRequests:     "dynamo_frontend_requests_total",
				metric.RoleOutputTokens: "dynamo_frontend_output_tokens_total",
				metric.RoleFirstToken:   "dynamo_frontend_time_to_first_token_seconds",
				metric.RoleEndToEnd:     "dynamo_frontend_request_duration_seconds",
				metric.RoleCachedTokens: "dynamo_frontend_cached_tokens_sum",
				metric.RoleCacheQueries: "dynamo_frontend_input_sequence_tokens_sum",
			},
			Work: []string{
				"dynamo_frontend_input_sequence_tokens_sum", "dynamo_frontend_output_tokens_total",
				"dynamo_frontend_cached_tokens_sum",
			},
		},
		WorkerCounters: Counters{
			Gauges: dynamoWorkerGauges,
			Roles: map[string]string{
				metric.RoleRequests: `dynamo_component_requests_total{dynamo_endpoint="generate"}`,
				metric.RoleEndToEnd: `dynamo_component_request_duration_seconds{dynamo_endpoint="generate"}`,
				// A mocker has this one of vLLM's.
				metric.RoleFirstToken: "vllm:time_to_first_token_seconds",
			},
		},
	},
	{
		Name: "ollama", VersionRoutes: []string{"/api/version"}, VersionField: "version",
		LoadsLazily: true, DropsUnknownFields: true,
		EarlyEndAdvice: "Ollama cuts off an answer that repeats one token over 30 times, and one whose runner fails; " +
			"raise temperature or frequency_penalty in request, or ask for fewer tokens",
		ContextAdvice: "Ollama cuts a prompt to its context length, so raise OLLAMA_CONTEXT_LENGTH in the server's env",
	},
}
