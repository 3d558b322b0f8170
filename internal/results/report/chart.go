package report

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// The plot area inside the chart template's view box of 400 by 230.
const (
	plotLeft, plotRight = 66, 376
	plotTop, plotBottom = 10, 190
	armColours          = 6
)

var trailingZeros = regexp.MustCompile(`(?:(\.\d*[1-9])|\.)0+(\D|$)`)

// chart is points and lines on two linear axes.
type chart struct {
	Title, XLabel  string
	xUnit, yUnit   string
	Series         []*series
	XTicks, YTicks []tick
}

type series struct {
	Name string
	// Colour numbers the arm.
	Colour               int
	Joined, Dots, Dashed bool
	Points               []point
}

// point is in the data's units until the chart is laid out, and then in the view box's.
type point struct {
	X, Y  float64
	Label string
}

type tick struct {
	At    float64
	Label string
}

func (s *series) add(x, y document.Number, label string) {
	if x.Known() && y.Known() {
		s.Points = append(s.Points, point{X: float64(x), Y: float64(y), Label: label})
	}
}

// Path is the series as a polyline's points.
func (s *series) Path() string {
	var path strings.Builder
	for _, p := range s.Points {
		fmt.Fprintf(&path, "%g,%g ", p.X, p.Y)
	}
	return path.String()
}

// axis maps values onto a stretch of the view box, between round numbers.
type axis struct{ low, high, step, from, to float64 }

func newAxis(values []float64, from, to float64) axis {
	low, high := slices.Min(values), slices.Max(values)
	if margin := max(math.Abs(high)/10, 1e-6); high-low < margin/100 {
		low, high = low-margin, high+margin
	}
	rough := (high - low) / 4
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	multiples := []float64{1, 2, 5, 10, 20}
	step := power * multiples[slices.IndexFunc(multiples, func(m float64) bool { return m*power >= rough })]
	return axis{low: math.Floor(low/step) * step, high: math.Ceil(high/step) * step, step: step, from: from, to: to}
}

func (a axis) place(value float64) float64 {
	return math.Round(10*(a.from+(value-a.low)/(a.high-a.low)*(a.to-a.from))) / 10
}

func (a axis) ticks(unit string) (ticks []tick) {
	for i := math.Round(a.low / a.step); i <= math.Round(a.high/a.step); i++ {
		value := i * a.step
		label := trailingZeros.ReplaceAllString(quantity(document.Number(value), unit), "$1$2")
		ticks = append(ticks, tick{At: a.place(value), Label: label})
	}
	return ticks
}

// laidOut returns the chart ready to draw, or nothing if no series has two points.
func (c *chart) laidOut() []*chart {
	if !slices.ContainsFunc(c.Series, func(s *series) bool { return len(s.Points) > 1 }) {
		return nil
	}
	c.Series = slices.DeleteFunc(c.Series, func(s *series) bool { return len(s.Points) == 0 })
	var xs, ys []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			xs = append(xs, p.X)
			ys = append(ys, p.Y)
		}
	}
	x := newAxis(xs, plotLeft, plotRight)
	y := newAxis(ys, plotBottom, plotTop)
	c.XTicks = x.ticks(c.xUnit)
	c.YTicks = y.ticks(c.yUnit)
	for _, s := range c.Series {
		for i, p := range s.Points {
			s.Points[i] = point{X: x.place(p.X), Y: y.place(p.Y), Label: p.Label}
		}
	}
	return []*chart{c}
}
