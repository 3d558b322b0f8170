package chart

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// A plot of percentages ends at this many times its largest limit, and no sooner than leastReach. One huge change
// would otherwise shrink every interval that is near its limit to a dot.
const (
	reachInLimits = 8
	leastReach    = 100
)

// A long forest shows its gravest effects, and a few of the recommended arms'.
const unfoldedEffects, unfoldedRecommended = 12, 4

// Forest is intervals on one scale, each against its limit. Places are in percent of the plot's width.
type Forest struct {
	Scale string
	Ticks []tick
	// Zero is set where the scale is one of changes.
	Zero *float64
	// Rows holds the gravest, and Folded the rest.
	Rows, Folded []Effect
}

// Effect is a row of a forest.
type Effect struct {
	Lane, What, Arm, Verdict string
	// Values is the baseline's and the candidate's, and Better the metric's direction.
	Values, Better   string
	Estimate, Bounds string
	Interval         document.Interval
	// Limit is nil without a gate.
	Limit *Limit
	// Recommended is set for an effect of an arm that is.
	Recommended bool

	// NewForest sets these.
	Plot   *Forest
	Bar    *intervalBar
	Beyond *zone
}

// Limit is a gate's, in the unit of its interval.
type Limit struct {
	Value   float64
	IsUpper bool
	Label   string
}

type intervalBar struct {
	Low, High, Centre float64
	// An end that is cut runs off the scale.
	CutLow, CutHigh, CutCentre bool
}

// zone is the side of a limit that breaks it.
type zone struct{ Limit, From, Width float64 }

// NewForest lays out effects that have one unit. A scale of changes gets a line at zero.
func NewForest(scale string, ofChanges bool, effects []Effect) *Forest {
	x := forestAxis(effects)
	f := &Forest{Scale: scale, Ticks: thinned(x.ticks(effects[0].Interval.Unit))}
	if ofChanges {
		f.Zero = new(x.place(0))
	}
	for _, row := range effects {
		row.Plot = f
		row.Bar = barOf(row.Interval, x)
		row.Beyond = zoneOf(row.Limit, x)
		f.Rows = append(f.Rows, row)
	}
	if len(f.Rows) > unfoldedEffects+2 {
		f.fold()
	}
	return f
}

func (f *Forest) fold() {
	rest := f.Rows[unfoldedEffects:]
	f.Rows = slices.Clone(f.Rows[:unfoldedEffects])
	isRecommended := func(e Effect) bool { return e.Recommended }
	room := unfoldedRecommended
	if slices.ContainsFunc(f.Rows, isRecommended) {
		room = 0
	}
	for _, row := range rest {
		if row.Recommended && room > 0 {
			f.Rows = append(f.Rows, row)
			room--
		} else {
			f.Folded = append(f.Folded, row)
		}
	}
}

func zoneOf(limit *Limit, x axis) *zone {
	if limit == nil {
		return nil
	}
	at := x.place(limit.Value)
	if limit.IsUpper {
		return &zone{Limit: at, From: at, Width: math.Round(10*(100-at)) / 10}
	}
	return &zone{Limit: at, Width: at}
}

func forestAxis(all []Effect) axis {
	marks := []float64{0}
	largestLimit := 0.0
	for _, e := range all {
		if e.Limit != nil {
			// A limit needs room on its far side.
			marks = append(marks, 1.2*e.Limit.Value)
			largestLimit = max(largestLimit, math.Abs(e.Limit.Value))
		}
	}
	reach := math.Inf(1)
	if all[0].Interval.Unit == document.UnitPercent && largestLimit > 0 && len(all) > 1 {
		reach = max(leastReach, reachInLimits*largestLimit)
	}
	for _, e := range all {
		for _, n := range []document.Number{e.Interval.Low, e.Interval.Estimate, e.Interval.High} {
			if n.Known() {
				marks = append(marks, max(-reach, min(reach, float64(n))))
			}
		}
	}
	if largestLimit == 0 && all[0].Interval.Unit == document.UnitPercent {
		marks = widened(marks, document.UnitPercent)
	}
	return newAxis(marks, 0, 100)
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
