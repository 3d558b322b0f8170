package document

// StopReason is why an experiment ran fewer blocks than it might have.
type StopReason string

// The reasons to stop early.
const (
	Decided StopReason = "decided"
	Precise StopReason = "precision"
	GaveUp  StopReason = "gave_up"
	// CannotPass is for a finding that no further block would lift.
	CannotPass StopReason = "cannot_pass"
)

// Extend says how to go on with an inconclusive experiment.
type Extend struct {
	Blocks int `json:"blocks"`
	// Likely says that they would decide it if the estimates and the noise hold. If not, they are all that is allowed.
	Likely bool `json:"likely"`
	// TooFewPairs says that the data allow no forecast yet. The blocks are then the fewest that can be added.
	TooFewPairs bool `json:"too_few_pairs,omitempty"`
	// Minutes is what they take on one agent, at the pace of the blocks so far.
	Minutes Number `json:"minutes"`
	Command string `json:"command"`
}

// Precision holds the primary intervals against the plan's target. Its figures are half-widths in percent, or in
// points for a share.
type Precision struct {
	Target    float64           `json:"target"`
	Widest    Number            `json:"widest"`
	Reached   bool              `json:"reached"`
	Level     float64           `json:"level"`
	Intervals []PrimaryInterval `json:"intervals"`
}

// PrimaryInterval is a candidate's effect on a lane's primary metric, or a lone arm's own figure.
type PrimaryInterval struct {
	Lane   string `json:"lane"`
	Arm    string `json:"arm"`
	Metric string `json:"metric"`
	Interval
	HalfWidth Number `json:"half_width"`
}
