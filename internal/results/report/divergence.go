package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxShownFlips = 4

// divergence sets each candidate's distance from the baseline beside the baseline's own.
func (r result) divergence() *page.Table {
	t := newTable("Divergence from the baseline",
		page.Text("lane", "arm", "metric"), page.Figures("baseline", "candidate", "difference"))
	for name, lane := range r.lanes() {
		for _, e := range lane.Effects {
			if m := metric.Find(e.Metric); m != nil && m.Scope == metric.PerBlock {
				t.Add(name, r.candidate(e.Candidate), m.Label(),
					figure.Quantity(e.Baseline, m.Unit), figure.Quantity(e.Value, m.Unit), figure.Estimate(e.Interval))
			}
		}
	}
	t.Note = "The baseline's figure compares two of its own launches. A gate on KL divergence judges the difference."
	return t.Tidy()
}

func (r result) flips() *page.Table {
	t := newTable("Checked answers that flipped",
		page.Text("lane", "arm", "way"), page.Figures("candidate", "baseline's own"), page.Text("cases"))
	for name, lane := range r.lanes() {
		for _, f := range lane.Flips {
			if f.Broke+f.Fixed == 0 {
				continue
			}
			t.Add(name, r.candidate(f.Candidate), "right to wrong", fmt.Sprintf("%d/%d", f.Broke, f.Checked),
				fmt.Sprintf("%d/%d", f.Baseline.Broke, f.Baseline.Checked), firstCases(f.BrokeCases))
			t.Add(name, r.candidate(f.Candidate), "wrong to right", fmt.Sprintf("%d/%d", f.Fixed, f.Checked),
				fmt.Sprintf("%d/%d", f.Baseline.Fixed, f.Baseline.Checked), firstCases(f.FixedCases))
		}
	}
	return t.Tidy()
}

func firstCases(cases []document.FlippedCase) string {
	var ids []string
	for _, c := range cases {
		if id := text.Clip(c.Case, 40); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > maxShownFlips {
		ids = append(ids[:maxShownFlips], "…")
	}
	return strings.Join(ids, ", ")
}
