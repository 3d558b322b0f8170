package judge

import (
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// A check is one rule of the verdict. It has one of the first four fields after its question.
type check struct {
	question finding.Question
	// ofRun looks at all of a candidate's launches, and ofLane at one lane of them.
	ofRun  func(*Judgement, uint32) confounder
	ofLane func(*examination) confounder
	// ofFigure looks at the one figure that a gate or an improvement rests on.
	ofFigure func(claim) confounder
	guard    *guard
	// unpaired is the same rule for results that were not run together, of which only totals are known.
	unpaired func(baseline, candidate Totals) confounder
}

// checks is every rule, under the three questions. Verdicts, early stopping, tune, bisect, history and compare all go
// by this table, through examine.
var checks = []check{
	// Was it the same job?
	{question: finding.SameJob, ofLane: lostRequests, unpaired: lostInTotal},
	{question: finding.SameJob, ofLane: lostOvertime},
	{question: finding.SameJob, ofLane: blankAnswers},
	{question: finding.SameJob, ofLane: promptTokens, unpaired: promptTokensInTotal},
	{question: finding.SameJob, ofLane: promptsInThroughput},
	{question: finding.SameJob, ofLane: fixedLength},
	{question: finding.SameJob, ofLane: naturalLength, unpaired: lengthInTotal},
	{question: finding.SameJob, ofLane: usageFitsText},
	{question: finding.SameJob, ofLane: answeringModel},
	{question: finding.SameJob, ofLane: coldLaneWasCold},
	{question: finding.SameJob, ofRun: transfersSucceeded},
	{question: finding.FairTest, ofRun: baselineTransfersSucceeded},
	{question: finding.FairTest, ofLane: clientKeptUp},
	{question: finding.FairTest, ofRun: programUnchanged},
	{question: finding.FairTest, ofRun: armsKeptApart},
	// And does the figure time all of it?
	{question: finding.Measured, ofLane: unreadOutput},
	{question: finding.Measured, ofLane: tokensInFirstChunk},
	{question: finding.Measured, ofLane: blankOpening},
	{question: finding.Measured, ofLane: slowConnect},
	{question: finding.Measured, ofFigure: figureWasFound},
	{question: finding.Measured, ofFigure: shortTrials},

	// Are the answers sound?
	{question: finding.SoundAnswers, guard: shareGuard(metric.Malformed), unpaired: malformedInTotal},
	{question: finding.SoundAnswers, guard: shareGuard(metric.PassRate)},
	{question: finding.SoundAnswers, guard: &guard{metric: metric.KL, stat: metric.Mean, slight: 0.01, limit: 0.05}},

	// Is anything worse that a user feels?
	{question: finding.NothingWorse, guard: timeGuard(metric.TTFT)},
	{question: finding.NothingWorse, guard: timeGuard(metric.VisibleTTFT)},
	{question: finding.NothingWorse, guard: timeGuard(metric.TPOT)},
	{question: finding.NothingWorse, guard: timeGuard(metric.E2E)},
	{question: finding.NothingWorse, guard: &guard{metric: metric.Stall, stat: "p99", slight: 100, limit: 100}},
	{question: finding.NothingWorse, guard: shareGuard(metric.Failures)},
	{question: finding.NothingWorse, guard: shareGuard(metric.Attainment)},
	{question: finding.NothingWorse, guard: timeGuard(metric.Capacity)},
	{question: finding.NothingWorse, guard: primaryGuard},
}

// examination is what the checks find of one candidate in one lane.
type examination struct {
	tally.Comparison
	// Absolute is set where the figure is the candidate's own, so that what both arms do alike does not cancel.
	Absolute    bool
	confounders []confounder
	guards      []*guardResult
}

// examinationKey has the group of agents that a gate's by chooses, or none for all of them.
type examinationKey struct {
	lane      *tally.Lane
	arm       uint32
	by, group string
	absolute  bool
}

// examine applies the checks, once for each key. Those of a figure wait for one: see confoundersOf.
func (j *Judgement) examine(key examinationKey) *examination {
	if key.arm == 0 {
		key.absolute = true
	}
	if known := j.examinations[key]; known != nil {
		return known
	}
	inGroup := func(l *tally.Launch) bool { return key.group == "" || l.Label(key.by) == key.group }
	x := &examination{Comparison: key.lane.Comparison(key.arm).On(inGroup), Absolute: key.absolute}
	j.examinations[key] = x
	isCanary := key.lane.CanaryKind != ""
	for _, c := range checks {
		switch {
		case c.guard != nil && !key.absolute && key.group == "":
			j.applyGuard(x, c.guard, c.question)
		case isCanary:
		case c.ofRun != nil:
			x.add(c.question, c.ofRun(j, key.arm).ofWholeRun())
		case c.ofLane != nil:
			x.add(c.question, c.ofLane(x))
		}
	}
	if !isCanary {
		x.add(finding.SoundAnswers, j.unsoundAnswers(key))
	}
	return x
}

func (x *examination) add(question finding.Question, found confounder) {
	if found.code != "" {
		found.question = question
		x.confounders = append(x.confounders, found)
	}
}

// examineLane is examine for all agents, against the baseline.
func (j *Judgement) examineLane(lane *tally.Lane, arm uint32) *examination {
	return j.examine(examinationKey{lane: lane, arm: arm})
}
