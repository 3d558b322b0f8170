package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

// This file marks the figures that are flattered, for what reads them outside a gate: studies, histories and
// comparisons.

const (
	// unusualLength is more than sampling changes the natural length of answers by, in percent.
	unusualLength = 25
	// materialLoss is the share of requests past which the survivors are no fair sample.
	materialLoss = 0.05
	// usualBlanks is the share of its answers that an honest model may end at once.
	usualBlanks = 0.25
)

// doubtOn says what flatters a candidate's statistic against the baseline's, if anything does materially.
func (j *judgement) doubtOn(c comparison, m *metric.Metric, stat string) *document.Doubt {
	each := claim{comparison: c, stat: stat, estimate: estimate{metric: m}, tolerance: unusualLength}
	doubts := c.explainedDoubts(m, stat, false)
	for _, obstacle := range []func() (finding.Code, string){each.lostRequests, each.sharedSetup, each.busyWhileIdle} {
		if code, message := obstacle(); message != "" {
			doubts = keepLargest(doubts, doubt{code: code, message: message, size: unsized})
		}
	}
	if code, message := each.otherLength(); message != "" {
		size := math.Abs(math.Log1p(c.lengthChange() / 100))
		doubts = keepLargest(doubts, doubt{code: code, message: message, size: size})
	}
	return j.gravest(c.lane, m, doubts)
}

// ownDoubts says the same of each of an arm's means, with no other arm to go by.
func (j *judgement) ownDoubts(lane *laneData, arm uint32, d *document.LaneArm) map[string]*document.Doubt {
	c := comparison{lane: lane, arm: arm, runs: lane.runsOf(arm)}
	suspicions := c.suspicions(true)
	byMetric := map[string]*document.Doubt{}
	for _, m := range lane.allMetrics() {
		if m.Better == metric.Neither || !d.Metrics[m.Name].Stat(metric.Mean).Known() {
			continue
		}
		doubts := []doubt{c.ownLosses(m)}
		for _, s := range suspicions {
			doubts = keepLargest(doubts, s.doubt(c, m, metric.Mean))
		}
		if gravest := j.gravest(lane, m, doubts); gravest != nil {
			byMetric[m.Name] = gravest
		}
	}
	if len(byMetric) == 0 {
		return nil
	}
	return byMetric
}

func (c comparison) ownLosses(m *metric.Metric) doubt {
	d := doubt{code: finding.LostRequests}
	lost := c.lane.lostShare(c.arm)
	if lost.Value() > materialLoss && !m.NeedsSLO && m.Scope != metric.PerLaunch {
		d.size = unsized
		d.message = fmt.Sprintf("%s lost %.0f of %s; %s leaves them out",
			c.name(), lost.Count, text.Count(int(lost.Of), "request"), m.Name)
	}
	return d
}

func (j *judgement) gravest(lane *laneData, m *metric.Metric, doubts []doubt) *document.Doubt {
	doubts = slices.DeleteFunc(doubts, func(d doubt) bool { return j.findings.accepts(d.code, lane.Name, m.Name) })
	size := totalSize(doubts)
	if m.Better == metric.Neither || !(size > materialSize) {
		return nil
	}
	largest := slices.MaxFunc(doubts, func(a, b doubt) int { return cmp.Compare(a.size, b.size) })
	d := &document.Doubt{Code: largest.code, Message: largest.message, Percent: document.Null}
	if size != unsized {
		d.Percent = document.Number(100 * math.Expm1(size))
	}
	return d
}

// noteBlankArms tells of blank answers that no comparison shows: those of the only arm, the baseline, or every arm.
func (j *judgement) noteBlankArms(lane *laneData) {
	for arm := range uint32(len(j.schedule.Arms)) {
		var blank stats.Share
		for c := range concat(lane.runsOf(arm), (*laneRun).completedCases) {
			blank.Of++
			if c.b.blank {
				blank.Count++
			}
		}
		note := newFinding(finding.BlankAnswers, "%s gave empty or blank answers in %.0f of %s",
			j.armName(arm), blank.Count, text.Count(int(blank.Of), "case")).in(lane).of(arm).as(finding.Note)
		if blank.Value() > usualBlanks && !j.findings.has(note) {
			j.findings.add(note)
		}
	}
}
