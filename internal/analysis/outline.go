package analysis

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// outline starts the document with all that needs no judgement.
func outline(c *tally.Collector, snapshot *pb.Snapshot) *document.Document {
	s, e := c.Schedule, snapshot.Experiment
	d := &document.Document{
		Schema: document.Schema, ID: e.Id, Name: s.Name, State: experiment.StateName(e.State),
		DiagnosticOnly: s.DiagnosticOnly, Recommended: []string{}, Candidates: map[string]document.Candidate{},
		MissableShare: document.Null, Failures: append([]document.Failure{}, c.Failures...),
		Arms: map[string]*document.Arm{}, Lanes: map[string]*document.Lane{},
		Blocks:      document.Blocks{Analyzed: c.Blocks, Min: experiment.MinBlocks(s), Max: len(s.Blocks)},
		EarlierRuns: earlierRuns(e), Provenance: provenanceOf(c, e), Labels: e.Labels, Smoke: s.Smoke,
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
			Build: arm.Build, BuildKey: arm.BuildKey, Roles: document.RolesOf(arm),
			Teardown: arm.Teardown, Dir: arm.Dir, Engine: arm.Engine, Model: arm.Model,
		}
	}
	for _, attempt := range snapshot.Attempts {
		if attempt.State == experiment.AttemptLost {
			d.Blocks.LostAttempts++
		}
	}
	d.Simulated = slices.ContainsFunc(c.Launches, func(l *tally.Launch) bool { return l.Ready.GetSimulated() })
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

func provenanceOf(c *tally.Collector, e *pb.Experiment) document.Provenance {
	p := document.Provenance{
		PlanSHA256: c.Schedule.PlanSha256, Seed: c.Schedule.Seed, Revision: e.Revision, Submitter: e.Submitter,
		Submitted: moment(e.SubmittedUnixUs), Files: []document.File{}, Incarnations: []*document.Launch{},
		RerunOf: e.RerunOf,
	}
	for _, file := range c.Schedule.Files {
		p.Files = append(p.Files, document.File{Name: file.Source, SHA256: file.Sha256, Size: file.Size})
	}
	for _, l := range c.Launches {
		if l.Record == nil {
			continue
		}
		p.Incarnations = append(p.Incarnations, &document.Launch{
			Incarnation: l.Name, Arm: experiment.Letter(l.Arm), Block: l.Block.Number, Attempt: l.Attempt.Key.Attempt,
			Agent: l.Attempt.AgentName, Labels: l.Attempt.AgentLabels, Discarded: l.Record.Discarded,
			Launched: moment(l.Record.UnixUs), LaunchID: l.Record.LaunchId, Host: l.Record.Host,
			Engine: l.Ready.GetEngine(), EngineVersion: l.Ready.GetEngineVersion(), Model: l.Ready.GetModel(),
			Program: programOf(l), Processes: processesOf(l),
			Command: l.Record.Command, URL: l.Record.Url, Env: l.Record.Env, Metadata: c.Schedule.Arms[l.Arm].Metadata,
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

func connectionsOf(arm *pb.Arm) string {
	if arm.ReuseConnections {
		return "reuse"
	}
	return ""
}

func programOf(l *tally.Launch) string {
	if len(l.Stop.GetProgram()) == 0 {
		return ""
	}
	digest := sha256.New()
	files := l.Stop.Program
	if len(l.Record.Processes) > 0 {
		// The nodes of a gang report in any order.
		byPath := func(a, b *pb.ProgramFile) int { return cmp.Compare(a.Path, b.Path) }
		files = slices.SortedStableFunc(slices.Values(files), byPath)
	}
	for _, file := range files {
		fmt.Fprintln(digest, file.Path, file.Checksum)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:8])
}
