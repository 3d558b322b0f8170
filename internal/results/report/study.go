package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// studyWordings holds what each kind of study says of itself.
var studyWordings = map[string]func(studyResult) studyWording{
	"bisect":  wordBisection,
	"history": wordHistory,
	"tune":    wordTuning,
}

// studyWording is the part of a report that is particular to a kind. Every format is made from it.
type studyWording struct {
	// Answer is the headline of a study that has finished, and is not invalid.
	Answer string
	// IfInvalid, if set, is that of one that is.
	IfInvalid string
	// BasisLine, if set, says what the result rests on in place of its launches and steps.
	BasisLine string
	// Decision, if set, says it in a few words at the top of a page.
	Decision string
	// Paste is text to copy. No format wraps it.
	PasteTitle, Paste string
	// Only HTML has the pictures, so the tables must stand without them.
	Bars   []*barChart
	Charts []*chart
	Tables []*Table
	Next   []string
	// Shown picks the findings that a table covers, and no list need repeat.
	Shown func(document.Finding) bool
}

// barChart is a bar for each of some names.
type barChart struct {
	Title, Note string
	Bars        []namedBar
}

type namedBar struct {
	Name, Figure, Tone string
	// Percent is of the full width.
	Percent float64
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

func newStudyResult(d *document.Study, listed int) studyResult {
	r := studyResult{Study: d, listed: listed}
	if word := studyWordings[d.Kind]; word != nil {
		r.studyWording = word(r)
	} else {
		r.Answer = d.Outcome + "; this build cannot show more of a " + d.Kind + " study than its JSON"
	}
	return r
}

func (r studyResult) has(code finding.Code) bool {
	return slices.ContainsFunc(r.Findings, func(f document.Finding) bool { return f.Code == code })
}

// cut keeps the rows that the format has room for.
func (r studyResult) cut(t *Table) *Table {
	if len(t.Rows) > r.listed {
		t.Note = fmt.Sprintf("The first %d of %d; the JSON report has all. %s", r.listed, len(t.Rows), t.Note)
		t.Rows = t.Rows[:r.listed]
	}
	return t.tidy()
}

// Headline is the result in one sentence.
func (r studyResult) Headline() string {
	switch {
	case !r.Finished():
		return "no answer yet: " + r.Findings[0].Message
	case r.Verdict == document.Invalid:
		return cmp.Or(r.IfInvalid, "invalid, so no answer: "+text.Clip(r.Findings[0].Message, 300))
	}
	return r.Answer
}

// Basis says what the result rests on.
func (r studyResult) Basis() string {
	if r.BasisLine != "" {
		return r.BasisLine
	}
	basis := fmt.Sprintf("%s %s (%s): %s in %s", r.Kind, r.Name, r.ID,
		text.Count(r.Launches, "launch"), text.Count(len(r.Steps), "step"))
	if r.GPUModel != "" {
		basis += ", on " + r.GPUModel
	}
	return basis + "."
}

// Causes lists what stands in the way of an answer.
func (r studyResult) Causes() []string {
	return r.lines(func(f document.Finding) bool { return f.Effect != finding.Note && f.Code != finding.Unfinished })
}

// Doubts lists what to distrust.
func (r studyResult) Doubts() []string {
	return r.lines(func(f document.Finding) bool { return f.Effect == finding.Note })
}

func (r studyResult) lines(wanted func(document.Finding) bool) []string {
	return document.Lines(slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return !wanted(f) || r.Shown != nil && r.Shown(f)
	}))
}

// command spells one that reaches the same controller or data folder as the reader's did.
func (r studyResult) command(args ...string) string {
	return text.ShellWords(slices.Concat([]string{"orchestrator"}, args, r.Connection)...)
}

// logsOfFault is the command that shows why the study is invalid, with a step for where none is to blame.
func (r studyResult) logsOfFault(otherwise string) string {
	if launch := r.Findings[0].Detail.Incarnation; launch != "" && r.FailedIn != "" {
		return r.command("logs", r.FailedIn, launch)
	}
	return r.command("logs", cmp.Or(r.FailedIn, otherwise))
}

// Advice lists what to do about the result.
func (r studyResult) Advice() []string {
	switch {
	case r.State == "running":
		return []string{"follow it: " + r.nextCommand()}
	case !r.Finished():
		return []string{"run the remaining steps: " + r.nextCommand()}
	case r.Confirmation != nil:
		return append(slices.Clone(r.Next), "the confirmation in full: "+r.nextCommand())
	}
	return r.Next
}

// AllTables begins with the confirmation, which is all that the study claims.
func (r studyResult) AllTables() []*Table {
	if r.Confirmation == nil {
		return filled(slices.Clone(r.Tables)...)
	}
	effects := result{r.Confirmation}.effects()
	effects.Title = "Confirmation"
	return filled(slices.Concat([]*Table{effects}, r.Tables)...)
}

// StepTable lists the study's experiments.
func (r studyResult) StepTable() *Table {
	t := newTable("Steps", "experiment", "step", "state", "launches")
	for _, step := range r.Steps {
		t.add(step.Experiment, step.Title, step.State, fmt.Sprint(step.Launches))
	}
	return t.tidy()
}

// StudyText writes a study's result for a terminal.
func StudyText(to io.Writer, d *document.Study) error {
	return newStudyResult(d, rowsInBrief).writeText(to)
}

func (r studyResult) writeText(to io.Writer) error {
	t := NewTerminal(to)
	t.wrapped(t.style(tone(string(r.Verdict))).Bold(true), "", r.Headline())
	t.Say(r.Basis())
	if r.Paste != "" {
		t.heading(r.PasteTitle)
		t.lines = append(t.lines, text.Lines(r.Paste))
	}
	t.List("Why", r.Causes())
	for _, content := range r.AllTables() {
		t.Table(content)
	}
	t.List("What to distrust", r.Doubts())
	t.List("What to do next", r.Advice())
	return t.Flush()
}

// StudyMarkdown writes a study's result for a pull request.
func StudyMarkdown(to io.Writer, d *document.Study) error {
	return newStudyResult(d, rowsInBrief).writeMarkdown(to)
}

func (r studyResult) writeMarkdown(to io.Writer) error {
	out := &strings.Builder{}
	fmt.Fprintf(out, "**%s**\n\n%s\n", literal(r.Headline()), literal(r.Basis()))
	if r.Paste != "" {
		fmt.Fprintf(out, "\n#### %s\n\n", literal(r.PasteTitle))
		for line := range strings.Lines(text.Lines(r.Paste) + "\n") {
			out.WriteString("    " + line)
		}
	}
	markdownList(out, "Why", r.Causes())
	for _, t := range r.AllTables() {
		markdownTable(out, t)
	}
	markdownList(out, "What to distrust", r.Doubts())
	markdownList(out, "What to do next", r.Advice())
	_, err := io.WriteString(to, out.String())
	return err
}
