// Package study chooses the experiments of a search. It is pure: the results so far go in, and the next steps come out.
//
// A search is cheap and promises nothing. Whatever a study claims, a fresh experiment has confirmed.
//
// study.go has the table of kinds and the bound on launches. For tune, tune.go has the rounds, tuning.go the scores and
// confirm.go the confirmation. For bisect, bisect.go has the steps and endings, bisecting.go the evidence and
// weights.go the choice of probes. For history, suspects.go makes the study that history.go runs, whose arms package
// plans borrows from two stored plans.
package study

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/history"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// IDPrefix starts every study's id. An experiment's is hexadecimal, so no prefix of an id could mean either.
const IDPrefix = "s"

// IsID reports whether an id, or a prefix of one, is a study's.
func IsID(id string) bool { return strings.HasPrefix(id, IDPrefix) }

// Kind is one way to search.
type Kind struct {
	Name string
	// Cost refuses what cannot be searched, and otherwise says what the search takes.
	Cost func(Subject) (Cost, error)
	// Advance writes what is known into the document, and returns the steps to start. It ends the study by giving the
	// document a verdict. It is called again whenever a step has finished, and at any time for a report.
	Advance func(State, *document.Study) []*pb.StudyStep
}

// Kinds lists the kinds of study.
var Kinds = []Kind{
	{Name: Tune, Cost: tuneCost, Advance: advanceTune},
	{Name: history.Kind, Cost: historyCost, Advance: advanceHistory},
	{Name: Bisect, Cost: bisectCost, Advance: advanceBisect},
}

// Cost is a number of launches.
type Cost struct {
	Expected int
	// Least is the smallest bound with which the study can give an answer.
	Least int
}

// State is all that a study's next steps depend on.
type State struct {
	Subject
	Study *pb.Study
	Steps []Step
	// Agents counts those in service that could take a step.
	Agents int
}

// Step is a step with what has come of it.
type Step struct {
	*pb.StudyStep
	State pb.ExperimentState
	// Launches counts those that have ended, in every attempt.
	Launches int
	// Analysis is nil until the step has finished.
	Analysis *document.Document
	// Screenings is for a step that launches each arm once. It is nil until its reference has finished too.
	Screenings []judge.Screening
}

// Finished reports whether the step has its result.
func (s Step) Finished() bool { return s.Analysis != nil }

func (s Subject) kind() (Kind, error) {
	var names []string
	for _, kind := range Kinds {
		if kind.Name == s.Spec.GetKind() {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	name := text.Clip(s.Spec.GetKind(), 100)
	return Kind{}, fmt.Errorf("this build knows no study of the kind %q%s", name, text.Suggest(name, names))
}

// Check finds what is wrong with a study before any launch, and says how many it expects to take.
func Check(s Subject) (expectedLaunches int, err error) {
	kind, err := s.kind()
	if err != nil {
		return 0, err
	}
	// A history's confirmation runs only a part of the plan, and recommends nothing.
	if s.Outline.DiagnosticOnly && kind.Name != history.Kind {
		return 0, errors.New("a diagnostic_only plan can confirm nothing, so it cannot be studied")
	}
	cost, err := kind.Cost(s)
	if err != nil {
		return 0, err
	}
	if s.bound() < cost.Least {
		return 0, fmt.Errorf("--max-launches %d is too few: this study needs at least %d, and expects %d",
			s.bound(), cost.Least, cost.Expected)
	}
	return min(cost.Expected, s.bound()), nil
}

func (s Subject) bound() int { return cmp.Or(int(s.Spec.MaxLaunches), math.MaxInt) }

// LaunchesOf is the most that a step takes, if no attempt is lost. The selection must name each of its arms.
func (s Subject) LaunchesOf(selection *pb.Selection) int {
	perBlock := 2
	if selection.Once || len(selection.Arms) == 1 {
		perBlock = 1
	}
	if s.Outline.DiscardFirstLaunch {
		perBlock++
	}
	repeats := max(selection.MinRepeats, selection.MaxRepeats)
	return len(selection.Arms) * perBlock * int(repeats) * s.BlocksPerRepeat
}

// Room is how many launches the bound leaves for new steps.
func (s State) Room() int {
	room := s.bound()
	for _, step := range s.Steps {
		if step.Finished() {
			room -= step.Launches
		} else {
			room -= max(step.Launches, s.LaunchesOf(step.Selection))
		}
	}
	return room
}

// Busy reports whether a step has yet to finish.
func (s State) Busy() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return !step.Finished() })
}

