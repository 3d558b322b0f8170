package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// checkExactlyOnce checks that a finished experiment stored no row twice, and counted each block whole and once.
func (f *fleet) checkExactlyOnce(id string, rowsPerBlock int) {
	f.Helper()
	status, seen, counted := f.status(id), map[string]bool{}, map[int]int{}
	for _, r := range f.rows(id, "--all") {
		key := fmt.Sprint(r.Block, r.Attempt, r.Incarnation, r.Lane, r.Phase, r.CaseID)
		Equal(f, key+" is stored twice", seen[key], false)
		if seen[key] = true; r.Counted {
			counted[r.Block]++
		}
	}
	complete, stored := 0, uint64(0)
	for _, a := range status.Attempts {
		if stored += a.Progress.GetRows(); a.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE {
			complete++
			Equal(f, "rows that count in a block", counted[int(a.Key.Block)], rowsPerBlock)
		}
	}
	Equal(f, "complete attempts", complete, int(status.MaxBlocks))
	Equal(f, "rows that were acknowledged can be read", len(seen) >= int(stored), true)
}

func TestPromiseAControllerOutageCostsNoLaunch(t *testing.T) {
	f := newRig(t).fleet("--lease", "8s")
	f.join("one")
	submit := f.start("submit", f.plan(gated, 1), "--json")
	f.awaitRows(1)
	f.killController()
	f.write("go", "")
	Await(t, "the agent finishes its block alone", func() bool { return strings.Contains(f.agents["one"].all(), "attempt ended") })
	time.Sleep(9 * time.Second)
	Equal(t, "launches while the controller is away", f.launches(), 4)
	f.startController()
	d := submit.exits(0).document()
	Says(t, submit.all(), "lost the connection")
	Equal(t, "launches and lost attempts", [2]int{f.launches(), d.Blocks.LostAttempts}, [2]int{8, 0})
	f.checkExactlyOnce(d.ID, 12)
}

func TestPromiseALostAgentCostsOneBlock(t *testing.T) {
	f := newRig(t).fleet("--lease", "4s")
	f.join("doomed")
	id := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.awaitLaunches(2)
	f.agents["doomed"].kill()
	Await(t, "its server is gone and torn down", func() bool { return len(f.running("sleep")) == 0 && f.read("teardowns") == f.read("launches") })
	f.write("go", "")
	f.startAgent("spare")
	d := f.start("watch", id, "--json").exits(0).document()
	Equal(t, "launches and lost attempts", [2]int{f.launches(), d.Blocks.LostAttempts}, [2]int{10, 1})
	all := f.rows("--all")
	Equal(t, "the block starts again as it did", all[0].Incarnation+fmt.Sprint(all[0].Counted), all[3].Incarnation+"false")
	f.checkExactlyOnce(id, 12)
}

func TestPromiseRetriesAreBounded(t *testing.T) {
	f := newRig(t).fleet()
	submit := f.start("submit", f.plan(gated, 0))
	for launches := 1; !submit.hasEnded(); launches++ {
		f.startAgent("flaky")
		Await(t, "it launches, or the experiment ends", func() bool { return f.launches() >= launches || submit.hasEnded() })
		f.agents["flaky"].kill()
	}
	Says(t, submit.exits(5).all(), "failed", "resume")
	Equal(t, "tries of the first block", len(f.status("latest").Attempts), 3)
	f.write("go", "")
	f.startAgent("flaky")
	Equal(t, "verdict after resume", f.start("resume", "--json").exits(0).document().Verdict, analysis.None)
}

func TestPromiseARestartedAgentDeliversItsSpool(t *testing.T) {
	f := newRig(t).fleet()
	f.join("one")
	id := f.detach(f.plan(gated, 1))
	f.awaitRows(1)
	f.killController()
	f.write("go", "")
	Await(t, "the agent finishes its block alone", func() bool { return strings.Contains(f.agents["one"].all(), "attempt ended") })
	f.agents["one"].kill()
	f.startController()
	f.startAgent("one")
	f.ok("watch", id)
	Equal(t, "launches", f.launches(), 8)
	f.checkExactlyOnce(id, 12)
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
	Await(t, "it has cleared the launch", func() bool { return len(f.running("sleep")) == 0 && f.read("teardowns") == f.read("launches") })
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
	f.write("go", "")
	Await(t, "the agent has seen the crash", func() bool { return strings.Contains(f.agents["one"].all(), "attempt ended") })
	f.agents["one"].kill()
	// The crash is in the spool, and the record that ends the attempt is cut short.
	spools, err := filepath.Glob(f.path("agent-one/cpu/spool/*"))
	Must(t, err)
	info, err := os.Stat(spools[0])
	Must(t, err)
	Must(t, os.Truncate(spools[0], info.Size()-1))
	f.startController()
	f.startAgent("one")
	Says(t, f.start("watch", id, "--json").exits(4).document().Reasons, "segfault")
	Equal(t, "attempts", len(f.status(id).Attempts), 1)
}

func TestAnAgentHandsBackItsBlockOnSIGTERM(t *testing.T) {
	f := newRig(t).fleet("--lease", "1h")
	f.join("job")
	id := f.detach(f.plan(gated, 1))
	f.awaitLaunches(2)
	f.agents["job"].signal(syscall.SIGTERM)
	f.agents["job"].exits(0)
	f.write("go", "")
	f.startAgent("next", "--exit-when-idle", "5s")
	f.ok("watch", id)
	Says(t, f.agents["next"].exits(0).all(), "exiting, with no work")
}

func TestPromiseAFullDiskLosesNothing(t *testing.T) {
	f := newRig(t).fleet()
	Program(t, "prlimit")
	f.join("one")
	submit := f.start("submit", f.plan(gated, 1))
	acknowledged := f.awaitRows(1).Progress.Rows
	// Past this limit, every write to a file fails as it does on a full disk.
	f.startProgram("prlimit", "--pid", fmt.Sprint(f.controller.Process.Pid), "--fsize=8192:").exits(0)
	f.write("go", "")
	Says(t, submit.exits(5).all(), "storage failure")
	Equal(t, "acknowledged rows can be read", len(f.rows()) >= int(acknowledged), true)
	Says(t, f.fails(5, "submit", "plan.yaml"), "storage failure")
	f.startProgram("prlimit", "--pid", fmt.Sprint(f.controller.Process.Pid), "--fsize=unlimited:").exits(0)
	d := f.start("resume", "--json").exits(0).document()
	Equal(t, "launches", f.launches(), 8)
	f.checkExactlyOnce(d.ID, 12)
}

func TestPromiseEveryReleasedFormatOpens(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format-*")
	Must(t, err)
	Equal(t, "there are fixtures", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			r := newRig(t)
			Must(t, os.CopyFS(r.dir, os.DirFS(fixture)))
			Must(t, os.Mkdir(r.path("data"), 0o700))
			r.startProgram("tar", "-xzf", "backup.tar.gz", "-C", "data").exits(0)
			Says(t, r.ok("list"), "finished pass", "cancelled")
			stored := r.start("report", r.read("id"), "--format", "json").exits(0).document()
			r.ok("export", stored.ID, "--format", "bundle", "--out", "again.zip")
			for _, bundle := range []string{"bundle.zip", "again.zip"} {
				Near(t, "effect from "+bundle, r.start("analyze", bundle, "--json").exits(0).document().Gates[0].Percent, float64(stored.Gates[0].Percent), 1e-9)
			}
			Equal(t, "rows", len(r.rows(stored.ID)), 24)
			Says(t, r.ok("logs", stored.ID), "listening on")
			Says(t, r.ok("token", "list"), "viewer view")
		})
	}
}
