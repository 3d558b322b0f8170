package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// trial is a gate with the data that it judges.
type trial struct {
	*document.Gate
	claim
	spec   *pb.Gate
	alphas stats.Alphas
	// doubted is the logarithm of the factor that else could explain the figure, or unsized.
	doubted float64
	// wantsBlocks says that the interval spans the limit, and no finding stands in the way.
	wantsBlocks bool
}

// limit is a threshold with the side on which it is broken.
type limit struct {
	threshold float64
	upper     bool
}

func (l limit) decide(bounds stats.Range) document.Verdict {
	// Rounding must not decide a figure that sits exactly on its threshold.
	slack := 1e-9 * max(math.Abs(l.threshold), 1e-3)
	switch {
	case l.upper && bounds.High <= l.threshold+slack, !l.upper && bounds.Low >= l.threshold-slack:
		return document.Pass
	case l.upper && bounds.Low > l.threshold+slack, !l.upper && bounds.High < l.threshold-slack:
		return document.Regress
	}
	return document.Inconclusive
}

// trials makes one for each gate, candidate and group of agents.
func (c *collector) trials() (trials []*trial) {
	for _, spec := range c.schedule.Gates {
		lane := c.laneByName[spec.Lane]
		for _, arm := range c.candidates() {
			for _, group := range lane.groups(spec.By) {
				inGroup := func(l *launch) bool { return group == "" || l.label(spec.By) == group }
				trials = append(trials, newTrial(spec, lane.comparison(arm).on(inGroup), group))
			}
		}
	}
	return trials
}

// groups lists the values of an agent label. The empty group is all agents.
func (l *laneData) groups(label string) []string {
	if label == "" || len(l.runs) == 0 {
		return []string{""}
	}
	values := map[string]bool{}
	for _, run := range l.runs {
		values[run.launch.label(label)] = true
	}
	return slices.Sorted(maps.Keys(values))
}

func newTrial(spec *pb.Gate, evidence comparison, group string) *trial {
	t := &trial{spec: spec, claim: claim{comparison: evidence, stat: spec.Stat}}
	t.Gate = &document.Gate{
		Lane: spec.Lane, Candidate: experiment.Letter(evidence.arm), Metric: spec.Metric, Stat: spec.Stat,
		By: spec.By, Group: group,
		MaxRegression: document.Null, Min: document.Null, Max: document.Null, MoreBlocks: document.Null,
	}
	if spec.WarnOnly {
		t.Severity = document.SeverityWarn
	}
	m := metric.Find(spec.Metric)
	switch bound := spec.Limit.(type) {
	case *pb.Gate_Min:
		t.Min = document.Number(bound.Min)
		t.setAbsolute(m, limit{threshold: bound.Min})
	case *pb.Gate_Max:
		t.Max = document.Number(bound.Max)
		t.setAbsolute(m, limit{threshold: bound.Max, upper: true})
	default:
		t.MaxRegression = document.Number(spec.GetMaxRegressionPercent())
		t.setRelative(m, spec.GetMaxRegressionPercent())
	}
	t.Pairs = len(t.estimate.Values)
	t.Threshold = document.Number(t.limit.threshold)
	return t
}

func (c *claim) setAbsolute(m *metric.Metric, l limit) {
	c.estimate = estimateValue(c.runs, m, c.stat)
	c.limit = l
	c.absolute = true
}

func (c *claim) setRelative(m *metric.Metric, maxRegression float64) {
	c.estimate = estimateChange(c.pairs, m, c.stat)
	c.limit = limit{threshold: c.estimate.harm(maxRegression), upper: m.Better == metric.Lower}
	c.tolerance = max(0, maxRegression)
	if !c.estimate.isRelative() {
		// Any percentage of a baseline of zero is zero.
		c.limit.threshold = 0
	}
}

// judgeGates spends the error as follows. Any gate can fail an experiment, so a regression shares its error among
// them all. A candidate passes only if all its gates do, so a pass shares it among the candidates alone.
func (j *judgement) judgeGates() {
	j.trials = j.collector.trials()
	deciding := 0
	for _, t := range j.trials {
		if !t.spec.WarnOnly {
			deciding++
		}
	}
	toPass := j.alpha / float64(len(j.candidates()))
	toRegress := j.alpha / float64(max(deciding, len(j.candidates())))
	for _, t := range j.trials {
		t.alphas = stats.Alphas{Low: toPass, High: toRegress}
		if t.limit.upper {
			t.alphas = stats.Alphas{Low: toRegress, High: toPass}
		}
		t.LowLevel = 1 - t.alphas.Low
		t.HighLevel = 1 - t.alphas.High
		j.judgeGate(t)
	}
}

