package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
)

const (
	// dottedPoints is the most that a picture tells apart. The end of a longer series gets pictures of its own.
	dottedPoints = 60
	// linePoints is about the most that a plot has pixels for.
	linePoints = 1000
)

// charts draws a series with its changes, and both arms' own figures, since pairing hides a host that slows down.
func (t timeline) charts(s document.Series) []*chart.Chart {
	points := t.PointsOf(s.ID)
	all := slices.Concat(t.seriesChart(s, points), t.ownChart(s, points))
	if len(points) <= dottedPoints {
		return all
	}
	newest := points[len(points)-dottedPoints:]
	closer := slices.Concat(t.seriesChart(s, newest), t.ownChart(s, newest))
	for _, c := range closer {
		c.Title += fmt.Sprintf(": the newest %d", dottedPoints)
	}
	return append(all, closer...)
}

// timeChart has a place for each point, and a line at each change.
func (t timeline) timeChart(s document.Series, points []document.Point) *chart.Chart {
	c := &chart.Chart{
		XLabel: "runs, in the order of submission (UTC)", YLabel: metric.Label(s.Metric), YUnit: unitOf(s),
	}
	changes := t.changesIn(s)
	for i, p := range points {
		c.XNames = append(c.XNames, p.Submitted.Format(tickLayout(points)))
		step, found := changes[p.Experiment]
		if !found {
			continue
		}
		line := chart.Mark{X: max(0, float64(i)-0.5)}
		if len(points) <= dottedPoints {
			line.Label = string(step.Status) + " " + figure.Change(step.Percent, document.UnitPercent)
		}
		// Among years of points, the false alarms would hide the changes.
		if len(points) <= dottedPoints || step.Status != document.Dismissed {
			c.Marks = append(c.Marks, line)
		}
	}
	return c
}

func tickLayout(points []document.Point) string {
	const day = 24 * time.Hour
	switch span := points[len(points)-1].Submitted.Sub(points[0].Submitted); {
	case span < time.Hour:
		return time.TimeOnly
	case span < day:
		return "15:04"
	case span < 300*day:
		return "Jan 2"
	}
	return "Jan 2006"
}

func (t timeline) seriesChart(s document.Series, points []document.Point) []*chart.Chart {
	c := t.timeChart(s, points)
	c.Title = t.title(s)
	if s.Baseline != "" {
		c.YLabel = "difference from " + s.Baseline
		c.YUnit = document.UnitPercent
	}
	line := &chart.Series{Name: "candidate", Colour: 1, Joined: true, Dots: len(points) <= dottedPoints}
	for i, p := range points {
		line.Add(document.Number(i), plotted(s, p), mentioned(p.Mention)+": "+pointFigure(s, p))
	}
	c.Series = []*chart.Series{line}
	return outlined(c).LaidOut()
}

func (t timeline) ownChart(s document.Series, points []document.Point) []*chart.Chart {
	if s.Baseline == "" {
		return nil
	}
	c := t.timeChart(s, points)
	c.Title = "Each arm's mean " + metric.Label(s.Metric) + " in " + t.place(s)
	c.Note = "The baseline is the same in every run, so a move in its line points to the hosts."
	baseline := &chart.Series{Name: s.Baseline, Joined: true}
	candidate := &chart.Series{Name: "candidate", Colour: 1, Joined: true}
	for i, p := range points {
		baseline.Add(document.Number(i), p.BaselineValue, p.Experiment)
		candidate.Add(document.Number(i), p.CandidateValue, p.Experiment)
	}
	c.Series = []*chart.Series{baseline, candidate}
	return outlined(c).LaidOut()
}

// outlined keeps the lowest and the highest of the points that share a pixel, which draws the line that all would.
func outlined(c *chart.Chart) *chart.Chart {
	byHeight := func(a, b chart.Point) int { return cmp.Compare(a.Y, b.Y) }
	for _, s := range c.Series {
		if len(s.Points) <= linePoints {
			continue
		}
		var extremes []chart.Point
		for run := range slices.Chunk(s.Points, 1+2*len(s.Points)/linePoints) {
			extremes = append(extremes, slices.MinFunc(run, byHeight), slices.MaxFunc(run, byHeight))
		}
		slices.SortStableFunc(extremes, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
		s.Points = extremes
	}
	return c
}
