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
	// Meaning is set among a block's launches.
	Meaning string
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
	current := slices.Index(ownerNames(schedule, attempt), attempt.Progress.GetIncarnation())
	for i, owner := range experiment.LogOwners(schedule, attempt) {
		name := owner.Name
		l := launch{
			attempt: attempt, Name: name, Meaning: meaningOf(schedule, owner),
			reached: i <= current && !experiment.IsBuild(name),
		}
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
func (l launch) Key() string { return attemptName(l.attempt.Key) + "/" + l.Name }

func attemptName(key *pb.AttemptKey) string { return fmt.Sprintf("%d-%d", key.Block, key.Attempt) }

// meaning spells out a name such as 2-b.
func (l launch) meaning(schedule *pb.Schedule) string {
	owners := experiment.LogOwners(schedule, l.attempt)
	at := slices.IndexFunc(owners, func(owner *pb.Incarnation) bool { return owner.Name == l.Name })
	return meaningOf(schedule, owners[at])
}

func meaningOf(schedule *pb.Schedule, owner *pb.Incarnation) string {
	arm := schedule.Arms[owner.Arm].Name
	switch {
	case experiment.IsBuild(owner.Name):
		return "the build of " + arm
	case experiment.IsDiscarded(owner.Name):
		return "an unmeasured launch of " + arm
	}
	return "a launch of " + arm
}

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
	return cmp.Or(l.attempt.Failure, "This arm failed and was dropped. The experiment goes on with the other arms.")
}
