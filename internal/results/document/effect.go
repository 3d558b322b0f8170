package document

import "github.com/orchestrator/orchestrator/internal/experiment/finding"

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

// Unknown is the interval of data that support none.
func Unknown(unit string) Interval {
	return Interval{Percent: Null, Estimate: Null, Low: Null, High: Null, Unit: unit}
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
	// Change is better or worse where a primary or gated metric's is beyond chance, allowing for how many there are.
	Change string `json:"change,omitempty"`
	// Figures holds what the means are of, where the metric is primary or gated.
	Figures []PairFigures `json:"figures,omitempty"`
	// Doubt is set where the candidate's figure is biased in its favour against the baseline's.
	Doubt *Doubt `json:"doubt,omitempty"`
}

// Doubt is the gravest of the confounders that together may bias a figure by 5% or more.
type Doubt struct {
	Code    finding.Code `json:"code"`
	Message string       `json:"message"`
	// Percent is by how much, or null where nothing can size it.
	Percent Number `json:"percent"`
	// Correctable is set where a gate may pass with Percent added to the figure, since the arm did the same job.
	Correctable bool `json:"correctable,omitempty"`
}

// Finding is the doubt as one about an arm in a lane.
func (d *Doubt) Finding(effect finding.Effect, lane, arm string) Finding {
	return Finding{Code: d.Code, Effect: effect, Lane: lane, Arm: arm, Message: d.Message}
}

// PairFigures is one statistic of both launches of a pair; for divergence, of both arms in a block.
type PairFigures struct {
	Baseline  Number `json:"baseline"`
	Candidate Number `json:"candidate"`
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

// SeverityWarn marks a gate that is outside the verdict.
const SeverityWarn = "warn"

// Gate is a gate's judgement of one candidate in one lane.
type Gate struct {
	Lane      string `json:"lane"`
	Candidate string `json:"candidate"`
	Metric    string `json:"metric"`
	Stat      string `json:"stat"`
	By        string `json:"by,omitempty"`
	Group     string `json:"group,omitempty"`
	// Severity is warn for a gate that is outside the verdict, and otherwise empty.
	Severity string `json:"severity,omitempty"`
	// MaxRegression is in percent, or in points for a share.
	MaxRegression Number `json:"max_regression"`
	Min           Number `json:"min"`
	Max           Number `json:"max"`
	Pairs         int    `json:"pairs"`
	Interval
	// Explained is how much worse the figure could be without its confounders, in the same unit. The interval is as
	// measured, and leaves it out.
	Explained float64 `json:"explained,omitempty"`
	// Threshold is the limit in the interval's unit. The levels are one-sided.
	Threshold Number  `json:"threshold"`
	LowLevel  float64 `json:"low_level"`
	HighLevel float64 `json:"high_level"`
	Verdict   Verdict `json:"verdict"`
	Reason    string  `json:"reason"`
	// MoreBlocks is about how many would decide an inconclusive gate, if its estimate and noise stay as they are.
	MoreBlocks       Number `json:"more_blocks"`
	MoreRequestsHelp bool   `json:"more_requests_help"`
	// NoiseSource is given for a gate that is undecided, where the sources can be told apart.
	NoiseSource NoiseSource `json:"noise_source,omitempty"`
}

// Guard is an automatic check of one candidate in one lane, or in one kind of the canary's questions.
type Guard struct {
	Lane      string           `json:"lane"`
	Candidate string           `json:"candidate"`
	Question  finding.Question `json:"question"`
	Metric    string           `json:"metric"`
	Stat      string           `json:"stat"`
	Baseline  Number           `json:"baseline_value"`
	Value     Number           `json:"candidate_value"`
	// Prompts counts the distinct ones behind a figure of the canary.
	Prompts int `json:"prompts,omitempty"`
	Interval
	// Threshold is the limit, in the interval's unit.
	Threshold Number `json:"threshold"`
	// Verdict is none where the guard has no part in the experiment's. Reason then says why.
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	// Worse is set for any loss that withholds the recommendation.
	Worse bool `json:"worse"`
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
	// Host is the standard deviation that changes over time give to a launch's figure, and HostShare their part.
	Host      Number      `json:"host_percent"`
	HostShare Number      `json:"host_share"`
	Source    NoiseSource `json:"source,omitempty"`
	// Drift is the change from one launch of a block to the next, and Order what running second in a pair adds.
	Drift      Interval `json:"drift"`
	Order      Interval `json:"order_effect"`
	Resolvable Number   `json:"resolvable_percent"`
}
