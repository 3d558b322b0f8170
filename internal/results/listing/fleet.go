// Package listing shows what has no result yet: experiments, agents, tokens and progress (fleet.go), gangs
// (gangs.go), a study's progress (study.go), and what a plan will run (schedule.go).
package listing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Experiments lists experiments.
func Experiments(all []*pb.Experiment) *page.Table {
	state := page.Column{Header: "state", Kind: page.VerdictCell}
	t := page.NewTable("", page.Text("id"), []page.Column{state}, page.Text("name", "submitted", "by"))
	labelled := slices.ContainsFunc(all, func(e *pb.Experiment) bool { return len(e.Labels) > 0 })
	if labelled {
		t.Columns = append(t.Columns, page.Text("labels")...)
	}
	for _, e := range all {
		submitted := figure.Time(time.UnixMicro(e.SubmittedUnixUs))
		row := []string{e.Id, e.PlainState, listedName(e), submitted, e.Submitter}
		if labelled {
			row = append(row, strings.Join(text.Assignments(e.Labels), " "))
		}
		t.Add(row...)
	}
	return t
}

// AgentState says in a word what an agent is doing.
func AgentState(a *pb.Agent) string {
	switch {
	case !a.Connected:
		return "disconnected"
	case a.OutOfService != "":
		return "out of service"
	case a.Drained && a.Running != nil:
		return "draining"
	case a.Drained:
		return "drained"
	case a.Running != nil:
		return "busy"
	}
	return "idle"
}

// Agents lists agents.
func Agents(all []*pb.Agent) *page.Table {
	t := page.NewTable("",
		page.Identifiers("name"), page.Text("state", "GPUs"), page.Identifiers("address"), page.Text("labels", "note"))
	for _, a := range all {
		labels := maps.Clone(a.Hello.Labels)
		delete(labels, experiment.AgentLabel)
		note := a.OutOfService
		if note == "" && a.Running != nil {
			note = fmt.Sprintf("block %d of %s", a.Running.Block, a.Running.Experiment)
			note = strings.TrimSuffix(note+": "+DutyOf(a), ": ")
		}
		gpus := fmt.Sprint(len(a.Hello.Host.GetGpus()))
		t.Add(a.Hello.Name, AgentState(a), gpus, a.Hello.Address, strings.Join(text.Assignments(labels), " "), note)
	}
	return t
}

// Tokens lists tokens.
func Tokens(all []*pb.Token) *page.Table {
	t := page.NewTable("", page.Identifiers("name"), page.Text("role", "created", "state"))
	for _, token := range all {
		state := "active"
		if token.Revoked {
			state = "revoked"
		}
		role := strings.ToLower(strings.TrimPrefix(token.Role.String(), "ROLE_"))
		t.Add(token.Name, role, figure.Time(time.UnixMicro(token.CreatedUnixUs)), state)
	}
	return t
}

// StatusLine sums up an experiment's progress.
func StatusLine(s *pb.Status) string {
	e := s.Experiment
	line := fmt.Sprintf("%s (%s): %s, %d of %s complete",
		e.Name, e.Id, e.PlainState, s.BlocksComplete, text.Count(s.MaxBlocks, "block"))
	var failed uint64
	for _, attempt := range s.Attempts {
		failed += attempt.Progress.GetFailedRows()
	}
	if failed > 0 {
		line += ", " + text.Count(failed, "failed request")
	}
	if s.RemainingSeconds != nil {
		bound := ""
		if s.MinBlocks < s.MaxBlocks {
			bound = "at most "
		}
		line += fmt.Sprintf(", %sabout %s left", bound, time.Duration(max(1, s.GetRemainingSeconds()))*time.Second)
	}
	if e.Reason != "" {
		line += ": " + e.Reason
	}
	return line
}

// Activity says what an attempt is doing, or why it ended.
func Activity(a *pb.Attempt) string {
	switch p := a.Progress; {
	case !experiment.IsOpen(a):
		return cmp.Or(a.Failure, a.Reason)
	case p.GetIncarnation() == "":
		return "preparing"
	case experiment.IsBuild(p.Incarnation):
		return p.Incarnation
	case p.Phase == "":
		return p.Incarnation + " launching"
	case p.PhaseCases == 0:
		return fmt.Sprintf("%s %s %s %d", p.Incarnation, p.Lane, p.Phase, p.PhaseRows)
	default:
		return fmt.Sprintf("%s %s %s %d/%d", p.Incarnation, p.Lane, p.Phase,
			p.PhaseRows, max(p.PhaseRows, p.PhaseCases))
	}
}

// Attempts lists an experiment's blocks as they were tried.
func Attempts(s *pb.Status) *page.Table {
	t := page.NewTable("",
		page.Figures("block", "attempt"), page.Identifiers("agent"), page.Text("state"),
		page.Figures("rows", "failed"), page.Text("note"))
	for _, a := range s.Attempts {
		t.Add(fmt.Sprint(a.Key.Block), fmt.Sprint(a.Key.Attempt), Runners(a), experiment.AttemptStateName(a.State),
			fmt.Sprint(a.Progress.GetRows()), fmt.Sprint(a.Progress.GetFailedRows()), LiveActivity(a, time.Now()))
	}
	return t
}

// IsWaitingForServer reports whether an attempt is at a build, or at a launch that has not begun a phase.
func IsWaitingForServer(a *pb.Attempt) bool {
	return experiment.IsOpen(a) && a.Progress.GetBeganUnixUs() > 0 && a.Progress.Phase == ""
}

// LiveActivity is Activity with how long a build or launch has taken so far, and the last line of its log.
func LiveActivity(a *pb.Attempt, now time.Time) string {
	if !IsWaitingForServer(a) {
		return Activity(a)
	}
	taken := max(0, now.Sub(time.UnixMicro(a.Progress.BeganUnixUs))).Truncate(time.Second)
	line := a.Progress.LastLogLine
	if writer := a.Progress.LastLogWriter; writer != "" {
		line = writer + ": " + line
	}
	return strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", Activity(a), taken, line), ": ")
}
