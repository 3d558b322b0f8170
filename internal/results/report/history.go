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
		Cause: t.cause(), Key: t.changeTable(), Next: t.next(),
		Opening: []*page.Table{t.seriesTable()}, Details: []*page.Table{t.causeTable()},
	}
	for i, s := range t.featured() {
		if i < seriesTabled {
			w.Details = append(w.Details, t.pointTable(s))
		}
		w.Charts = append(w.Charts, t.charts(s)...)
	}
	if len(t.broken()) > 1 {
		w.Opening = append(w.Opening, t.omissionTable())
	} else {
		w.Details = append(w.Details, t.omissionTable())
	}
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
		return "A change is suspected, but not confirmed"
	case len(t.broken()) > 0:
		return "The latest runs gave no figure"
	case t.Verdict == document.None:
		return "Too few runs to tell"
	case t.Verdict == document.Pass:
		return "No new regression"
	}
	return ""
}

// answer says all that decides the exit code, gravest first.
func (t timeline) answer() string {
	var parts []string
	confirmed, suspects := t.open(document.Confirmed), t.open(document.Suspect)
	if len(confirmed) > 0 {
		parts = append(parts, t.describe(confirmed[0])+". A fresh experiment confirmed it"+
			andMore(len(confirmed)-1, "other regression"))
	}
	if broken := t.broken(); len(broken) > 0 {
		parts = append(parts, describeBroken(broken))
	}
	if len(confirmed) == 0 && len(suspects) > 0 {
		parts = append(parts, t.describe(suspects[0])+". That may be noise, until a fresh experiment confirms it"+
			andMore(len(suspects)-1, "other suspected change"))
	}
	if len(parts) == 0 {
		parts = t.quietAnswer()
	}
	return strings.Join(result{&document.Document{}}.sentences(parts), " ")
}

func describeBroken(broken []document.Omission) string {
	last := broken[len(broken)-1]
	reason := strings.TrimSpace(text.Clip(last.Reason, 300))
	if len(broken) == 1 {
		return fmt.Sprintf("the latest run, %s, gave no figure: %s", mentioned(last.Mention), reason)
	}
	return fmt.Sprintf("the latest %d runs gave no figure. As for the newest, %s, %s",
		len(broken), mentioned(last.Mention), reason)
}

func (t timeline) quietAnswer() []string {
	parts := []string{"the latest runs show no sign of a change"}
	if t.Verdict == document.None {
		parts = []string{"there are too few comparable runs to look for changes"}
	}
	if len(t.Changes) > 0 {
		last := t.lastChange()
		parts = []string{"the most recent change seen: " + t.describe(last), howItWasTested(last)}
	}
	if hasFinding(t.Findings, finding.NoPoint) {
		parts = append(parts, "the newest run gave no figure")
	}
	if hasFinding(t.Findings, finding.FigureNotFound) {
		parts = append(parts, "the newest figure is only a bound, which can hide a change")
	}
	return parts
}

func howItWasTested(c document.Change) string {
	switch {
	case c.Status == document.Suspect:
		return "it was never tested"
	case c.Status == document.Confirmed:
		return "a fresh experiment confirmed it"
	case c.Test == nil:
		return "it was a false alarm"
	}
	return "it was a false alarm: a fresh experiment found " + figure.InWords(c.Test.Interval)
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

func andMore(others int, what string) string {
	if others == 0 {
		return ""
	}
	return ". The table has " + text.Count(others, what)
}

func (t timeline) describe(c document.Change) string {
	size := figure.Change(c.Percent, document.UnitPercent)
	if c.Confirmed && c.Test != nil {
		size = figure.InWords(c.Test.Interval)
	}
	verb := "changed"
	if c.Direction != "" {
		verb = "got " + c.Direction
	}
	return fmt.Sprintf("%s in %s %s from run %s onwards: %s",
		metric.Label(c.Metric), t.place(t.SeriesOf(c)), verb, mentioned(c.Mention), size)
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
	basis := fmt.Sprintf("History of %s: %s", t.Name, text.Count(points, "run"))
	if len(t.Series) > 1 {
		basis = fmt.Sprintf("History of %s: %d figures in %d series of comparable runs", t.Name, points, len(t.Series))
	}
	if t.ID != "" {
		basis += fmt.Sprintf(". Study %s tested the suspected changes, with %s", t.ID, text.Count(t.Launches, "launch"))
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

// next lists what to do, the gravest first.
func (t timeline) next() (steps []page.Step) {
	add := func(purpose, command string) { steps = append(steps, page.Step{Purpose: purpose, Command: command}) }
	if confirmed := t.open(document.Confirmed); len(confirmed) > 0 {
		add(whereTheCauseLies(confirmed[0]), confirmed[0].Bisect)
	}
	if broken := t.broken(); len(broken) > 0 {
		add("read what went wrong", t.command("report", broken[len(broken)-1].Experiment))
	}
	suspects := t.open(document.Suspect)
	switch {
	case len(suspects) == 0 || hasFinding(t.Findings, finding.Untestable):
	case suspects[0].Test != nil:
		add("read why the fresh experiment did not decide", t.command("report", suspects[0].Test.Experiment))
	default:
		add(fmt.Sprintf("test the change, by measuring the candidates of runs %s and %s against each other",
			mentioned(suspects[0].Earlier.Mention), mentioned(suspects[0].Later.Mention)), t.confirmCommand())
	}
	return steps
}

func whereTheCauseLies(c document.Change) string {
	between := "what changed between runs " + mentioned(c.Earlier.Mention) + " and " + mentioned(c.Later.Mention)
	if c.Bisect == "" {
		return "review " + between + ". To bisect that, the plan must name the candidate's version in one variable"
	}
	return "find the cause, by bisecting " + between
}
