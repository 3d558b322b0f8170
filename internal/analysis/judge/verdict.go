package judge

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Judgement is one analysis of all that has been collected.
type Judgement struct {
	*tally.Collector
	findings findings
	// laneProblems holds why each lane cannot support a verdict, and teardowns the failed ones that stand.
	laneProblems map[*tally.Lane][]found
	teardowns    []found
	Trials       []*Trial
	// Alpha is the one-sided error of this analysis, and claims how many of a candidate's figures could show a gain.
	Alpha  float64
	claims int
	// screening is set where a study has launched each arm once.
	screening  bool
	Unfinished bool

	examinations   map[examinationKey]*examination
	programChanges map[uint32]confounder
	// guards holds each candidate's, in the order of the lanes.
	guards  map[uint32][]*guardResult
	changes map[changeKey]string
	// improved holds the candidates with a gain, and promising those with one that is not yet beyond chance.
	improved, promising map[uint32]bool
}

func newJudgement(c *tally.Collector, alpha float64) *Judgement {
	j := &Judgement{
		Collector: c, Alpha: alpha, findings: findings{accept: c.Schedule.Accept},
		laneProblems: map[*tally.Lane][]found{}, examinations: map[examinationKey]*examination{},
		programChanges: map[uint32]confounder{}, guards: map[uint32][]*guardResult{},
		changes: map[changeKey]string{}, improved: map[uint32]bool{}, promising: map[uint32]bool{},
	}
	for _, lane := range c.Lanes {
		j.claims += len(claimedFigures(lane))
	}
	return j
}

// All judges all that has been collected, with the one-sided error that this analysis may spend.
func All(c *tally.Collector, alpha float64) *Judgement {
	j := newJudgement(c, alpha)
	for _, failure := range c.Failures {
		j.findings.add(failureFinding(failure))
	}
	for _, lane := range c.Lanes {
		j.laneProblems[lane] = problemsOf(lane)
		for _, problem := range j.laneProblems[lane] {
			// After a failure, the lanes that did not run to their end are no news.
			if !hasFailed(j.Collector, uint32(experiment.ArmOf(problem.Arm))) {
				j.findings.add(problem)
			}
		}
	}
	for _, failure := range failedTeardowns(c) {
		j.findings.add(failure)
		if !j.findings.accepts(failure.Code, "", "") {
			j.teardowns = append(j.teardowns, failure)
		}
	}
	j.judgeGates()
	for _, candidate := range j.Candidates() {
		j.judgeCandidate(candidate)
	}
	return j
}

// judgeCandidate asks the three questions of what the gates leave out.
func (j *Judgement) judgeCandidate(candidate uint32) {
	j.objectToRunningServers(candidate)
	if j.Schedule.Smoke || hasFailed(j.Collector, candidate) {
		return
	}
	for _, lane := range slices.Concat(j.Lanes, j.Canary) {
		if j.whyInvalid(lane, candidate) != "" || len(lane.Runs) == 0 {
			continue
		}
		x := j.examineLane(lane, candidate)
		j.raiseObjections(x)
		j.guards[candidate] = append(j.guards[candidate], x.guards...)
		if lane.CanaryKind == "" {
			j.judgeLane(x)
		}
	}
	if !j.Schedule.GatesOnly {
		j.objectToStartup(candidate)
	}
}

func (j *Judgement) judgeLane(x *examination) {
	// A job that differs prevents a pass in a lane without gates too.
	primary := metric.Find(x.Lane.PrimaryMetric)
	c := claim{examination: x, Stat: metric.Mean, Estimate: estimate.Estimate{Metric: primary}}
	decides := func(gate *pb.Gate) bool { return !gate.WarnOnly }
	if !slices.ContainsFunc(x.Lane.Gates(), decides) && !isPastGatedCapacity(x) {
		j.reportBlocking(c, sized(x.confounders, primary, metric.Mean), finding.NoPass)
	}
	if len(x.Pairs) == 0 {
		return
	}
	j.findChanges(x)
	j.objectToChangedAnswers(x)
	if !j.Schedule.GatesOnly {
		j.objectToSlowing(x)
	}
	x.Lane.ForgetFigures()
}

// hasFailed reports whether the arm was dropped, or a failure ended the whole experiment.
func hasFailed(c *tally.Collector, arm uint32) bool {
	return slices.ContainsFunc(c.Failures, func(failure document.Failure) bool {
		return failure.Dropped == "" || failure.Dropped == experiment.Letter(arm)
	})
}

// whyInvalid says why a lane gives no figure for a candidate, if it gives none.
func (j *Judgement) whyInvalid(lane *tally.Lane, candidate uint32) string {
	for _, problem := range j.laneProblems[lane] {
		if problem.concerns(candidate) {
			return problem.Message
		}
	}
	if hasFailed(j.Collector, candidate) {
		return "an arm or workload failed"
	}
	return ""
}

