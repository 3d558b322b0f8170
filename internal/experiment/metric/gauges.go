package metric

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// The roles of a server's gauges.
const (
	// GaugeRunning is the requests in the running batch, and GaugeWaiting those in the queue.
	GaugeRunning = "running_requests"
	GaugeWaiting = "waiting_requests"
	// GaugeKVUsage is the share of the KV cache in use, from 0 to 1.
	GaugeKVUsage = "kv_cache_usage"
)

// EngineGauges gives the role of each gauge that is read from an engine's page.
var EngineGauges = map[pb.Gauge]string{
	pb.Gauge_GAUGE_RUNNING_REQUESTS: GaugeRunning,
	pb.Gauge_GAUGE_WAITING_REQUESTS: GaugeWaiting,
	pb.Gauge_GAUGE_KV_CACHE_USAGE:   GaugeKVUsage,
}
