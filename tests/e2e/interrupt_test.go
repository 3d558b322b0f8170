package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// submitUntilSecondBlock returns a command that has finished one block and one launch of the next, and waits.
func (r *rig) submitUntilSecondBlock() *process {
	r.Helper()
	submit := r.start("submit", r.plan(gated, 5))
	r.awaitLaunches(6)
	r.awaitRows(2)
	return submit
}

func TestInterruptStopsServersAndKeepsRows(t *testing.T) {
	r := newRig(t)
	submit := r.submitUntilSecondBlock()
	Says(t, r.ok("status"), "running, 1 of 2 blocks complete")
	Says(t, r.fails(5, "resume"), "in another command")

	submit.signal(syscall.SIGINT)
	Says(t, submit.exits(5).all(), "cancelled", "orchestrator resume")
	if left := r.running(""); len(left) > 0 {
		t.Errorf("left running: %q", left)
	}
	SameText(t, "teardowns, against launches", r.read("teardowns"), r.read("launches"))
	Equal(t, "rows kept", len(r.rows()), 15)
	for _, format := range []string{"markdown", "html"} {
		Says(t, r.ok("report", "--format", format), "no verdict", "cancelled")
	}

	r.release()
	Equal(t, "blocks", r.document(0, "resume").Blocks.Analyzed, 2)
	Equal(t, "launches, with the second block run again whole", r.launches(), 10)
	Equal(t, "rows", len(r.rows()), 24)
}

func TestNothingOutlivesAKilledCommand(t *testing.T) {
	r := newRig(t)
	r.submitUntilSecondBlock().kill()
	r.awaitNoProcess()
	SameText(t, "teardowns, against launches", r.read("teardowns"), r.read("launches"))
	Equal(t, "state", r.status("latest").Experiment.State, pb.ExperimentState_EXPERIMENT_STATE_INTERRUPTED)

	r.release()
	resumed := r.document(0, "resume").Blocks
	Equal(t, "blocks", fmt.Sprint(resumed), fmt.Sprint(document.Blocks{Analyzed: 2, Min: 2, Max: 2, LostAttempts: 1}))
	Equal(t, "rows that count", len(r.rows()), 24)
	Equal(t, "all rows", len(r.rows("--all")), 27)
}

func TestCancelFromAnotherTerminal(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(gated, 1))
	r.awaitLaunches(2)
	Says(t, r.ok("report", "--format", "html"), "The experiment is running")
	prefix := r.status("latest").Experiment.Id[:4]
	Says(t, r.ok("cancel", prefix), "cancelled")
	Omits(t, submit.exits(5).all(), "invalid")
}

func TestASecondCommandTakesOverTheDatabase(t *testing.T) {
	r := newRig(t)
	plan := r.plan(gated, 0)
	first := r.start("submit", plan)
	r.awaitLaunches(1)
	second := r.start("submit", plan, "--json")
	r.awaitLaunches(2)
	first.kill()
	r.release()
	d := second.exits(0).document()
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 0)
	Says(t, d.Warnings, "this plan had run 1 time before")
}
