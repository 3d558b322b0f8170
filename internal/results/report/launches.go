package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

// startups counts each launch once, however many lanes it served.
func (r result) startups() *page.Table {
	t := newTable("Startup (from the command to ready)",
		page.Text("arm"), page.Figures("launches", "mean", "least", "most"))
	secondsByArm := map[string][]float64{}
	seen := map[string]bool{}
	for _, lane := range r.lanes() {
		for _, launch := range lane.Incarnations {
			startup := launch.Metrics[metric.Startup.Name]
			if startup.Count > 0 && !seen[launch.Incarnation] {
				seen[launch.Incarnation] = true
				secondsByArm[launch.Arm] = append(secondsByArm[launch.Arm], float64(startup.Mean))
			}
		}
	}
	shown := func(seconds float64) string { return figure.Of(document.Number(seconds), metric.Startup.Name) }
	for _, letter := range r.letters() {
		seconds := secondsByArm[letter]
		if len(seconds) == 0 {
			continue
		}
		var sum float64
		for _, each := range seconds {
			sum += each
		}
		t.Add(r.armName(letter), fmt.Sprint(len(seconds)),
			shown(sum/float64(len(seconds))), shown(slices.Min(seconds)), shown(slices.Max(seconds)))
	}
	return t.Tidy()
}

// smokeHeadline is for a smoke run that was valid.
func (r result) smokeHeadline() string {
	headline := fmt.Sprintf("%s answered in %s; a smoke run gives no verdict",
		text.Count(len(r.Arms), "arm"), text.Count(len(r.Lanes), "lane"))
	wrong := 0
	for _, lane := range r.lanes() {
		for _, arm := range lane.Arms {
			if checks := arm.Metrics[metric.PassRate.Name]; checks.Passed != nil {
				wrong += checks.Count - *checks.Passed
			}
		}
	}
	if wrong > 0 {
		headline += ", and " + text.Count(wrong, "answer") + " failed a check"
	}
	return headline
}
