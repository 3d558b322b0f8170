// Package abba reads and writes files of the schema flare-protected-abba-analysis/v1.
//
// Reading converts a file's rows and phase counts to our records, so that there is one analysis. None of the file's
// own summaries or pairs is believed.
//
// file.go and row.go have the schema, read.go and records.go the way in, and write.go the way out.
package abba

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

const schema = "flare-protected-abba-analysis/v1"

const serverTTFT = "server_ttft"

// renamed holds the row field of each metric that the schema calls otherwise.
var renamed = map[string]string{
	metric.TTFT.Name: "client_generated_ttft",
	serverTTFT:       "native_first_token_seconds",
}

func fieldOf(metricName string) string { return cmp.Or(renamed[metricName], metricName) }

// metricOf takes a field that is none of our figures for an imported one.
func metricOf(field string) *metric.Metric {
	for _, m := range metric.All {
		if isFigure(m) && fieldOf(m.Name) == field {
			return m
		}
	}
	return metric.Find(metric.ImportedPrefix + field)
}

// isFigure reports whether a row has a field for the metric, apart from its usage.
func isFigure(m *metric.Metric) bool {
	return m.Scope == metric.PerRequest && m.Better != metric.Neither && !m.Share
}

type file struct {
	Schema              string           `json:"schema"`
	DiagnosticOnly      bool             `json:"diagnostic_only"`
	PerformanceEligible bool             `json:"performance_eligible"`
	RecommendCandidate  bool             `json:"recommend_candidate"`
	Threshold           *float64         `json:"historical_protected_threshold_percent"`
	GateStatus          string           `json:"historical_gate_status"`
	P95Method           string           `json:"p95_method"`
	Lanes               map[string]*lane `json:"lanes"`
	// These are our additions to the schema, which takes every experiment for one of fixed size on real servers.
	StoppingRule *bool `json:"had_stopping_rule,omitempty"`
	Simulated    bool  `json:"simulated,omitempty"`
	// Objection is the gravest finding against the candidate, since the gate or check that made it may not be here.
	Objection string `json:"objection,omitempty"`
}

type lane struct {
	PrimaryMetric string              `json:"primary_metric"`
	Incarnations  []incarnation       `json:"incarnations"`
	Arms          map[string]*summary `json:"arm_primary_summary"`
	Pairs         []pair              `json:"pairs"`
}

type incarnation struct {
	Name        string              `json:"incarnation"`
	Arm         string              `json:"arm"`
	Issues      []json.RawMessage   `json:"issues"`
	Phases      []phase             `json:"phases"`
	Denominator document.Counts     `json:"measured_denominator"`
	Rows        []jsonobject.Object `json:"measured_rows"`
	Metrics     map[string]*summary `json:"metrics"`
}

type phase struct {
	Name string `json:"phase"`
	document.Counts
	SummaryExpected int `json:"summary_expected"`
}

func (p phase) isMeasured() bool { return strings.HasPrefix(p.Name, "measured") }

// row holds the fields that are not figures. Any number beside them can be a lane's primary metric.
type row struct {
	CaseID          string             `json:"case_id"`
	Iteration       int                `json:"iteration"`
	Phase           string             `json:"phase"`
	OK              bool               `json:"ok"`
	Error           json.RawMessage    `json:"error,omitempty"`
	BodySHA256      string             `json:"body_sha256"`
	OutputSHA256    string             `json:"output_sha256,omitempty"`
	PromptTokens    *uint32            `json:"prompt_tokens"`
	ReasoningTokens *uint32            `json:"reasoning_tokens"`
	SpeculativeWork map[string]float64 `json:"speculative_work"`
	Deltas          map[string]float64 `json:"deltas"`
	StartNs         int64              `json:"start_ns"`
	TokenIDs        []int32            `json:"output_token_ids"`
	TokenTimesNs    []int64            `json:"core_token_timestamps_ns"`
	RequestIDs      []string           `json:"request_ids"`
	FinishReasons   []string           `json:"finish_reasons"`
	Message         *message           `json:"message"`
	Performance     struct {
		IngressNs *int64 `json:"ingress_ns"`
	} `json:"performance"`
	Usage struct {
		PromptTokens     *uint32 `json:"prompt_tokens"`
		CompletionTokens *uint32 `json:"completion_tokens"`
		Details          struct {
			CachedTokens *uint32 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Done bool `json:"done"`
}

type message struct {
	Content string `json:"content"`
}

type summary struct {
	Field  string          `json:"field,omitempty"`
	Count  int             `json:"valid_count"`
	Median document.Number `json:"median"`
	P95    document.Number `json:"p95_nearest_rank"`
	Spread struct {
		Min   document.Number `json:"min"`
		Max   document.Number `json:"max"`
		Range document.Number `json:"range"`
	} `json:"spread"`
}

type pair struct {
	A             string       `json:"A_incarnation"`
	B             string       `json:"B_incarnation"`
	ExpectedCases int          `json:"expected_cases_per_arm"`
	SameCases     bool         `json:"identical_case_id_sets"`
	OutputEqual   int          `json:"output_ids_equal_cases"`
	WorkEqual     int          `json:"complete_work_equal_cases"`
	Cases         []pairedCase `json:"cases"`
	PercentDelta  *summary     `json:"paired_percent_delta_B_minus_A"`
	DeltaReason   *string      `json:"delta_reason"`
}

type pairedCase struct {
	CaseID      string   `json:"case_id"`
	OutputEqual bool     `json:"output_ids_equal"`
	WorkEqual   bool     `json:"work_equal"`
	Reasons     []string `json:"mismatch_or_invalid_reasons"`
}
