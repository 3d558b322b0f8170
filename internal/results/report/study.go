package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// studyWordings holds what each kind of study says of itself.
var studyWordings = map[string]func(studyResult) studyWording{
	"bisect":  wordBisection,
	"history": wordHistory,
	"tune":    wordTuning,
}

// studyWording is the part of a report that is particular to a kind.
type studyWording struct {
	// Answer is the headline of a study that has finished, and is not invalid.
	Answer string
	// Cause goes under it.
	Cause string
	// IfInvalid, if set, is that of one that is.
	IfInvalid string
	// BasisLine, if set, says what the result rests on in place of its launches and steps.
	BasisLine string
	// Decision, if set, says it in a few words at the top of a report.
	Decision string
	// Paste is text to copy. No format wraps it.
	Paste page.Verbatim
	// Only HTML has the pictures, so the tables must stand without them.
	Bars   []*chart.Bars
	Charts []*chart.Chart
	Tables []*page.Table
	Next   []page.Step
	// Shown picks the findings that a table covers, and no list need repeat.
	Shown func(document.Finding) bool
}

// textBar draws a share with characters.
func textBar(share float64) string {
	const width = 12
	return strings.Repeat("█", int(math.Round(width*max(0, min(1, share)))))
}

// studyResult adds wording to a study's document.
type studyResult struct {
	*document.Study
	studyWording
	// listed is how many rows of a long table the format has room for.
	listed int
}

// rowsInBrief is how much of a long table a terminal or a pull request shows.
const rowsInBrief = 15

// OfStudy is the report of a study, or of a history.
func OfStudy(d *document.Study) Report {
	return Report{writeJSON: asJSON(d), build: func(f form) *page.Page { return studyPage(d, f) }}
}

func studyPage(d *document.Study, f form) *page.Page {
	r := studyResult{Study: d, listed: rowsInBrief}
	if f == long {
		r.listed = page.MaxRows
	}
	if word := studyWordings[d.Kind]; word != nil {
		r.studyWording = word(r)
	} else {
		r.Answer = d.Outcome + "; this build cannot show more of a " + d.Kind + " study than its JSON"
	}
	p := r.opening()
	if f == long {
		r.addLongForm(p)
		return p
	}
	if d.Confirmation != nil {
		p.Details.Confidence = notesOn(result{d.Confirmation}.judgements())
	}
	if d.ID != "" {
		p.Details.Command = r.command("report", d.ID, "--verbose")
	}
	p.Tables = page.Filled(r.Tables...)
	p.Tests = []page.Test{verdictTest(p, d.Kind, d.Finished())}
	return p
}

func (r studyResult) opening() *page.Page {
	words := result{cmp.Or(r.Confirmation, &document.Document{})}
	p := &page.Page{
		ID: r.ID, Title: r.Name, Verdict: string(r.Verdict), Decision: r.decision(),
		Headline: words.sentence(r.headline()), Cause: r.Cause, Basis: r.basis(), Paste: r.Paste, Next: r.advice(),
	}
	why, caveats := sortFindings(r.Findings, r.Shown)
	p.Why, p.Caveats = words.sentences(why), words.sentences(caveats)
	for i, step := range p.Next {
		p.Next[i].Purpose = words.capitalised(step.Purpose)[0]
	}
	if len(p.Next) > 0 {
		p.Main = p.Next[0]
	}
	// The confirmation is all that the study claims.
	if r.Confirmation != nil {
		rows := gravestFirst(words.judgements())
		effects := words.gateTable(rows, len(rows))
		effects.Title = "Confirmation, by a fresh experiment"
		p.KeyTables = page.Filled(effects)
	}
	return p
}

func (r studyResult) badge() string { return strings.ReplaceAll(cmp.Or(r.Outcome, r.State), "_", " ") }

func (r studyResult) decision() string {
	switch {
	case !r.Finished():
		return "Not finished, so there is no answer yet"
	case r.Verdict == document.Invalid && r.IfInvalid == "":
		return "Not a valid study, so there is no answer"
	}
	return cmp.Or(r.Decision, r.Name+": "+r.badge())
}

