package dialect

import "github.com/orchestrator/orchestrator/internal/experiment/metric"

// Gauges gives the Selector of a Prometheus gauge by role.
type Gauges map[string]string

var (
	vllmGauges = Gauges{
		metric.GaugeRunning: "vllm:num_requests_running",
		metric.GaugeWaiting: "vllm:num_requests_waiting",
		metric.GaugeKVUsage: "vllm:kv_cache_usage_perc",
	}
	// With priority scheduling, each priority has a series beside the total.
	sglangGauges = Gauges{
		metric.GaugeRunning: `sglang:num_running_reqs{priority=""}`,
		metric.GaugeWaiting: `sglang:num_queue_reqs{priority=""}`,
		metric.GaugeKVUsage: "sglang:token_usage",
	}
	llamacppGauges = Gauges{
		metric.GaugeRunning: "llamacpp:requests_processing",
		metric.GaugeWaiting: "llamacpp:requests_deferred",
	}
	trtllmGauges = Gauges{
		metric.GaugeRunning: "trtllm_num_requests_running",
		metric.GaugeWaiting: "trtllm_num_requests_waiting",
		metric.GaugeKVUsage: "trtllm_kv_cache_utilization",
	}
	// The frontend counts a request as queued until its first token, and as in flight all along.
	dynamoGauges = Gauges{
		metric.GaugeRunning: "dynamo_frontend_inflight_requests",
		metric.GaugeWaiting: "dynamo_frontend_queued_requests",
	}
	dynamoWorkerGauges = Gauges{
		metric.GaugeRunning: `dynamo_component_inflight_requests{dynamo_endpoint="generate"}`,
		metric.GaugeKVUsage: "dynamo_component_gpu_cache_usage_percent",
	}
)
