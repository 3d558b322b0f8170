package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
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
		Answer: t.answer(), BasisLine: t.basis(), Tables: []*Table{t.changeTable(), t.seriesTable()}, Next: t.next(),
	}
	w.Decision = t.decision()
	for i, s := range t.featured() {
		if i < seriesTabled {
			w.Tables = append(w.Tables, t.pointTable(s))
		}
		w.Charts = append(w.Charts, t.charts(s)...)
	}
	w.Tables = append(w.Tables, t.omissionTable())
	if open := t.open(document.Confirmed); len(open) > 0 && open[0].Bisect != "" {
		w.PasteTitle = "To find the cause"
		w.Paste = open[0].Bisect
	}
	return w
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
	case len(t.open(document.Suspect)) > 0:
		return "A change is suspected"
	case t.Verdict == document.None:
		return "Too few runs to tell"
	case t.Verdict == document.Pass:
		return "No open regression"
	}
	return ""
}

func (t timeline) answer() string {
	if confirmed := t.open(document.Confirmed); len(confirmed) > 0 {
		return "confirmed regression: " + t.describe(confirmed[0]) + andMore(len(confirmed)-1)
	}
	if suspects := t.open(document.Suspect); len(suspects) > 0 {
		return "suspect, not confirmed: " + t.describe(suspects[0]) + andMore(len(suspects)-1)
	}
	answer := "no suspect in the latest points"
	if t.Verdict == document.None {
		answer = "too few like points to scan for changes"
	}
	if len(t.Changes) > 0 {
		last := slices.MaxFunc(t.Changes, func(a, b document.Change) int { return a.Submitted.Compare(b.Submitted) })
		answer = "no open regression or suspect; the last change was " + string(last.Status) + ": " + t.describe(last)
		if last.Status == document.Dismissed && last.Test != nil {
			answer += ", where a fresh experiment found " + estimate(last.Test.Interval)
		}
	}
	if slices.ContainsFunc(t.Findings, func(f document.Finding) bool { return f.Code == finding.NoPoint }) {
		answer += "; but the newest experiment is missing"
	}
	return answer
}

func andMore(others int) string {
	if others == 0 {
		return ""
	}
	return fmt.Sprintf(", and %d more", others)
}

func (t timeline) describe(c document.Change) string {
	size := change(c.Percent, document.UnitPercent)
	if c.Confirmed && c.Test != nil {
		size = estimate(c.Test.Interval)
	}
	if c.Direction != "" {
		size += ", " + c.Direction + ","
	}
	return fmt.Sprintf("%s %s in %s at %s", c.Metric, size, t.place(t.SeriesOf(c)), mentioned(c.Mention))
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
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return text.Clip(strings.Join(pairs, " "), 80)
}

func (t timeline) basis() string {
	points := 0
	for _, s := range t.Series {
		points += s.Count
	}
	basis := fmt.Sprintf("history %s: %s in %d series", t.Name, text.Count(points, "point"), len(t.Series))
	if t.ID != "" {
		basis += fmt.Sprintf("; %s to test suspects (%s)", text.Count(t.Launches, "launch"), t.ID)
	}
	return basis + "."
}

func (t timeline) next() (next []string) {
	suspects := t.open(document.Suspect)
	untestable := slices.ContainsFunc(t.Findings, func(f document.Finding) bool { return f.Code == finding.Untestable })
	switch {
	case len(suspects) == 0 || untestable:
	case suspects[0].Test != nil:
		next = append(next, "read why the test did not decide: orchestrator report "+suspects[0].Test.Experiment)
	default:
		next = append(next, fmt.Sprintf("add --confirm to orchestrator history %s, which runs %s against %s afresh",
			shellquote.Join(t.Name), mentioned(suspects[0].Later.Mention), mentioned(suspects[0].Earlier.Mention)))
	}
	if confirmed := t.open(document.Confirmed); len(confirmed) > 0 {
		c := confirmed[0]
		next = append(next, fmt.Sprintf("the cause lies after %s and up to %s. bisect searches that range with the "+
			"plan's first arm and first gate, which must be on %s in lane %s. Fill in its capitals, or give it "+
			"--values for what is not in git",
			mentioned(c.Earlier.Mention), mentioned(c.Later.Mention), c.Metric, c.Lane))
	}
	return next
}

func (t timeline) changeTable() *Table {
	table := newTable("Changes", "at", "labels", "series", "scan", "fresh test", "status", verdictColumn, "note")
	changes := slices.Clone(t.Changes)
	slices.SortStableFunc(changes, func(a, b document.Change) int { return b.Submitted.Compare(a.Submitted) })
	for _, c := range changes {
		tested, verdict, note := "", "", ""
		if c.Test != nil {
			tested = estimate(c.Test.Interval)
			note = c.Test.Reason
		}
		if c.Confirmed {
			verdict = c.Direction
		}
		table.add(c.Experiment, spellLabels(c.Labels), t.shortName(t.SeriesOf(c)),
			change(c.ScanPercent, document.UnitPercent), tested, string(c.Status), verdict, note)
	}
	table.Note = "The scan places a change at the first experiment after the step. Only a fresh test confirms it."
	return t.cut(table)
}

