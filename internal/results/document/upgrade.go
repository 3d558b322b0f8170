package document

import (
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/upgrade"
)

// upgrade gives an analysis that an earlier release stored the fields that are read today. It changes no verdict and
// no figure.
func (d *Document) upgrade() {
	for i := range d.Failures {
		d.Failures[i].upgrade()
	}
	// Format 1 has neither candidates nor findings.
	if d.Candidates == nil {
		d.addCandidates()
		d.addFindings()
	}
}

// upgrade names the arm that broke, which formats 1 and 4 did only for one that was dropped.
func (f *Failure) upgrade() {
	if f.Arm == "" {
		f.Arm = f.Dropped
	}
	if arm := upgrade.FailedArm(f.Incarnation, f.Message); f.Arm == "" && arm != nil {
		f.Arm = experiment.Letter(*arm)
	}
}

// addCandidates goes by the gates alone, as the verdict of format 1 did. Whatever was invalid was so for every arm.
func (d *Document) addCandidates() {
	d.Candidates = map[string]Candidate{}
	for letter := range d.Arms {
		if letter == experiment.Letter(0) && len(d.Arms) > 1 {
			continue
		}
		var verdicts []Verdict
		if d.Verdict == Invalid {
			verdicts = append(verdicts, Invalid)
		}
		for _, gate := range d.Gates {
			if gate.Candidate == letter {
				verdicts = append(verdicts, gate.Verdict)
			}
		}
		recommended := slices.Contains(d.Recommended, letter)
		d.Candidates[letter] = Candidate{Verdict: Worst(verdicts...), Recommended: recommended}
	}
}

// addFindings restates what made a result of format 1 invalid or diagnostic. Its other warnings stay sentences.
func (d *Document) addFindings() {
	d.Findings = []Finding{}
	for _, failure := range d.Failures {
		d.Findings = append(d.Findings, failure.Finding())
	}
	for _, name := range d.LaneOrder {
		if d.Lanes[name] == nil {
			continue
		}
		for _, issue := range d.Lanes[name].Issues {
			invalid := Finding{Code: codeOfIssue(issue), Effect: finding.Invalid, Lane: name, Message: issue}
			d.Findings = append(d.Findings, invalid)
		}
	}
	if d.DiagnosticOnly {
		const message = "the run is diagnostic only, and never recommends a candidate"
		diagnostic := Finding{Code: finding.DiagnosticOnly, Effect: finding.NoRecommendation, Message: message}
		d.Findings = append(d.Findings, diagnostic)
		d.Warnings = append(d.Warnings, message)
	}
}

// codeOfIssue knows each sentence that format 1 had for an invalid lane.
func codeOfIssue(issue string) finding.Code {
	switch {
	case strings.HasPrefix(issue, "of "):
		return finding.RequestsFailed
	case strings.HasPrefix(issue, "in "):
		return finding.RowsUnaccounted
	case strings.HasSuffix(issue, "ran different cases"):
		return finding.DifferentCases
	case strings.Contains(issue, "output differs"):
		return finding.OutputDiffers
	}
	return finding.WorkDiffers
}
