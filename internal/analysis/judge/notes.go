package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Note adds what is worth knowing and changes no verdict, once the document has its lanes.
func (j *Judgement) Note(snapshot *pb.Snapshot, d *document.Document) {
	j.noteExperiment(snapshot, d)
	j.noteLaunches()
	j.noteCoLocated(snapshot)
	for _, lane := range j.Lanes {
		j.noteLane(lane, d.Lanes[lane.Name])
		lane.ForgetFigures()
	}
	for arm := range uint32(len(j.Schedule.Arms)) {
		j.noteTransfers(arm)
	}
	j.noteStopping(snapshot.Experiment, d)
}

// noteExperiment finds what is to be said of the experiment as a whole.
func (j *Judgement) noteExperiment(snapshot *pb.Snapshot, d *document.Document) {
	noteIf := func(holds bool, code finding.Code, message string) {
		if holds {
			j.findings.add(newFinding(code, "%s", message))
		}
	}
	noteIf(d.Simulated, finding.Simulated, "the server was simulated: these figures say nothing about a real one")
	noteIf(j.Schedule.Aa, finding.IdenticalArms, "both arms are the baseline, so every difference is noise")
	noteIf(d.DiagnosticOnly, finding.DiagnosticOnly, whyDiagnostic(j.Schedule)+", and never recommends a candidate")
	noteIf(j.Schedule.StoppingRuleLost, finding.StoppingRuleLost, "the experiment could stop early, and the file has "+
		"no stopping rule: read as fixed blocks, its bounds are narrower than it earned; analyse its bundle")
	var verdicts []string
	for _, earlier := range d.EarlierRuns {
		verdicts = append(verdicts, earlier.Verdict)
	}
	noteIf(len(verdicts) > 0, finding.RunBefore, fmt.Sprintf("this plan had run %s before: %s",
		text.Count(len(verdicts), "time"), text.Clip(strings.Join(verdicts, ", "), 300)))
	for _, attempt := range snapshot.Attempts {
		if attempt.State == experiment.AttemptLost {
			lost := newFinding(finding.AttemptLost, "a try on host %s was lost, and its data are left out (%s)",
				attempt.AgentName, attempt.Reason)
			lost.Detail.Block = attempt.Key.Block
			j.findings.add(lost)
		}
	}
}

func whyDiagnostic(s *pb.Schedule) string {
	switch {
	case s.Smoke:
		return "a smoke run times single requests with no warm-up; it is diagnostic only"
	case s.Part:
		return "the run covers only a part of its plan; it is diagnostic only"
	}
	return "the run is diagnostic only"
}

// aboutExport lists the notices that tell of a whole file, whichever launch brings them.
var aboutExport = []finding.Code{finding.StoppingRuleUnknown, finding.ExportedObjection}

// noteLaunches finds what is to be said of the servers, and passes on what their agents saw.
func (j *Judgement) noteLaunches() {
	for arm, spec := range j.Schedule.Arms {
		if spec.KeepsTuning {
			kept := newFinding(finding.TuningKept,
				"the launches of %s share their tuning caches, so the result holds for that one tuning", spec.Name)
			j.findings.add(kept.of(uint32(arm)))
		}
	}
	for _, l := range j.Launches {
		j.noteServer(l)
		j.noteSlices(l)
		for _, notice := range l.Stop.GetNotices() {
			f := newFinding(finding.Code(notice.Code), "%s", notice.Message)
			if !slices.Contains(aboutExport, f.Code) {
				f = f.during(l)
			}
			j.findings.add(f)
		}
	}
	baseline := modelsOf(j.Collector, 0)
	for _, arm := range j.Candidates() {
		if models := modelsOf(j.Collector, arm); models != baseline && models != "" && baseline != "" {
			j.findings.add(newFinding(finding.DifferentModels, "%s served the model %s, and %s the model %s",
				j.ArmName(0), baseline, j.ArmName(arm), models).of(arm))
		}
	}
}

func (j *Judgement) noteSlices(l *tally.Launch) {
	for _, gpu := range l.Record.GetHost().GetGpus() {
		if gpu.Slice && j.Schedule.Arms[l.Arm].Url == "" {
			j.findings.add(newFinding(finding.GPUSlice, "%s is a slice of a card: it has no power or energy of its "+
				"own, and work on the other slices can lower its clocks", gpu.Model))
		}
	}
}

func modelsOf(c *tally.Collector, arm uint32) string {
	models := map[string]bool{}
	for _, l := range c.Launches {
		if l.Arm == arm && l.Ready.GetModel() != "" {
			models[l.Ready.Model] = true
		}
	}
	return text.Clip(strings.Join(slices.Sorted(maps.Keys(models)), " or "), 300)
}

