package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// attemptsInOrder waits for experiments to finish, and returns their attempts in the order of assignment.
func (f *fleet) attemptsInOrder(ids ...string) (attempts []*pb.Attempt) {
	f.Helper()
	for _, id := range ids {
		f.ok("watch", id)
		attempts = append(attempts, f.status(id).Attempts...)
	}
	slices.SortFunc(attempts, func(a, b *pb.Attempt) int { return cmp.Compare(a.AssignedUnixUs, b.AssignedUnixUs) })
	return attempts
}

func TestExperimentsTakeTurnsBlockByBlock(t *testing.T) {
	f := newRig(t).fleet()
	plan := f.plan(oneArm + "blocks: 3")
	ids := []string{f.detach(plan), f.detach(plan)}
	f.awaitStatus(ids[1], "3 blocks waiting: no agent is connected")
	f.startAgent("one")
	for i, attempt := range f.attemptsInOrder(ids...) {
		Equal(t, fmt.Sprint("turn ", i), attempt.Key.Experiment, ids[i%2])
	}
}

func TestPlacementAndDraining(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.join("plain")
	plan := f.plan(oneArm + "blocks: 2\nplacement: {labels: {rack: r9}}")
	id := f.detach(plan)
	f.awaitStatus(id, "no agent matches the placement (rack=r9)")
	f.startAgent("racked", "--label", "rack=r9")
	for _, attempt := range f.attemptsInOrder(id) {
		Equal(t, "agent", attempt.AgentName, "racked")
	}

	f.ok("agents", "drain", "racked")
	id = f.detach(plan)
	f.awaitStatus(id, "drained")
	f.killController()
	f.startController()
	f.awaitAgent("racked", "drained")
	f.ok("agents", "restore", "racked")
	f.ok("watch", id)
	Says(t, f.fails(2, "agents", "drain", "rackd"), "rackd")
}

func TestStatusSaysWhatAGangLacks(t *testing.T) {
	f := newRig(t).fleet()
	f.joinHosts(2)
	id := f.detach(f.plan(overTwoHosts))
	f.awaitStatus(id, "client: apart needs an agent on a host that runs no server")
	f.ok("agents", "drain", "h2")
	f.awaitStatus(id, "role model of arm a needs 2 hosts, and the fleet has 1 in service")
	Says(t, f.ok("status", id), "agent h2 is drained")
}

func TestAnExclusiveBlockHasItsHostToItself(t *testing.T) {
	f := newRig(t).fleet()
	shared := f.detach(f.plan(oneArm + "blocks: 6"))
	exclusive := f.detach(f.plan(oneArm + "blocks: 2\nplacement: {exclusive_host: true}"))
	f.startAgent("one")
	f.startAgent("two")
	attempts := f.attemptsInOrder(shared, exclusive)
	for i, later := range attempts {
		for _, earlier := range attempts[:i] {
			eitherIsExclusive := earlier.Key.Experiment == exclusive || later.Key.Experiment == exclusive
			if eitherIsExclusive && earlier.ClosedUnixUs > later.AssignedUnixUs {
				t.Errorf("%v overlaps %v", earlier.Key, later.Key)
			}
		}
	}
}

func TestAFleetWideExperimentIsJudgedByLabel(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	for generation, ttft := range map[string]string{"old": "2s", "new": "100ms"} {
		f.setenv("CANDIDATE_TTFT", ttft)
		f.startAgent(generation, "--label", "generation="+generation)
		f.awaitAgent(generation, "idle")
	}
	d := f.submit(1, f.plan(`
arms:
  - {name: a, command: '%[1]s --ttft 100ms'}
  - {name: b, command: [sh, -c, 'exec %[1]s --ttft $CANDIDATE_TTFT']}
blocks_per_agent: 2
lanes: [{name: l, %s, requests: 1}]
accept: [guard_worse]
gates: [{max_regression: 100%%, by: generation}]`, sim, oneToken))
	Equal(t, "gates", len(d.Gates), 2)
	for _, gate := range d.Gates {
		Equal(t, "pairs on "+gate.Group, gate.Pairs, 4)
		Equal(t, gate.Group+" regresses", gate.Verdict == document.Regress, gate.Group == "old")
	}
	Says(t, f.ok("report", "--verbose"), "with generation=old", "By host")
}

func TestStatusEstimatesTheTimeLeft(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	id := f.detach(f.plan(gated, 1))
	f.awaitStatus(id, "s left")
	Says(t, f.ok("status", id), "1 block waiting: every agent that could take one is busy")
}

// largePlan fills several of the steps, of a mebibyte each, by which the database grows.
func (r *rig) largePlan() string {
	r.Helper()
	server := &mock{answer: func(w http.ResponseWriter, _ string) bool {
		text := strings.Repeat("x", 4000)
		sendEvents(w, `{"choices": [{"delta": {"content": "`+text+`"}, "finish_reason": "stop"}]}`)
		return true
	}}
	return r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, %s, concurrency: 4, requests: 1000}]`, server.serve(r.T), oneToken)
}

func TestBackupDeleteAndCompact(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.join("one")
	kept := f.submit(0, f.plan(oneArm)).ID
	large := f.submit(0, f.largePlan()).ID
	running := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.ok("backup", "backup.tar")
	Says(t, f.fails(5, "delete", running), "running")

	f.ok("delete", large)
	var before, after int
	_, err := fmt.Sscanf(f.ok("compact"), "the database went from %d to %d KiB", &before, &after)
	Must(t, err)
	AtMost(t, "KiB after compaction", after, before/2-1)
	f.release()
	f.ok("watch", running)
	f.checkExactlyOnce(running, gatedRowsPerBlock)
	Says(t, f.ok("delete", "--older-than", "1ns"), kept, running)

	// The same token and agent work with the restored folder.
	f.killController()
	f.shell("rm -r controller; mkdir controller; tar -xf backup.tar -C controller")
	f.startController()
	Equal(t, "rows of the deleted experiment", len(f.rows(large)), 1000)
	f.ok("watch", running)
	f.checkExactlyOnce(running, gatedRowsPerBlock)
}
