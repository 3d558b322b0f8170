package report

import (
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const threeLevels = "[{name: chat, workload: {use: synthetic}, concurrency: [1, 2, 4], requests: 4, warmup: 0}]"

func TestChartsOfEightArmsHaveTheBestAndTheWorst(t *testing.T) {
	for want, slowdowns := range map[string][]float64{
		"[A B C F G H]": {1, 1.2, 1.25, 1.3, 1.35, 1.4, 1.5, 0.7},
		"[A D E F G H]": {1, 0.95, 0.9, 0.85, 0.8, 0.75, 1.5, 0.7},
	} {
		v := newView(analysedInPlace(t, resultstest.Experiment{
			Slowdowns: slowdowns, Keys: "blocks: 1\ngates: [{max_regression: 5%}]", Lanes: threeLevels,
		}))
		Equal(t, "drawn", fmt.Sprint(v.drawn("chat/c1")), want)
		unfolded := v.forests(v.judged)[0].Rows
		Equal(t, "a recommended arm's effect shows",
			slices.ContainsFunc(unfolded, func(e chart.Effect) bool { return e.Recommended }), true)
	}
}

func TestChartsAndEffectsGiveTheSameMean(t *testing.T) {
	v := newView(analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1.1}, Keys: "blocks: 1", Lanes: threeLevels,
		Change: func(_ uint32, row *pb.Row) {
			if row.CaseId == "case-1" {
				resultstest.Delay(row, 1_000_000)
			}
		},
	}))
	Equal(t, "effect", v.forestRow(v.judgedByLane["chat/c1"][0]).Values, "mean 750 ms → 800 ms")
	latency := v.loadCharts()[1]
	Says(t, latency.YLabel, "mean")
	Says(t, latency.Series[0].Points[0].Label, figure.Quantity(0.75, "s"))
}

func TestALongLineKeepsItsSpikes(t *testing.T) {
	s := &chart.Series{Points: make([]chart.Point, 20*linePoints)}
	s.Points[1234].Y = 30
	outlined(&chart.Chart{Series: []*chart.Series{s}})
	AtMost(t, "points", len(s.Points), linePoints)
	Equal(t, "spike", slices.ContainsFunc(s.Points, func(p chart.Point) bool { return p.Y == 30 }), true)
}

func TestNoOneArmIsChosenWhereFrontiersCross(t *testing.T) {
	for want, places := range map[string][][]int{
		"The best arm depends on the speed that each user needs": {{3, 1, 2}, {3, 2, 1}},
		`Choose "other"`:              {{3, 1, 1}, {3, 2, 1}, {0, 0, 0}},
		`Choose "patched" or "other"`: {{2, 1, 1}},
	} {
		d := analysedInPlace(t, resultstest.Experiment{
			Slowdowns: []float64{1, 0.7, 0.7}, Keys: "blocks: 1", Lanes: threeLevels,
		})
		for at, ofArms := range places {
			frontier := &document.Frontier{}
			for arm, place := range ofArms {
				standing := document.Standing{Arm: experiment.Letter(arm), Place: place}
				frontier.Ranking = append(frontier.Ranking, standing)
			}
			d.Lanes[d.LaneOrder[at]].Frontier = frontier
		}
		Equal(t, fmt.Sprint(places), result{d}.decision(), want)
	}
}
