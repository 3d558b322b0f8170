package document

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/text"
)

// maxPlaces is how many lanes or launches a warning names.
const maxPlaces = 6

// Finding is something that bears on the result. Lane and Arm, a letter, are empty where it is about all of them.
type Finding struct {
	Code    finding.Code   `json:"code"`
	Effect  finding.Effect `json:"effect"`
	Lane    string         `json:"lane"`
	Arm     string         `json:"arm"`
	Message string         `json:"message"`
	Detail  Detail         `json:"detail"`
}

// Detail holds what a finding's message says, for programs.
type Detail struct {
	Metric      string `json:"metric,omitempty"`
	Incarnation string `json:"incarnation,omitempty"`
	Block       uint32 `json:"block,omitempty"`
	// Size is how much worse a guard is, or how large a bias may be: in percent, or points of a share.
	Size    float64 `json:"size,omitempty"`
	LogTail string  `json:"log_tail,omitempty"`
	Process string  `json:"process,omitempty"`
	// Question is set for a finding of one of the checks, and Regressed for a guard that is wholly beyond its limit.
	Question  finding.Question `json:"question,omitempty"`
	Regressed bool             `json:"regressed,omitempty"`
	// Accepted is set where the plan's accept made the finding a note.
	Accepted bool `json:"accepted,omitempty"`
}

// place says where a finding holds, such as in the lane chat.
func (f Finding) place() (kind, name string) {
	switch {
	case f.Lane != "":
		return "lane", f.Lane
	case f.Detail.Incarnation != "":
		return "launch", f.Detail.Incarnation
	case f.Detail.Block > 0:
		return "block", fmt.Sprint(f.Detail.Block)
	}
	return "", ""
}

func (f Finding) text() string {
	switch {
	case f.Detail.Accepted:
		return f.Message + " (the plan accepts " + string(f.Code) + ")"
	case f.Detail.LogTail != "":
		return f.Message + "; its output ends:\n" + f.Detail.LogTail
	}
	return f.Message
}

// Line is the finding with its place.
func (f Finding) Line() string {
	kind, name := f.place()
	if name == "" {
		return f.text()
	}
	return kind + " " + name + ": " + f.text()
}

// IsRegression reports whether the finding is of a gate or a guard that regressed.
func (f Finding) IsRegression() bool {
	return f.Code == finding.GateRegressed || f.Detail.Regressed && !f.Detail.Accepted
}

// IsOfGate reports whether the finding only restates a gate's verdict.
func (f Finding) IsOfGate() bool {
	return f.Code == finding.GateRegressed || f.Code == finding.GateUndecided || f.Code == finding.GateWarning
}

// IsReason reports whether a finding is a reason for the verdict. The others are warnings.
func (d *Document) IsReason(f Finding) bool {
	switch {
	case f.Code == finding.Unfinished:
		return true
	case d.Verdict == Invalid:
		return f.Effect == finding.Invalid
	case d.Verdict == Regress:
		return f.IsRegression()
	}
	return d.Verdict == Inconclusive && f.Effect == finding.NoPass
}

// SetFindings keeps the findings, gravest first, and makes the reasons and warnings from them. It needs the verdict.
func (d *Document) SetFindings(findings []Finding) {
	d.Findings = append([]Finding{}, findings...)
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return gravity(b) - gravity(a) })
	d.Reasons = []string{}
	var warnings []Finding
	for _, f := range d.Findings {
		switch {
		case !d.IsReason(f):
			warnings = append(warnings, f)
		case !slices.Contains(d.Reasons, f.Line()):
			d.Reasons = append(d.Reasons, f.Line())
		}
	}
	d.Warnings = Lines(warnings)
}

func gravity(f Finding) int {
	if f.Code == finding.Unfinished {
		return finding.Invalid.Rank() + 1
	}
	return f.Effect.Rank()
}

// Lines says each thing once, with the places where it holds.
func Lines(findings []Finding) []string {
	type saying struct{ kind, text string }
	var order []saying
	places := map[saying][]string{}
	for _, f := range findings {
		kind, name := f.place()
		said := saying{kind: kind, text: f.text()}
		if _, seen := places[said]; !seen {
			order = append(order, said)
		}
		if !slices.Contains(places[said], name) {
			places[said] = append(places[said], name)
		}
	}
	lines := []string{}
	for _, said := range order {
		lines = append(lines, placesPrefix(said.kind, places[said])+said.text)
	}
	return lines
}

func placesPrefix(kind string, names []string) string {
	if kind == "" {
		return ""
	}
	_, kind, _ = strings.Cut(text.Count(len(names), kind), " ")
	if len(names) > maxPlaces {
		more := fmt.Sprintf("%d more", len(names)-maxPlaces+1)
		names = append(slices.Clone(names[:maxPlaces-1]), more)
	}
	return kind + " " + strings.Join(names, ", ") + ": "
}

// MarkGatesChosenAfterwards says that the gates were picked with the data in view, which voids their error guarantee.
func (d *Document) MarkGatesChosenAfterwards() {
	d.GatesChosenAfterwards = true
	// An extension would be judged by the experiment's own gates.
	d.Extend = nil
	d.Routes = slices.DeleteFunc(d.Routes, func(route Route) bool { return route.Way == MoreBlocks })
	d.RecommendCandidate = false
	d.Recommended = []string{}
	for letter, candidate := range d.Candidates {
		d.Candidates[letter] = Candidate{Verdict: candidate.Verdict}
	}
	afterwards := Finding{
		Code:    finding.GatesChosenAfterwards,
		Effect:  finding.NoRecommendation,
		Message: "the gates were chosen afterwards, with the data in view; confirm them with a new experiment",
	}
	d.SetFindings(append([]Finding{afterwards}, d.Findings...))
}
