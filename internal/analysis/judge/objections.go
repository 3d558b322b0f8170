package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// This file turns what the guards have found into findings, as far as the plan has not allowed for it.

func (j *Judgement) raiseObjections(x *examination) {
	for _, r := range x.guards {
		m := r.metric
		if j.Schedule.GatesOnly || j.screening && r.question != finding.SoundAnswers {
			r.setAside("this step of a study asks only about its own figure")
			continue
		}
		if isNullInCandidate(r) {
			j.findings.add(r.about(missingFigure(r)))
		}
		switch {
		case len(gatesOn(x.Lane, m)) > 0 && !j.screening:
			r.worse = r.worse && j.isPastItsGates(r)
			r.setAside("a gate sets the limit")
		case r.question == finding.NothingWorse && isPastGatedCapacity(x):
			r.setAside("the load is past capacity, on which a gate sets the limit")
		case r.Result.Verdict != document.None && r.Result.Verdict != document.Regress:
			j.objectToHiddenLoss(r)
		}
		if r.worse {
			j.findings.add(r.objection())
		}
		if j.findings.accepts(finding.GuardWorse, x.Lane.Name, m.Name) {
			r.worse = false
			r.setAside("the plan accepts this loss")
		}
	}
}

// missingFigure tells a candidate that was too slow for its search from one that does not report a figure.
func missingFigure(r *guardResult) found {
	if r.Lane.Search != nil && unmetSLO(r.Runs) != "" {
		return newFinding(finding.FigureNotFound, "%s", unmetSLO(r.Runs))
	}
	return newFinding(finding.GuardNull, "%s could be measured for the baseline, but not for %s",
		r.metric.Label(), r.Name())
}

// isPastGatedCapacity holds for a level that was listed only to find where a server gives way.
func isPastGatedCapacity(x *examination) bool {
	isGated := func(level *tally.Lane) bool { return len(gatesOn(level, metric.Capacity)) > 0 }
	if x.Lane.Search != nil || x.Lane.Slo == nil || !slices.ContainsFunc(x.Lane.Levels(), isGated) {
		return false
	}
	isPast := func(r *tally.Run) bool { return r.Capacity() < x.Lane.Level() }
	return slices.ContainsFunc(x.Runs, isPast) || slices.ContainsFunc(x.BaselineRuns(), isPast)
}

func (r *guardResult) setAside(why string) {
	r.Result.Verdict = document.None
	r.Result.Reason = cmp.Or(r.Result.Reason, why)
	r.WantsBlocks = false
}

func (r *guardResult) about(f found) found {
	f.Detail.Question = r.question
	return f.in(r.Lane).of(r.Arm).on(r.metric)
}

// isPastItsGates holds where the gates pass on another statistic, and the mean is worse than any of them allows.
func (j *Judgement) isPastItsGates(r *guardResult) bool {
	e := r.Estimate
	return e.Metric != metric.KL && !slices.ContainsFunc(j.Trials, func(t *Trial) bool {
		switch {
		case t.Lane != r.Lane || t.Arm != r.Arm || t.Result.Metric != e.Metric.Name || t.Spec.WarnOnly:
			return false
		case t.Result.Verdict != document.Pass || t.Stat == r.stat:
			return true
		case t.Absolute:
			return t.Limit.Decide(stats.Range{Low: e.Means.B, High: e.Means.B}) == document.Pass
		}
		return e.Harm(e.Centre()) <= float64(t.Result.MaxRegression)
	})
}

// objectToHiddenLoss judges a guard again with the time that a user waits and its figure leaves out.
func (j *Judgement) objectToHiddenLoss(r *guardResult) {
	e := r.Estimate
	felt := slices.DeleteFunc(j.standing(r.claim, sized(r.confounders, e.Metric, r.stat)),
		func(s sizedConfounder) bool { return !s.felt || s.size == unsized })
	bias := totalBias(felt)
	if bias == 0 || e.Metric == metric.Stall {
		return
	}
	effect := finding.NoRecommendation
	switch {
	case e.Harm(e.Worsened(e.Centre(), bias)) > r.limit:
		effect = finding.NoPass
	case !j.isSlightlyWorse(r, bias):
		return
	}
	for _, s := range felt {
		j.report(r.claim, s, effect)
	}
}

