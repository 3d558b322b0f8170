package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// outline starts the document with all that needs no judgement.
func (c *collector) outline(snapshot *pb.Snapshot) *document.Document {
	s, e := c.schedule, snapshot.Experiment
	d := &document.Document{
		Schema: document.Schema, ID: e.Id, Name: s.Name, State: experiment.StateName(e.State),
		DiagnosticOnly: s.DiagnosticOnly, Recommended: []string{}, Candidates: map[string]document.Candidate{},
		MissableShare: document.Null, Failures: append([]document.Failure{}, c.failures...),
		Arms: map[string]*document.Arm{}, Lanes: map[string]*document.Lane{},
		Blocks:      document.Blocks{Analyzed: c.blocks, Min: experiment.MinBlocks(s), Max: len(s.Blocks)},
		EarlierRuns: earlierRuns(e), Provenance: c.provenance(e), Labels: e.Labels, Smoke: s.Smoke,
	}
	d.LaunchedTogether = s.Together
	if experiment.IsConcluded(e) {
		d.State = document.StateFinished
	}
	for i, arm := range s.Arms {
		d.Arms[experiment.Letter(i)] = &document.Arm{
			Name: arm.Name, Command: arm.Command, URL: arm.Url, Env: arm.Env, Setup: arm.Setup,
			Headers: arm.Headers, BasePath: arm.BasePath, Connections: connectionsOf(arm),
			Request: arm.RequestJson, Metadata: arm.Metadata, Vars: arm.Vars,
			GPUs: arm.Gpus, CostPerHour: arm.CostPerHour,
			Build: arm.Build, BuildKey: arm.BuildKey,
			Teardown: arm.Teardown, Dir: arm.Dir, Engine: arm.Engine, Model: arm.Model,
		}
	}
	for _, attempt := range snapshot.Attempts {
		if attempt.State == experiment.AttemptLost {
			d.Blocks.LostAttempts++
		}
	}
	d.Simulated = slices.ContainsFunc(c.launches, func(l *launch) bool { return l.ready.GetSimulated() })
	return d
}

func earlierRuns(e *pb.Experiment) []document.EarlierRun {
	runs := []document.EarlierRun{}
	for _, earlier := range e.EarlierRuns {
		runs = append(runs, document.EarlierRun{
			ID: earlier.Id, Verdict: cmp.Or(earlier.Verdict, experiment.StateName(earlier.State)),
			Submitted: time.UnixMicro(earlier.SubmittedUnixUs).UTC(),
		})
	}
	return runs
}

func (c *collector) provenance(e *pb.Experiment) document.Provenance {
	p := document.Provenance{
		PlanSHA256: c.schedule.PlanSha256, Seed: c.schedule.Seed, Revision: e.Revision, Submitter: e.Submitter,
		Submitted: moment(e.SubmittedUnixUs), Files: []document.File{}, Incarnations: []*document.Launch{},
	}
	for _, file := range c.schedule.Files {
		p.Files = append(p.Files, document.File{Name: file.Source, SHA256: file.Sha256, Size: file.Size})
	}
	for _, l := range c.launches {
		if l.record == nil {
			continue
		}
		p.Incarnations = append(p.Incarnations, &document.Launch{
			Incarnation: l.Name, Arm: experiment.Letter(l.Arm), Block: l.block.Number, Attempt: l.attempt.Key.Attempt,
			Agent: l.attempt.AgentName, Labels: l.attempt.AgentLabels, Discarded: l.record.Discarded,
			Launched: moment(l.record.UnixUs), LaunchID: l.record.LaunchId, Host: l.record.Host,
			Engine: l.ready.GetEngine(), EngineVersion: l.ready.GetEngineVersion(), Model: l.ready.GetModel(),
			Command: l.record.Command, URL: l.record.Url, Env: l.record.Env, Metadata: c.schedule.Arms[l.Arm].Metadata,
		})
	}
	return p
}

// moment leaves a time that was never set as the zero time, which JSON leaves out.
func moment(unixUs int64) time.Time {
	if unixUs == 0 {
		return time.Time{}
	}
	return time.UnixMicro(unixUs).UTC()
}
