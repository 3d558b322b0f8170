// Package analysis turns an experiment's records into its verdict. It does no I/O.
//
// Each launch has luck of its own, which no number of requests averages away. So the unit of evidence is a pair of
// launches, never a request. Whatever cannot be known is null, and whatever is null cannot pass.
package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Counted lists the attempts whose rows enter the analysis, in schedule order. Blocks past the look that decided an
// experiment are surplus: whether they finished in time depends on how fast they were.
func Counted(snapshot *pb.Snapshot) (counted []*pb.Attempt) {
	for _, attempt := range snapshot.Attempts {
		surplus := concluded(snapshot.Experiment) && snapshot.Experiment.RepeatsJudged > 0 &&
			snapshot.Schedule.Blocks[attempt.Key.Block-1].Repeat > snapshot.Experiment.RepeatsJudged && !anyFailure(snapshot)
		if attempt.State == pb.AttemptState_ATTEMPT_STATE_FAILED || attempt.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE && !surplus {
			counted = append(counted, attempt)
		}
	}
	return counted
}

func anyFailure(snapshot *pb.Snapshot) bool {
	return slices.ContainsFunc(snapshot.Attempts, func(a *pb.Attempt) bool { return a.Failure != "" })
}

func concluded(experiment *pb.Experiment) bool {
	return experiment.State == pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING || experiment.State == pb.ExperimentState_EXPERIMENT_STATE_FINISHED
}

// StateName spells an experiment's state as people read it.
func StateName(state pb.ExperimentState) string {
	return strings.ToLower(strings.TrimPrefix(state.String(), "EXPERIMENT_STATE_"))
}

// Decided looks at the first repeats, all of whose blocks must be complete, and reports whether the experiment can stop.
func Decided(snapshot *pb.Snapshot, records Records, repeats uint32) (bool, error) {
	c := newCollector(snapshot.Schedule, true)
	for _, attempt := range Counted(snapshot) {
		if snapshot.Schedule.Blocks[attempt.Key.Block-1].Repeat <= repeats {
			if err := c.addAttempt(attempt, records); err != nil {
				return false, err
			}
		}
	}
	return c.decided(), nil
}

func (c *collector) decided() bool { return c.verdict(c.judgeGates()) != Inconclusive }

// Analyze makes the document. An experiment that has not come to its end can be invalid, and is otherwise inconclusive.
func Analyze(snapshot *pb.Snapshot, records Records) (*Document, error) {
	return newCollector(snapshot.Schedule, false).analyze(snapshot, records)
}

// AnalyzeEveryMismatch is Analyze with no limit on the mismatches that a pair lists.
func AnalyzeEveryMismatch(snapshot *pb.Snapshot, records Records) (*Document, error) {
	c := newCollector(snapshot.Schedule, false)
	c.mismatchLimit = math.MaxInt
	return c.analyze(snapshot, records)
}

func (c *collector) analyze(snapshot *pb.Snapshot, records Records) (*Document, error) {
	for _, attempt := range Counted(snapshot) {
		if err := c.addAttempt(attempt, records); err != nil {
			return nil, err
		}
	}
	for _, attempt := range snapshot.Attempts {
		if attempt.Failure != "" {
			if err := c.addFailure(attempt, records); err != nil {
				return nil, err
			}
		}
	}
	d := c.outline(snapshot)
	var w warnings
	c.warnOfExperiment(&w, snapshot, d)
	c.warnOfRuns(&w)
	for _, lane := range c.lanes {
		d.LaneOrder, d.Lanes[lane.Name] = append(d.LaneOrder, lane.Name), lane.document()
		lane.warn(&w, d.Lanes[lane.Name])
	}
	d.Warnings, d.Gates = w.list(), c.judgeGates()
	d.Verdict = c.verdict(d.Gates)
	if !concluded(snapshot.Experiment) {
		d.withholdVerdict(snapshot.Experiment)
	}
	d.explain()
	d.recommend()
	return d, nil
}