// aboutCases lists the notices that every arm's launches repeat, and that are no arm's doing.
var aboutCases = []finding.Code{finding.RecordsSkipped, finding.FieldLeftOut, finding.WorkloadNote, finding.NoNonce}

// noteConfounders tells of those that changed no outcome.
func (j *Judgement) noteConfounders(lane *tally.Lane, arm uint32) {
	if j.Schedule.Smoke && arm > 0 || j.whyInvalid(lane, arm) != "" || len(lane.Runs) == 0 {
		return
	}
	x := j.examineLane(lane, arm)
	for _, name := range lane.Asked {
		m := metric.Find(name)
		if !isOfSpeed(m) {
			m = metric.E2E
		}
		c := claim{examination: x, Stat: metric.Mean, Estimate: estimate.Estimate{Metric: m}}
		all := sized(x.confounders, m, metric.Mean)
		if arm > 0 && m.Name == name {
			c = x.claimOn(m, metric.Mean)
			all = j.confoundersOf(c)
		}
		for _, s := range all {
			// The other notes say what the baseline does by itself.
			if arm > 0 || s.code == finding.BlankAnswers && s.weight == blocksFigure || s.code == finding.OtherModel {
				j.report(c, s, finding.Note)
			}
		}
	}
}

// addNote skips one that would add nothing to a check's own finding.
func (j *Judgement) addNote(f found) {
	if !j.findings.has(f.as(finding.NoPass)) {
		j.findings.add(f)
	}
}

func (j *Judgement) noteLane(lane *tally.Lane, d *document.Lane) {
	for arm := range uint32(len(j.Schedule.Arms)) {
		j.noteConfounders(lane, arm)
		for _, f := range relevantTo(lane, notesOnArm(lane, arm)) {
			f.Message = "arm " + j.ArmName(arm) + ": " + f.Message
			j.addNote(f.in(lane).of(arm))
		}
	}
	for _, run := range lane.Runs {
		for i := range run.Phases {
			for _, f := range relevantTo(lane, notesOnPhase(&run.Phases[i])) {
				if !slices.Contains(aboutCases, f.Code) {
					f = f.of(run.Launch.Arm)
				}
				j.addNote(f.in(lane))
			}
		}
	}
	j.noteThinPercentiles(lane, d)
	j.noteSearch(lane)
	if d.Valid && !lane.Divergence {
		j.noteOddities(lane, d)
	}
}

func (j *Judgement) noteThinPercentiles(lane *tally.Lane, d *document.Lane) {
	for _, gate := range lane.Gates() {
		rank, isPercentile := metric.Percentiles[gate.Stat]
		if !isPercentile || len(d.Incarnations) == 0 {
			continue
		}
		if have, need := d.Incarnations[0].Metrics[gate.Metric].Count, int(100/min(rank, 100-rank)); have < need {
			j.findings.add(newFinding(finding.TooFewSamples,
				"too few samples for %s of %s: a launch has %d, which makes it the extreme; use at least %d",
				gate.Stat, metric.Label(gate.Metric), have, need).in(lane).on(metric.Find(gate.Metric)))
		}
	}
}

func (j *Judgement) noteOddities(lane *tally.Lane, d *document.Lane) {
	primary := metric.Find(lane.PrimaryMetric)
	for _, effect := range d.ByAgent {
		if effect.Odd {
			j.findings.add(newFinding(finding.OddAgent,
				"the change on host %s is unlike that on the others; it is included, and the details give its own",
				effect.Group).in(lane))
		}
	}
	if len(j.Schedule.Arms) == 1 {
		j.noteUnlikeAgents(lane, d.Arms[experiment.Letter(0)].ByAgent)
	}
	if first, percent := estimate.OddFirstLaunch(lane, primary); first != nil && !j.Schedule.DiscardFirstLaunch {
		j.findings.add(newFinding(finding.OddFirstLaunch,
			"the first launch of %s differs from its later ones by %+.0f%% on %s; set discard_first_launch: true",
			j.ArmName(first.Arm), percent, primary.Label()).in(lane).of(first.Arm))
	}
}

// unlikeAgents is how far apart two agents must be for a lone arm's pooled figure to describe neither.
const unlikeAgents = 1.1

// noteUnlikeAgents is for a lone arm, which has no pairs to cancel the host.
func (j *Judgement) noteUnlikeAgents(lane *tally.Lane, byAgent map[string]document.Metrics) {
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
			"%s is %.0f%% higher on host %s than on host %s; the figures pool them, and the details give each",
			metric.Label(lane.PrimaryMetric), 100*(ratio-1), highest, lowest).in(lane))
	}
}
