package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

func (t timeline) changeTable() *page.Table {
	table := newTable("Changes",
		page.Text("at", "labels", "series"), page.Figures("scan", "fresh test"), page.Text("status"), page.Verdicts(),
		page.Text("note"))
	changes := slices.Clone(t.Changes)
	slices.SortStableFunc(changes, func(a, b document.Change) int { return b.Submitted.Compare(a.Submitted) })
	for _, c := range changes {
		tested, verdict, note := "", "", ""
		if c.Test != nil {
			tested = figure.Estimate(c.Test.Interval)
			note = c.Test.Reason
		}
		if c.Confirmed {
			verdict = c.Direction
		}
		table.Add(c.Experiment, spellLabels(c.Labels), t.shortName(t.SeriesOf(c)),
			figure.Change(c.ScanPercent, document.UnitPercent), tested, string(c.Status), verdict, note)
	}
	table.Note = "The scan places a change at the first experiment after the step. Only a fresh test confirms it."
	return t.cut(table)
}

// causeTable has those that are not under the headline.
func (t timeline) causeTable() *page.Table {
	table := newTable("Causes of confirmed changes", page.Text("at", "series", "cause"))
	shown := t.cause()
	for _, c := range slices.Backward(t.Changes) {
		if cause := causeOfStep(c); cause != "" && cause != shown {
			table.Add(c.Experiment, t.shortName(t.SeriesOf(c)), cause)
		}
	}
	return t.cut(table)
}

func (t timeline) shortName(s document.Series) string { return strings.TrimPrefix(t.place(s), "lane ") }

func (t timeline) seriesTable() *page.Table {
	table := newTable("Series",
		page.Text("series", "metric", "baseline"), page.Figures("points", "scanned", "latest"), page.Text(""))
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
		table.Add(t.shortName(s), s.Metric, s.Baseline, fmt.Sprint(s.Count), scanned, latest, sparkline(s, points))
	}
	if len(t.Series) > t.listed {
		table.Note = fmt.Sprintf("The first %d of %d; the JSON report has all.", t.listed, len(t.Series))
	}
	return table.Tidy()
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

func doubtCode(p document.Point) string {
	if p.Doubt == nil {
		return ""
	}
	return string(p.Doubt.Code)
}

func pointFigure(s document.Series, p document.Point) string {
	shown := figure.Change(p.Percent, document.UnitPercent)
	if s.Baseline == "" {
		shown = figure.Quantity(p.CandidateValue, unitOf(s))
	}
	if p.Doubt != nil {
		shown += " [" + doubtCode(p) + "]"
	}
	return shown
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

func (t timeline) pointTable(s document.Series) *page.Table {
	table := newTable(t.title(s),
		page.Text("experiment", "submitted, UTC", "labels"), page.Figures("baseline", "figure", "change"),
		page.Meters(), page.Text("step", "in doubt"))
	points := t.PointsOf(s.ID)
	points = points[max(0, len(points)-t.listed):]
	changes := t.changesIn(s)
	shares := heights(s, points)
	for i, p := range points {
		table.Add(p.Experiment, p.Submitted.Format(minuteLayout), spellLabels(p.Labels),
			figure.Quantity(p.BaselineValue, unitOf(s)), figure.Quantity(p.CandidateValue, unitOf(s)),
			figure.Change(p.Percent, document.UnitPercent), textBar((1+11*shares[i])/12),
			string(changes[p.Experiment].Status), doubtCode(p))
	}
	table.Note = "Bars run from the lowest point shown to the highest."
	if len(points) < s.Count {
		table.Note = fmt.Sprintf("The newest %d of %d. %s", len(points), s.Count, table.Note)
	}
	return table.Tidy()
}

func (t timeline) omissionTable() *page.Table {
	table := newTable("Left out", page.Text("experiment", "submitted, UTC", "labels", "lane", "why"))
	for _, o := range slices.Backward(t.Omitted) {
		if len(table.Rows) == t.listed {
			table.Note = fmt.Sprintf("The newest %d; the JSON report has all.", t.listed)
			break
		}
		table.Add(o.Experiment, o.Submitted.Format(minuteLayout), spellLabels(o.Labels), o.Lane, o.Reason)
	}
	return table.Tidy()
}