func (c *collector) outline(snapshot *pb.Snapshot) *Document {
	s, experiment := c.schedule, snapshot.Experiment
	d := &Document{
		Schema: Schema, ID: experiment.Id, Name: s.Name, State: StateName(experiment.State), DiagnosticOnly: s.DiagnosticOnly,
		Reasons: []string{}, Recommended: []string{}, Failures: append([]Failure{}, c.failures...), EarlierRuns: []EarlierRun{},
		Arms: map[string]*Arm{}, Lanes: map[string]*Lane{}, MissableShare: null,
		Blocks: Blocks{Analyzed: c.blocks, Min: len(s.Blocks) / int(s.MaxRepeats) * int(s.MinRepeats), Max: len(s.Blocks)},
		Provenance: Provenance{
			PlanSHA256: s.PlanSha256, Seed: s.Seed, Revision: experiment.Revision, Submitter: experiment.Submitter,
			Files: []File{}, Incarnations: []*Launch{},
		},
	}
	if concluded(experiment) {
		d.State = StateName(pb.ExperimentState_EXPERIMENT_STATE_FINISHED)
	}
	if experiment.SubmittedUnixUs > 0 {
		d.Provenance.Submitted = time.UnixMicro(experiment.SubmittedUnixUs).UTC()
	}
	for i, arm := range s.Arms {
		d.Arms[Letter(i)] = &Arm{
			Name: arm.Name, Command: arm.Command, URL: arm.Url, Env: arm.Env, Setup: arm.Setup, Request: arm.RequestJson, Metadata: arm.Metadata,
		}
	}
	for _, file := range s.Files {
		d.Provenance.Files = append(d.Provenance.Files, File{Name: file.Source, SHA256: file.Sha256, Size: file.Size})
	}
	for _, earlier := range experiment.EarlierRuns {
		verdict := earlier.Verdict
		if verdict == "" {
			verdict = StateName(earlier.State)
		}
		d.EarlierRuns = append(d.EarlierRuns, EarlierRun{earlier.Id, verdict, time.UnixMicro(earlier.SubmittedUnixUs).UTC()})
	}
	for _, r := range c.runs {
		if d.Simulated = d.Simulated || r.ready.GetSimulated(); r.launch != nil {
			d.Provenance.Incarnations = append(d.Provenance.Incarnations, &Launch{
				Incarnation: r.Name, Arm: Letter(r.Arm), Block: r.block.Number, Attempt: r.attempt.Key.Attempt, Agent: r.attempt.AgentName,
				Labels: r.attempt.AgentLabels, Discarded: r.launch.Discarded, Launched: launchTime(r.launch), LaunchID: r.launch.LaunchId,
				Host: r.launch.Host, Engine: r.ready.GetEngine(), EngineVersion: r.ready.GetEngineVersion(), Model: r.ready.GetModel(),
				Command: r.launch.Command, URL: r.launch.Url, Env: r.launch.Env, Metadata: s.Arms[r.Arm].Metadata,
			})
		}
	}
	return d
}

func (c *collector) warnOfExperiment(w *warnings, snapshot *pb.Snapshot, d *Document) {
	if d.Simulated {
		w.general("the server was simulated: these figures say nothing about a real one")
	}
	if c.schedule.Aa {
		w.general("both arms are the baseline, so every difference is the rig's noise")
	}
	var verdicts []string
	for _, earlier := range d.EarlierRuns {
		verdicts = append(verdicts, earlier.Verdict)
	}
	if len(verdicts) > 0 {
		w.general("this plan had run %s before: %s", text.Count(len(verdicts), "time"), text.Clip(strings.Join(verdicts, ", "), 300))
	}
	for _, attempt := range snapshot.Attempts {
		if attempt.State == pb.AttemptState_ATTEMPT_STATE_LOST {
			d.Blocks.LostAttempts++
			w.add("block", fmt.Sprint(attempt.Key.Block), "an attempt on %s was lost and its rows are left out (%s)", attempt.AgentName, attempt.Reason)
		}
	}
}

