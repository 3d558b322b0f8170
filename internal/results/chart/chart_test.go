package chart

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnIntervalIsDrawnAgainstItsLimit(t *testing.T) {
	gate := func(low, high document.Number) Effect {
		i := document.Interval{Low: low, Estimate: (low + high) / 2, High: high, Unit: document.UnitPercent}
		return Effect{Interval: i, Limit: &Limit{Value: 10, IsUpper: true}}
	}
	f := NewForest("", true, []Effect{gate(-50, 25), gate(700, 900), gate(document.Null, document.Null)})
	Equal(t, "ticks", fmt.Sprint(f.Ticks), "[{0 -50%} {33.3 0} {66.7 +50%} {100 +100%}]")
	Equal(t, "limit", *f.Rows[0].Beyond, zone{Limit: 40, From: 40, Width: 60})
	Equal(t, "on the scale", *f.Rows[0].Bar, intervalBar{Low: 0, Centre: 25, High: 50})
	Equal(t, "off it", *f.Rows[1].Bar, intervalBar{Low: 100, Centre: 100, High: 100, CutHigh: true, CutCentre: true})
	Equal(t, "not known", f.Rows[2].Bar, nil)
}

func TestTicksAreShortAndDistinct(t *testing.T) {
	for _, c := range []struct {
		low, high  float64
		unit, want string
	}{
		{0.5001, 0.5009, "s", "500.0 ms,500.2 ms,500.4 ms,500.6 ms,500.8 ms,501.0 ms"},
		{0.2, 1.9, "s", "0,0.5 s,1.0 s,1.5 s,2.0 s"},
		{512, 131072, "", "0,50k,100k,150k"},
		{0.9975, 1, "share", "99.75%,99.80%,99.85%,99.90%,99.95%,100.00%"},
		{-3, 1, document.UnitPoints, "-3 pts,-2 pts,-1 pts,0,+1 pts"},
	} {
		var labels []string
		for _, tick := range newAxis([]float64{c.low, c.high}, 0, 100).ticks(c.unit) {
			labels = append(labels, tick.Label)
		}
		Equal(t, fmt.Sprint(c.low, " to ", c.high), strings.Join(labels, ","), c.want)
	}
}

func TestAnAxisNeverMakesNoiseLookLarge(t *testing.T) {
	for _, c := range []struct {
		low, high  float64
		unit, want string
	}{
		{199.7, 200.3, "", "170 to 230"},
		{7, 7, "", "6.0 to 8.0"},
		{0, 0, "", "0 to 1.0"},
		{0.9975, 1, "share", "80% to 100%"},
		{-0.1, 0.2, document.UnitPercent, "-6% to +6%"},
		{100, 300, "", "100 to 300"},
	} {
		drawn := Chart{XUnit: c.unit, YUnit: c.unit, Series: []*Series{
			{Points: []Point{{X: c.low, Y: c.low}, {X: c.high, Y: c.high}}},
		}}
		x, y := drawn.axes()
		for _, ticks := range [][]tick{x.ticks(c.unit), y.ticks(c.unit)} {
			Equal(t, fmt.Sprint(c.low, " to ", c.high), ticks[0].Label+" to "+ticks[len(ticks)-1].Label, c.want)
		}
	}
}

func TestAValueStandsOnItsOwnSideOfAnotherArm(t *testing.T) {
	for gap := 4.0; gap < 14; gap++ {
		lower, upper := &Series{Joined: true}, &Series{Joined: true}
		for _, x := range []float64{20, 50, 80} {
			lower.AddPoint(Point{X: x, Y: 50, Text: "50 ms"})
			upper.AddPoint(Point{X: x, Y: 50 + gap, Text: "60 ms"})
		}
		(&Chart{Series: []*Series{lower, upper}, YFromZero: true, YUpTo: 100}).LaidOut()
		for i := range lower.Points {
			what := fmt.Sprint("at a gap of ", gap)
			Equal(t, what, lower.Points[i].Text+", "+upper.Points[i].Text, "50 ms, 60 ms")
			AtLeast(t, what+", the lower one's offset", lower.Points[i].Place.Y, 0)
			AtMost(t, what+", the upper one's offset", upper.Points[i].Place.Y, 0)
		}
	}
}