func (j *judgement) judgeGate(t *trial) {
	if reason := j.whyInvalid(t.lane, t.arm); reason != "" {
		t.Interval = document.Unknown(t.estimate.unit)
		t.Verdict = document.Invalid
		t.Reason = reason
		return
	}
	measured := t.estimate.Bounds(t.alphas)
	t.Interval = t.estimate.interval(measured)
	if t.limit.decide(measured) == document.Regress && !t.couldHideAPass() {
		t.Verdict = document.Regress
		t.Reason = "the whole interval is beyond the limit"
		j.report(t, finding.GateRegressed)
		return
	}
	doubts := j.standingDoubts(t)
	size := totalSize(doubts)
	t.doubted = size
	if size == unsized {
		j.block(t, doubts)
		return
	}
	bounds := t.estimate.widened(measured, size)
	t.Interval = t.estimate.interval(bounds)
	if moved := bounds.High - measured.High + measured.Low - bounds.Low; document.Number(moved).Known() {
		t.Explained = moved
	}
	switch {
	case len(j.teardowns) > 0:
		t.Verdict = document.Inconclusive
		t.Reason = "a teardown failed, so one arm's setup may have reached the other's launches"
	case t.limit.decide(bounds) == document.Pass:
		t.Verdict = document.Pass
		t.Reason = "the whole interval is within the limit"
	case size > 0 && t.limit.decide(measured) == document.Pass:
		j.block(t, doubts)
	default:
		j.leaveUndecided(t)
	}
}

// standingDoubts returns the doubts about a gate's figure that the plan does not accept. The others become notes.
func (j *judgement) standingDoubts(t *trial) (standing []doubt) {
	doubts := t.doubts()
	if t.Group == noLabel && len(t.lane.groups(t.By)) == 1 {
		doubts = append(doubts, doubt{code: finding.UnknownLabel, message: j.unknownLabel(t.By), size: unsized})
	}
	for _, d := range doubts {
		switch {
		case d.size == 0:
		case j.findings.accepts(d.code, t.Lane, t.Metric):
			j.findings.add(t.finding(d))
		default:
			standing = append(standing, d)
		}
	}
	return standing
}

func (j *judgement) unknownLabel(label string) string {
	known := map[string]string{}
	for _, l := range j.launches {
		maps.Copy(known, l.attempt.AgentLabels)
	}
	return fmt.Sprintf("no agent has the label %q, so the gate would pool them all%s",
		label, text.Suggest(label, slices.Sorted(maps.Keys(known))))
}

func (c claim) finding(d doubt) found {
	f := newFinding(d.code, "%s", d.message).in(c.lane).of(c.arm).on(c.estimate.metric)
	if d.size != unsized {
		f.Detail.Size = 100 * math.Expm1(d.size)
	}
	return f
}

// block keeps a gate from passing on account of doubts.
func (j *judgement) block(t *trial, doubts []doubt) {
	t.Verdict = document.Inconclusive
	slices.SortStableFunc(doubts, func(a, b doubt) int { return cmp.Compare(b.size, a.size) })
	t.Reason = doubts[0].message
	if t.spec.WarnOnly {
		j.report(t, finding.GateWarning)
		return
	}
	for _, d := range doubts {
		j.findings.add(t.finding(d))
	}
}

func (j *judgement) leaveUndecided(t *trial) {
	t.Verdict = document.Inconclusive
	t.Reason = "the interval spans the limit"
	t.wantsBlocks = true
	if len(t.estimate.Values) < 2 {
		t.Reason = "an interval needs at least two launches of each arm"
		if t.estimate.metric.Scope == metric.PerBlock {
			t.Reason = "an interval needs at least two blocks"
		}
	} else if j.purpose == forDocument {
		j.advise(t)
	}
	j.report(t, finding.GateUndecided)
}

// report makes the finding of a gate that did not pass.
func (j *judgement) report(t *trial, code finding.Code) {
	what := fmt.Sprintf("%s %s of %s", t.Stat, t.Metric, t.name())
	if t.By != "" {
		what += fmt.Sprintf(" with %s=%s", t.By, t.Group)
	}
	if t.spec.WarnOnly {
		code = finding.GateWarning
		what = fmt.Sprintf("the warning gate on %s is %s", what, t.Verdict)
	}
	j.findings.add(newFinding(code, "%s: %s", what, t.Reason).in(t.lane).of(t.arm).on(t.estimate.metric))
}
