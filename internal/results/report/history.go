package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// Only so many series get a table of their points, or pictures. Those with a change come first.
	seriesTabled, seriesCharted = 3, 12
	minuteLayout                = "2006-01-02 15:04"
)

// timeline words a history, or the study that tested some of its suspects.
type timeline struct{ studyResult }

func wordHistory(r studyResult) studyWording {
	t := timeline{r}
	if t.History == nil {
		return studyWording{}
	}
	w := studyWording{
		Answer: t.answer(), IfInvalid: t.answer(), Decision: t.decision(), BasisLine: t.basis(),
		Cause: t.cause(), Tables: []*page.Table{t.changeTable(), t.causeTable(), t.seriesTable()},
	}
	for i, s := range t.featured() {
		if i < seriesTabled {
			w.Tables = append(w.Tables, t.pointTable(s))
		}
		w.Charts = append(w.Charts, t.charts(s)...)
	}
	w.Tables = append(w.Tables, t.omissionTable())
	t.advise(&w)
	return w
}

// broken lists the runs that no sound one has followed, each by its first omission, oldest first.
func (t timeline) broken() []document.Omission {
	open := slices.DeleteFunc(slices.Clone(t.Omitted), func(o document.Omission) bool { return !o.Open })
	return slices.CompactFunc(open, func(a, b document.Omission) bool { return a.Experiment == b.Experiment })
}

// open lists the changes that decide the exit code: regressions first, and then the newest.
func (t timeline) open(status document.ChangeStatus) []document.Change {
	changes := slices.DeleteFunc(slices.Clone(t.Changes), func(c document.Change) bool {
		return !c.Open || c.Status != status
	})
	slices.SortStableFunc(changes, func(a, b document.Change) int {
		// "worse" sorts after "better".
		return cmp.Or(cmp.Compare(b.Direction, a.Direction), b.Submitted.Compare(a.Submitted))
	})
	return changes
}

func (t timeline) decision() string {
	switch {
	case len(t.open(document.Confirmed)) > 0:
		return "A regression is confirmed"
	case t.Verdict == document.Invalid:
		return "The latest runs are broken"
	case len(t.open(document.Suspect)) > 0:
		return "A change is suspected"
	case len(t.broken()) > 0:
		return "The latest runs gave no figure"
	case t.Verdict == document.None:
		return "Too few runs to tell"
	case t.Verdict == document.Pass:
		return "No open regression"
	}
	return ""
}

// answer says all that decides the exit code, gravest first.
func (t timeline) answer() string {
	var parts []string
	confirmed, suspects := t.open(document.Confirmed), t.open(document.Suspect)
	if len(confirmed) > 0 {
		parts = append(parts, "confirmed regression: "+t.describe(confirmed[0])+andMore(len(confirmed)-1))
	}
	if broken := t.broken(); len(broken) > 0 {
		last := broken[len(broken)-1]
		parts = append(parts, fmt.Sprintf("the latest %s gave no figure; of %s, %s",
			text.Count(len(broken), "run"), mentioned(last.Mention), text.Clip(last.Reason, 300)))
	}
	if len(confirmed) == 0 && len(suspects) > 0 {
		parts = append(parts, "suspect, not confirmed: "+t.describe(suspects[0])+andMore(len(suspects)-1))
	}
	if len(parts) == 0 {
		return t.quietAnswer()
	}
	return strings.Join(parts, "; ")
}

func (t timeline) quietAnswer() string {
	answer := "the latest runs show no sign of a change"
	if t.Verdict == document.None {
		answer = "there are too few comparable runs to look for changes"
	}
	if len(t.Changes) > 0 {
		last := t.lastChange()
		status := string(last.Status)
		if last.Status == document.Suspect {
			status = "never tested"
		}
		answer = "no open regression or suspect; the last change was " + status + ": " + t.describe(last)
		if last.Status == document.Dismissed && last.Test != nil {
			answer += ", where a fresh experiment found " + figure.InWords(last.Test.Interval)
		}
	}
	if hasFinding(t.Findings, finding.NoPoint) {
		answer += "; but the newest experiment is missing"
	}
	if hasFinding(t.Findings, finding.FigureNotFound) {
		answer += "; but the newest figure was not found in full, which can hide a change"
	}
	return answer
}

func (t timeline) lastChange() document.Change {
	return slices.MaxFunc(t.Changes, func(a, b document.Change) int { return a.Submitted.Compare(b.Submitted) })
}

