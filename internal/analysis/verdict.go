package analysis

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

// judgement is one look at all that has been collected.
type judgement struct {
	*collector
	findings findings
	// laneProblems holds why each lane cannot support a verdict, and teardowns the failed ones that stand.
	laneProblems map[*laneData][]found
	teardowns    []found
	trials       []*trial
	// improved holds the candidates that are better in some lane's primary metric.
	improved   map[uint32]bool
	unfinished bool
}

func (c *collector) judge() *judgement {
	j := &judgement{
		collector: c, findings: findings{accept: c.schedule.Accept},
		laneProblems: map[*laneData][]found{}, improved: map[uint32]bool{},
	}
	for _, failure := range c.failures {
		j.findings.add(failureFinding(failure))
	}
	for _, lane := range c.lanes {
		j.laneProblems[lane] = lane.problems()
		for _, problem := range j.laneProblems[lane] {
			// After a failure, the lanes that did not run to their end are no news.
			if !j.hasFailed(uint32(experiment.ArmOf(problem.Arm))) {
				j.findings.add(problem)
			}
		}
	}
	for _, failure := range c.failedTeardowns() {
		j.findings.add(failure)
		if !j.findings.accepts(failure.Code, "", "") {
			j.teardowns = append(j.teardowns, failure)
		}
	}
	j.judgeGates()
	return j
}

// hasFailed reports whether the arm was dropped, or a failure ended the whole experiment.
func (c *collector) hasFailed(arm uint32) bool {
	return slices.ContainsFunc(c.failures, func(failure document.Failure) bool {
		return failure.Dropped == "" || failure.Dropped == experiment.Letter(arm)
	})
}

// whyInvalid says why a lane gives no figure for a candidate, if it gives none.
func (j *judgement) whyInvalid(lane *laneData, candidate uint32) string {
	for _, problem := range j.laneProblems[lane] {
		if problem.concerns(candidate) {
			return problem.Message
		}
	}
	if j.hasFailed(candidate) {
		return "an arm or workload failed"
	}
	return ""
}

// verdictOf judges one candidate apart from the others.
func (j *judgement) verdictOf(candidate uint32) document.Verdict {
	if len(j.findings.against(candidate, finding.Invalid)) > 0 {
		return document.Invalid
	}
	if j.unfinished {
		return document.Inconclusive
	}
	var verdicts []document.Verdict
	for _, t := range j.decidingTrials(candidate) {
		verdicts = append(verdicts, t.Verdict)
	}
	return document.Worst(verdicts...)
}

func (j *judgement) verdict() document.Verdict {
	var verdicts []document.Verdict
	for _, candidate := range j.candidates() {
		verdicts = append(verdicts, j.verdictOf(candidate))
	}
	return document.Worst(verdicts...)
}

// withholdVerdict keeps a look at a running experiment, which the error budget does not cover, from deciding it.
func (j *judgement) withholdVerdict(d *document.Document, why string) {
	j.unfinished = true
	premature := []finding.Code{finding.GateRegressed, finding.GateUndecided, finding.GateWarning}
	if d.Blocks.Analyzed == 0 {
		premature = append(premature, finding.NotMeasured)
	}
	isPremature := func(f found) bool { return slices.Contains(premature, f.Code) }
	j.findings.list = slices.DeleteFunc(j.findings.list, isPremature)
	unfinished := newFinding(finding.Unfinished, "the experiment is %s, with %d of %s complete",
		d.State, d.Blocks.Analyzed, text.Count(d.Blocks.Max, "block"))
	if why != "" {
		unfinished.Message += ": " + why
	}
	j.findings.add(unfinished)
	for _, t := range j.trials {
		if t.Verdict != document.Invalid {
			t.Verdict = document.Inconclusive
			t.Reason = "the experiment has not finished"
			t.MoreBlocks = document.Null
		}
	}
}

// improvementClaim is that the candidate's primary metric is better at all.
func (c comparison) improvementClaim() claim {
	improvement := claim{comparison: c, stat: metric.Mean}
	improvement.setRelative(metric.Find(c.lane.PrimaryMetric), 0)
	return improvement
}