func (t timeline) shortName(s document.Series) string { return strings.TrimPrefix(t.place(s), "lane ") }

func (t timeline) seriesTable() *Table {
	table := newTable("Series", "series", "metric", "baseline", "points", "scanned", "latest", "")
	if len(t.Series) == 1 {
		return table
	}
	for _, s := range t.Series[:min(len(t.Series), t.listed)] {
		scanned := fmt.Sprint(s.Scanned)
		if s.Ended {
			scanned = "ended"
		}
		points := t.PointsOf(s.ID)
		latest := ""
		if len(points) > 0 {
			latest = pointFigure(s, points[len(points)-1])
		}
		table.add(t.shortName(s), s.Metric, s.Baseline, fmt.Sprint(s.Count), scanned, latest, sparkline(s, points))
	}
	if len(t.Series) > t.listed {
		table.Note = fmt.Sprintf("The first %d of %d; the JSON report has all.", t.listed, len(t.Series))
	}
	return table.tidy()
}

// plotted is a point's change in percent, or with one arm its own figure.
func plotted(s document.Series, p document.Point) document.Number {
	if s.Baseline == "" {
		return p.CandidateValue
	}
	return p.Percent
}

func unitOf(s document.Series) string {
	if m := metric.Find(s.Metric); m != nil {
		return m.Unit
	}
	return ""
}

func pointFigure(s document.Series, p document.Point) string {
	if s.Baseline == "" {
		return quantity(p.CandidateValue, unitOf(s))
	}
	return change(p.Percent, document.UnitPercent)
}

// heights places each point between the lowest and the highest, from 0 to 1.
func heights(s document.Series, points []document.Point) (shares []float64) {
	for _, p := range points {
		shares = append(shares, float64(plotted(s, p)))
	}
	if len(shares) == 0 {
		return nil
	}
	low, high := slices.Min(shares), slices.Max(shares)
	for i, value := range shares {
		shares[i] = 0
		if high > low {
			shares[i] = (value - low) / (high - low)
		}
	}
	return shares
}

func sparkline(s document.Series, points []document.Point) string {
	const longest = 20
	levels := []rune("▁▂▃▄▅▆▇█")
	var line []rune
	for _, share := range heights(s, points[max(0, len(points)-longest):]) {
		line = append(line, levels[int(share*float64(len(levels)-1))])
	}
	return string(line)
}

// featured lists the series to show in full: those with an open change, and then the others that go on.
func (t timeline) featured() []document.Series {
	hasOpen := map[string]bool{}
	for _, c := range t.Changes {
		hasOpen[c.Series] = hasOpen[c.Series] || c.Open
	}
	var first, rest []document.Series
	for i, s := range t.Series {
		switch {
		case hasOpen[s.ID]:
			first = append(first, s)
		case i == 0 || !s.Ended && s.Count > 1:
			rest = append(rest, s)
		}
	}
	all := slices.Concat(first, rest)
	return all[:min(len(all), seriesCharted)]
}

func (t timeline) title(s document.Series) string {
	title := "Mean " + s.Metric + " in " + t.place(s)
	if s.Baseline != "" {
		title += ", against " + s.Baseline
	}
	return title
}

func (t timeline) changesIn(s document.Series) map[string]document.Change {
	changes := map[string]document.Change{}
	for _, c := range t.Changes {
		if c.Series == s.ID {
			changes[c.Experiment] = c
		}
	}
	return changes
}

func (t timeline) pointTable(s document.Series) *Table {
	table := newTable(t.title(s), "experiment", "submitted, UTC", "labels", "baseline", "figure", "change", "", "step")
	points := t.PointsOf(s.ID)
	points = points[max(0, len(points)-t.listed):]
	changes := t.changesIn(s)
	shares := heights(s, points)
	for i, p := range points {
		table.add(p.Experiment, p.Submitted.Format(minuteLayout), spellLabels(p.Labels),
			quantity(p.BaselineValue, unitOf(s)), quantity(p.CandidateValue, unitOf(s)),
			change(p.Percent, document.UnitPercent), textBar((1+11*shares[i])/12), string(changes[p.Experiment].Status))
	}
	table.Note = "Bars run from the lowest point shown to the highest."
	if len(points) < s.Count {
		table.Note = fmt.Sprintf("The newest %d of %d. %s", len(points), s.Count, table.Note)
	}
	return table.tidy()
}

func (t timeline) omissionTable() *Table {
	table := newTable("Left out", "experiment", "submitted, UTC", "labels", "lane", "why")
	for _, o := range slices.Backward(t.Omitted) {
		if len(table.Rows) == t.listed {
			table.Note = fmt.Sprintf("The newest %d; the JSON report has all.", t.listed)
			break
		}
		table.add(o.Experiment, o.Submitted.Format(minuteLayout), spellLabels(o.Labels), o.Lane, o.Reason)
	}
	return table.tidy()
}