func (r studyResult) addLongForm(p *page.Page) {
	p.Byline = byline(r.ID, figure.Time(r.Submitted), r.Submitter)
	p.Badge = r.badge()
	p.AddSections(&page.Section{ID: "paste", Title: r.Paste.Title, Paste: r.Paste.Text})
	if r.Confirmation != nil {
		confirmation := result{r.Confirmation}
		effects := confirmation.effectSection(gravestFirst(confirmation.judgements()))
		effects.Title = "Confirmation"
		effects.Lead = "The claim rests on this fresh experiment alone. " + effects.Lead
		effects.Note += notesOn(confirmation.judgements())
		p.AddSections(effects, confirmation.diagnosisSection())
		p.Simulated = confirmation.Simulated
	}
	p.AddSections(
		&page.Section{ID: "results", Title: "Results", Bars: r.Bars, Charts: r.Charts, Tables: page.Filled(r.Tables...)},
		&page.Section{ID: "steps", Title: "Steps", Tables: page.Filled(r.stepTable())},
	)
}

// cut keeps the rows that the format has room for.
func (r studyResult) cut(t *page.Table) *page.Table {
	if len(t.Rows) > r.listed {
		t.Note = fmt.Sprintf("The first %d of %d; the JSON report has all. %s", r.listed, len(t.Rows), t.Note)
		t.Rows = t.Rows[:r.listed]
	}
	return t.Tidy()
}

// headline is the result in one sentence.
func (r studyResult) headline() string {
	switch {
	case !r.Finished():
		return r.Findings[0].Message
	case r.Verdict == document.Invalid:
		return cmp.Or(r.IfInvalid, text.Clip(r.Findings[0].Message, 300))
	}
	return r.Answer
}

// basis says what the result rests on.
func (r studyResult) basis() string {
	if r.BasisLine != "" {
		return r.BasisLine
	}
	basis := fmt.Sprintf("Study %s (%s, %s): %s in %s", r.Name, r.Kind, r.ID,
		text.Count(r.Launches, "launch"), text.Count(len(r.Steps), "step"))
	if r.GPUModel != "" {
		basis += ", on " + r.GPUModel
	}
	return basis + "."
}

// sortFindings parts what stands in the way of an answer from the caveats. It leaves out those that are shown.
func sortFindings(findings []document.Finding, shown func(document.Finding) bool) (why, caveats []string) {
	var causes, notes []document.Finding
	for _, f := range findings {
		switch {
		case shown != nil && shown(f):
		case f.Effect == finding.Note:
			notes = append(notes, f)
		case f.Code != finding.Unfinished:
			causes = append(causes, f)
		}
	}
	return document.Lines(causes), document.Lines(notes)
}

func hasFinding(findings []document.Finding, code finding.Code) bool {
	return slices.ContainsFunc(findings, func(f document.Finding) bool { return f.Code == code })
}

// command spells one that reaches the same controller or data folder as the reader's did.
func (r studyResult) command(args ...string) string {
	return commandFrom(r.Origin, args...)
}

// logsOfFault is the command that shows why the study is invalid, with a step for where none is to blame.
func (r studyResult) logsOfFault(otherwise string) string {
	if launch := r.Findings[0].Detail.LogName(); launch != "" && r.FailedIn != "" {
		return r.command("logs", r.FailedIn, launch)
	}
	return r.command("logs", cmp.Or(r.FailedIn, otherwise))
}

// advice lists what to do about the result, the best step first.
func (r studyResult) advice() []page.Step {
	steps := slices.Clone(r.Next)
	switch {
	case r.State == "running":
		return []page.Step{{Purpose: "follow it to its end", Command: r.command("watch", r.ID)}}
	case !r.Finished():
		return []page.Step{{Purpose: "run the remaining steps", Command: r.command("resume", r.ID)}}
	case r.Confirmation != nil:
		steps = append(steps,
			page.Step{Purpose: "read the confirmation in full", Command: r.command("report", r.Confirmation.ID)})
	}
	return steps
}

// stepTable lists the study's experiments.
func (r studyResult) stepTable() *page.Table {
	t := newTable("Steps", page.Text("experiment", "step", "state"), page.Figures("launches"))
	for _, step := range r.Steps {
		t.Add(step.Experiment, step.Title, step.State, fmt.Sprint(step.Launches))
	}
	return t.Tidy()
}
