package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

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

func doubtCode(p document.Point) string {
	if p.Doubt == nil {
		return ""
	}
	return string(p.Doubt.Code)
}

func pointFigure(s document.Series, p document.Point) string {
	shown := change(p.Percent, document.UnitPercent)
	if s.Baseline == "" {
		shown = quantity(p.CandidateValue, unitOf(s))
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

func (t timeline) pointTable(s document.Series) *Table {
	table := newTable(t.title(s), "experiment", "submitted, UTC", "labels", "baseline", "figure", "change", "", "step",
		"in doubt")
	points := t.PointsOf(s.ID)
	points = points[max(0, len(points)-t.listed):]
	changes := t.changesIn(s)
	shares := heights(s, points)
	for i, p := range points {
		table.add(p.Experiment, p.Submitted.Format(minuteLayout), spellLabels(p.Labels),
			quantity(p.BaselineValue, unitOf(s)), quantity(p.CandidateValue, unitOf(s)),
			change(p.Percent, document.UnitPercent), textBar((1+11*shares[i])/12), string(changes[p.Experiment].Status),
			doubtCode(p))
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
