package document

import "github.com/orchestrator/orchestrator/internal/experiment/finding"

// ComparisonSchema names the form of a comparison's document.
const ComparisonSchema = "orchestrator-comparison/v1"

// Comparison sets launches that were not run together against each other. Every report of one is made from it alone.
type Comparison struct {
	Schema string `json:"schema"`
	// Paired and RecommendCandidate are always false. They are there for a program that reads analyses too.
	Paired             bool `json:"paired"`
	RecommendCandidate bool `json:"recommend_candidate"`
	// Level is that of each interval, taken alone.
	Level     float64        `json:"level"`
	Baseline  Side           `json:"baseline"`
	Candidate Side           `json:"candidate"`
	Lanes     []ComparedLane `json:"lanes"`
	// Findings name a side where an analysis has an arm's letter.
	Findings []Finding `json:"findings"`
}

// Side is the baseline or the candidate.
type Side struct {
	Sources []string `json:"sources"`
	// Setup holds the values that the sources give for such things as model, gpu and driver.
	Setup map[string][]string `json:"setup"`
}

// ComparedLane is a load that both sides ran.
type ComparedLane struct {
	Name          string   `json:"name"`
	PrimaryMetric string   `json:"primary_metric"`
	Baseline      SideLane `json:"baseline"`
	Candidate     SideLane `json:"candidate"`
	// Effects begins with the primary metric's.
	Effects []UnpairedEffect `json:"effects"`
}

// SideLane is the work that a side did in a lane.
type SideLane struct {
	Launches []ComparedLaunch `json:"launches"`
	Requests int              `json:"requests"`
	Lost     int              `json:"lost"`
	// The counts of tokens are those of a mean request.
	PromptTokens     Number `json:"prompt_tokens"`
	CompletionTokens Number `json:"completion_tokens"`
}

// ComparedLaunch is one launch's figure of the primary metric.
type ComparedLaunch struct {
	Name  string `json:"name"`
	Value Number `json:"value"`
}

// UnpairedEffect is how a figure differs between the sides.
type UnpairedEffect struct {
	Metric string `json:"metric"`
	Stat   string `json:"stat"`
	Better string `json:"better"`
	Interval
	Baseline Number `json:"baseline_value"`
	Value    Number `json:"candidate_value"`
	// NoInterval says why the bounds are null.
	NoInterval string `json:"no_interval,omitempty"`
	// Change is better or worse where a primary metric's is beyond the spread of the launches, over all lanes, and no
	// finding stands in the way. It says nothing of the cause.
	Change string `json:"change,omitempty"`
}

// WithholdsChange reports whether a finding keeps a comparison from calling its lane better or worse.
func (f Finding) WithholdsChange() bool {
	return f.Effect != finding.Note && f.Code != finding.Unpaired || f.Code == finding.FigureNotFound
}
