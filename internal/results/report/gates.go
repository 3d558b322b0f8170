package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// gateRows lists the gates and primary effects that an opening may show, gravest first.
func (r result) gateRows() []judged {
	if !r.showsResults() {
		return nil
	}
	return gravestFirst(slices.DeleteFunc(r.judgements(), func(j judged) bool {
		// A search's own table has its figure, and the headline its change.
		isSearched := j.gate == nil && r.Lanes[j.lane].Search != ""
		return isSearched || !j.Estimate.Known() && (j.gate == nil || r.Verdict == document.Invalid)
	}))
}

// gateTable shows the first of some rows, and counts the others.
func (r result) gateTable(rows []judged, shown int) *page.Table {
	hasGates := slices.ContainsFunc(rows, func(j judged) bool { return j.gate != nil })
	allMeans := !slices.ContainsFunc(rows[:shown], func(j judged) bool { return j.stat != metric.Mean })
	t := newTable(gateTitle(rows[:shown], hasGates, allMeans),
		page.Text("lane", "arm", "metric"), page.Figures("baseline", "candidate", "change", "confidence interval"),
		page.Text("limit"), page.Verdicts())
	if len(r.Arms) == 1 {
		t.Columns[4].Header = "measured"
	}
	for _, j := range rows[:shown] {
		cells := r.gateCells(j)
		if !allMeans && j.stat == metric.Mean {
			cells[2] = "mean " + cells[2]
		}
		if j.gate == nil && hasGates {
			cells[limitColumn] = "no gate"
		}
		t.Add(cells...)
		if t.Note == "" && j.metric().NeedsSLO && r.Lanes[j.laneName()].Search == "" {
			t.Note = r.sloNote()
		}
	}
	if rest := rows[shown:]; len(rest) > 0 {
		more := text.Count(len(rest), "more row")
		t.Note = strings.TrimSpace(fmt.Sprintf("%s %s in the details: %s.", t.Note, more, tallyOf(rest)))
	}
	return t.Tidy()
}

const limitColumn = 7

func gateTitle(shown []judged, hasGates, allMeans bool) string {
	title := "Change from the baseline"
	if hasGates {
		title = "Gates: the plan's limits"
	}
	if allMeans {
		title += " (mean values)"
	}
	if slices.ContainsFunc(shown, changeLooksWrong) {
		title += "; changes are averaged over pairs of launches"
	}
	return title
}

// changeLooksWrong holds where a reader who divides a row's two values gets another change than the row gives.
func changeLooksWrong(j judged) bool {
	if j.effect == nil || !j.Percent.Known() {
		return false
	}
	const visiblePoints = 0.3
	return math.Abs(float64(100*(j.effect.Value/j.effect.Baseline-1)-j.Percent)) > visiblePoints
}

func tallyOf(rows []judged) string {
	counts := map[string]int{}
	for _, j := range rows {
		counts[j.verdict]++
	}
	var parts []string
	for _, word := range gravestWords {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprint(counts[word], " ", cmp.Or(word, "with no clear change")))
		}
	}
	return strings.Join(parts, ", ")
}

// gateCells is a row of the gates, or of all effects.
func (r result) gateCells(j judged) []string {
	lane, what := j.lane, j.what
	if len(r.LaneOrder) == 1 {
		// What is left is the gate's group of hosts, if it has one.
		lane = strings.TrimSpace(strings.TrimPrefix(lane, j.laneName()))
	}
	var baseline, value, change, threshold string
	// The table of capacities has these, over all launches and not only the paired ones.
	isSearched := j.metric() == metric.Capacity && r.Lanes[j.laneName()].Search != ""
	switch {
	case j.gate != nil && !j.gate.MaxRegression.Known():
		value = r.valueOf(j, j.Estimate)
	case j.effect != nil && j.Estimate.Known() && !isSearched:
		baseline, value = r.valueOf(j, j.effect.Baseline), r.valueOf(j, j.effect.Value)
		fallthrough
	default:
		change = figure.Change(j.Estimate, j.Unit)
	}
	if j.gate != nil {
		threshold = limitInWords(j.gate)
		if j.gate.Severity != "" {
			what += " (only warns)"
		}
	}
	return []string{lane, r.candidate(j.candidate), what, baseline, value, change, figure.Bounds(j.Interval),
		threshold, j.verdict}
}

// valueOf takes the unit of a capacity from its lane.
func (r result) valueOf(j judged, value document.Number) string {
	if j.metric() == metric.Capacity {
		return loadOf(r.Lanes[j.laneName()], value)
	}
	return figure.Quantity(value, j.metric().Unit)
}

func isUpper(g *document.Gate) bool {
	return g.Max.Known() || g.MaxRegression.Known() && metric.Find(g.Metric).Better == metric.Lower
}

// limit is the short form, which also names a gate's test for a CI system.
func limit(g *document.Gate) string {
	if isUpper(g) {
		return "≤ " + figure.Change(g.Threshold, g.Unit)
	}
	return "≥ " + figure.Change(g.Threshold, g.Unit)
}

// limitInWords reads like "may rise 5%" or "at least 90%".
func limitInWords(g *document.Gate) string {
	size := figure.Size(g.Threshold, g.Unit)
	switch {
	case g.Max.Known() && !g.MaxRegression.Known():
		return "at most " + figure.Change(g.Threshold, g.Unit)
	case !g.MaxRegression.Known():
		return "at least " + figure.Change(g.Threshold, g.Unit)
	case g.MaxRegression < 0 && isUpper(g):
		return "must drop " + size
	case g.MaxRegression < 0:
		return "must rise " + size
	case isUpper(g):
		return "may rise " + size
	}
	return "may drop " + size
}
