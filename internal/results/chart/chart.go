// Package chart lays out a report's pictures, which package render draws as SVG: points and lines (chart.go, with
// axis.go and labels.go), intervals against their limits (forest.go), and bars (bars.go). It knows nothing of what
// they show.
package chart

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// Colours is how many series have a look of their own.
const Colours = 6

// markers are outlines around the origin. With them, arms are told apart without colour.
var markers = [Colours]string{
	"M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
	"M0-6L5.5 4H-5.5Z",
	"M-4-4H4V4H-4Z",
	"M0-6L5 0 0 6-5 0Z",
	"M-2-6H2V-2H6V2H2V6H-2V2H-6V-2H-2Z",
	"M0 6L5.5-4H-5.5Z",
}

// Chart is points and lines on two linear axes. Places are in the data's units until it is laid out, and then in
// percent of the plot, so that the plot takes any width and its text keeps its size.
type Chart struct {
	Title, Note    string
	XLabel, YLabel string
	XUnit, YUnit   string
	// XNames, if set, names the places 0, 1, 2 and so on. XWhole is for places that only count.
	XNames []string
	XWhole bool
	// YFromZero keeps a small difference from looking large.
	YFromZero bool
	// With XUpTo the axis runs from zero to just that, and with YUpTo to at least that, for charts that share a scale.
	XUpTo, YUpTo float64
	// TextsOnce prints a text that several points share beside only one of them.
	TextsOnce bool

	Series         []*Series
	Rules          []Rule
	Marks          []Mark
	XTicks, YTicks []tick
}

// Rule is a line across the plot, such as a limit.
type Rule struct {
	Y     float64
	Label string
}

// Mark is a line down the plot, such as where something changed.
type Mark struct {
	X     float64
	Label string
}

// Series is points that share a look.
type Series struct {
	Name string
	// Figure follows the name in the legend.
	Figure string
	// Colour numbers the look: a colour and a marker.
	Colour               int
	Joined, Dots, Dashed bool
	// Faint is for one of a crowd, which has no entry in the legend. Its line is grey, and its Dots are small and pale.
	Faint  bool
	Points []Point
}

// Point is one of a series.
type Point struct {
	X, Y float64
	// Label shows under the pointer. Text is printed beside the point, where there is room.
	Label, Text string
	Span        *Span
	// Marked is set for the points that get a marker.
	Marked bool
	// Place is where the text stands.
	Place textPlace
}

// Span is a whisker through a point.
type Span struct{ Low, High float64 }

// Add is AddPoint for a point with only a label.
func (s *Series) Add(x, y document.Number, label string) {
	s.AddPoint(Point{X: float64(x), Y: float64(y), Label: label})
}

// AddPoint leaves out what is not known.
func (s *Series) AddPoint(p Point) {
	if p.Span != nil && !document.Number(p.Span.Low+p.Span.High).Known() {
		p.Span = nil
	}
	if document.Number(p.X + p.Y).Known() {
		s.Points = append(s.Points, p)
	}
}

// Marker is the outline of the series' points.
func (s *Series) Marker() string { return markers[s.Colour%Colours] }

// Path is the series as a polyline's points.
func (s *Series) Path() string {
	var path strings.Builder
	for _, p := range s.Points {
		fmt.Fprintf(&path, "%g,%g ", p.X, p.Y)
	}
	return path.String()
}

// mark gives even a bare line a few markers. Each look has them at places of its own, so lines that coincide show all.
func (s *Series) mark() {
	spacing := max(1, len(s.Points)/3)
	first := (2*(s.Colour%Colours) + 1) * spacing / (2 * Colours)
	for i := range s.Points {
		s.Points[i].Marked = s.Dots || !s.Faint && i%spacing == first
	}
}

// LaidOut returns the chart ready to draw, or nothing if no series has two points.
func (c *Chart) LaidOut() []*Chart {
	if !slices.ContainsFunc(c.Series, func(s *Series) bool { return len(s.Points) > 1 }) {
		return nil
	}
	c.Series = slices.DeleteFunc(c.Series, func(s *Series) bool { return len(s.Points) == 0 })
	x, y := c.axes()
	c.XTicks = thinned(c.horizontalTicks(x))
	c.YTicks = y.ticks(c.YUnit)
	for i := range c.Rules {
		c.Rules[i].Y = y.place(c.Rules[i].Y)
	}
	for i := range c.Marks {
		c.Marks[i].X = x.place(c.Marks[i].X)
	}
	for _, p := range c.points() {
		p.X = x.place(p.X)
		p.Y = y.place(p.Y)
		if p.Span != nil {
			p.Span = &Span{Low: y.place(p.Span.Low), High: y.place(p.Span.High)}
		}
	}
	for _, s := range c.Series {
		s.mark()
	}
	c.placeTexts()
	return []*Chart{c}
}

func (c *Chart) points() (all []*Point) {
	for _, s := range c.Series {
		for i := range s.Points {
			all = append(all, &s.Points[i])
		}
	}
	return all
}

func (c *Chart) axes() (x, y axis) {
	var xs, ys []float64
	for _, p := range c.points() {
		xs = append(xs, p.X)
		ys = append(ys, p.Y)
		if p.Span != nil {
			ys = append(ys, p.Span.Low, p.Span.High)
		}
	}
	for _, r := range c.Rules {
		ys = append(ys, r.Y)
	}
	for _, m := range c.Marks {
		xs = append(xs, m.X)
	}
	if c.YFromZero {
		ys = append(ys, 0, c.YUpTo)
	}
	switch {
	case c.XUpTo > 0:
		x = newAxis([]float64{0, c.XUpTo}, 0, 100)
		x.high = c.XUpTo
	case c.XWhole || c.XNames != nil:
		x = wholeAxis(xs, 0, 100)
	default:
		x = newAxis(widened(xs, c.XUnit), 0, 100)
	}
	return x, newAxis(widened(ys, c.YUnit), 100, 0)
}

func (c *Chart) horizontalTicks(x axis) (ticks []tick) {
	if c.XNames == nil {
		return x.ticks(c.XUnit)
	}
	for _, value := range x.values() {
		if at := int(value); at >= 0 && at < len(c.XNames) {
			ticks = append(ticks, tick{At: x.place(value), Label: c.XNames[at]})
		}
	}
	return ticks
}
