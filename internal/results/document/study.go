package document

import (
	"encoding/json"
	"time"
)

// StudySchema names the form of a study's document.
const StudySchema = "orchestrator-study/v1"

// Study is the result of a search. Every report of one is made from it alone.
type Study struct {
	Schema string `json:"schema"`
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	State  string `json:"state"`
	// Outcome is a word of the kind's, and Verdict gives the exit code. Both are empty until the study has finished.
	Outcome string  `json:"outcome"`
	Verdict Verdict `json:"verdict"`

	Launches         int `json:"launches"`
	ExpectedLaunches int `json:"expected_launches"`
	MaxLaunches      int `json:"max_launches,omitempty"`
	// Experiments holds the ids of Steps.
	Experiments []string    `json:"experiments"`
	Steps       []StudyStep `json:"steps"`
	// Findings name an arm by its name, since its letter changes from step to step.
	Findings []Finding `json:"findings"`
	// FailedIn is the step whose logs show why the study is invalid, if one does.
	FailedIn string `json:"failed_in,omitempty"`
	// Confirmation is the fresh experiment that the study's claim rests on, or null.
	Confirmation *Document `json:"confirmation"`

	Seed      uint64    `json:"seed"`
	GPUModel  string    `json:"gpu_model,omitempty"`
	Submitter string    `json:"submitter"`
	Submitted time.Time `json:"submitted,omitzero"`

	Origin `json:"-"`

	// The part of its own kind is set, and no other.
	*History
	*Tuning
	*Bisection
}

// Finished reports whether the study came to its end.
func (s *Study) Finished() bool { return s.State == StateFinished }

// StudyStep is one experiment of a study.
type StudyStep struct {
	Experiment string `json:"experiment"`
	Title      string `json:"title"`
	State      string `json:"state"`
	Launches   int    `json:"launches"`
}

// Tuning is what tune found.
type Tuning struct {
	Baseline string `json:"baseline"`
	// Objective holds what is optimised: the geometric mean of these.
	Objective []Objective `json:"objective"`
	// Better is the direction of the first. A metric that is better in the other is inverted in the mean.
	Better string `json:"better"`
	// Ranking holds the candidates, best first. Those that were removed come last.
	Ranking   []Ranked   `json:"ranking"`
	Variables []Variable `json:"variables"`
	// Winner is null unless the confirmation recommends it.
	Winner *Winner `json:"winner"`
}

// Objective is a lane's primary metric.
type Objective struct {
	Lane   string `json:"lane"`
	Metric string `json:"metric"`
}

// Ranked is a candidate's place in the search, which promises nothing.
type Ranked struct {
	Name     string            `json:"name"`
	Vars     map[string]string `json:"vars"`
	Launches int               `json:"launches"`
	// Failure says why the arm was removed, or is null.
	Failure *string `json:"failure"`
	// RemovedIn is the step whose report and logs show that.
	RemovedIn string `json:"removed_in,omitempty"`
	// Round is the last that it ran in.
	Round int `json:"round"`
	// Behind is (B − A) / A of its objective against that of rank 1, signed so that worse is positive.
	Behind Number `json:"behind_percent"`
}

// Variable is what one of the plan's variables does, with the others held equal.
type Variable struct {
	Name   string  `json:"name"`
	Values []Level `json:"values"`
}

// Level is one value of a variable.
type Level struct {
	Value string `json:"value"`
	// Arms counts the candidates that have it, and Removed those of them that left the search.
	Arms    int `json:"arms"`
	Removed int `json:"removed"`
	// Behind is as a candidate's, against the variable's best value.
	Behind Number `json:"behind_percent"`
}

// Winner is the arm whose gain was confirmed.
type Winner struct {
	Name string            `json:"name"`
	Vars map[string]string `json:"vars"`
	// Change is (B − A) / A of the objective against the baseline's, by the confirmation alone. Gain is its size.
	Change *Interval `json:"change"`
	Gain   Number    `json:"gain_percent"`
	Commands
	Roles   []Role            `json:"roles,omitempty"`
	URL     string            `json:"url,omitempty"`
	Request json.RawMessage   `json:"request,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Commands holds an arm's as lines for a shell, with its env and folder.
type Commands struct {
	Build string `json:"build,omitempty"`
	Setup string `json:"setup,omitempty"`
	// Command is empty for a server that was already running, and for an arm with roles.
	Command     string `json:"command"`
	BeforePhase string `json:"before_phase,omitempty"`
	AfterPhase  string `json:"after_phase,omitempty"`
	Teardown    string `json:"teardown,omitempty"`
}
