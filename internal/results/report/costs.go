package report

import (
	"fmt"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// costs is for arms that say how many GPUs they take, or what they cost.
func (r result) costs() *page.Table {
	perGPU := metric.OutputTPSPerGPU.Name
	perMtok := metric.CostPerMtok.Name
	t := newTable("Cost (means)",
		page.Text("lane", "arm"), page.Figures("GPUs", "cost per hour", metric.Label(perGPU), metric.Label(perMtok)))
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			m := lane.Arms[letter].Metrics
			if m[perGPU].Count+m[perMtok].Count == 0 {
				continue
			}
			arm := r.Arms[letter]
			t.Add(name, arm.Name, unlessZero(arm.GPUs), unlessZero(arm.CostPerHour),
				meanOf(m, perGPU), meanOf(m, perMtok))
		}
	}
	return t.Tidy()
}

// dearerChoices names the recommended candidates whose tokens cost more, since their speed may only have been bought.
func (r result) dearerChoices() (lines []string) {
	costOf := func(lane *document.Lane, letter string) document.Number {
		return lane.Arms[letter].Metrics[metric.CostPerMtok.Name].Stat(metric.Mean)
	}
	for _, letter := range r.letters() {
		for name, lane := range r.lanes() {
			if r.isRecommended(letter) && costOf(lane, letter) > costOf(lane, "A") {
				lines = append(lines, fmt.Sprintf("A million tokens cost more on %s%s: %s, against %s on %s.",
					r.armName(letter), r.inLane(name), figure.Plain(costOf(lane, letter)),
					figure.Plain(costOf(lane, "A")), r.armName("A")))
				break
			}
		}
	}
	return lines
}

func unlessZero[N uint32 | float64](n N) string {
	if n == 0 {
		return figure.Unknown
	}
	return fmt.Sprint(n)
}

func meanOf(m document.Metrics, metricName string) string {
	return figure.Of(m[metricName].Stat(metric.Mean), metricName)
}
