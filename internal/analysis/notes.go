package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// noteExperiment finds what is to be said of the experiment as a whole.
func (j *judgement) noteExperiment(snapshot *pb.Snapshot, d *document.Document) {
	noteIf := func(holds bool, code finding.Code, message string) {
		if holds {
			j.findings.add(newFinding(code, "%s", message))
		}
	}
	noteIf(d.Simulated, finding.Simulated, "the server was simulated: these figures say nothing about a real one")
	noteIf(j.schedule.Aa, finding.IdenticalArms, "both arms are the baseline, so every difference is the rig's noise")
	noteIf(d.DiagnosticOnly, finding.DiagnosticOnly, whyDiagnostic(j.schedule)+", and never recommends a candidate")
	noteIf(j.schedule.StoppingRuleLost, finding.StoppingRuleLost, "the experiment could stop early, and the file has "+
		"no stopping rule: read as fixed blocks, its bounds are narrower than it earned; analyse its bundle")
	var verdicts []string
	for _, earlier := range d.EarlierRuns {
		verdicts = append(verdicts, earlier.Verdict)
	}
	noteIf(len(verdicts) > 0, finding.RunBefore, fmt.Sprintf("this plan had run %s before: %s",
		text.Count(len(verdicts), "time"), text.Clip(strings.Join(verdicts, ", "), 300)))
	for _, attempt := range snapshot.Attempts {
		if attempt.State == experiment.AttemptLost {
			lost := newFinding(finding.AttemptLost, "an attempt on %s was lost and its rows are left out (%s)",
				attempt.AgentName, attempt.Reason)
			lost.Detail.Block = attempt.Key.Block
			j.findings.add(lost)
		}
	}
}

func whyDiagnostic(s *pb.Schedule) string {
	switch {
	case s.Smoke:
		return "a smoke run's figures are of single, unwarmed requests; it is diagnostic only"
	case s.Part:
		return "the run covers only a part of its plan; it is diagnostic only"
	}
	return "the run is diagnostic only"
}

// noteLaunches finds what is to be said of the servers, and passes on what their agents saw.
func (j *judgement) noteLaunches() {
	for arm, spec := range j.schedule.Arms {
		if spec.Url != "" {
			attached := newFinding(finding.RunningServer,
				"arm %s: attached to a running server, so the results do not cover launch noise", spec.Name)
			j.findings.add(attached.of(uint32(arm)))
		}
	}
	for _, l := range j.launches {
		j.noteServer(l)
		for _, notice := range l.stopNotices() {
			j.findings.add(newFinding(finding.Code(notice.Code), "%s", notice.Message).during(l))
		}
	}
	baseline := j.modelsOf(0)
	for _, arm := range j.candidates() {
		if models := j.modelsOf(arm); models != baseline && models != "" && baseline != "" {
			j.findings.add(newFinding(finding.DifferentModels, "%s served the model %s, and %s the model %s",
				j.armName(0), baseline, j.armName(arm), models).of(arm))
		}
	}
}

func (c *collector) modelsOf(arm uint32) string {
	models := map[string]bool{}
	for _, l := range c.launches {
		if l.Arm == arm && l.ready.GetModel() != "" {
			models[l.ready.Model] = true
		}
	}
	return text.Clip(strings.Join(slices.Sorted(maps.Keys(models)), " or "), 300)
}

// aboutCases lists the notices that every arm's launches repeat, and that are no arm's doing.
var aboutCases = []finding.Code{finding.RecordsSkipped, finding.FieldLeftOut, finding.WorkloadNote, finding.NoNonce}

