package report

import (
	"cmp"
	"fmt"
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
	// Key, if set, goes under the headline. The short form goes on with Opening, and folds Details.
	Key              *page.Table
	Opening, Details []*page.Table
	Caveats          []string
	Next             []page.Step
	// Shown picks the findings that a table covers, and no list need repeat.
	Shown func(document.Finding) bool
}

// studyResult adds wording to a study's document.
type studyResult struct {
	*document.Study
	studyWording
	// listed is how many rows of a long table the format has room for.
	listed int
	form   form
	// experimentPages is the path under which each experiment has a page, if they do.
	experimentPages string
}

// A report opens with rowsInOpening of a long table. A terminal or a pull request shows rowsInBrief in all.
const rowsInOpening, rowsInBrief = 5, 15

// OfStudy is the report of a study, or of a history.
func OfStudy(d *document.Study) Report { return OfServedStudy(d, "") }

// OfServedStudy is OfStudy for a site on which an experiment's page is at a path followed by its id.
func OfServedStudy(d *document.Study, experimentPages string) Report {
	return Report{writeJSON: asJSON(d), build: func(f form) *page.Page { return studyPage(d, f, experimentPages) }}
}

func studyPage(d *document.Study, f form, experimentPages string) *page.Page {
	r := studyResult{Study: d, listed: rowsInBrief, form: f, experimentPages: experimentPages}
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
	for _, t := range r.Opening {
		p.Tables = append(p.Tables, page.Filled(firstRows(t))...)
	}
	for _, t := range r.keyAndOpening() {
		p.Details.Tables = append(p.Details.Tables, page.Filled(laterRows(t))...)
	}
	p.Details.Tables = append(p.Details.Tables, page.Filled(r.Details...)...)
	p.Tests = []page.Test{verdictTest(p, d.Kind, d.Finished())}
	return p
}

func (r studyResult) opening() *page.Page {
	words := result{cmp.Or(r.Confirmation, &document.Document{})}
	p := &page.Page{
		ID: r.ID, Title: r.Name, Verdict: string(r.Verdict), Decision: r.decision(),
		Headline: words.sentence(r.headline()), Cause: r.Cause, Basis: r.basis(), Paste: r.Paste, Next: r.advice(),
		Quotes: r.quotes(),
	}
	why, caveats := sortFindings(r.Findings, r.Shown)
	p.Why, p.Caveats = words.sentences(why), words.sentences(slices.Concat(r.Caveats, caveats))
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
		if r.Bisection != nil {
			// The limit is the search's own, and not one that the plan set.
			effects = withoutColumn(effects, "limit")
		}
		p.KeyTables = page.Filled(effects)
	}
	if r.State == "running" {
		isRunning := func(step document.StudyStep) bool { return step.State != document.StateFinished }
		p.KeyTables = append(page.Filled(firstRows(r.stepTable("Running now", isRunning))), p.KeyTables...)
	}
	if r.Key != nil {
		p.KeyTables = append(p.KeyTables, page.Filled(firstRows(r.Key))...)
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
	isAny := func(document.StudyStep) bool { return true }
	steps := &page.Section{ID: "steps", Title: "Steps", Tables: page.Filled(r.stepTable("Steps", isAny))}
	paste := &page.Section{ID: "paste", Title: r.Paste.Title, Paste: r.Paste.Text}
	results := &page.Section{ID: "results", Title: "Results", Bars: r.Bars, Charts: r.Charts}
	if r.Key != nil {
		results.Tables = page.Filled(laterRows(r.Key))
	}
	results.Tables = slices.Concat(results.Tables, page.Filled(r.Opening...), page.Filled(r.Details...))
	switch {
	case r.Confirmation != nil:
		p.Simulated = r.Confirmation.Simulated
		steps.Folded = true
		p.AddSections(r.confirmationSection(), paste, result{r.Confirmation}.diagnosisSection(), results, steps)
	case r.Finished():
		p.AddSections(paste, results, steps)
	default:
		p.AddSections(steps, paste, results)
	}
}

func (r studyResult) confirmationSection() *page.Section {
	confirmation := result{r.Confirmation}
	s := confirmation.effectSection(gravestFirst(confirmation.judgements()))
	s.Title = "Confirmation"
	s.Lead = "The answer rests on this fresh experiment alone, and not on the search. " + s.Lead
	s.Note += notesOn(confirmation.judgements())
	isIt := func(step document.StudyStep) bool { return step.Experiment == r.Confirmation.ID }
	s.Tables = page.Filled(r.stepTable("", isIt))
	return s
}

func (r studyResult) keyAndOpening() []*page.Table {
	if r.Key == nil {
		return r.Opening
	}
	return append([]*page.Table{r.Key}, r.Opening...)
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

// mendFault says what to do about an invalid study. Its logs are those of a given step where none is to blame.
func (r studyResult) mendFault(remedy, otherwise string) page.Step {
	fault, logs := r.Findings[0], []string{"logs", cmp.Or(r.FailedIn, otherwise)}
	if fault.Code == finding.LaunchFailed && !hasLog(fault) {
		return page.Step{Purpose: remedy}
	}
	if launch := fault.Detail.LogName(); launch != "" && r.FailedIn != "" {
		logs = append(logs, launch)
	}
	return page.Step{Purpose: "read the logs, " + remedy, Command: r.command(logs...)}
}

// advice lists what to do about the result, the best step first.
func (r studyResult) advice() []page.Step {
	steps := slices.Clone(r.Next)
	switch {
	case r.State == "running":
		return []page.Step{{Purpose: "follow it to its end", Command: r.command("watch", r.ID)}}
	case !r.Finished():
		return []page.Step{{Purpose: "run the remaining steps", Command: r.command("resume", r.ID)}}
	case r.Confirmation != nil && (r.Tuning == nil || r.Winner == nil):
		steps = append(steps,
			page.Step{Purpose: "read the confirmation in full", Command: r.command("report", r.Confirmation.ID)})
	}
	return steps
}
