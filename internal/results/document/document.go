// Package document is the analysis of an experiment, as it is stored and printed. Its JSON fields are a promise: they
// may be added to, and keep their meaning.
//
// There are three kinds: an experiment's (document.go, with lane.go, effect.go and finding.go), a study's (study.go,
// with bisection.go and history.go), and a comparison's (comparison.go). stream.go encodes and decodes a large one.
package document

import (
	"slices"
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

// Worst takes the first that applies of invalid, regress, inconclusive and pass.
func Worst(verdicts ...Verdict) Verdict {
	for _, verdict := range []Verdict{Invalid, Regress, Inconclusive, Pass} {
		if slices.Contains(verdicts, verdict) {
			return verdict
		}
	}
	return None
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
	// Labels are the submitter's.
	Labels map[string]string `json:"labels,omitempty"`
	// Findings is what Reasons and Warnings are made from.
	Findings []Finding `json:"findings"`
	// Candidates judges each candidate apart, by its letter.
	Candidates map[string]Candidate `json:"candidates"`

	Simulated             bool `json:"simulated"`
	DiagnosticOnly        bool `json:"diagnostic_only"`
	Smoke                 bool `json:"smoke,omitempty"`
	LaunchedTogether      bool `json:"launched_together,omitempty"`
	PerformanceEligible   bool `json:"performance_eligible"`
	RecommendCandidate    bool `json:"recommend_candidate"`
	GatesChosenAfterwards bool `json:"gates_chosen_afterwards"`
	// Recommended holds the letters of the candidates that are.
	Recommended []string `json:"recommended"`
	// MissableShare is the share of bad launches that a pass could have missed.
	MissableShare Number `json:"missable_bad_launch_share"`
	// Extend is set where more blocks could decide an inconclusive experiment, and Precision where the plan has one.
	Extend    *Extend    `json:"extend,omitempty"`
	Precision *Precision `json:"precision,omitempty"`
	// Routes lists the ways to decide an inconclusive experiment, cheapest first.
	Routes []Route `json:"routes,omitempty"`

	// Diagnosis is set where there are arms to compare.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`

	Blocks   Blocks          `json:"blocks"`
	Arms     map[string]*Arm `json:"arms"`
	Failures []Failure       `json:"failures"`
	Gates    []*Gate         `json:"gates"`
	// Guards holds the automatic checks of each candidate against the baseline.
	Guards      []*Guard         `json:"guards,omitempty"`
	LaneOrder   []string         `json:"lane_order"`
	Lanes       map[string]*Lane `json:"lanes"`
	EarlierRuns []EarlierRun     `json:"earlier_runs"`
	Provenance  Provenance       `json:"provenance"`

	Origin `json:"-"`
}

// StateFinished is the state of an experiment that came to its end.
const StateFinished = "finished"

// Finished reports whether the experiment came to its end.
func (d *Document) Finished() bool { return d.State == StateFinished }

// Candidate is the result of one arm, whatever became of the other candidates.
type Candidate struct {
	Verdict     Verdict `json:"verdict"`
	Recommended bool    `json:"recommended"`
}

// Blocks counts the blocks behind a document.
type Blocks struct {
	Analyzed     int `json:"analyzed"`
	Min          int `json:"min"`
	Max          int `json:"max"`
	LostAttempts int `json:"lost_attempts"`
	// Stopped says why it ended before Max, if a rule for stopping did that.
	Stopped StopReason `json:"stopped,omitempty"`
	// ExtendedAfter holds how many blocks each earlier, inconclusive result had.
	ExtendedAfter []int `json:"extended_after,omitempty"`
}

// Arm is an arm as the plan gives it.
type Arm struct {
	Name     string            `json:"name"`
	Command  []string          `json:"command"`
	URL      string            `json:"url,omitempty"`
	Roles    []Role            `json:"roles,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Build    []string          `json:"build,omitempty"`
	BuildKey string            `json:"build_key,omitempty"`
	Setup    []string          `json:"setup,omitempty"`
	Teardown []string          `json:"teardown,omitempty"`
	Dir      string            `json:"dir,omitempty"`
	Engine   string            `json:"engine,omitempty"`
	Model    string            `json:"model,omitempty"`
	Request  string            `json:"request,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Vars     map[string]string `json:"vars,omitempty"`

	Headers  map[string]string `json:"headers,omitempty"`
	BasePath string            `json:"base_path,omitempty"`
	// Connections is reuse where the plan asks for that.
	Connections string `json:"connections,omitempty"`

	GPUs        uint32  `json:"gpus,omitempty"`
	CostPerHour float64 `json:"cost_per_hour,omitempty"`
}

// Failure is an arm or workload that broke.
type Failure struct {
	Block       uint32 `json:"block"`
	Incarnation string `json:"incarnation"`
	Agent       string `json:"agent"`
	Message     string `json:"message"`
	LogTail     string `json:"log_tail"`
	// Process is the one that failed first, such as prefill/0, in an arm that has several. LogTail is then its own.
	Process string `json:"process,omitempty"`
	// Arm is the letter of the arm that broke. It is empty where a workload did.
	Arm string `json:"arm,omitempty"`
	// Dropped is the letter of the candidate that left the experiment, where the others went on.
	Dropped string `json:"dropped,omitempty"`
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
	// RerunOf is the experiment whose plan this one ran again.
	RerunOf string `json:"rerun_of,omitempty"`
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
	// Program is a checksum of the files that the launch ran. It compares only between launches on one host.
	Program  string            `json:"program,omitempty"`
	Command  []string          `json:"command"`
	URL      string            `json:"url,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Processes is set for an arm that ran on a gang. Host is then the client's, with the GPUs of them all.
	Processes []Process `json:"processes,omitempty"`
}
