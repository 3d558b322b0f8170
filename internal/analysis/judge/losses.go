package judge

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// lossAlpha is the probability, in one analysis, of holding requests that were lost at random against a candidate.
	lossAlpha = 0.01
	// certainLoss is the p-value under which no further blocks would show an excess to be chance.
	certainLoss = 1e-5
	// materialLoss is the share of an arm's own requests past which the survivors are no fair sample.
	materialLoss = 0.05
)

// lostRequests holds for a figure of the survivors, since nothing says how long the others would have taken. A figure
// under an slo counts them as misses, except in a search, where shed load leaves room for the rest.
func lostRequests(x *examination) confounder {
	ofBaseline, own := x.Lane.LostShare(0), x.Lane.LostShare(x.Arm)
	var found confounder
	pValue := lossPValue(x.Comparison)
	switch {
	case pValue < lossAlpha:
		found = newConfounder(finding.LostRequests, blocksFigure,
			"%s lost %.0f of %.0f requests, which failed, timed out or were rejected, and the baseline %.0f of %.0f; "+
				"the times leave them out", x.Name(), own.Count, own.Of, ofBaseline.Count, ofBaseline.Of)
		found.mayLift = pValue > certainLoss
		found.bias = func(m *metric.Metric, _ string) float64 {
			return unsizedIf(restsOnSearch(x.Lane, m) || !m.NeedsSLO && m.Scope != metric.PerLaunch)
		}
	case x.Absolute && (own.Value() > materialLoss || x.Lane.EveryAttempt(x.Arm).Misses > 0):
		found = newConfounder(finding.LostRequests, blocksFigure,
			"%s lost %.0f of %s, which failed, timed out or were rejected; its times leave them out",
			x.Name(), own.Count, text.Count(int(own.Of), "request"))
		found.bias = func(m *metric.Metric, _ string) float64 {
			return unsizedIf(!m.NeedsSLO && m.Scope <= metric.PerConversation && m.Better != metric.Neither)
		}
	}
	return found
}

// lossPValue allows for three ways of seeing an excess, which get a half and two quarters of the error: in this lane,
// in all lanes together, and in one case that only the candidate loses, every time.
func lossPValue(c tally.Comparison) float64 {
	ofBaseline, own := c.Lane.LostShare(0), c.Lane.LostShare(c.Arm)
	if c.Arm == 0 || !(own.Value() > ofBaseline.Value()) {
		return 1
	}
	lanes := c.Lane.Collector.Lanes
	var allOfBaseline, allOwn stats.Share
	for _, lane := range lanes {
		allOfBaseline.Add(lane.LostShare(0))
		allOwn.Add(lane.LostShare(c.Arm))
	}
	pooled := ofBaseline
	pooled.Add(own)
	inLane := min(2*stats.FisherP(ofBaseline, own), 4*repeatedLossP(c, pooled.Value()))
	return min(inLane*float64(len(lanes)), 4*stats.FisherP(allOfBaseline, allOwn))
}

// repeatedLossP is the probability that some case would be lost in every launch of the candidate, or 1 if none was
// lost in them alone.
func repeatedLossP(c tally.Comparison, lostShare float64) float64 {
	timesLost := map[int32]int{}
	for _, p := range c.Pairs {
		for _, rows := range p.Both {
			if a, b := &p.A.Rows[rows.A], &p.B.Rows[rows.B]; a.Ok && !b.Ok {
				timesLost[b.ID]++
			}
		}
	}
	if len(timesLost) == 0 || slices.Max(slices.Collect(maps.Values(timesLost))) < len(c.Pairs) {
		return 1
	}
	return float64(len(c.Lane.Cases)) * math.Pow(lostShare, float64(len(c.Pairs)))
}

// usualBlanks is the share of its answers that a healthy model may end at once.
const usualBlanks = 0.1

// blankAnswers are requests lost under a status of 200, and as quick.
func blankAnswers(x *examination) confounder {
	isBlank := func(f *tally.Row) bool { return f.Blank }
	blank, ofBaseline := shareOfCases(x.Runs, isBlank), shareOfCases(x.BaselineRuns(), isBlank)
	found := newConfounder(finding.BlankAnswers, blocksFigure, "%s gave empty or blank answers in %.0f of %s",
		x.Name(), blank.Count, text.Count(int(blank.Of), "case"))
	switch {
	case blank.Count == 0:
		return confounder{}
	case x.Absolute && blank.Value() > usualBlanks:
		return found
	case ofBaseline.Of > 0 && stats.FisherP(ofBaseline, blank) < lossAlpha:
		found.mayLift = stats.FisherP(ofBaseline, blank) > certainLoss
		return found
	case blank.Value() > usualBlanks:
		found.weight = remark
		return found
	}
	return confounder{}
}
