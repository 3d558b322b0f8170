package document

import "math"

// Kernel is the change in the time that one operation, or one kind of them, takes in a step.
type Kernel struct {
	Candidate string `json:"candidate"`
	// Experiment is the one whose artifacts hold the traces. Lane is set where that was a profile of one lane.
	Experiment string `json:"experiment,omitempty"`
	Lane       string `json:"lane,omitempty"`
	// Device is gpu for kernels, and cpu for the self time of operators.
	Device string `json:"device"`
	// Stage is that of the steps, such as prefill or decode.
	Stage string `json:"stage"`
	// Kind is such as attention, or AllKinds. Name is empty where the row sums up a kind.
	Kind string `json:"kind"`
	Name string `json:"name,omitempty"`
	// Presence is set where only one arm has it.
	Presence string `json:"presence,omitempty"`

	// Pairs counts those of launches, and Steps the like steps that were compared in them all.
	Pairs int `json:"pairs"`
	Steps int `json:"steps"`
	// The figures are for one step of one rank.
	BaselineCalls float64 `json:"baseline_calls"`
	Calls         float64 `json:"candidate_calls"`
	Baseline      float64 `json:"baseline_seconds"`
	Value         float64 `json:"candidate_seconds"`
	Change        float64 `json:"change_seconds"`
	// The intervals of all rows hold together at 95%. With one pair there are none.
	Low  Number `json:"low"`
	High Number `json:"high"`
}

// AllKinds is the kind of a whole step.
const AllKinds = "all"

// What Device may be.
const (
	OnGPU = "gpu"
	OnCPU = "cpu"
)

// The stages of steps that a trace only counts, and of a trace that marks no steps.
const (
	UnlabelledStage = "step"
	WholeTraceStage = "trace"
)

// What Presence may be.
const (
	Appeared = "appeared"
	Vanished = "vanished"
)

// Significant reports whether the interval excludes zero.
func (k Kernel) Significant() bool { return k.Low > 0 || k.High < 0 }

// Weight is the size of the change over all steps, by which one in prefill compares with one in decode.
func (k Kernel) Weight() float64 { return math.Abs(k.Change) * float64(k.Steps) }
