package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// maxGraveCaveats bounds those that come before the cause. Any more are counted.
const maxGraveCaveats = 4

var (
	// graveNotes change no verdict, and may well change what a reader does with one.
	graveNotes = []finding.Code{
		finding.Simulated, finding.IdenticalArms, finding.RunBefore, finding.GateWarning, finding.DifferentModels,
		finding.AnswersChanged,
	}
	// routineNotes say how the run was made, or what it could not read besides the figures that it judged.
	routineNotes = []finding.Code{
		finding.Extended, finding.GaveUp, finding.AttemptLost, finding.NoTokenIDs, finding.ConnectionsClosed,
		finding.LengthField, finding.LengthsEstimated, finding.NoCounters, finding.CountersMismatch,
		finding.CountersUnsettled, finding.CountersVanished, finding.ServerKilled,
	}
)

// caveats are sorted by how much they bear on the decision.
type caveats struct{ grave, notes, routine []string }

func (c caveats) all() []string { return slices.Concat(c.grave, c.notes, c.routine) }

// caveats lists the findings that neither the headline, a table nor a reason has given.
func (r result) caveats() caveats {
	var grave, notes, routine []document.Finding
	said, failed := r.statements(), r.failedGates()
	for _, f := range r.Findings {
		isNote := f.Effect == finding.Note
		switch {
		case r.explainsDecision(f), failed.areRepeatedBy(f), f.Code == finding.GateRegressed, anySays(said, f):
		case isNote && slices.Contains(routineNotes, f.Code), f.Code == finding.GateUndecided:
			routine = append(routine, f)
		case isNote && !f.Detail.Accepted && !slices.Contains(graveNotes, f.Code), !isNote && r.isRuledOut(f.Arm):
			notes = append(notes, f)
		default:
			grave = append(grave, f)
		}
	}
	c := caveats{
		grave: append(r.lines(grave), r.dearerChoices()...), notes: r.lines(notes),
		routine: append(r.lines(routine), r.limitations()...),
	}
	if len(c.grave) > maxGraveCaveats {
		c.notes = slices.Concat(c.grave[maxGraveCaveats:], c.notes)
		c.grave = c.grave[:maxGraveCaveats]
	}
	return c
}

// isRuledOut holds for a candidate about which no further finding would change the decision.
func (r result) isRuledOut(letter string) bool {
	_, isCandidate := r.Candidates[letter]
	isPassedOver := isCandidate && r.RecommendCandidate && !r.isRecommended(letter)
	return r.verdictOf(letter) == document.Regress || r.verdictOf(letter) == document.Invalid ||
		isPassedOver || r.hasBrokenAnswers(letter)
}

// failedGates holds the lanes in which a deciding gate failed, by the letter of the candidate.
type failedGates map[string]map[string]bool

func (r result) failedGates() failedGates {
	failed := failedGates{}
	for _, g := range r.verdictGates() {
		if g.Verdict != document.Regress {
			continue
		}
		if failed[g.Candidate] == nil {
			failed[g.Candidate] = map[string]bool{}
		}
		failed[g.Candidate][g.Lane] = true
	}
	return failed
}

// areRepeatedBy holds for an automatic check of speed, where a gate of the same arm and lane has failed.
func (failed failedGates) areRepeatedBy(f document.Finding) bool {
	return f.Code == finding.GuardWorse && f.Detail.Question != finding.SoundAnswers && failed[f.Arm][f.Lane]
}

// limitations are those of the method, which every verdict has.
func (r result) limitations() (limits []string) {
	if r.MissableShare.Known() {
		limits = append(limits, fmt.Sprintf("With %s of each arm, a problem that hits only some launches "+
			"(up to %.0f%% of them) can go unseen.", text.Count(r.launchesOfAnArm(), "launch"), 100*r.MissableShare))
	}
	if r.Verdict != document.Invalid && !r.Smoke && (len(r.Arms) > 1 || len(r.Gates) > 0) {
		limits = append(limits,
			"The result holds for the hosts and requests that were used, and assumes that noise is roughly symmetric.")
	}
	return limits
}

// lines gives each finding as a sentence. What holds in several places or of several arms is said once.
func (r result) lines(findings []document.Finding) []string {
	var placed []document.Finding
	for _, f := range r.onceForAllArms(onceForEachSlowdown(findings)) {
		placed = append(placed, r.placed(f))
	}
	return r.sentences(document.Lines(placed))
}

// placed leaves out a place that goes without saying, and gives a launch its arm.
func (r result) placed(f document.Finding) document.Finding {
	f.Detail.LogTail = ""
	if r.inLane(f.Lane) == "" {
		f.Lane = ""
	}
	if experiment.IsBuild(f.Detail.Incarnation) {
		// Its message says whose build it is.
		f.Detail.Incarnation = ""
		f.Detail.Block = 0
	}
	f.Detail.Incarnation = r.launchName(f.Detail.Incarnation)
	return f
}

// launchName reads like "2-b (arm patched)".
func (r result) launchName(launch string) string {
	if arm := r.Arms[experiment.LetterOfLaunch(launch)]; arm != nil {
		return fmt.Sprintf("%s (arm %s)", launch, arm.Name)
	}
	return launch
}

// onceForAllArms drops the arm's name from a note that every arm has, which makes it one note.
func (r result) onceForAllArms(findings []document.Finding) []document.Finding {
	type note struct{ lane, message string }
	noteOf := func(f document.Finding) note {
		if arm := r.Arms[f.Arm]; arm != nil {
			return note{f.Lane, strings.TrimPrefix(f.Message, "arm "+arm.Name+": ")}
		}
		return note{}
	}
	arms := map[note]map[string]bool{}
	for _, f := range findings {
		if arms[noteOf(f)] == nil {
			arms[noteOf(f)] = map[string]bool{}
		}
		arms[noteOf(f)][f.Arm] = true
	}
	findings = slices.Clone(findings)
	for i, f := range findings {
		if n := noteOf(f); n.message != "" && len(arms[n]) == len(r.Arms) {
			findings[i].Message = n.message
		}
	}
	return findings
}

func caveatSection(caveats []string) *page.Section {
	return &page.Section{ID: "doubts", Title: page.CaveatsHeading, List: caveats}
}
