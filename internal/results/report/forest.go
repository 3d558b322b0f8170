package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// forests draws effects, with one plot for each unit.
func (r result) forests(all []judged) (forests []*chart.Forest) {
	var scales []string
	byScale := map[string][]judged{}
	for _, j := range all {
		scale := r.scaleOf(j)
		if byScale[scale] == nil {
			scales = append(scales, scale)
		}
		byScale[scale] = append(byScale[scale], j)
	}
	for _, scale := range scales {
		var rows []chart.Effect
		for _, j := range byScale[scale] {
			rows = append(rows, r.forestRow(j))
		}
		forests = append(forests, chart.NewForest(scale, byScale[scale][0].isRelative(), rows))
	}
	return forests
}

func (j judged) isRelative() bool { return j.gate == nil || j.gate.MaxRegression.Known() }

func (j judged) metric() *metric.Metric {
	if j.gate != nil {
		return metric.Find(j.gate.Metric)
	}
	return metric.Find(j.effect.Metric)
}

func (r result) scaleOf(j judged) string {
	switch {
	case j.Unit == document.UnitPercent:
		return "change from " + r.armName("A")
	case j.Unit == document.UnitPoints:
		return "change from " + r.armName("A") + ", in points"
	case j.isRelative():
		return "change in " + j.metric().Name
	}
	return j.metric().Name
}

func (r result) forestRow(j judged) chart.Effect {
	row := chart.Effect{
		Lane: j.lane, What: j.what, Arm: r.candidate(j.candidate), Verdict: j.verdict,
		Estimate: figure.Change(j.Estimate, j.Unit), Bounds: figure.Bounds(j.Interval), Interval: j.Interval,
		Recommended: r.isRecommended(j.candidate),
	}
	if better := j.metric().Better; better != metric.Neither {
		row.Better = string(better) + " is better"
	}
	if j.effect != nil && j.Estimate.Known() {
		row.Values = fmt.Sprintf("%s %s → %s", j.effect.Stat,
			figure.Of(j.effect.Baseline, j.effect.Metric), figure.Of(j.effect.Value, j.effect.Metric))
	}
	if j.gate == nil {
		return row
	}
	row.Limit = &chart.Limit{Value: float64(j.gate.Threshold), IsUpper: isUpper(j.gate), Label: limit(j.gate)}
	if j.gate.Severity == document.SeverityWarn {
		row.Limit.Label += ", only warns"
	}
	return row
}

// metricTerms defines the metrics of some effects.
func metricTerms(all []judged) (terms []page.Term) {
	for _, j := range all {
		m := j.metric()
		terms = append(terms, page.Term{Name: m.Label(), Meaning: m.Definition})
	}
	slices.SortFunc(terms, func(a, b page.Term) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(terms)
}
