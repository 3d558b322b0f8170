package chart

import (
	"math"
	"slices"
)

// textPlace is where a text stands, in pixels from its point.
type textPlace struct {
	X, Y   float64
	Anchor string
}

// textPlaces are tried in this order.
var textPlaces = []textPlace{
	{Y: -14, Anchor: "middle"}, {X: 6, Y: -12, Anchor: "start"}, {X: -6, Y: -12, Anchor: "end"},
	{Y: 15, Anchor: "middle"}, {X: 6, Y: 13, Anchor: "start"}, {X: -6, Y: 13, Anchor: "end"},
	{X: 10, Anchor: "start"}, {X: -10, Anchor: "end"},
}

// plotSize is in pixels.
type plotSize struct{ width, height float64 }

// plotSizes run from a phone's to that of a chart alone on a desktop. Points move apart as a plot grows, and texts
// stay by their points.
var plotSizes = []plotSize{{narrowestPlot, plotHeight}, {330, plotHeight}, {420, 270}, {600, 270}, {950, 270}}

// box is a part of a plot, by its centre, in pixels.
type box struct{ x, y, width, height float64 }

// boxAt takes a place in percent of the plot.
func (s plotSize) boxAt(x, y, size float64) box {
	return box{x: x / 100 * s.width, y: y / 100 * s.height, width: size, height: size}
}

func boxAt(x, y, size float64) box { return plotSizes[0].boxAt(x, y, size) }

// distance is from the box's edge to another's centre.
func (b box) distance(to box) float64 {
	return math.Hypot(max(0, math.Abs(b.x-to.x)-b.width/2), max(0, math.Abs(b.y-to.y)-b.height/2))
}

func (b box) touches(other box) bool {
	return math.Abs(b.x-other.x) < (b.width+other.width)/2 && math.Abs(b.y-other.y) < (b.height+other.height)/2
}

func (b box) isInPlot() bool {
	const overhang = 16
	return b.x-b.width/2 >= 0 && b.x+b.width/2 <= narrowestPlot+overhang && b.y < plotHeight
}

func (p *Point) textBox(place textPlace, size plotSize) box {
	b := size.boxAt(p.X, p.Y, labelHeight)
	b.width = labelWidth(p.Text)
	b.x += place.X + map[string]float64{"start": b.width / 2, "end": -b.width / 2}[place.Anchor]
	b.y += place.Y
	return b
}

// owns reports whether a text is plainly the point's: at every size, any point that it is not true of is further from
// its middle, and half as far again from its edge.
func (p *Point) owns(place textPlace, all []Point) bool {
	for _, size := range plotSizes {
		b := p.textBox(place, size)
		middle, own := box{x: b.x, y: b.y}, size.boxAt(p.X, p.Y, 0)
		isRival := func(other Point) bool {
			at := size.boxAt(other.X, other.Y, 0)
			isNear := b.distance(at) < 1.5*b.distance(own) || middle.distance(at) < middle.distance(own)
			return other.Text != p.Text && isNear
		}
		if slices.ContainsFunc(all, isRival) {
			return false
		}
	}
	return true
}

// placeTexts puts each text where it is plainly its point's, and covers no point, no earlier text and as little as it
// can of the lines. It drops one that has no such place.
func (c *Chart) placeTexts() {
	const markerSize = 9
	var taken []box
	var all []Point
	for _, p := range c.points() {
		all = append(all, *p)
		taken = append(taken, boxAt(p.X, p.Y, markerSize))
	}
	groups := c.textGroups()
	if len(groups) == 0 {
		return
	}
	ink := c.ink()
	for _, group := range groups {
		best, place := bestPlace(group, all, taken, ink)
		for _, p := range group {
			if p != best {
				p.Text = ""
			}
		}
		if best != nil {
			best.Place = place
			taken = append(taken, best.textBox(place, plotSizes[0]))
		}
	}
}

// textGroups lists the points that have a text. Only one of a group gets to show it.
func (c *Chart) textGroups() (groups [][]*Point) {
	for _, p := range c.points() {
		at := slices.IndexFunc(groups, func(group []*Point) bool { return group[0].Text == p.Text })
		switch {
		case p.Text == "":
		case c.TextsOnce && at >= 0:
			groups[at] = append(groups[at], p)
		default:
			groups = append(groups, []*Point{p})
		}
	}
	return groups
}

// bestPlace gives no point where every place is taken.
func bestPlace(points []*Point, all []Point, taken, ink []box) (best *Point, where textPlace) {
	least := math.MaxInt
	for _, p := range points {
		for _, place := range textPlaces {
			b := p.textBox(place, plotSizes[0])
			isFree := b.isInPlot() && b.covers(taken) == 0
			if covered := b.covers(ink); covered < least && isFree && p.owns(place, all) {
				best, where, least = p, place, covered
			}
		}
	}
	return best, where
}

func (b box) covers(dots []box) (count int) {
	for _, dot := range dots {
		if b.touches(dot) {
			count++
		}
	}
	return count
}

// ink is dots along the chart's lines and whiskers.
func (c *Chart) ink() (dots []box) {
	trace := func(x1, y1, x2, y2 float64) {
		length := math.Hypot(x2-x1, y2-y1)
		for along := 0.0; along < length; along += 1.5 {
			dots = append(dots, boxAt(x1+(x2-x1)*along/length, y1+(y2-y1)*along/length, 1))
		}
	}
	for _, s := range c.Series {
		for i, p := range s.Points {
			if p.Span != nil {
				trace(p.X, p.Span.Low, p.X, p.Span.High)
			}
			if s.Joined && i > 0 {
				trace(p.X, p.Y, s.Points[i-1].X, s.Points[i-1].Y)
			}
		}
	}
	return dots
}