// isNullInCandidate reports whether the candidate lacks a figure that the baseline has: in whole launches, or in
// clearly more cases. A decode speed of output that came at once is no loss.
func isNullInCandidate(r *guardResult) bool {
	e := r.Estimate
	if r.question == finding.SoundAnswers {
		return false
	}
	if !tally.IsByCase(e.Metric) {
		return e.CandidateNulls > 0 && e.Metric.Times&metric.DecodePace == 0
	}
	oneSided := stats.Share{Count: float64(e.InCandidate), Of: float64(e.InCandidate + e.InBaseline)}
	completed := 0
	for _, p := range r.Pairs {
		completed += p.Cases
	}
	excessPoints := 100 * float64(e.InCandidate-e.InBaseline) / float64(completed)
	return excessPoints == 100 || excessPoints > limitPoints && stats.BinomialP(oneSided, 0.5) < lossAlpha
}

func (r *guardResult) objection() found {
	f := r.about(newFinding(finding.GuardWorse, "%s", r.describeLoss()))
	f.Detail.Size = r.Estimate.Harm(r.Estimate.Centre())
	switch r.Result.Verdict {
	case document.Regress:
		f.Detail.Regressed = true
		if r.question == finding.NothingWorse {
			f.Message += "; the automatic limit is " + r.Estimate.Spell(r.limit)
		}
	case document.Inconclusive:
		f.Message += fmt.Sprintf(", which may be noise; the automatic limit is %s", r.Estimate.Spell(r.limit))
		f.mayLift = true
	default:
		f = f.as(finding.NoRecommendation)
	}
	return f
}

func (r *guardResult) describeLoss() string {
	e := r.Estimate
	switch {
	case e.Metric == metric.KL:
		return fmt.Sprintf("the token probabilities of %s diverge from the baseline's (KL divergence %.3g)",
			r.Name(), e.Centre())
	case r.Lane.CanaryKind != "":
		return fmt.Sprintf("%s got %.3g of %d built-in test questions (%s) right, and the baseline %.3g%s", r.Name(),
			e.OfCandidate.Count, e.Cases, r.Lane.CanaryKind.Topic(), e.OfBaseline.Count, wrongExample(r.Pairs))
	case e.Metric == metric.Malformed:
		return fmt.Sprintf("%.0f%% of the answers of %s are blank, loop, or hold broken text or tool arguments, "+
			"against %.0f%% of the baseline's", 100*e.Means.B, r.Name(), 100*e.Means.A)
	}
	return fmt.Sprintf("%s of %s is %s worse than the baseline's",
		metric.StatLabel(r.stat, e.Metric.Name), r.Name(), e.Spell(e.Harm(e.Centre())))
}

// wrongExample shows a question that the candidate got wrong, in a pair whose baseline got it right.
func wrongExample(pairs []*tally.Pair) string {
	for _, p := range pairs {
		wrong := p.B.FirstWrong
		if wrong != nil && (p.A.FirstWrong == nil || p.A.FirstWrong.Question != wrong.Question) {
			return fmt.Sprintf(" (to %q it said %q)", wrong.Question, wrong.Reply)
		}
	}
	return ""
}

// document describes the guard, once its objection has been raised.
func (r *guardResult) document() *document.Guard {
	e := r.Estimate
	d := &document.Guard{
		Lane: r.Lane.Name, Candidate: experiment.Letter(r.Arm), Question: r.question,
		Metric: e.Metric.Name, Stat: r.stat,
		Baseline: document.Number(e.Means.A), Value: document.Number(e.Means.B), Interval: e.Interval(r.bounds),
		Threshold: document.Number(r.Limit.Value), Verdict: r.Result.Verdict, Reason: r.Result.Reason,
		Worse: r.worse,
	}
	if r.Lane.CanaryKind != "" {
		d.Prompts = len(e.Values)
	}
	return d
}
