package judge

import (
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// This file has what can earn a recommendation, and what withholds one besides the guards.

type changeKey struct {
	lane *tally.Lane
	arm  uint32
	tally.FigureKey
}

// claimedFigures lists those in which a gain earns the recommendation: the lane's primary metric, and what it gates.
func claimedFigures(lane *tally.Lane) (figures []tally.FigureKey) {
	all := []tally.FigureKey{{Metric: lane.PrimaryMetric, Stat: metric.Mean}}
	for _, gate := range lane.Gates() {
		all = append(all, tally.FigureKey{Metric: gate.Metric, Stat: gate.Stat})
	}
	for _, key := range all {
		// Nothing is gained by being like the baseline, and a guard says how much unlike is too much.
		m := metric.Find(key.Metric)
		if m.Better != metric.Neither && m.Scope != metric.PerBlock && !slices.Contains(figures, key) {
			figures = append(figures, key)
		}
	}
	return figures
}

// findChanges claims a gain only beyond chance and beyond its confounders. All claims share the error.
func (j *Judgement) findChanges(x *examination) {
	for _, key := range claimedFigures(x.Lane) {
		c := x.claimOn(metric.Find(key.Metric), key.Stat)
		e := c.Estimate
		bias := allowanceFor(j.standing(c, j.confoundersOf(c)))
		bounds := e.Bounds(stats.BothSides(j.Alpha / float64(j.claims*len(j.Candidates()))))
		at := changeKey{lane: x.Lane, arm: x.Arm, FigureKey: key}
		switch {
		case e.HarmRange(bounds).Low > 1e-9:
			j.changes[at] = document.Worse
			j.objectToAnyLoss(c)
		case bias == unsized:
		case e.HarmRange(e.Widened(bounds, bias)).High < -1e-9:
			j.changes[at] = document.Better
			j.improved[x.Arm] = true
		case isPromising(e, bias):
			j.promising[x.Arm] = true
		}
	}
}

// isPromising holds for a gain that is more than slight, and shows in every pair.
func isPromising(e estimate.Estimate, bias float64) bool {
	isLoss := func(value float64) bool { return e.Harm(e.Worsened(e.Shown(value), bias)) >= 0 }
	return e.IsRelative() && e.Harm(e.Worsened(e.Centre(), bias)) < -slightPercent &&
		!slices.ContainsFunc(e.Values, isLoss)
}

// objectToAnyLoss is for a plan with no gate to say how much worse a primary metric may be.
func (j *Judgement) objectToAnyLoss(c claim) {
	e := c.Estimate
	hasObjection := func(r *guardResult) bool { return r.worse && r.metric.Name == e.Metric.Name }
	if experiment.GatesDecide(j.Schedule) || e.Metric.Name != c.Lane.PrimaryMetric ||
		slices.ContainsFunc(c.guards, hasObjection) {
		return
	}
	r := guardResult{Trial: Trial{claim: c, Result: &document.Gate{}}, question: finding.NothingWorse}
	r.guard = guard{metric: e.Metric, stat: c.Stat}
	j.findings.add(r.objection())
}

// Change says whether a figure is better or worse beyond chance. It is empty for any that is neither primary nor gated.
func (j *Judgement) Change(c tally.Comparison, metricName, stat string) string {
	return j.changes[changeKey{lane: c.Lane, arm: c.Arm, FigureKey: tally.FigureKey{Metric: metricName, Stat: stat}}]
}

func (j *Judgement) isRecommended(candidate uint32) bool {
	return j.improved[candidate] && len(j.findings.against(candidate, finding.NoRecommendation)) == 0
}

// objectToSlowing finds a candidate whose mean is good only because its launches are short.
func (j *Judgement) objectToSlowing(x *examination) {
	if x.Lane.Search != nil || x.Lane.Divergence {
		return
	}
	for _, m := range []*metric.Metric{metric.TTFT, metric.TPOT, metric.E2E} {
		var own, relative, atTheEnd []float64
		for _, p := range x.Pairs {
			first, last := p.Thirds(m)
			own = append(own, math.Log(last.B/first.B))
			relative = append(relative, math.Log(last.B/first.B)-math.Log(last.A/first.A))
			atTheEnd = append(atTheEnd, math.Log(last.B/last.A))
		}
		// The baseline's own course is that of the cases, or of a queue that builds up.
		if worse := stats.PercentChange(atTheEnd).Centre(); worse > 0 && clearlyGrew(own) && clearlyGrew(relative) {
			f := newFinding(finding.SlowsDown, "%s slows down as it runs: its %s rises by %.0f%% from the first third "+
				"of a launch to the last, where it is %.1f%% worse than the baseline's",
				x.Name(), m.Label(), stats.PercentChange(own).Centre(), worse)
			f.Detail = document.Detail{Size: worse, Question: finding.NothingWorse}
			j.findings.add(f.in(x.Lane).of(x.Arm).on(m))
			return
		}
	}
}

func clearlyGrew(logRatios []float64) bool {
	growth := stats.PercentChange(logRatios)
	return growth.Centre() > limitPercent && growth.Bounds(stats.BothSides(plainAlpha)).Low > slightPercent
}

// A start-up is much longer when it takes twice the time, and at least so many seconds more.
const longerStartupPercent, longerStartupSeconds = 100, 1

func (j *Judgement) objectToStartup(candidate uint32) {
	isGated := func(gate *pb.Gate) bool { return gate.Metric == metric.Startup.Name && !gate.WarnOnly }
	e := estimate.Change(j.Lanes[0].Comparison(candidate).Pairs, metric.Startup, metric.Mean)
	muchLonger := e.Centre() > longerStartupPercent && e.Means.B-e.Means.A > longerStartupSeconds
	clearly := e.Bounds(stats.BothSides(plainAlpha)).Low > limitPercent
	if !muchLonger || !clearly || slices.ContainsFunc(j.Schedule.Gates, isGated) {
		return
	}
	f := newFinding(finding.GuardWorse, "%s takes %.1f s to start, and the baseline %.1f s",
		j.ArmName(candidate), e.Means.B, e.Means.A)
	f.Detail = document.Detail{Size: e.Centre(), Question: finding.NothingWorse}
	j.findings.add(f.of(candidate).on(metric.Startup).as(finding.NoRecommendation))
}

// objectToRunningServers holds for an arm that is one launch, whose luck no number of blocks averages away. Two arms
// that are one model on one server share that luck.
func (j *Judgement) objectToRunningServers(candidate uint32) {
	baseline, own := j.Schedule.Arms[0], j.Schedule.Arms[candidate]
	effect := finding.NoRecommendation
	if candidate == 0 || own.Url == baseline.Url && own.Model == baseline.Model {
		effect = finding.Note
	}
	var running []string
	for _, arm := range slices.Compact([]*pb.Arm{baseline, own}) {
		if experiment.IsAttached(arm) && !experiment.IsLaunched(arm) {
			running = append(running, arm.Name)
		}
	}
	if len(running) == 0 {
		return
	}
	servers := map[int]string{1: "that one running server", 2: "these two running servers"}[len(running)]
	f := newFinding(finding.RunningServer,
		"the result holds only for %s (%s), and a restart may perform differently",
		servers, strings.Join(running, " and "))
	f.Detail.Question = finding.FairTest
	j.findings.add(f.of(candidate).as(effect))
}
