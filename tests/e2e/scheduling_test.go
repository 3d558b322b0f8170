package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const oneArm = "arms: [{name: a, command: '" + sim + "'}]\nlanes: [" + tiny + "]\n"

func (f *fleet) attemptsInOrder(ids ...string) (attempts []*pb.Attempt) {
	f.Helper()
	for _, id := range ids {
		f.ok("watch", id)
		attempts = append(attempts, f.status(id).Attempts...)
	}
	slices.SortFunc(attempts, func(a, b *pb.Attempt) int { return cmp.Compare(a.AssignedUnixUs, b.AssignedUnixUs) })
	return attempts
}

func (f *fleet) awaitStatus(id, phrase string) {
	f.Helper()
	Await(f, "status says "+phrase, func() bool { return strings.Contains(f.ok("status", id), phrase) })
}

func TestExperimentsTakeTurnsBlockByBlock(t *testing.T) {
	f := newRig(t).fleet()
	plan := f.plan(oneArm + "blocks: 3")
	first, second := f.detach(plan), f.detach(plan)
	f.awaitStatus(second, "3 blocks waiting: no agent is connected")
	f.startAgent("one")
	for i, attempt := range f.attemptsInOrder(first, second) {
		Equal(t, fmt.Sprint("turn ", i), attempt.Key.Experiment, []string{first, second}[i%2])
	}
}

func TestPlacementAndDraining(t *testing.T) {
	f := newRig(t).fleet()
	f.join("plain")
	id := f.detach(f.plan(oneArm + "blocks: 2\nplacement: {labels: {rack: r9}}"))
	f.awaitStatus(id, "no agent matches the placement (rack=r9)")
	f.startAgent("racked", "--label", "rack=r9")
	for _, attempt := range f.attemptsInOrder(id) {
		Equal(t, "agent", attempt.AgentName, "racked")
	}
	f.ok("agents", "drain", "racked")
	id = f.detach("plan.yaml")
	f.awaitStatus(id, "drained")
	f.killController()
	f.startController()
	f.awaitAgent("racked", "drained")
	f.ok("agents", "restore", "racked")
	f.ok("watch", id)
	Says(t, f.fails(2, "agents", "drain", "rackd"), "rackd")
}

func TestAnExclusiveBlockHasItsHostToItself(t *testing.T) {
	f := newRig(t).fleet()
	shared, exclusive := f.detach(f.plan(oneArm+"blocks: 6")), f.detach(f.plan(oneArm+"blocks: 2\nplacement: {exclusive_host: true}"))
	f.startAgent("one")
	f.startAgent("two")
	attempts := f.attemptsInOrder(shared, exclusive)
	for i, later := range attempts {
		for _, earlier := range attempts[:i] {
			if earlier.ClosedUnixUs > later.AssignedUnixUs && (earlier.Key.Experiment == exclusive || later.Key.Experiment == exclusive) {
				t.Errorf("%v overlaps %v", earlier.Key, later.Key)
			}
		}
	}
}

func TestAFleetWideExperimentIsJudgedByLabel(t *testing.T) {
	f := newRig(t).fleet()
	base := f.env
	for name, ttft := range map[string]string{"old": "600ms", "new": "100ms"} {
		f.env = append(slices.Clone(base), "CANDIDATE_TTFT="+ttft)
		f.startAgent(name, "--label", "generation="+name)
		f.awaitAgent(name, "idle")
	}
	d := f.submit(1, f.plan(`
arms: [{name: a, command: '%[1]s --ttft 100ms'}, {name: b, command: [sh, -c, 'exec %[1]s --ttft $CANDIDATE_TTFT']}]
blocks_per_agent: 2
lanes: [{name: l, %s, requests: 1}]
gates: [{max_regression: 100%%, by: generation}]`, sim, oneToken))
	for _, gate := range d.Gates {
		Equal(t, "pairs on "+gate.Group, gate.Pairs, 4)
		Equal(t, gate.Group+" regresses", gate.Verdict == "regress", gate.Group == "old")
	}
	Says(t, f.ok("report"), "with generation=old", "By agent")
}

func TestStatusEstimatesTheTimeLeft(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	id := f.detach(f.plan(gated, 1))
	f.awaitStatus(id, "s left")
	Says(t, f.ok("status", id), "1 block waiting: every agent that could take one is busy")
}

func TestBackupDeleteAndCompact(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	kept := f.submit(0, f.plan(oneArm)).ID
	// The file grows by a mebibyte at a time, so this must fill several.
	large := f.submit(0, f.plan("arms: [{name: a, command: '%s --token-gap 0s'}]\nlanes: [{name: l, concurrency: 4, requests: 1000, "+
		"workload: {use: synthetic, with: {prompt_tokens: 16, output_tokens: 400}}}]", sim)).ID
	running := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.ok("backup", "backup.tar")
	Says(t, f.fails(5, "delete", running), "running")
	f.ok("delete", large)
	var before, after int
	_, err := fmt.Sscanf(f.ok("compact"), "the database went from %d to %d KiB", &before, &after)
	Must(t, err)
	if after >= before/2 {
		t.Errorf("compaction took the file from %d to %d KiB, want under half", before, after)
	}
	f.write("go", "")
	f.ok("watch", running)
	f.checkExactlyOnce(running, 12)
	Says(t, f.ok("delete", "--older-than", "1ns"), kept, running)

	// The same token and agent work with the restored folder.
	f.killController()
	f.startProgram("sh", "-c", "rm -r controller && mkdir controller && tar -xf backup.tar -C controller").exits(0)
	f.startController()
	Equal(t, "rows of the deleted experiment", len(f.rows(large)), 1000)
	f.ok("watch", running)
	f.checkExactlyOnce(running, 12)
}
