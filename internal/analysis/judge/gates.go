package judge

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Trial is a gate or a guard with the data that it judges.
type Trial struct {
	Result *document.Gate
	claim
	isGuard bool
	Alphas  stats.Alphas
	bounds  stats.Range
	// bias is the logarithm of the factor that the figure must have to spare, or unsized where nothing would do.
	bias float64
	// WantsBlocks says that the interval spans the limit, and no finding stands in the way.
	WantsBlocks bool
}

// Threshold is a threshold with the side on which it is broken.
type Threshold struct {
	Value float64
	Upper bool
}

// Decide passes an interval that is all within the threshold, and regresses one that is all beyond it.
func (l Threshold) Decide(bounds stats.Range) document.Verdict {
	// Rounding must not decide a figure that sits exactly on its threshold.
	slack := 1e-9 * max(math.Abs(l.Value), 1e-3)
	switch {
	case l.Upper && bounds.High <= l.Value+slack, !l.Upper && bounds.Low >= l.Value-slack:
		return document.Pass
	case l.Upper && bounds.Low > l.Value+slack, !l.Upper && bounds.High < l.Value-slack:
		return document.Regress
	}
	return document.Inconclusive
}

// makeTrials makes one for each gate, candidate and group of agents.
func (j *Judgement) makeTrials() (trials []*Trial) {
	for _, spec := range j.Schedule.Gates {
		lane := j.LaneByName[spec.Lane]
		for _, arm := range j.Candidates() {
			for _, group := range groups(lane, spec.By) {
				trials = append(trials, j.newTrial(spec, arm, group))
			}
		}
	}
	return trials
}

// groups lists the values of an agent label. The empty group is all agents.
func groups(l *tally.Lane, label string) []string {
	if label == "" || len(l.Runs) == 0 {
		return []string{""}
	}
	values := map[string]bool{}
	for _, run := range l.Runs {
		values[run.Launch.Label(label)] = true
	}
	return slices.Sorted(maps.Keys(values))
}

func (j *Judgement) newTrial(spec *pb.Gate, arm uint32, group string) *Trial {
	_, relative := spec.Limit.(*pb.Gate_MaxRegressionPercent)
	key := examinationKey{lane: j.LaneByName[spec.Lane], arm: arm, absolute: !relative}
	if group != "" {
		key.by = spec.By
		key.group = group
	}
	t := &Trial{claim: j.examine(key).claimOn(metric.Find(spec.Metric), spec.Stat)}
	t.Spec = spec
	t.Result = &document.Gate{
		Lane: spec.Lane, Candidate: experiment.Letter(arm), Metric: spec.Metric, Stat: spec.Stat,
		By: spec.By, Group: group, Pairs: len(t.Estimate.Figures),
		MaxRegression: document.Null, Min: document.Null, Max: document.Null, MoreBlocks: document.Null,
	}
	if spec.WarnOnly {
		t.Result.Severity = document.SeverityWarn
	}
	switch bound := spec.Limit.(type) {
	case *pb.Gate_Min:
		t.Result.Min = document.Number(bound.Min)
		t.Limit = Threshold{Value: bound.Min}
	case *pb.Gate_Max:
		t.Result.Max = document.Number(bound.Max)
		t.Limit = Threshold{Value: bound.Max, Upper: true}
	default:
		t.Result.MaxRegression = document.Number(spec.GetMaxRegressionPercent())
		// Any percentage of a baseline of zero is zero.
		if t.Estimate.IsRelative() {
			t.Limit.Value = t.Estimate.Harm(spec.GetMaxRegressionPercent())
		}
	}
	t.Result.Threshold = document.Number(t.Limit.Value)
	return t
}

// judgeGates spends the error as follows. Any gate can fail an experiment, so a regression shares its error among
// them all. A candidate passes only if all its gates do, so a pass shares it among the candidates alone.
func (j *Judgement) judgeGates() {
	j.Trials = j.makeTrials()
	deciding := 0
	for _, t := range j.Trials {
		if !t.Spec.WarnOnly {
			deciding++
		}
	}
	toPass := j.Alpha / float64(len(j.Candidates()))
	toRegress := j.Alpha / float64(max(deciding, len(j.Candidates())))
	for _, t := range j.Trials {
		t.Alphas = stats.Alphas{Low: toPass, High: toRegress}
		if t.Limit.Upper {
			t.Alphas = stats.Alphas{Low: toRegress, High: toPass}
		}
		t.Result.LowLevel = 1 - t.Alphas.Low
		t.Result.HighLevel = 1 - t.Alphas.High
		j.judgeGate(t)
	}
}