// cause is that of the change which the answer describes, if it was confirmed.
func (t timeline) cause() string {
	if confirmed := t.open(document.Confirmed); len(confirmed) > 0 {
		return causeOfStep(confirmed[0])
	}
	if len(t.Changes) == 0 || len(t.broken())+len(t.open(document.Suspect)) > 0 {
		return ""
	}
	return causeOfStep(t.lastChange())
}

func causeOfStep(c document.Change) string {
	if !c.Confirmed || c.Test == nil {
		return ""
	}
	return causeLine(subject{lane: c.Lane, metric: c.Metric, change: c.Direction}, c.Test.Explanation)
}

func andMore(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf(", and %d more", others)
}

func (t timeline) describe(c document.Change) string {
	size := figure.Change(c.Percent, document.UnitPercent)
	if c.Confirmed && c.Test != nil {
		size = figure.InWords(c.Test.Interval)
	}
	if c.Direction != "" {
		size += ", " + c.Direction + ","
	}
	return fmt.Sprintf("%s %s in %s, from run %s", metric.Label(c.Metric), size, t.place(t.SeriesOf(c)), mentioned(c.Mention))
}

// place names a series among the others of its history.
func (t timeline) place(s document.Series) string {
	place := "lane " + s.Lane
	if s.Arm != "" {
		place += " of " + s.Arm
	}
	if s.GPUModel != "" {
		place += " on " + s.GPUModel
	}
	return place
}

func mentioned(m document.Mention) string {
	if len(m.Labels) == 0 {
		return m.Experiment
	}
	return m.Experiment + " (" + spellLabels(m.Labels) + ")"
}

func spellLabels(labels map[string]string) string {
	return text.Clip(strings.Join(text.Assignments(labels), " "), 80)
}

func (t timeline) basis() string {
	points := 0
	for _, s := range t.Series {
		points += s.Count
	}
	basis := fmt.Sprintf("History of %s: %s in %d series", t.Name, text.Count(points, "point"), len(t.Series))
	if t.ID != "" {
		basis += fmt.Sprintf("; %s to test suspects (%s)", text.Count(t.Launches, "launch"), t.ID)
	}
	return basis + "."
}

// confirmCommand repeats the history's query, without which it would test other suspects, or none.
func (t timeline) confirmCommand() string {
	var flags []string
	for _, label := range text.Assignments(t.Query.Labels) {
		flags = append(flags, "--label", label)
	}
	if t.Query.Lane != "" {
		flags = append(flags, "--lane", t.Query.Lane)
	}
	if t.Query.Metric != "" {
		flags = append(flags, "--metric", t.Query.Metric)
	}
	flags = append(flags, "--confirm")
	if strings.HasPrefix(t.Name, "-") {
		return t.command(slices.Concat([]string{"history"}, flags)...) + " -- " + text.ShellWords(t.Name)
	}
	return t.command(slices.Concat([]string{"history", t.Name}, flags)...)
}

// advise sets the command to paste, and what else to do.
func (t timeline) advise(w *studyWording) {
	add := func(purpose, command string) { w.Next = append(w.Next, page.Step{Purpose: purpose, Command: command}) }
	if broken := t.broken(); len(broken) > 0 {
		add("read what went wrong", t.command("report", broken[len(broken)-1].Experiment))
	}
	if confirmed := t.open(document.Confirmed); len(confirmed) > 0 {
		w.Paste = page.Verbatim{Title: "To find the cause", Text: confirmed[0].Bisect}
		add(whereTheCauseLies(confirmed[0]), "")
	}
	suspects := t.open(document.Suspect)
	switch {
	case len(suspects) == 0 || hasFinding(t.Findings, finding.Untestable):
	case suspects[0].Test != nil:
		add("read why the test did not decide", t.command("report", suspects[0].Test.Experiment))
	case w.Paste.Text != "":
		add("test the suspects too", t.confirmCommand())
	default:
		w.Paste = page.Verbatim{Title: "To test the suspects", Text: t.confirmCommand()}
		add(fmt.Sprintf("confirm the suspect, which runs the candidate of %s against that of %s",
			mentioned(suspects[0].Later.Mention), mentioned(suspects[0].Earlier.Mention)), "")
	}
}

func whereTheCauseLies(c document.Change) string {
	where := "the cause lies after " + mentioned(c.Earlier.Mention) + " and up to " + mentioned(c.Later.Mention)
	if c.Bisect == "" {
		return where + ". To bisect that range, the plan must name the candidate's version in one variable"
	}
	return where + ". With --repo, --good and --bad, bisect searches every commit between; " +
		"with --value, only those named"
}
