package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

func (t timeline) changeTable() *page.Table {
	table := newTable("Changes",
		t.ids("first run"), page.Text("labels", "lane"), page.Figures("change seen", "in a fresh experiment"),
		page.Text("status"), page.Verdicts(), page.Text("note"))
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
	return t.cut(table)
}

// causeTable has those that are not under the headline.
func (t timeline) causeTable() *page.Table {
	table := newTable("Causes of confirmed changes", t.ids("first run"), page.Text("lane", "cause"))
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
	table := newTable("Trend",
		page.Text("lane", "metric", "baseline"), page.Figures("runs", "latest"), page.Text("newest runs", "note"))
	for _, s := range t.Series[:min(len(t.Series), t.listed)] {
		note := ""
		if s.Ended {
			note = "no longer run"
		} else if s.Scanned == 0 {
			note = "too few runs to look for a new change"
		}
		if s.Baseline != "" {
			table.Note = "A percentage is the candidate's difference from the baseline in the same run."
		}
		points := t.PointsOf(s.ID)
		latest := ""
		if len(points) > 0 {
			latest = pointFigure(s, points[len(points)-1])
		}
		table.Add(t.shortName(s), metric.Label(s.Metric), s.Baseline, fmt.Sprint(s.Count), latest,
			sparkline(s, points), note)
	}
	if len(t.Series) > t.listed {
		table.Note = fmt.Sprintf("The first %d of %d; the JSON report has all. %s", t.listed, len(t.Series), table.Note)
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

func doubtOf(p document.Point) string {
	if p.Doubt == nil {
		return ""
	}
	return cmp.Or(text.Clip(p.Doubt.Message, 200), "yes")
}

func pointFigure(s document.Series, p document.Point) string {
	shown := figure.Change(p.Percent, document.UnitPercent)
	if s.Baseline == "" {
		shown = figure.Quantity(p.CandidateValue, unitOf(s))
	}
	if p.Doubt != nil {
		shown += " (in doubt)"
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
	title := "Mean " + metric.Label(s.Metric) + " in " + t.place(s)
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
		t.ids("run"), page.Text("submitted, UTC", "labels"), page.Figures("baseline", "candidate", "difference"),
		page.Meters(), page.Text("change", "in doubt"))
	points := t.PointsOf(s.ID)
	points = points[max(0, len(points)-t.listed):]
	changes := t.changesIn(s)
	shares := heights(s, points)
	for i, p := range points {
		table.Add(p.Experiment, p.Submitted.Format(minuteLayout), spellLabels(p.Labels),
			figure.Quantity(p.BaselineValue, unitOf(s)), figure.Quantity(p.CandidateValue, unitOf(s)),
			figure.Change(p.Percent, document.UnitPercent), textBar((1+11*shares[i])/12),
			string(changes[p.Experiment].Status), doubtOf(p))
	}
	table.Note = "Bars are scaled from the lowest run shown to the highest."
	if len(points) < s.Count {
		table.Note = fmt.Sprintf("The newest %d of %d. %s", len(points), s.Count, table.Note)
	}
	return table.Tidy()
}

func (t timeline) omissionTable() *page.Table {
	table := newTable("Left out", t.ids("run"), page.Text("submitted, UTC", "labels", "lane", "why"))
	for _, o := range slices.Backward(t.Omitted) {
		if len(table.Rows) == t.listed {
			table.Note = fmt.Sprintf("The newest %d; the JSON report has all.", t.listed)
			break
		}
		table.Add(o.Experiment, o.Submitted.Format(minuteLayout), spellLabels(o.Labels), o.Lane, o.Reason)
	}
	return table.Tidy()
}
