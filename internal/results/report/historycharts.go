package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
)

// dottedPoints is the most that a picture tells apart. A longer series gets a line, and its end a picture of its own.
const dottedPoints = 60

// charts draws a series with its changes, and both arms' own figures, since pairing hides a host that slows down.
func (t timeline) charts(s document.Series) []*chart {
	points := t.PointsOf(s.ID)
	var charts []*chart
	if len(points) > dottedPoints {
		title := fmt.Sprintf("%s: the newest %d", t.title(s), dottedPoints)
		charts = t.seriesChart(title, s, points[len(points)-dottedPoints:])
	}
	return slices.Concat(charts, t.seriesChart(t.title(s), s, points), t.ownChart(s, points))
}

func newTimeChart(title, unit string) *chart {
	return &chart{Title: title, XLabel: "experiments, in time order", yUnit: unit, xWhole: true}
}

func (t timeline) seriesChart(title string, s document.Series, points []document.Point) []*chart {
	c := newTimeChart(title, unitOf(s))
	scale := document.Number(1)
	if s.Baseline != "" {
		c.yUnit = "share"
		scale = 0.01
	}
	line := &series{Name: "candidate", Colour: 1, Joined: true, Dots: len(points) <= dottedPoints}
	steps := &series{Name: "change", Colour: 4, Dots: true}
	changes := t.changesIn(s)
	for i, p := range points {
		line.add(document.Number(i+1), scale*plotted(s, p), mentioned(p.Mention)+": "+pointFigure(s, p))
		if step, found := changes[p.Experiment]; found {
			steps.add(document.Number(i+1), scale*plotted(s, p), string(step.Status))
		}
	}
	c.Series = []*series{line, steps}
	return c.laidOut()
}

func (t timeline) ownChart(s document.Series, points []document.Point) []*chart {
	if s.Baseline == "" {
		return nil
	}
	c := newTimeChart("Each arm's own "+s.Metric+" in "+t.place(s), unitOf(s))
	baseline := &series{Name: s.Baseline, Joined: true}
	candidate := &series{Name: "candidate", Colour: 1, Joined: true}
	for i, p := range points {
		baseline.add(document.Number(i+1), p.BaselineValue, "")
		candidate.add(document.Number(i+1), p.CandidateValue, "")
	}
	c.Series = []*series{baseline, candidate}
	return c.laidOut()
}
