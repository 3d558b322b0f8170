package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// guardLosses shows the guards on speed that object.
func (r result) guardLosses() *page.Table {
	t := newTable("Automatic checks: other metrics that got worse",
		page.Text("lane", "arm", "metric"), page.Figures("baseline", "candidate", "change", "confidence interval"),
		page.Text("limit"), page.Verdicts())
	for _, g := range r.Guards {
		if g.Worse && g.Question == finding.NothingWorse {
			m := cmp.Or(metric.Find(g.Metric), metric.Failures)
			t.Add(g.Lane, r.candidate(g.Candidate), metric.StatLabel(g.Stat, g.Metric),
				figure.Quantity(g.Baseline, m.Unit), figure.Quantity(g.Value, m.Unit),
				figure.Change(g.Estimate, g.Unit), figure.Bounds(g.Interval), guardLimit(g), guardVerdict(g))
		}
	}
	t.Note = "Every plan has these limits. A smaller loss passes, but the candidate is then not recommended."
	return t.Tidy()
}

func guardLimit(g *document.Guard) string {
	if g.Threshold < 0 {
		return "may drop " + figure.Size(g.Threshold, g.Unit)
	}
	return "may rise " + figure.Size(g.Threshold, g.Unit)
}

func guardVerdict(g *document.Guard) string {
	switch {
	case g.Worse && (g.Verdict == document.Pass || g.Verdict == document.None):
		return document.Worse
	case g.Verdict == document.None:
		return "not judged: " + g.Reason
	}
	return string(g.Verdict)
}

// answerChecks says which checks the answers had. The lanes in which nothing is malformed beyond the baseline's share
// a row, that of the one which came nearest.
func (r result) answerChecks() *page.Table {
	t := newTable("Checks of the answers",
		page.Text("arm", "check"), page.Figures("baseline", "candidate"), page.Text("limit"), page.Verdicts())
	for _, letter := range r.letters() {
		for _, g := range r.answerGuards(letter) {
			unit := metric.Find(g.Metric).Unit
			t.Add(r.candidate(letter), r.checkName(g),
				figure.Quantity(g.Baseline, unit), figure.Quantity(g.Value, unit),
				guardLimit(g), guardVerdict(g))
		}
	}
	isOfCanary := func(g *document.Guard) bool { return canary.KindOf(g.Lane) != "" }
	if !slices.ContainsFunc(r.Guards, isOfCanary) {
		t.Note = "The canary (built-in questions with known answers) did not run, so only the plan checked the answers."
	}
	return t.Tidy()
}

func (r result) answerGuards(letter string) (guards []*document.Guard) {
	var nearest *document.Guard
	for _, g := range r.Guards {
		switch {
		case g.Candidate != letter || g.Question != finding.SoundAnswers:
		case g.Metric != metric.Malformed.Name || g.Worse:
			guards = append(guards, g)
		case nearest == nil || g.Estimate > nearest.Estimate:
			nearest = g
		}
	}
	isMalformed := func(g *document.Guard) bool { return g.Metric == metric.Malformed.Name }
	if nearest != nil && !slices.ContainsFunc(guards, isMalformed) {
		guards = slices.Insert(guards, 0, nearest)
	}
	return guards
}

func (r result) checkName(g *document.Guard) string {
	switch {
	case canary.KindOf(g.Lane) != "":
		return fmt.Sprintf("canary: %s, %s", canary.KindOf(g.Lane).Topic(), text.Count(g.Prompts, "prompt"))
	case g.Metric == metric.Malformed.Name && !g.Worse:
		return metric.Label(g.Metric)
	}
	return strings.TrimSpace(metric.Label(g.Metric) + r.inLane(g.Lane))
}