func (j *Judgement) judgeGate(t *Trial) {
	if reason := j.whyInvalid(t.Lane, t.Arm); reason != "" {
		t.Result.Interval = document.Unknown(t.Estimate.Unit)
		t.Result.Verdict = document.Invalid
		t.Result.Reason = reason
		return
	}
	e := t.Estimate
	t.bounds = e.Bounds(t.Alphas)
	t.Result.Interval = e.Interval(t.bounds)
	all := j.confoundersOf(t.claim)
	standing := slices.DeleteFunc(j.standing(t.claim, all), func(s sizedConfounder) bool {
		// The guard's own finding keeps the candidate from passing, and this figure is as it was measured.
		return s.reported && s.code == finding.GuardWorse
	})
	t.bias = allowanceFor(standing)
	explained := math.Abs(e.Worsened(e.Centre(), totalBias(standing)) - e.Centre())
	if totalBias(standing) != unsized && document.Number(explained).Known() {
		t.Result.Explained = explained
	}
	effect := finding.NoPass
	if t.Spec.WarnOnly {
		effect = finding.Note
	}
	j.reportBlocking(t.claim, all, effect)
	t.Result.Verdict = t.VerdictWithin(t.bounds)
	switch {
	case t.Result.Verdict == document.Regress:
		t.Result.Reason = "the whole confidence interval is beyond the limit"
		j.reportGate(t, finding.GateRegressed)
	case t.Result.Verdict == document.Pass:
		t.Result.Reason = "the whole confidence interval is within the limit"
	case t.bias == unsized || t.Limit.Decide(t.bounds) == document.Pass:
		j.holdBack(t, standing, effect)
	default:
		j.leaveUndecided(t)
	}
}

// VerdictWithin is what a gate or a guard says of some bounds.
func (t *Trial) VerdictWithin(bounds stats.Range) document.Verdict {
	switch {
	case t.Limit.Decide(bounds) == document.Regress && !t.couldHideAPass():
		return document.Regress
	case t.isGuard:
		return t.Result.Verdict
	case t.bias != unsized && t.Limit.Decide(t.Estimate.Widened(bounds, t.bias)) == document.Pass:
		return document.Pass
	}
	return document.Inconclusive
}

// holdBack explains a gate that its confounders keep from passing.
func (j *Judgement) holdBack(t *Trial, confounders []sizedConfounder, effect finding.Effect) {
	t.Result.Reason = confounders[0].message
	if t.Spec.WarnOnly {
		j.reportGate(t, finding.GateWarning)
	}
	if t.bias == unsized {
		return
	}
	for _, s := range confounders {
		j.report(t.claim, s, effect)
	}
}

func (j *Judgement) leaveUndecided(t *Trial) {
	t.Result.Reason = "the confidence interval includes the limit"
	t.WantsBlocks = true
	if len(t.Estimate.Values) < 2 {
		t.Result.Reason = "a confidence interval needs at least two launches of each arm"
		if t.Estimate.Metric.Scope == metric.PerBlock {
			t.Result.Reason = "a confidence interval needs at least two blocks"
		}
	}
	j.reportGate(t, finding.GateUndecided)
}

// reportGate makes the finding of a gate that did not pass.
func (j *Judgement) reportGate(t *Trial, code finding.Code) {
	what := fmt.Sprintf("%s %s of %s", t.Result.Stat, metric.Label(t.Result.Metric), t.Name())
	if t.Result.By != "" {
		what += fmt.Sprintf(" with %s=%s", t.Result.By, t.Result.Group)
	}
	f := newFinding(code, "%s: %s", what, t.Result.Reason)
	// A warning avoids the words of a verdict, since the experiment may well have another.
	switch {
	case t.Spec.WarnOnly && t.Result.Verdict == document.Regress:
		f = newFinding(finding.GateWarning, "%s is beyond the limit of a gate that only warns", what)
	case t.Spec.WarnOnly:
		f = newFinding(finding.GateWarning, "%s is not shown to be within the limit of a gate that only warns: %s",
			what, t.Result.Reason)
	}
	f.mayLift = true
	j.findings.add(f.in(t.Lane).of(t.Arm).on(t.Estimate.Metric))
}
