package document

import "time"

// Lane is the analysis of one lane.
type Lane struct {
	PrimaryMetric string   `json:"primary_metric"`
	Valid         bool     `json:"valid"`
	Issues        []string `json:"issues"`
	Family        string   `json:"family"`
	Cache         string   `json:"cache"`
	Concurrency   uint32   `json:"concurrency,omitempty"`
	Rate          float64  `json:"rate,omitempty"`
	Equal         []string `json:"equal,omitempty"`
	// MultiTurn is set where some cases had several requests, so that its load counts sessions.
	MultiTurn bool `json:"multi_turn,omitempty"`
	// Search is the load that each launch varies: rate or concurrency.
	Search     string `json:"search,omitempty"`
	Divergence bool   `json:"divergence,omitempty"`
	// Frontier is set in the lane of one of its speeds.
	Frontier *Frontier `json:"frontier,omitempty"`
	// SLO is set where the lane has one.
	SLO *SLO `json:"slo,omitempty"`
	// Alongside names the lanes that ran at the same time.
	Alongside []string `json:"alongside,omitempty"`

	Errors       []RowError          `json:"errors"`
	Incarnations []*Incarnation      `json:"incarnations"`
	Arms         map[string]*LaneArm `json:"arms"`
	Pairs        []*Pair             `json:"pairs"`
	Effects      []*Effect           `json:"effects"`
	Flips        []*Flips            `json:"flips,omitempty"`
	Noise        []*Noise            `json:"noise"`
	ByAgent      []*GroupEffect      `json:"by_agent"`
	ByGPUModel   []*GroupEffect      `json:"by_gpu_model"`
}

// SLO says that a share of the requests must each stay within all of some limits.
type SLO struct {
	// Limits are in seconds, by metric.
	Limits     map[string]float64 `json:"limits"`
	Attainment float64            `json:"attainment"`
}

// RowError counts the measured requests of an arm that failed alike.
type RowError struct {
	Arm   string `json:"arm"`
	Error string `json:"error"`
	Count int    `json:"count"`
	Case  string `json:"case_id"`
}