// VerdictOf judges one candidate apart from the others.
func (j *Judgement) VerdictOf(candidate uint32) document.Verdict {
	if len(j.findings.against(candidate, finding.Invalid)) > 0 {
		return document.Invalid
	}
	if j.Unfinished {
		return document.Inconclusive
	}
	return j.verdictIf(candidate, func(t *Trial) document.Verdict { return t.Result.Verdict })
}

// verdictIf is a valid candidate's verdict, given those of its gates and guards. Without gates there is none.
func (j *Judgement) verdictIf(candidate uint32, verdictOf func(*Trial) document.Verdict) document.Verdict {
	if !experiment.GatesDecide(j.Schedule) {
		return document.None
	}
	var verdicts []document.Verdict
	for _, t := range j.DecidingTrials(candidate) {
		verdicts = append(verdicts, verdictOf(t))
	}
	ofNoTrial := func(f found) bool { return !f.IsOfGate() && f.Code != finding.GuardWorse }
	if slices.ContainsFunc(j.findings.against(candidate, finding.NoPass), ofNoTrial) {
		verdicts = append(verdicts, document.Inconclusive)
	}
	return document.Worst(verdicts...)
}

// Verdict is the worst of the candidates'.
func (j *Judgement) Verdict() document.Verdict {
	var verdicts []document.Verdict
	for _, candidate := range j.Candidates() {
		verdicts = append(verdicts, j.VerdictOf(candidate))
	}
	return document.Worst(verdicts...)
}

// WithholdVerdict keeps a report on a running experiment, which the error budget does not cover, from deciding it.
func (j *Judgement) WithholdVerdict(d *document.Document, why string) {
	j.Unfinished = true
	premature := []finding.Code{finding.GateRegressed, finding.GateUndecided, finding.GateWarning, finding.GuardWorse}
	if d.Blocks.Analyzed == 0 {
		premature = append(premature, finding.NotMeasured)
	}
	isPremature := func(f found) bool { return slices.Contains(premature, f.Code) }
	for _, guards := range j.guards {
		for _, r := range guards {
			r.setAside("the experiment has not finished")
		}
	}
	j.findings.list = slices.DeleteFunc(j.findings.list, isPremature)
	unfinished := newFinding(finding.Unfinished, "the experiment is %s, with %d of %s complete",
		d.State, d.Blocks.Analyzed, text.Count(d.Blocks.Max, "block"))
	if why != "" {
		unfinished.Message += ": " + why
	}
	j.findings.add(unfinished)
	for _, t := range j.Trials {
		if t.Result.Verdict != document.Invalid {
			t.Result.Verdict = document.Inconclusive
			t.Result.Reason = "the experiment has not finished"
			t.Result.MoreBlocks = document.Null
		}
	}
}

// Conclude writes the verdicts, the recommendation and the findings into the document.
func (j *Judgement) Conclude(d *document.Document) {
	d.Verdict = j.Verdict()
	d.Gates = []*document.Gate{}
	for _, t := range j.Trials {
		d.Gates = append(d.Gates, t.Result)
	}
	d.PerformanceEligible = d.Finished() && d.Verdict != document.Invalid && !d.DiagnosticOnly
	allPass := d.Verdict == document.Pass || d.Verdict == document.None
	for _, arm := range j.Candidates() {
		letter := experiment.Letter(arm)
		recommended := j.isRecommended(arm)
		d.Candidates[letter] = document.Candidate{Verdict: j.VerdictOf(arm), Recommended: recommended}
		for _, r := range j.guards[arm] {
			// The lanes' effects already say how a speed that is no worse compares.
			if r.question == finding.SoundAnswers || r.worse || r.pastLimit {
				d.Guards = append(d.Guards, r.document())
			}
		}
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
func (j *Judgement) missableShare() document.Number {
	fewest := math.MaxInt
	for _, t := range j.Trials {
		if !t.Spec.WarnOnly {
			fewest = min(fewest, t.Result.Pairs)
		}
	}
	return document.Number(1 - math.Pow(0.05, 1/float64(fewest)))
}

// HasProblems reports whether a lane's rows support no figure of a candidate.
func (j *Judgement) HasProblems(lane *tally.Lane, candidate uint32) bool {
	return slices.ContainsFunc(j.laneProblems[lane], func(problem found) bool { return problem.concerns(candidate) })
}

// IssuesOf says why a lane supports no verdict of some arm.
func (j *Judgement) IssuesOf(lane *tally.Lane) []string {
	issues := []string{}
	for _, problem := range j.laneProblems[lane] {
		issues = append(issues, problem.Message)
	}
	return issues
}
