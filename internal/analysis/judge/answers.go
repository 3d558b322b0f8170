package judge

import (
	"slices"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The baseline must get this share of a kind of the canary's questions right, and at least so many.
const leastRightShare, leastRight = 0.5, 3

// whyGuardSaysNothing is empty for a guard that has evidence to go by.
func whyGuardSaysNothing(r *guardResult) string {
	e := r.Estimate
	_, walked := r.DivergenceTotals()
	switch {
	case e.Metric == metric.KL && (lacksLogprobs(walked) || len(e.Values) == 0):
		return "a server sent no logprobs"
	case e.Metric == metric.PassRate && r.Lane.CanaryKind != "" &&
		(e.Means.A < leastRightShare || e.OfBaseline.Count < leastRight):
		return "the baseline got too few right"
	}
	return ""
}

// answerGuards lists a candidate's guards on its answers, in some lanes.
func (j *Judgement) answerGuards(candidate uint32, lanes ...*tally.Lane) (guards []*guardResult) {
	for _, lane := range lanes {
		for _, r := range j.examineLane(lane, candidate).guards {
			if r.question == finding.SoundAnswers {
				guards = append(guards, r)
			}
		}
	}
	return guards
}

// unsoundAnswers marks the speed of a candidate whose answers are past a limit, in the lane or in the canary. The
// guard has the finding, except in a step of a study that has no guards.
func (j *Judgement) unsoundAnswers(key examinationKey) confounder {
	if key.arm == 0 {
		return confounder{}
	}
	for _, r := range j.answerGuards(key.arm, append([]*tally.Lane{key.lane}, j.Canary...)...) {
		m := r.metric
		isAllowed := len(gatesOn(r.Lane, m)) > 0 || j.findings.accepts(finding.GuardWorse, r.Lane.Name, m.Name)
		if r.pastLimit && !isAllowed {
			found := newConfounder(finding.GuardWorse, blocksFigure, "%s", r.describeLoss())
			found.reported = !j.Schedule.GatesOnly
			found.mayLift = true
			return found
		}
	}
	return confounder{}
}

// isVouchedFor reports whether some check has looked at what the candidate's answers in a lane say.
func (j *Judgement) isVouchedFor(x *examination) bool {
	vouches := func(r *guardResult) bool {
		isChecked := r.metric == metric.PassRate && r.Estimate.Means.A > 0 || r.metric == metric.KL
		return isChecked && whyGuardSaysNothing(r) == ""
	}
	gatesDivergence := func(gate *pb.Gate) bool {
		return !gate.WarnOnly && metric.Find(gate.Metric).Scope == metric.PerBlock
	}
	return slices.ContainsFunc(j.answerGuards(x.Arm, slices.Concat(j.Canary, j.Lanes)...), vouches) ||
		slices.ContainsFunc(j.Schedule.Gates, gatesDivergence)
}

// isGreedy reports whether both arms were asked for temperature 0.
func isGreedy(c tally.Comparison) bool {
	arms := c.Lane.Collector.Schedule.Arms
	return !slices.ContainsFunc([]*pb.Arm{arms[0], arms[c.Arm]}, func(arm *pb.Arm) bool {
		temperature, err := strconv.ParseFloat(string(experiment.RequestFields(arm, c.Lane.Lane)["temperature"]), 64)
		return err != nil || temperature != 0
	})
}

// differsMoreThanBaseline sets the candidate's changed answers against those between the baseline's own launches. Those
// got the same requests only in the canary, and in lanes without a nonce for each pair.
func (j *Judgement) differsMoreThanBaseline(x *examination) bool {
	var own, changed stats.Share
	for _, lane := range append([]*tally.Lane{x.Lane}, j.Canary...) {
		if ofLane := lane.OwnChanges(); ofLane.Of > 0 {
			own.Add(ofLane)
			changed.Add(lane.Comparison(x.Arm).ChangedAnswers())
		}
	}
	return own.Count == 0 || stats.FisherP(own, changed) < 2*plainAlpha
}

// objectToChangedAnswers withholds the recommendation from greedy answers that changed and that nothing has checked.
func (j *Judgement) objectToChangedAnswers(x *examination) {
	changed := x.ChangedAnswers()
	if changed.Count == 0 {
		return
	}
	f := newFinding(finding.AnswersChanged, "the answers of %s differ from the baseline's in %.0f of %s",
		x.Name(), changed.Count, text.Count(int(changed.Of), "case"))
	f.Detail = document.Detail{Size: 100 * changed.Value(), Question: finding.SoundAnswers}
	effect := finding.Note
	switch {
	case x.Pairs[0].ShareServer():
		f.Message += "; the arms share a server, so their prompts began with different nonces"
	case isGreedy(x.Comparison) && !j.isVouchedFor(x) && j.differsMoreThanBaseline(x):
		f.Message += ", at temperature 0, and no check vouches for them"
		effect = finding.NoRecommendation
	}
	j.findings.add(f.in(x.Lane).of(x.Arm).as(effect))
}
