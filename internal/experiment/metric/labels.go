package metric

import "cmp"

// labels names metrics as the field does, in the middle of a sentence. A plan and a JSON report use the keys.
var labels = map[string]string{
	"ttft":                 "TTFT",
	"visible_ttft":         "time to the first answer token",
	"reasoning_ttft":       "time to the first reasoning token",
	"server_ttft":          "server-side TTFT",
	"last_output":          "time to the last token",
	"e2e":                  "end-to-end latency",
	"session_e2e":          "session latency",
	"tpot":                 "TPOT",
	"decode_tps":           "decode speed",
	"user_tps":             "speed per user",
	"itl":                  "inter-token latency",
	"stall":                "longest stall",
	"prefill_tps":          "prefill speed",
	"output_tps":           "output throughput",
	"output_tps_per_gpu":   "output throughput per GPU",
	"total_tps":            "total throughput",
	"total_tps_per_gpu":    "total throughput per GPU",
	"cost_per_mtok":        "cost per million tokens",
	"request_rate":         "request throughput",
	"goodput":              "goodput",
	"capacity":             "capacity",
	"pass_rate":            "pass rate",
	"malformed":            "share of malformed answers",
	"failures":             "share of failed requests",
	"kl":                   "KL divergence",
	"same_output":          "share of identical answers",
	"first_difference":     "tokens before answers differ",
	"attainment":           "SLO attainment",
	"startup":              "start-up time",
	"joules_per_token":     "energy per token",
	"queue_time":           "queue time",
	"prefill_time":         "prefill time",
	"decode_time":          "decode time",
	"first_token_time":     "engine time to the first token",
	"preemptions":          "preemptions",
	"cache_hit_rate":       "cache hit rate",
	"ideal_cache_hit_rate": "ideal cache hit rate",

	"device_cache_hit_rate":   "device cache hit rate",
	"host_cache_hit_rate":     "host cache hit rate",
	"external_cache_hit_rate": "external cache hit rate",

	"draft_acceptance":  "draft acceptance rate",
	"acceptance_length": "acceptance length",
	"prompt_tokens":     "prompt tokens",
	"completion_tokens": "output tokens",
	"cached_tokens":     "cached tokens",
	"reasoning_tokens":  "reasoning tokens",
	"connect":           "connection time",
	"lateness":          "send delay",
}

// Label names a metric for people. A score or an imported field goes by the name that its author gave it.
func Label(name string) string { return cmp.Or(labels[name], name) }

// Label names the metric for people.
func (m *Metric) Label() string { return Label(m.Name) }

// StatLabel names a statistic of a metric for people. The mean goes without saying.
func StatLabel(stat, name string) string {
	if stat == Mean {
		return Label(name)
	}
	return stat + " " + Label(name)
}
