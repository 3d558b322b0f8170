package analysis

import (
	"encoding/json"
	"math"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Schema names the form of the document.
const Schema = "orchestrator-analysis/v1"

// Verdict is the judgement of a gate or an experiment.
type Verdict string

// The verdicts. None is for valid data without gates.
const (
	Invalid      Verdict = "invalid"
	Regress      Verdict = "regress"
	Inconclusive Verdict = "inconclusive"
	Pass         Verdict = "pass"
	None         Verdict = "none"
)

// Number is NaN in memory where it is null in JSON.
type Number float64

var null = Number(math.NaN())

// Known reports whether the number is not null.
func (n Number) Known() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(source []byte) error {
	*n = null
	return json.Unmarshal(source, (*float64)(n))
}

// Optional converts a field that may be unset.
func Optional[N float64 | int64 | uint32](value *N) Number {
	if value == nil {
		return null
	}
	return Number(*value)
}

// Document is the analysis of an experiment. Every report is made from it alone.
type Document struct {
	Schema   string   `json:"schema"`
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	State    string   `json:"state"`
	Verdict  Verdict  `json:"verdict"`
	Reasons  []string `json:"reasons"`
	Warnings []string `json:"warnings"`

	Simulated             bool `json:"simulated"`
	DiagnosticOnly        bool `json:"diagnostic_only"`
	PerformanceEligible   bool `json:"performance_eligible"`
	RecommendCandidate    bool `json:"recommend_candidate"`
	GatesChosenAfterwards bool `json:"gates_chosen_afterwards"`
	// Recommended holds the letters of the candidates that are.
	Recommended []string `json:"recommended"`
	// MissableShare is the share of bad launches that a pass could have missed.
	MissableShare Number `json:"missable_bad_launch_share"`

	Blocks      Blocks           `json:"blocks"`
	Arms        map[string]*Arm  `json:"arms"`
	Failures    []Failure        `json:"failures"`
	Gates       []*Gate          `json:"gates"`
	LaneOrder   []string         `json:"lane_order"`
	Lanes       map[string]*Lane `json:"lanes"`
	EarlierRuns []EarlierRun     `json:"earlier_runs"`
	Provenance  Provenance       `json:"provenance"`
}

// Blocks counts the blocks behind a document.
type Blocks struct {
	Analyzed     int `json:"analyzed"`
	Min          int `json:"min"`
	Max          int `json:"max"`
	LostAttempts int `json:"lost_attempts"`
}

// Arm is an arm as the plan gives it.
type Arm struct {
	Name     string            `json:"name"`
	Command  []string          `json:"command"`
	URL      string            `json:"url,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Setup    []string          `json:"setup,omitempty"`
	Request  string            `json:"request,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// Failure is an arm or workload that broke.
type Failure struct {
	Block       uint32 `json:"block"`
	Incarnation string `json:"incarnation"`
	Agent       string `json:"agent"`
	Message     string `json:"message"`
	LogTail     string `json:"log_tail"`
}

// EarlierRun is a run of the same plan, as it stood when this one was submitted.
type EarlierRun struct {
	ID        string    `json:"id"`
	Verdict   string    `json:"verdict"`
	Submitted time.Time `json:"submitted"`
}

// Provenance says where the figures came from.
type Provenance struct {
	PlanSHA256   string    `json:"plan_sha256"`
	Seed         uint64    `json:"seed"`
	Revision     string    `json:"revision"`
	Submitter    string    `json:"submitter"`
	Submitted    time.Time `json:"submitted,omitzero"`
	Files        []File    `json:"files"`
	Incarnations []*Launch `json:"incarnations"`
}

// File is a file that travelled with the plan.
type File struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// Launch is the provenance of one incarnation.
type Launch struct {
	Incarnation   string            `json:"incarnation"`
	Arm           string            `json:"arm"`
	Block         uint32            `json:"block"`
	Attempt       uint32            `json:"attempt"`
	Agent         string            `json:"agent"`
	Labels        map[string]string `json:"labels"`
	Discarded     bool              `json:"discarded,omitempty"`
	Launched      time.Time         `json:"launched,omitzero"`
	LaunchID      string            `json:"launch_id"`
	Host          *pb.Host          `json:"host"`
	Engine        string            `json:"engine"`
	EngineVersion string            `json:"engine_version"`
	Model         string            `json:"model"`
	Command       []string          `json:"command"`
	URL           string            `json:"url,omitempty"`
	Env           map[string]string `json:"env,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

// Summary describes the samples of a metric. With none, all but Count are null.
type Summary struct {
	Count  int    `json:"count"`
	Mean   Number `json:"mean"`
	Min    Number `json:"min"`
	Median Number `json:"median"`
	P90    Number `json:"p90"`
	P95    Number `json:"p95"`
	P99    Number `json:"p99"`
	Max    Number `json:"max"`
	Stddev Number `json:"stddev"`
	// Pooled is set for rates, and Passed for shares.
	Pooled *Number `json:"pooled,omitempty"`
	Passed *int    `json:"passed,omitempty"`
}

// Metrics holds summaries by the metric's name.
type Metrics map[string]Summary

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

	Errors       []RowError          `json:"errors"`
	Incarnations []*Incarnation      `json:"incarnations"`
	Arms         map[string]*LaneArm `json:"arms"`
	Pairs        []*Pair             `json:"pairs"`
	Effects      []*Effect           `json:"effects"`
	Noise        []*Noise            `json:"noise"`
	ByAgent      []*GroupEffect      `json:"by_agent"`
	ByGPUModel   []*GroupEffect      `json:"by_gpu_model"`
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
	// Quantiles holds the minimum and every second percentile of the main latencies.
	Quantiles map[string][]Number `json:"quantiles,omitempty"`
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
}

// The units of an estimate, besides a metric's own.
const (
	UnitPercent = "percent"
	UnitPoints  = "points"
)

// Interval is an estimate with its bounds, all three in Unit.
type Interval struct {
	// Percent is (B − A) / A, whatever the unit.
	Percent  Number `json:"percent"`
	Estimate Number `json:"estimate"`
	Low      Number `json:"low"`
	High     Number `json:"high"`
	Unit     string `json:"unit"`
}

// Effect is what a candidate does to a metric.
type Effect struct {
	Candidate string `json:"candidate"`
	Metric    string `json:"metric"`
	Stat      string `json:"stat"`
	Better    string `json:"better"`
	Pairs     int    `json:"pairs"`
	Interval
	Level float64 `json:"level"`
	// Baseline and Value are the means of the pairs' figures, for the baseline and the candidate.
	Baseline Number `json:"baseline_value"`
	Value    Number `json:"candidate_value"`
	// Change is better or worse where a primary metric's is beyond chance, over all primary metrics and candidates.
	Change string `json:"change,omitempty"`
}

// The changes that an effect can claim.
const (
	Better = "better"
	Worse  = "worse"
)

// GroupEffect is the effect on some of the agents.
type GroupEffect struct {
	Group string `json:"group"`
	Effect
	Odd bool `json:"odd"`
}

// Gate is a gate's judgement of one candidate in one lane.
type Gate struct {
	Lane      string `json:"lane"`
	Candidate string `json:"candidate"`
	Metric    string `json:"metric"`
	Stat      string `json:"stat"`
	By        string `json:"by,omitempty"`
	Group     string `json:"group,omitempty"`
	// MaxRegression is in percent, or in points for a share.
	MaxRegression Number `json:"max_regression"`
	Min           Number `json:"min"`
	Max           Number `json:"max"`
	Pairs         int    `json:"pairs"`
	Interval
	// Threshold is the limit in the interval's unit. The levels are one-sided.
	Threshold Number  `json:"threshold"`
	LowLevel  float64 `json:"low_level"`
	HighLevel float64 `json:"high_level"`
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason"`
	// MoreBlocks is about how many would decide an inconclusive gate, if its estimate and noise stay as they are.
	MoreBlocks       Number `json:"more_blocks"`
	MoreRequestsHelp bool   `json:"more_requests_help"`
}

// Noise describes what stands between a lane and a sharper answer. Its figures are in percent.
type Noise struct {
	Candidate string `json:"candidate"`
	Metric    string `json:"metric"`
	// Launch and Request are standard deviations, of one launch and of one request.
	Launch  Number `json:"launch_percent"`
	Request Number `json:"request_percent"`
	// LaunchShare is the part of a pair's variance that more requests would not remove, from 0 to 1.
	LaunchShare Number `json:"launch_share"`
	// Drift is the change from one launch of a block to the next, and Order what running second in a pair adds.
	Drift      Interval `json:"drift"`
	Order      Interval `json:"order_effect"`
	Resolvable Number   `json:"resolvable_percent"`
}
