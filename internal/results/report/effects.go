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

// judged is a gate, or the effect on a primary metric that has none.
type judged struct {
	lane, candidate, what, verdict string
	stat                           string
	document.Interval
	gate   *document.Gate
	effect *document.Effect
}

func (r result) judgements() (all []judged) {
	for name, lane := range r.lanes() {
		gated := map[*document.Effect]bool{}
		for _, g := range r.Gates {
			if g.Lane == name {
				j := judgedGate(g, lane)
				gated[j.effect] = true
				all = append(all, j)
			}
		}
		for _, e := range lane.Effects {
			if e.Metric == lane.PrimaryMetric && e.Stat == metric.Mean && !gated[e] {
				all = append(all, judged{
					lane:      name,
					candidate: e.Candidate,
					what:      metric.Label(e.Metric),
					stat:      e.Stat,
					verdict:   e.Change,
					Interval:  e.Interval,
					effect:    e,
				})
			}
		}
	}
	return all
}

func judgedGate(g *document.Gate, lane *document.Lane) judged {
	j := judged{
		lane:      g.Lane,
		candidate: g.Candidate,
		what:      metric.StatLabel(g.Stat, g.Metric),
		stat:      g.Stat,
		verdict:   string(g.Verdict),
		Interval:  g.Interval,
		gate:      g,
	}
	if g.Severity == document.SeverityWarn && g.Verdict == document.Regress {
		j.verdict = page.Warning
	}
	switch {
	case g.By != "":
		j.lane += " " + g.By + "=" + g.Group
	case g.MaxRegression.Known(), g.Metric == metric.KL.Name:
		j.effect = effectOn(lane, g.Candidate, g.Metric, g.Stat)
	}
	return j
}

// effectOn returns nil where the lane has no such effect.
func effectOn(lane *document.Lane, candidate, metricName, stat string) *document.Effect {
	for _, e := range lane.Effects {
		if e.Candidate == candidate && e.Metric == metricName && e.Stat == stat {
			return e
		}
	}
	return nil
}

func (r result) effects() *page.Table {
	t := newTable("Effects (means, unless another statistic is named)",
		page.Text("lane", "arm", "metric"), page.Figures("baseline", "candidate", "change", "confidence interval"),
		page.Text("limit"), page.Verdicts())
	all := r.judgements()
	if len(all) > page.MaxRows {
		// The rows that are cut must not be those that decide.
		all = gravestFirst(all)
	}
	for _, j := range all {
		t.Add(r.gateCells(j)...)
	}
	return t.Tidy()
}

func notesOn(all []judged) string {
	var notes []string
	for _, j := range all {
		for _, note := range j.notes() {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return strings.Join(notes, " ")
}

// notes says how to read the interval.
func (j judged) notes() (notes []string) {
	g := j.gate
	if g != nil && g.Explained > 0 {
		notes = append(notes, "Confidence intervals are as measured. A gate must also pass after correcting for "+
			"the bias that the caveats name.")
	}
	switch {
	case !j.Low.Known():
		return notes
	case g == nil:
		return append(notes, fmt.Sprintf("Where there is no gate, the confidence level is %s.",
			figure.Level(j.effect.Level)))
	}
	return append(notes, "A gate passes if its whole confidence interval is within the limit, and fails if all of it "+
		"is beyond. "+confidenceOf(g))
}

// plainLevel is that of one analysis of one gate.
const plainLevel = 0.975

func confidenceOf(g *document.Gate) string {
	toPass, toRegress := min(g.LowLevel, g.HighLevel), max(g.LowLevel, g.HighLevel)
	confidence := fmt.Sprintf("A pass needs %s confidence (one-sided), and a regression %s",
		figure.Level(toPass), figure.Level(toRegress))
	if toPass == toRegress {
		confidence = fmt.Sprintf("Either needs %s confidence (one-sided)", figure.Level(toPass))
	}
	if toRegress > plainLevel {
		confidence += ": more than the usual " + figure.Level(plainLevel) +
			", to correct for several gates, candidates or interim analyses"
	}
	return confidence + "."
}