// Advance returns the study's document as it stands, and the steps to start. The study is over once the document has
// a verdict. Whatever a kind asks for, no step starts that would pass the bound.
func Advance(s State) (*document.Study, []*pb.StudyStep, error) {
	kind, err := s.kind()
	if err != nil {
		return nil, nil, err
	}
	d := outline(s)
	wanted := kind.Advance(s, d)
	if d.Verdict != "" {
		return d, nil, nil
	}
	next := s.affordable(wanted)
	switch {
	case len(next) > 0 || s.Busy():
	case len(wanted) == 0:
		return nil, nil, errors.New("the search has neither a next step nor an answer")
	default:
		d.Findings = append(d.Findings, s.outOfLaunches(finding.NoPass, "it had an answer"))
		conclude(d, document.Inconclusive, "out of launches")
	}
	return d, next, nil
}

func (s State) affordable(steps []*pb.StudyStep) []*pb.StudyStep {
	room := s.Room()
	for i, step := range steps {
		room -= s.LaunchesOf(step.Selection)
		if room < 0 {
			return steps[:i]
		}
	}
	return steps
}

func (s State) outOfLaunches(effect finding.Effect, before string) document.Finding {
	message := fmt.Sprintf("--max-launches %d ended the search before %s", s.bound(), before)
	return document.Finding{Code: finding.LaunchBound, Effect: effect, Message: message}
}

// conclude ends a study. The verdict gives the exit code, and the outcome is the word for it in a list.
func conclude(d *document.Study, verdict document.Verdict, outcome string) {
	d.State = document.StateFinished
	d.Verdict = verdict
	d.Outcome = outcome
}

func outline(s State) *document.Study {
	d := &document.Study{
		Schema: document.StudySchema, ID: s.Study.Id, Kind: s.Spec.Kind, Name: s.Study.Name,
		State:            experiment.StateName(s.Study.State),
		ExpectedLaunches: int(s.Study.ExpectedLaunches), MaxLaunches: int(s.Spec.MaxLaunches),
		Experiments: []string{}, Steps: []document.StudyStep{}, Findings: []document.Finding{},
		Seed: s.Study.Seed, GPUModel: s.Study.GetGpuModel(), Submitter: s.Study.Submitter,
		Submitted: time.UnixMicro(s.Study.SubmittedUnixUs).UTC(),
	}
	for _, step := range s.Steps {
		d.Launches += step.Launches
		d.Experiments = append(d.Experiments, step.Experiment)
		d.Steps = append(d.Steps, document.StudyStep{
			Experiment: step.Experiment, Title: step.Title, State: experiment.StateName(step.State),
			Launches: step.Launches,
		})
	}
	return d
}

// WithholdVerdict makes the document one of a study whose end has not been stored, and says why it has none.
func WithholdVerdict(d *document.Study, study *pb.Study) {
	d.State = experiment.StateName(study.State)
	d.Verdict = ""
	d.Outcome = ""
	message := fmt.Sprintf("the study is %s, after %s", d.State, text.Count(d.Launches, "launch"))
	if study.Reason != "" {
		message += ": " + study.Reason
	}
	unfinished := document.Finding{Code: finding.Unfinished, Effect: finding.NoPass, Message: message}
	d.Findings = slices.Insert(d.Findings, 0, unfinished)
}

// findingsOf returns an experiment's findings as a study's, with arms by name.
func findingsOf(analysed *document.Document) []document.Finding {
	findings := slices.Clone(analysed.Findings)
	for i, f := range findings {
		if arm := analysed.Arms[f.Arm]; arm != nil {
			findings[i].Arm = arm.Name
		}
	}
	return findings
}
