package compatibility

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
)

func TestPromiseEveryReleasedFormatOpens(t *testing.T) {
	r := newRig(t, "data", "outputs")
	Says(t, r.ok("list"), "finished pass", "finished invalid", "cancelled", "running")
	Says(t, r.ok("logs", r.ids.Rich), "listening on")
	Says(t, r.ok("token", "list"), "viewer view")
	Equal(t, "rows", countLines(r.ok("export", r.ids.Rich)), countLines(r.read("outputs/rows")))

	released := r.result(r.read("outputs/report"))
	stored := r.result(r.ok("report", r.ids.Rich, "--format", "json"))
	Equal(t, "the stored analysis", fmt.Sprint(stored), fmt.Sprint(released))
	r.ok("export", r.ids.Rich, "--format", "bundle", "--out", "again.zip")
	for _, bundle := range []string{"bundle.zip", "again.zip"} {
		again := r.result(r.ok("analyze", bundle, "--json"))
		Equal(t, "verdict from "+bundle, again.Verdict, released.Verdict)
		Near(t, "effect from "+bundle, again.Gates[0].Percent, released.Gates[0].Percent, 1e-9)
	}
	r.ok("backup", "backup.tar")
	r.ok("delete", r.ids.Rich)
	r.ok("compact")
	Equal(t, "experiments that are left", countLines(r.ok("list", "--json")), 4)
}

func TestAnUndeliveredSpoolArrivesAndACancelledExperimentResumes(t *testing.T) {
	r := newRig(t, "data", "agent")
	r.startController()
	r.startAgent(thisBuild(), "agent")
	// No server can be launched until the file go exists.
	delivered := r.result(r.ok("watch", r.ids.Spooled, "--json"))
	Equal(t, "lost attempts", delivered.Blocks.Lost, 0)
	Equal(t, "rows of B", delivered.Lanes["l"].Arms["B"].Requests.Completed, 4)

	r.write("go", "")
	resumed := r.result(r.ok("resume", r.ids.Cancelled, "--json"))
	Equal(t, "rows of B after resume", resumed.Lanes["l"].Arms["B"].Requests.Completed, 4)
}

func TestTheExamplePlansStillLoadAndSuitTheReleasesAgents(t *testing.T) {
	r := newRig(t)
	examples, err := filepath.Glob(filepath.Join(r.dir, "examples", "*.yaml"))
	Must(t, err)
	Equal(t, "examples", len(examples), 9)
	for _, path := range examples {
		r.ok("validate", path)
		plan, err := plans.Read(path)
		Must(t, err)
		schedule, err := plans.Load(plan, filepath.Dir(path), plans.Options{})
		Must(t, err)
		Equal(t, "what agents must know for "+filepath.Base(path), fmt.Sprint(experiment.ScheduleNeeds(schedule)), "[]")
	}
}
