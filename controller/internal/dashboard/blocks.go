package dashboard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/listing"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// block is an attempt at one, with its launches.
type block struct {
	*pb.Attempt
	StateName string
	Activity  string
	Launches  []launch
	Gang      []listing.GangNode
}

// launch is a launch or a build.
type launch struct {
	attempt *pb.Attempt
	Name    string
	// Size is that of its log.
	Size int64
	// reached is set if its block has come as far.
	reached bool
}

func (d dashboard) blockOf(schedule *pb.Schedule, attempt *pb.Attempt) block {
	return block{
		Attempt:   attempt,
		StateName: experiment.AttemptStateName(attempt.State),
		Activity:  activityOf(attempt),
		Launches:  d.launchesOf(schedule, attempt),
		Gang:      listing.NodesOf(attempt.Gang),
	}
}

func ownerNames(schedule *pb.Schedule, attempt *pb.Attempt) (names []string) {
	for _, owner := range experiment.LogOwners(schedule, attempt) {
		names = append(names, owner.Name)
	}
	return names
}

// GangSize counts its agents and their hosts.
func (b block) GangSize() string {
	agents, hosts := 0, map[string]bool{}
	for _, node := range b.Gang {
		agents += len(node.Members)
		hosts[node.Host] = true
	}
	return text.Count(agents, "agent") + " on " + text.Count(len(hosts), "host")
}

// launchesOf leaves out a build that the agent had in its cache.
func (d dashboard) launchesOf(schedule *pb.Schedule, attempt *pb.Attempt) (all []launch) {
	names := ownerNames(schedule, attempt)
	current := slices.Index(names, attempt.Progress.GetIncarnation())
	for i, name := range names {
		l := launch{attempt: attempt, Name: name, reached: i <= current && !experiment.IsBuild(name)}
		for _, onNode := range experiment.NodeLogs(attempt, name) {
			if !l.HasBegun() {
				l.Size = d.logSize(attempt.Key, onNode)
			}
		}
		if !experiment.IsBuild(name) || l.HasBegun() {
			all = append(all, l)
		}
	}
	return all
}

// Key names it within its experiment, as its addresses do.
func (l launch) Key() string { return fmt.Sprintf("%d/%s", l.attempt.Key.Attempt, l.Name) }

// State is failed, running, or empty.
func (l launch) State() string {
	switch {
	case slices.Contains(l.attempt.FailedLaunches, l.Name):
		return "failed"
	case experiment.IsOpen(l.attempt) && l.attempt.Progress.GetIncarnation() == l.Name:
		return "running"
	}
	return ""
}

// HasBegun is false for a launch that is yet to come, or that its block never reached.
func (l launch) HasBegun() bool { return l.reached || l.Size > 0 || l.State() != "" }

// Failure says why it failed, if that ended its block.
func (l launch) Failure() string {
	if l.State() != "failed" {
		return ""
	}
	return cmp.Or(l.attempt.Failure, "its arm left the experiment")
}
