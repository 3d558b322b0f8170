package compatibility

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
)

func TestPromiseEveryReleasedFormatOpens(t *testing.T) { forEachRelease(t, opensWhole) }

func opensWhole(t *testing.T, of release) {
	r := newRig(t, of, "data", "outputs")
	Says(t, r.ok("list"), " pass ", " invalid ", " cancelled ")
	Says(t, r.ok("list", "--json"), "EXPERIMENT_STATE_RUNNING")
	Says(t, r.ok("logs", r.ids.Rich), "listening on")
	Says(t, r.ok("token", "list"), "viewer view")
	Equal(t, "rows", countLines(r.ok("export", r.ids.Rich)), countLines(r.read("outputs/rows")))

	released := r.result(r.read("outputs/report"))
	stored := r.result(r.ok("report", r.ids.Rich, "--format", "json"))
	Equal(t, "the stored analysis", fmt.Sprint(stored), fmt.Sprint(released))
	Says(t, r.ok("explain", r.ids.Rich), "Where the time went", "verdict "+released.Verdict)
	r.ok("export", r.ids.Rich, "--format", "bundle", "--out", "again.zip")
	for _, bundle := range []string{"bundle.zip", "again.zip"} {
		again := r.result(r.ok("analyze", bundle, "--json"))
		Equal(t, "verdict from "+bundle, again.Verdict, released.Verdict)
		Near(t, "effect from "+bundle, again.Gates[0].Percent, released.Gates[0].Percent, 1e-9)
	}
	r.ok("backup", "backup.tar")
	r.ok("delete", r.ids.Rich)
	r.ok("compact")
	Equal(t, "experiments that are left", countLines(r.ok("list", "--json")), of.experiments-1)
}

func TestAStoredOrBundledPlanRunsAgain(t *testing.T) {
	Slow(t)
	forEachRelease(t, func(t *testing.T, of release) {
		r := newRig(t, of, "data", "outputs")
		r.startController()
		// The plan binds blocks to agents, so it needs one.
		r.start("fresh.log", thisBuild(), "agent", "--token-file", "agent.token", "--data", "fresh", "--gpus", "none",
			"--grace", "1s")
		Await(t, "an agent", func() bool { return strings.Contains(r.read("fresh.log"), "connected") })
		for _, earlier := range []string{r.ids.Rich, "bundle.zip"} {
			id := strings.TrimSpace(r.ok("rerun", earlier, "--detach"))
			var status struct {
				Experiment struct {
					Plan    string `json:"plan_sha256"`
					RerunOf string `json:"rerun_of"`
				}
			}
			r.decode(r.ok("status", id, "--json"), &status)
			Equal(t, "what it reruns", status.Experiment.RerunOf, r.ids.Rich)
			Equal(t, "the length of its hash", len(status.Experiment.Plan), 64)
			Says(t, r.read("outputs/report"), status.Experiment.Plan)
		}
	})
}

func TestAnUndeliveredSpoolArrivesAndACancelledExperimentResumes(t *testing.T) {
	forEachRelease(t, deliversAndResumes)
}

func deliversAndResumes(t *testing.T, of release) {
	r := newRig(t, of, "data", "agent")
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

func TestTheExamplePlansStillLoad(t *testing.T) {
	forEachRelease(t, func(t *testing.T, of release) {
		r := newRig(t, of)
		examples, err := filepath.Glob(filepath.Join(r.dir, "examples", "*.yaml"))
		Must(t, err)
		Equal(t, "examples", len(examples), of.examples)
		for _, path := range examples {
			r.ok("validate", path)
		}
	})
}

// Earlier runs of a plan are found by its hash.
func TestAPlanThatAcceptsARetiredCodeLoadsAndKeepsItsHash(t *testing.T) {
	r := newRig(t, formatFour, "outputs")
	Says(t, r.read("rich.yaml"), "accept: [held_back_output]")
	plan, err := plans.Read(filepath.Join(r.dir, "rich.yaml"))
	Must(t, err)
	schedule, err := plans.Load(plan, r.dir, plans.Options{})
	Must(t, err)
	Says(t, r.read("outputs/report"), schedule.PlanSha256)
}

func TestAStoredStudyOpens(t *testing.T) {
	r := newRig(t, formatFour, "data", "outputs")
	var released, stored struct {
		ID, Verdict string
		Winner      struct{ Name string }
	}
	r.decode(r.read("outputs/study"), &released)
	r.decode(r.ok("report", released.ID, "--format", "json"), &stored)
	Equal(t, "the study", stored, released)
	Equal(t, "its winner", stored.Winner.Name, "grid/gap=2ms")
}