func (j *judgement) noteLane(lane *laneData, d *document.Lane) {
	for arm := range uint32(len(j.schedule.Arms)) {
		for _, f := range slices.DeleteFunc(notesOnArm(lane, arm), lane.ignores) {
			f.Message = "arm " + j.armName(arm) + ": " + f.Message
			j.findings.add(f.in(lane).of(arm))
		}
	}
	for _, run := range lane.runs {
		for i := range run.phases {
			for _, f := range slices.DeleteFunc(run.phases[i].notes(), lane.ignores) {
				if !slices.Contains(aboutCases, f.Code) {
					f = f.of(run.launch.Arm)
				}
				j.findings.add(f.in(lane))
			}
		}
	}
	j.noteThinPercentiles(lane, d)
	j.noteSearch(lane)
	for _, arm := range j.candidates() {
		j.noteChangedAnswers(lane.comparison(arm))
	}
	if d.Valid && !lane.Divergence {
		j.noteOddities(lane, d)
	}
}

func (j *judgement) noteThinPercentiles(lane *laneData, d *document.Lane) {
	for _, gate := range lane.gates() {
		rank, isPercentile := metric.Percentiles[gate.Stat]
		if !isPercentile || len(d.Incarnations) == 0 {
			continue
		}
		if have, need := d.Incarnations[0].Metrics[gate.Metric].Count, int(100/(100-rank)); have < need {
			j.findings.add(newFinding(finding.TooFewSamples,
				"too few samples for %s of %s: a launch has %d, which makes it the maximum; use at least %d",
				gate.Stat, gate.Metric, have, need).in(lane).on(metric.Find(gate.Metric)))
		}
	}
}

func (j *judgement) noteChangedAnswers(c comparison) {
	var cases, equal int
	for _, p := range c.pairs {
		cases += p.Cases
		equal += p.OutputEqual
	}
	if equal == cases {
		return
	}
	changed := newFinding(finding.AnswersChanged, "the answers of %s differ from the baseline's in %d of %s",
		c.name(), cases-equal, text.Count(cases, "case"))
	if c.pairs[0].shareServer() {
		changed.Message += "; the arms share a server, so their prompts began with different nonces"
	}
	changed.Detail.Size = 100 * float64(cases-equal) / float64(cases)
	j.findings.add(changed.in(c.lane).of(c.arm))
}

func (j *judgement) noteOddities(lane *laneData, d *document.Lane) {
	primary := metric.Find(lane.PrimaryMetric)
	for _, effect := range d.ByAgent {
		if effect.Odd {
			j.findings.add(newFinding(finding.OddAgent,
				"agent %s stands out from the others; its pairs are included, and by_agent gives its own effect",
				effect.Group).in(lane))
		}
	}
	if len(j.schedule.Arms) == 1 {
		j.noteUnlikeAgents(lane, d.Arms[experiment.Letter(0)].ByAgent)
	}
	if first, percent := lane.oddFirstLaunch(primary); first != nil && !j.schedule.DiscardFirstLaunch {
		j.findings.add(newFinding(finding.OddFirstLaunch,
			"the first launch of %s (%s) stands out by %+.0f%% on %s; set discard_first_launch: true",
			j.armName(first.Arm), first.Name, percent, primary.Name).in(lane).of(first.Arm))
	}
}

// unlikeAgents is how far apart two agents must be for a lone arm's pooled figure to describe neither.
const unlikeAgents = 1.1

// noteUnlikeAgents is for a lone arm, which has no pairs to cancel the host.
func (j *judgement) noteUnlikeAgents(lane *laneData, byAgent map[string]document.Metrics) {
	figure := func(agent string) float64 { return float64(byAgent[agent][lane.PrimaryMetric].Mean) }
	hasNoFigure := func(agent string) bool { return !(figure(agent) > 0) }
	agents := slices.DeleteFunc(slices.Sorted(maps.Keys(byAgent)), hasNoFigure)
	if len(agents) < 2 {
		return
	}
	slices.SortStableFunc(agents, func(a, b string) int { return cmp.Compare(figure(a), figure(b)) })
	lowest, highest := agents[0], agents[len(agents)-1]
	if ratio := figure(highest) / figure(lowest); ratio > unlikeAgents {
		j.findings.add(newFinding(finding.OddAgent,
			"%s is %.0f%% higher on agent %s than on agent %s; the figures pool them, and by_agent gives each its own",
			lane.PrimaryMetric, 100*(ratio-1), highest, lowest).in(lane))
	}
}
