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
		s.Points = append(s.Points, point{float64(x), float64(y), label})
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
	return axis{math.Floor(low/step) * step, math.Ceil(high/step) * step, step, from, to}
}

func (a axis) place(value float64) float64 {
	return math.Round(10*(a.from+(value-a.low)/(a.high-a.low)*(a.to-a.from))) / 10
}

func (a axis) ticks(label func(document.Number) string) (ticks []tick) {
	for i := math.Round(a.low / a.step); i <= math.Round(a.high/a.step); i++ {
		ticks = append(ticks, tick{a.place(i * a.step), trailingZeros.ReplaceAllString(label(document.Number(i*a.step)), "$1$2")})
	}
	return ticks
}

// laidOut returns the chart ready to draw, or nothing if no series has two points.
func (c *chart) laidOut() []*chart {
	var xs, ys []float64
	c.Series = slices.DeleteFunc(c.Series, func(s *series) bool { return len(s.Points) == 0 })
	for _, s := range c.Series {
		for _, p := range s.Points {
			xs, ys = append(xs, p.X), append(ys, p.Y)
		}
	}
	if !slices.ContainsFunc(c.Series, func(s *series) bool { return len(s.Points) > 1 }) {
		return nil
	}
	x, y := newAxis(xs, plotLeft, plotRight), newAxis(ys, plotBottom, plotTop)
	c.XTicks = x.ticks(func(n document.Number) string { return quantity(n, c.xUnit) })
	c.YTicks = y.ticks(func(n document.Number) string { return quantity(n, c.yUnit) })
	for _, s := range c.Series {
		for i, p := range s.Points {
			s.Points[i].X, s.Points[i].Y = x.place(p.X), y.place(p.Y)
		}
	}
	return []*chart{c}
}