// LaneArm pools an arm's incarnations in a lane.
type LaneArm struct {
	Requests   Counts             `json:"measured_denominator"`
	Metrics    Metrics            `json:"metrics"`
	Categories map[string]Metrics `json:"categories,omitempty"`
	Turns      map[uint32]Metrics `json:"turns,omitempty"`
	// ByAgent is set when the arm ran on several agents.
	ByAgent map[string]Metrics `json:"by_agent,omitempty"`
	// Quantiles holds the minimum and every second percentile of the main latencies.
	Quantiles map[string][]Number `json:"quantiles,omitempty"`
	// Doubts holds the metrics whose mean is flattered, as far as the arm's own rows show.
	Doubts map[string]*Doubt `json:"doubts,omitempty"`
	// Roles is set for an arm that has them, in the plan's order.
	Roles []RoleFigures `json:"roles,omitempty"`
	// Timeline is set where a launch was measured for a second or more.
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Counts accounts for rows: expected = completed + failed + missing, and attempted = completed + failed.
type Counts struct {
	Expected  int `json:"expected"`
	Attempted int `json:"attempted"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
	Missing   int `json:"missing"`
	// Misses are the failed rows that an slo counts as misses, and so not against max_failures.
	Misses int `json:"slo_misses,omitempty"`
}

// Add totals the counts of another phase or launch with these.
func (c *Counts) Add(more Counts) {
	c.Expected += more.Expected
	c.Attempted += more.Attempted
	c.Completed += more.Completed
	c.Failed += more.Failed
	c.Missing += more.Missing
	c.Misses += more.Misses
}

// Incarnation is one lane in one launch.
type Incarnation struct {
	Incarnation string    `json:"incarnation"`
	Arm         string    `json:"arm"`
	Agent       string    `json:"agent"`
	Block       uint32    `json:"block"`
	Launched    time.Time `json:"launched,omitzero"`
	Issues      []string  `json:"issues"`
	Phases      []*Phase  `json:"phases"`
	Measured    Counts    `json:"measured_denominator"`
	Metrics     Metrics   `json:"metrics"`
	Search      *Search   `json:"search,omitempty"`
}

// Phase is one pass of a lane.
type Phase struct {
	Phase string `json:"phase"`
	Counts
	Workload       string `json:"workload"`
	WorkloadSHA256 string `json:"workload_sha256"`
	Seconds        Number `json:"wall_seconds"`
	PeakInFlight   Number `json:"peak_in_flight"`
	MeanInFlight   Number `json:"mean_in_flight"`
	SendRate       Number `json:"send_rate"`
	ClientCPUShare Number `json:"client_cpu_share"`
	// Server holds the changes in the server's counters by role, and Counters by name.
	Server   map[string]float64 `json:"server"`
	Counters map[string]float64 `json:"counters"`
	GPUs     []GPUUsage         `json:"gpus"`
	// Replicas is by name, for an arm with roles.
	Replicas map[string]ReplicaPhase `json:"replicas,omitempty"`
}

// GPUUsage is what one GPU did in a phase.
type GPUUsage struct {
	UUID            string   `json:"uuid"`
	Samples         uint32   `json:"samples"`
	MeanSMClock     Number   `json:"mean_sm_clock_mhz"`
	MinSMClock      Number   `json:"min_sm_clock_mhz"`
	MeanMemoryClock Number   `json:"mean_memory_clock_mhz"`
	MaxTemperature  Number   `json:"max_temperature_c"`
	MeanPower       Number   `json:"mean_power_w"`
	PowerLimit      Number   `json:"power_limit_w"`
	MaxMemory       Number   `json:"max_memory_mib"`
	MeanUtilization Number   `json:"mean_utilization_percent"`
	ThrottleReasons []string `json:"throttle_reasons"`
	// Process owned the GPU, in an arm that ran on a gang.
	Process string `json:"process,omitempty"`
}

// Pair compares the baseline with a candidate from the same half of a block.
type Pair struct {
	Baseline     string `json:"baseline"`
	Candidate    string `json:"candidate"`
	CandidateArm string `json:"candidate_arm"`
	// Cases counts those that both completed.
	Cases       int `json:"cases"`
	OutputEqual int `json:"output_equal_cases"`
	WorkEqual   int `json:"work_equal_cases"`
	// Mismatches holds the first of MismatchCount.
	MismatchCount int        `json:"mismatch_count"`
	Mismatches    []Mismatch `json:"mismatches"`
	PercentDelta  *Summary   `json:"percent_delta"`
	DeltaReason   *string    `json:"delta_reason"`
}

// Mismatch is a case that differs within a pair.
type Mismatch struct {
	Case    string   `json:"case_id"`
	Phase   string   `json:"phase"`
	Turn    uint32   `json:"turn"`
	Reasons []string `json:"reasons"`
	// Neither holds for a case that failed or is missing.
	OutputEqual bool `json:"output_equal"`
	WorkEqual   bool `json:"work_equal"`
	// The answers are shown around their first difference.
	BaselineAnswer  string `json:"baseline_answer,omitempty"`
	CandidateAnswer string `json:"candidate_answer,omitempty"`
	// Difference is set where the outputs differ, and the analysis had room to keep both.
	Difference *Difference `json:"difference,omitempty"`
}

// The places where two outputs can first differ.
const (
	InAnswer      = "answer"
	InTextNotKept = "text_not_kept"
	InReasoning   = "reasoning"
	InTokenIDs    = "token_ids"
	InOtherOutput = "other_output"
)

// Difference says where two outputs part. The counts are of the reasoning where that is the place, and otherwise of
// the answer.
type Difference struct {
	In string `json:"in"`
	// SameCharacters is how many are known to be alike, from the start.
	SameCharacters      int    `json:"same_characters"`
	BaselineCharacters  uint32 `json:"baseline_characters"`
	CandidateCharacters uint32 `json:"candidate_characters"`
}
