package document

// NoiseSource is where most of a figure's noise comes from.
type NoiseSource string

// The sources of noise.
const (
	FromLaunches NoiseSource = "launches"
	// FromHost is whatever changes over time, within a launch.
	FromHost     NoiseSource = "host"
	FromRequests NoiseSource = "requests"
)

// Way is a kind of route to a decision.
type Way string

// MoreBlocks extends the experiment. The other ways are new experiments of a changed plan.
const (
	MoreBlocks     Way = "more_blocks"
	LongerPhases   Way = "longer_phases"
	LaunchTogether Way = "launch_together"
)

// Route is a way to decide an inconclusive experiment, if its estimates and its noise hold.
type Route struct {
	Way Way `json:"way"`
	// Blocks is the most to add. For a new experiment, the two are the min and max of the plan's blocks.
	MinBlocks int `json:"min_blocks,omitempty"`
	Blocks    int `json:"blocks"`
	// Iterations holds the new value of that key for the plan's lanes that are to run for longer.
	Iterations map[string]int `json:"iterations,omitempty"`
	// Minutes is the likely time to the decision on one agent, which keeps so many GPUs busy. MaxMinutes is the time
	// of all the blocks.
	Minutes    float64 `json:"minutes"`
	MaxMinutes float64 `json:"max_minutes"`
	GPUs       int     `json:"gpus"`
	// HalfWidth is the most that all are likely to leave, in a new experiment, of the widest undecided interval.
	// It is in percent, or in points for a share.
	HalfWidth Number `json:"half_width"`
}
