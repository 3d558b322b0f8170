package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// A plot of percentages ends at this many times its largest limit, and no sooner than leastReach. One huge change
// would otherwise shrink every interval that is near its limit to a dot.
const (
	reachInLimits = 8
	leastReach    = 100
)

const unfoldedEffects = 12

// forest is intervals on one scale, each against its limit. Places are in percent of the plot's width.
type forest struct {
	Scale string
	Ticks []tick
	// Zero is set where the scale is one of changes.
	Zero *float64
	// Rows holds the gravest, and Folded the rest.
	Rows, Folded []forestRow
}

type forestRow struct {
	Lane, What, Arm, Verdict string
	// Values is the baseline's and the candidate's, and Better the metric's direction.
	Values, Better          string
	Estimate, Bounds, Limit string
	Plot                    *forest
	Bar                     *intervalBar
	Beyond                  *zone
}

type intervalBar struct {
	Low, High, Centre float64
	// An end that is cut runs off the scale.
	CutLow, CutHigh, CutCentre bool
}

// zone is the side of a limit that breaks it.
type zone struct{ Limit, From, Width float64 }

// forests draws effects, with one plot for each unit.
func (r result) forests(all []judged) (forests []*forest) {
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
		forests = append(forests, r.forest(scale, byScale[scale]))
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

func (r result) forest(scale string, all []judged) *forest {
	x := forestAxis(all)
	f := &forest{Scale: scale, Ticks: thinned(x.ticks(all[0].Unit))}
	if all[0].isRelative() {
		f.Zero = new(x.place(0))
	}
	for _, j := range all {
		row := r.forestRow(j, x)
		row.Plot = f
		f.Rows = append(f.Rows, row)
	}
	if len(f.Rows) > unfoldedEffects+2 {
		f.Rows, f.Folded = f.Rows[:unfoldedEffects], f.Rows[unfoldedEffects:]
	}
	return f
}

func forestAxis(all []judged) axis {
	marks := []float64{0}
	largestLimit := 0.0
	for _, j := range all {
		if j.gate != nil {
			// A limit needs room on its far side.
			marks = append(marks, 1.2*float64(j.gate.Threshold))
			largestLimit = max(largestLimit, math.Abs(float64(j.gate.Threshold)))
		}
	}
	reach := math.Inf(1)
	if all[0].Unit == document.UnitPercent && largestLimit > 0 && len(all) > 1 {
		reach = max(leastReach, reachInLimits*largestLimit)
	}
	for _, j := range all {
		for _, n := range []document.Number{j.Low, j.Estimate, j.High} {
			if n.Known() {
				marks = append(marks, max(-reach, min(reach, float64(n))))
			}
		}
	}
	return newAxis(marks, 0, 100)
}

func (r result) forestRow(j judged, x axis) forestRow {
	row := forestRow{
		Lane: j.lane, What: j.what, Arm: r.candidate(j.candidate), Verdict: j.verdict,
		Estimate: change(j.Estimate, j.Unit), Bounds: bounds(j.Interval), Bar: barOf(j.Interval, x),
	}
	if better := j.metric().Better; better != metric.Neither {
		row.Better = string(better) + " is better"
	}
	if j.effect != nil && j.Estimate.Known() {
		row.Values = fmt.Sprintf("%s → %s",
			valueOf(j.effect.Baseline, j.effect.Metric), valueOf(j.effect.Value, j.effect.Metric))
	}
	if j.gate == nil {
		return row
	}
	row.Limit = limit(j.gate)
	if j.gate.Severity == document.SeverityWarn {
		row.Limit += ", only warns"
	}
	at := x.place(float64(j.gate.Threshold))
	row.Beyond = &zone{Limit: at, Width: at}
	if isUpper(j.gate) {
		row.Beyond = &zone{Limit: at, From: at, Width: math.Round(10*(100-at)) / 10}
	}
	return row
}

// barOf is nil without an estimate. A bound that is not known runs off the scale.
func barOf(i document.Interval, x axis) *intervalBar {
	if !i.Estimate.Known() {
		return nil
	}
	low, high := math.Inf(-1), math.Inf(1)
	if i.Low.Known() {
		low = x.place(float64(i.Low))
	}
	if i.High.Known() {
		high = x.place(float64(i.High))
	}
	centre := x.place(float64(i.Estimate))
	within := func(place float64) float64 { return max(0, min(100, place)) }
	return &intervalBar{
		Low: within(low), High: within(high), Centre: within(centre),
		CutLow: low < 0, CutHigh: high > 100, CutCentre: centre != within(centre),
	}
}

// metricTerms defines the metrics of some effects.
func metricTerms(all []judged) (terms []term) {
	for _, j := range all {
		m := j.metric()
		terms = append(terms, term{Name: m.Name, Meaning: m.Definition})
	}
	slices.SortFunc(terms, func(a, b term) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(terms)
}
