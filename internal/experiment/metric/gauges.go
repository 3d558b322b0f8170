package metric

// The roles of a server's gauges.
const (
	// GaugeRunning is the requests in the running batch, and GaugeWaiting those in the queue.
	GaugeRunning = "running_requests"
	GaugeWaiting = "waiting_requests"
	// GaugeKVUsage is the share of the KV cache in use, from 0 to 1.
	GaugeKVUsage = "kv_cache_usage"
)
