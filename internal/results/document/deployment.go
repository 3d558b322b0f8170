package document

import pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

// RoleFigures is what one role of an arm did in the measured phases of a lane, over all its launches.
type RoleFigures struct {
	Role     string `json:"role"`
	Replicas uint32 `json:"replicas"`
	Activity
	// ShareOf says what the replicas' shares are of. It is empty where they are not known.
	ShareOf string `json:"share_of,omitempty"`
	// BusiestShare and IdlestShare are means over the launches, each of which may have favoured another replica.
	BusiestShare Number           `json:"busiest_share"`
	IdlestShare  Number           `json:"idlest_share"`
	Processes    []ProcessFigures `json:"processes"`
}

// What a share can be of. Output tokens stand in where an engine does not count requests.
const (
	ShareOfRequests     = "requests"
	ShareOfOutputTokens = "output_tokens"
)

// ProcessFigures is what one process did. Rank 0 has the requests and counters of its whole replica.
type ProcessFigures struct {
	Process string `json:"process"`
	// Hosts are the host labels that it ran under.
	Hosts []string `json:"hosts"`
	Activity
	// Share is of its role's work. MinShare and MaxShare are the extremes of single launches.
	Share    Number `json:"share"`
	MinShare Number `json:"min_share"`
	MaxShare Number `json:"max_share"`
	// Startup is the mean time from its start until it was ready.
	Startup Number `json:"startup_seconds"`
}

// Activity is the work of a role or a process.
type Activity struct {
	Requests Number `json:"requests"`
	// Metrics holds what its counters give: the metrics that come from counters, RequestTime and FailedTransfers.
	Metrics map[string]Number `json:"metrics"`
	GPU     *GPUFigures       `json:"gpu,omitempty"`
}

// The figures of an Activity that an arm does not have.
const (
	// RequestTime is the mean time that a request spent there, in seconds.
	RequestTime     = "request_time"
	FailedTransfers = "failed_kv_transfers"
)

// Figure is null for a metric that the counters do not give.
func (a Activity) Figure(name string) Number {
	if value, known := a.Metrics[name]; known {
		return value
	}
	return Null
}

// GPUFigures describes the GPUs of a role or a process. Means are over time.
type GPUFigures struct {
	Count int `json:"count"`
	// MeanUtilization and MaxMemory are those of one GPU, and MeanPower is that of all together.
	MeanUtilization Number   `json:"mean_utilization_percent"`
	MeanPower       Number   `json:"mean_power_w"`
	MaxMemory       Number   `json:"max_memory_mib"`
	ThrottleReasons []string `json:"throttle_reasons,omitempty"`
}

// ReplicaPhase is what one replica did in one phase.
type ReplicaPhase struct {
	// Sent is set where the client itself gave the replicas their turns.
	Sent *int `json:"sent,omitempty"`
	// Server and Counters are as in a Phase.
	Server   map[string]float64 `json:"server,omitempty"`
	Counters map[string]float64 `json:"counters,omitempty"`
}

// Process is the provenance of one process of a launch.
type Process struct {
	Process   string            `json:"process"`
	Role      string            `json:"role"`
	Replica   uint32            `json:"replica"`
	Rank      uint32            `json:"rank"`
	Agent     string            `json:"agent"`
	HostLabel string            `json:"host_label"`
	Host      *pb.Host          `json:"host"`
	Command   []string          `json:"command"`
	Env       map[string]string `json:"env,omitempty"`
	URL       string            `json:"url,omitempty"`
	Startup   Number            `json:"startup_seconds"`
}
