package analysis

import (
	"cmp"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/judge"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// rankAtSpeed orders the arms at one speed of a frontier. All their comparisons share one interval's error, so that
// equal arms are told apart no more often for being many.
func rankAtSpeed(j *judge.Judgement, lane *tally.Lane) *document.Frontier {
	m := metric.Find(lane.PrimaryMetric)
	oneSided, level := estimate.IntervalError(j.Collector)
	d := &document.Frontier{Speed: lane.Frontier.Speed, Level: level, Leads: []document.Lead{}}
	var ranked, unranked []document.Standing
	biases := map[string]float64{}
	for arm := range uint32(len(j.Schedule.Arms)) {
		standing := standingOf(lane, arm, oneSided)
		biases[standing.Arm], standing.Unranked = j.Handicap(lane, arm)
		if standing.Unranked == "" {
			ranked = append(ranked, standing)
		} else {
			unranked = append(unranked, standing)
		}
	}
	harm := estimate.Estimate{Metric: m}
	slices.SortStableFunc(ranked, func(a, b document.Standing) int {
		return cmp.Compare(harm.Harm(float64(a.Estimate)), harm.Harm(float64(b.Estimate)))
	})
	comparisons := len(ranked) * (len(ranked) - 1) / 2
	for below := range ranked {
		ranked[below].Place = 1
		for _, above := range ranked[:below] {
			lead := leadOf(lane, above.Arm, ranked[below].Arm, oneSided/float64(comparisons))
			lead.Clear = isClear(lead, m, biases[above.Arm])
			if lead.Clear {
				ranked[below].Place++
			}
			d.Leads = append(d.Leads, lead)
		}
	}
	d.Ranking = slices.Concat(ranked, unranked)
	return d
}

func standingOf(lane *tally.Lane, arm uint32, oneSided float64) document.Standing {
	runs := lane.RunsOf(arm)
	e := estimate.Value(runs, metric.Find(lane.PrimaryMetric), metric.Mean)
	standing := document.Standing{
		Arm:         experiment.Letter(arm),
		Interval:    e.Interval(e.Bounds(stats.BothSides(oneSided))),
		Concurrency: document.Number(tally.PooledSample(runs, metric.Capacity).Figure(metric.Mean)),
	}
	mayReach := func(r *tally.Run) bool {
		return r.Search.Result.Pass != nil || r.Search.Result.Fail == nil ||
			slices.Contains([]string{search.Unsettled, search.Hang}, r.Search.Result.LimitedBy)
	}
	standing.OutOfReach = len(runs) > 0 && !slices.ContainsFunc(runs, mayReach)
	return standing
}

// leadOf pairs the launches of two arms by their half of a block, as a candidate's are with the baseline's.
func leadOf(lane *tally.Lane, arm, over string, oneSided float64) document.Lead {
	m := metric.Find(lane.PrimaryMetric)
	others := lane.RunsOf(uint32(experiment.ArmOf(over)))
	var logRatios []float64
	for _, own := range lane.RunsOf(uint32(experiment.ArmOf(arm))) {
		at := slices.IndexFunc(others, func(other *tally.Run) bool {
			return other.Launch.Block == own.Launch.Block && other.Launch.Half == own.Launch.Half
		})
		if at >= 0 {
			logRatios = append(logRatios, math.Log(own.Figure(m, metric.Mean)/others[at].Figure(m, metric.Mean)))
		}
	}
	return document.Lead{Arm: arm, Over: over, Interval: estimate.PercentIntervalAt(logRatios, oneSided)}
}

// isClear reports whether a lead is beyond both chance and the bias in the leader's favour.
func isClear(lead document.Lead, m *metric.Metric, bias float64) bool {
	if m.Better == metric.Lower {
		return math.Log1p(float64(lead.High)/100) < -bias
	}
	return math.Log1p(float64(lead.Low)/100) > bias
}
