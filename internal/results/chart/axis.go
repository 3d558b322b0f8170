package chart

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
)

// A plot is as wide as the screen allows, so its labels are fitted to the narrowest: a phone's. These are in pixels.
const (
	narrowestPlot  = 250
	plotHeight     = 220
	characterWidth = 6.6
	labelHeight    = 13
)

// axis maps values onto a stretch of a plot, between round numbers.
type axis struct{ low, high, step, from, to float64 }

type tick struct {
	At    float64
	Label string
}

// An axis that fits its values tightly makes noise look like a difference. So one of quantities spans at least
// leastSpan of its largest, and one of changes at least leastChange percent or points on each side of zero.
const (
	leastSpan   = 0.2
	leastChange = 5
)

// widened adds the values that an axis must reach in order not to be too tight.
func widened(values []float64, unit string) []float64 {
	if unit == document.UnitPercent || unit == document.UnitPoints {
		return append(values, -leastChange, leastChange)
	}
	low, high := slices.Min(values), slices.Max(values)
	span := leastSpan * max(math.Abs(low), math.Abs(high))
	top := (low + high + span) / 2
	if unit == "share" && high <= 1 {
		top = min(top, 1)
	}
	return append(values, top-span, top)
}

func newAxis(values []float64, from, to float64) axis {
	low, high := slices.Min(values), slices.Max(values)
	if high-low < 1e-12 {
		high = low + 1
	}
	rough := (high - low) / 5
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	multiples := []float64{1, 2, 5, 10, 20}
	step := power * multiples[slices.IndexFunc(multiples, func(m float64) bool { return m*power >= rough })]
	return axis{low: math.Floor(low/step) * step, high: math.Ceil(high/step) * step, step: step, from: from, to: to}
}

// wholeAxis is for places in a row, of which there is none between two others.
func wholeAxis(values []float64, from, to float64) axis {
	a := newAxis(values, from, to)
	a.step = max(1, a.step)
	a.low = slices.Min(values) - 0.5
	a.high = slices.Max(values) + 0.5
	return a
}

func (a axis) place(value float64) float64 {
	return math.Round(10*(a.from+(value-a.low)/(a.high-a.low)*(a.to-a.from))) / 10
}

// values lists the multiples of the step.
func (a axis) values() (values []float64) {
	const slack = 1e-6
	for i := int(math.Ceil(a.low/a.step - slack)); i <= int(math.Floor(a.high/a.step+slack)); i++ {
		values = append(values, float64(i)*a.step)
	}
	return values
}

// ticks all have one unit, and the decimals that tell each from the next.
func (a axis) ticks(unit string) (ticks []tick) {
	factor, suffix := a.scaleOf(unit)
	decimals := max(0, -int(math.Floor(math.Log10(a.step*factor)+1e-9)))
	for _, value := range a.values() {
		label := strconv.FormatFloat(value*factor, 'f', decimals, 64) + suffix
		switch {
		case value == 0:
			label = "0"
		case value > 0 && figure.IsChange(unit):
			label = "+" + label
		}
		ticks = append(ticks, tick{At: a.place(value), Label: label})
	}
	return ticks
}

func (a axis) scaleOf(unit string) (factor float64, suffix string) {
	largest := max(math.Abs(a.low), math.Abs(a.high))
	switch {
	case unit == "s" && largest < 1:
		return 1000, " ms"
	case unit == "s", unit == "J":
		return 1, " " + unit
	case unit == "share":
		return 100, "%"
	case figure.IsChange(unit):
		return 1, strings.TrimPrefix(figure.Change(0, unit), "+0.0")
	case largest >= 1e7:
		return 1e-6, "M"
	case largest >= 1e4:
		return 1e-3, "k"
	}
	return 1, ""
}

// thinned keeps every so many ticks of a horizontal axis, so that no two labels touch. Zero stays.
func thinned(ticks []tick) (kept []tick) {
	if len(ticks) < 2 {
		return ticks
	}
	widest := 0.0
	for _, t := range ticks {
		widest = max(widest, labelWidth(t.Label+" "))
	}
	room := max(0.1, ticks[1].At-ticks[0].At) / 100 * narrowestPlot
	every := int(math.Ceil(widest / room))
	anchor := max(0, slices.IndexFunc(ticks, func(t tick) bool { return t.Label == "0" }))
	for i, t := range ticks {
		if (i-anchor)%every == 0 {
			kept = append(kept, t)
		}
	}
	return kept
}

func labelWidth(label string) float64 { return characterWidth * float64(len([]rune(label))) }
