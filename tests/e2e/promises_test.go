package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestPromiseAControllerOutageCostsNoLaunch(t *testing.T) {
	Slow(t)
	// The lease leaves an agent time to dial again, with its longest backoff, on busy cores.
	const lease = 6 * time.Second
	f := newRig(t).fleet("--lease", lease.String())
	f.join("one")
	submit := f.start("submit", f.plan(gated, 1), "--json")
	f.awaitRows(1)
	f.killController()
	longerThanTheLease := time.After(lease + time.Second)
	f.release()
	f.awaitAttemptEnd("one")
	<-longerThanTheLease
	Equal(t, "launches while the controller is away", f.launches(), 4)

	f.startController()
	d := submit.exits(0).document()
	Says(t, submit.all(), "lost the connection")
	Equal(t, "launches", f.launches(), 8)
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 0)
	f.checkExactlyOnce(d.ID, gatedRowsPerBlock)
}

func TestPromiseALostAgentCostsOneBlock(t *testing.T) {
	f := newRig(t).fleet("--lease", "4s")
	f.join("doomed")
	id := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.awaitLaunches(2)
	f.agents["doomed"].kill()
	f.awaitTeardowns()

	f.release()
	f.startAgent("spare")
	d := f.document(0, "watch", id)
	Equal(t, "launches", f.launches(), 10)
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 1)
	all := f.rows("--all")
	lost := all[0]
	retried := all[3]
	Equal(t, "a row of the lost attempt counts", lost.Counted, false)
	Equal(t, "the first launch of the retry", retried.Incarnation, lost.Incarnation)
	f.checkExactlyOnce(id, gatedRowsPerBlock)
}

func TestPromiseRetriesAreBounded(t *testing.T) {
	f := newRig(t).fleet()
	submit := f.start("submit", f.plan(gated, 0))
	for try := 1; !submit.hasEnded(); try++ {
		f.startAgent("flaky")
		Await(t, "it launches, or the experiment ends", func() bool { return f.launches() >= try || submit.hasEnded() })
		f.agents["flaky"].kill()
	}
	Says(t, submit.exits(5).all(), "failed", "resume")
	Equal(t, "tries of the first block", len(f.status("latest").Attempts), 3)

	f.release()
	f.startAgent("flaky")
	Equal(t, "verdict after resume", f.document(0, "resume").Verdict, document.None)
}

func TestPromiseARestartedAgentDeliversItsSpool(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	id := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.killController()
	f.release()
	f.awaitAttemptEnd("one")
	f.agents["one"].kill()

	f.startController()
	f.startAgent("one")
	f.ok("watch", id)
	Equal(t, "launches", f.launches(), 8)
	f.checkExactlyOnce(id, gatedRowsPerBlock)
}

func TestPromiseARestartedAgentClearsWhatItLeft(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	f.detach(f.plan(gated, 0))
	f.awaitLaunches(1)
	// With its supervisor gone too, nobody is left to stop the server.
	supervisor, err := strconv.Atoi(strings.TrimSpace(f.read("supervisor")))
	Must(t, err)
	f.agents["one"].signal(syscall.SIGSTOP)
	Must(t, syscall.Kill(supervisor, syscall.SIGKILL))
	f.agents["one"].kill()
	f.ok("cancel", "latest")

	f.startAgent("one")
	f.awaitTeardowns()
}

func TestPromiseACrashInALostAttemptIsStillAResult(t *testing.T) {
	f := newRig(t).fleet("--lease", "3s")
	f.join("one")
	id := f.detach(f.plan(`
arms:
  - name: a
    command: [sh, -c, 'until [ -e $ACTOR_DIR/go ]; do sleep 0.05; done; echo segfault; exit 1']
lanes: [%s]`, tiny))
	Await(t, "the arm is up", func() bool { return len(f.running("segfault")) > 0 })
	f.killController()
	f.release()
	f.awaitAttemptEnd("one")
	f.agents["one"].kill()

	// The crash is in the spool, and the record that ends the attempt is cut short.
	spools, err := filepath.Glob(f.path("agent-one/cpu/spool/*"))
	Must(t, err)
	info, err := os.Stat(spools[0])
	Must(t, err)
	Must(t, os.Truncate(spools[0], info.Size()-1))

	f.startController()
	f.startAgent("one")
	Says(t, f.document(4, "watch", id).Reasons, "segfault")
	Equal(t, "attempts", len(f.status(id).Attempts), 1)
}

func TestAnAgentHandsBackItsBlockOnSIGTERM(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet("--lease", "1h")
	f.join("job")
	id := f.detach(f.plan(gated, 1))
	f.awaitLaunches(2)
	f.agents["job"].signal(syscall.SIGTERM)
	f.agents["job"].exits(0)

	f.release()
	f.startAgent("next", "--exit-when-idle", "3s")
	f.ok("watch", id)
	Says(t, f.agents["next"].exits(0).all(), "exiting, with no work")
}

// limitFileSize makes the controller's writes past a size fail, as they do on a full disk.
func (f *fleet) limitFileSize(bytes string) {
	f.Helper()
	f.startProgram("prlimit", "--pid", strconv.Itoa(f.controller.Process.Pid), "--fsize="+bytes+":").exits(0)
}

func TestPromiseAFullDiskLosesNothing(t *testing.T) {
	Slow(t)
	Program(t, "prlimit")
	f := newRig(t).fleet()
	f.join("one")
	submit := f.start("submit", f.plan(gated, 1))
	acknowledged := f.awaitRows(1).Progress.Rows
	f.limitFileSize("8192")
	f.release()
	Says(t, submit.exits(5).all(), "storage failure")
	AtLeast(t, "rows that can be read, against those acknowledged", len(f.rows()), int(acknowledged))
	Says(t, f.fails(5, "submit", "plan.yaml"), "storage failure")

	f.limitFileSize("unlimited")
	d := f.document(0, "resume")
	Equal(t, "launches", f.launches(), 8)
	f.checkExactlyOnce(d.ID, gatedRowsPerBlock)
}