// withholdVerdict keeps a look at a running experiment, which the error budget does not cover, from deciding it.
func (d *Document) withholdVerdict(experiment *pb.Experiment) {
	reason := fmt.Sprintf("the experiment is %s, with %d of %s complete", d.State, d.Blocks.Analyzed, text.Count(d.Blocks.Max, "block"))
	if experiment.Reason != "" {
		reason += ": " + experiment.Reason
	}
	if d.Reasons = append(d.Reasons, reason); d.Verdict != Invalid {
		d.Verdict = Inconclusive
	}
	for _, gate := range d.Gates {
		if gate.Verdict != Invalid {
			gate.Verdict, gate.Reason, gate.MoreBlocks = Inconclusive, "the experiment has not finished", null
		}
	}
}

func (d *Document) explain() {
	for _, failure := range d.Failures {
		reason := strings.TrimPrefix(failure.Incarnation+": "+failure.Message, ": ")
		if failure.LogTail != "" {
			reason += "; its output ends:\n" + failure.LogTail
		}
		if !slices.Contains(d.Reasons, reason) {
			d.Reasons = append(d.Reasons, reason)
		}
	}
	for _, name := range d.LaneOrder {
		// After a failure, the lanes that never ran are no news.
		for _, issue := range d.Lanes[name].Issues {
			if len(d.Failures) == 0 {
				d.Reasons = append(d.Reasons, fmt.Sprintf("lane %s: %s", name, issue))
			}
		}
	}
	for _, gate := range d.Gates {
		if len(d.Failures) > 0 && gate.Verdict != Invalid {
			gate.Verdict, gate.Reason, gate.MoreBlocks = Invalid, "an arm or workload failed", null
		}
		if gate.Verdict == d.Verdict && d.Finished() && (d.Verdict == Regress || d.Verdict == Inconclusive) {
			d.Reasons = append(d.Reasons, fmt.Sprintf("lane %s, %s %s of %s: %s", gate.Lane, gate.Stat, gate.Metric, d.Arms[gate.Candidate].Name, gate.Reason))
		}
	}
}

// Finished reports whether the experiment came to its end.
func (d *Document) Finished() bool {
	return d.State == StateName(pb.ExperimentState_EXPERIMENT_STATE_FINISHED)
}

func (d *Document) recommend() {
	d.PerformanceEligible = d.Finished() && d.Verdict != Invalid && !d.DiagnosticOnly
	if d.Verdict == Pass {
		fewest := slices.MinFunc(d.Gates, func(a, b *Gate) int { return a.Pairs - b.Pairs }).Pairs
		d.MissableShare = Number(1 - math.Pow(0.05, 1/float64(fewest)))
	}
	for arm := 1; arm < len(d.Arms) && d.PerformanceEligible; arm++ {
		changes := map[string]bool{}
		for _, lane := range d.Lanes {
			for _, effect := range lane.Effects {
				changes[effect.Change] = changes[effect.Change] || effect.Candidate == Letter(arm)
			}
		}
		// With no gate to say how much worse is acceptable, none is.
		if changes[Better] && (d.Verdict == Pass || d.Verdict == None && !changes[Worse]) {
			d.Recommended, d.RecommendCandidate = append(d.Recommended, Letter(arm)), true
		}
	}
}

// MarkGatesChosenAfterwards says that the gates were picked with the data in view, which voids their error guarantee.
func (d *Document) MarkGatesChosenAfterwards() {
	d.GatesChosenAfterwards, d.RecommendCandidate, d.Recommended = true, false, []string{}
	d.Warnings = append([]string{"the gates were chosen afterwards, with the data in view; confirm them with a new experiment"}, d.Warnings...)
}