// change claims an improvement only beyond all else that could explain it, over all lanes and candidates.
func (j *judgement) change(c comparison) string {
	improvement := c.improvementClaim()
	// A natural length is sized below, and does not stand in the way.
	improvement.tolerance = math.Inf(1)
	e := improvement.estimate
	doubts := slices.DeleteFunc(improvement.doubts(), func(d doubt) bool {
		return j.findings.accepts(d.code, c.lane.Name, e.metric.Name)
	})
	byLength := c.flatteryByLength(e.metric)
	if j.findings.accepts(finding.OutputLength, c.lane.Name, e.metric.Name) {
		byLength = 0
	}
	bounds := e.Bounds(stats.BothSides(j.alpha / float64(len(j.lanes)*len(j.candidates()))))
	explained := totalSize(doubts)
	switch {
	case e.metric.Scope == metric.PerBlock:
		// Nothing is gained by being like the baseline, and the guard says how much unlike is too much.
		return ""
	case e.harmRange(bounds).Low > 1e-9:
		return document.Worse
	case explained != unsized && -e.harmRange(e.widened(bounds, explained)).High > byLength+1e-9:
		return document.Better
	}
	return ""
}

// weighLane finds what a lane says for and against recommending each candidate.
func (j *judgement) weighLane(lane *laneData, d *document.Lane) {
	for _, arm := range j.candidates() {
		if arm == 0 || len(lane.pairs) == 0 || j.schedule.Smoke || j.whyInvalid(lane, arm) != "" {
			continue
		}
		c := lane.comparison(arm)
		j.checkGuards(c)
		j.reportDoubts(c)
		isPrimary := func(e *document.Effect) bool { return e.Candidate == experiment.Letter(arm) }
		switch primary := d.Effects[slices.IndexFunc(d.Effects, isPrimary)]; {
		case primary.Change == document.Better:
			j.improved[arm] = true
		case primary.Change == document.Worse && j.verdictOf(arm) == document.None:
			// With no gate to say how much worse is acceptable, none is.
			e := c.improvementClaim().estimate
			j.findings.add(tradeOff(c, e, e.harm(e.Centre())))
		}
	}
}

// reportDoubts gives a finding to each doubt that kept no gate from passing. One that costs the user more than a
// little withholds the recommendation.
func (j *judgement) reportDoubts(c comparison) {
	for _, name := range c.lane.asked {
		m := metric.Find(name)
		if m.Better == metric.Neither {
			m = metric.E2E
		}
		each := claim{comparison: c, stat: metric.Mean}
		each.setRelative(m, 0)
		each.tolerance = 1
		for _, d := range each.doubts() {
			f := each.finding(d).as(finding.Note)
			if d.harm > math.Log1p(slightPercent/100.0) {
				f = f.as(finding.NoRecommendation)
			}
			if !j.findings.has(f) {
				j.findings.add(f)
			}
		}
	}
}

// conclude writes the verdicts, the recommendation and the findings into the document.
func (j *judgement) conclude(d *document.Document) {
	d.Verdict = j.verdict()
	d.Gates = []*document.Gate{}
	for _, t := range j.trials {
		d.Gates = append(d.Gates, t.Gate)
	}
	d.PerformanceEligible = d.Finished() && d.Verdict != document.Invalid && !d.DiagnosticOnly
	allPass := d.Verdict == document.Pass || d.Verdict == document.None
	for _, arm := range j.candidates() {
		letter := experiment.Letter(arm)
		recommended := j.improved[arm] && len(j.findings.against(arm, finding.NoRecommendation)) == 0
		d.Candidates[letter] = document.Candidate{Verdict: j.verdictOf(arm), Recommended: recommended}
		if recommended && allPass {
			d.Recommended = append(d.Recommended, letter)
		}
	}
	d.RecommendCandidate = len(d.Recommended) > 0
	if d.Verdict == document.Pass {
		d.MissableShare = j.missableShare()
	}
	d.SetFindings(j.findings.documents())
}

// missableShare is the share of bad launches that the gate with the fewest pairs would miss one time in twenty.
func (j *judgement) missableShare() document.Number {
	fewest := math.MaxInt
	for _, t := range j.trials {
		if !t.spec.WarnOnly {
			fewest = min(fewest, t.Pairs)
		}
	}
	return document.Number(1 - math.Pow(0.05, 1/float64(fewest)))
}
