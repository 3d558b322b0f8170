package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestABundlesPlanIsTheSameExperiment(t *testing.T) {
	r := newRig(t)
	plan := r.write("nightly.yaml", fmt.Sprintf(`
version: 1
vars: {limit: 1h}
arms: [{name: a, url: %q}]
lanes: [`+tiny+`]
blocks: 2
gates: [{metric: e2e, max: "${limit}"}]`, r.simulator()))
	first := r.submit(1, plan, "--set", "limit=1us", "--out", "out")
	again := r.submit(1, r.planOfBundle("out"))
	Equal(t, "name", again.Name, "nightly")
	Equal(t, "seed", again.Provenance.Seed, first.Provenance.Seed)
	Equal(t, "plan", r.status(again.ID).Experiment.PlanSha256, r.status(first.ID).Experiment.PlanSha256)
}

func TestNoEarlierResultStaysInTheOutFolder(t *testing.T) {
	r := newRig(t)
	plan := r.plan(`
arms: [{name: a, url: %q, setup: "touch trace", artifacts: trace}]
lanes: [`+tiny+`]`, r.simulator())
	r.ok("submit", plan, "--out", "first")
	r.write("first/notes.txt", "mine")
	const all = "analysis.json artifacts bundle.zip junit.xml notes.txt report.html report.md report.txt summary.md"
	const reports = "analysis.json junit.xml notes.txt report.html report.md report.txt summary.md"
	for _, c := range []struct {
		command, left string
		code          int
	}{
		{"submit missing.yaml", "notes.txt", 2},
		{"submit --mistyped 1 " + plan, "notes.txt", 2},
		{"tune", "notes.txt", 2},
		{"analyze first/bundle.zip", reports, 0},
		{"analyze out/bundle.zip", strings.Replace(all, "artifacts ", "", 1), 0},
		{"compare --baseline missing.json --candidate missing.json", "notes.txt", 2},
		{"compare --baseline=out/bundle.zip:a --candidate missing.json", "bundle.zip notes.txt", 2},
		{"submit --help", all, 0},
	} {
		Must(t, os.RemoveAll(r.path("out")))
		Must(t, os.CopyFS(r.path("out"), os.DirFS(r.path("first"))))
		r.start(append(strings.Fields(c.command), "--out", "out")...).exits(c.code)
		Equal(t, c.command, strings.Join(strings.Fields(r.shell("ls out")), " "), c.left)
	}
}

func TestTwoSignalsAtOnceCancelOnTheFleet(t *testing.T) {
	f := newRig(t).fleet()
	for range 3 {
		submit := f.start("submit", f.plan(oneArm))
		submit.awaitOutput("waiting")
		submit.signal(syscall.SIGTERM)
		submit.signal(syscall.SIGINT)
		submit.exits(5)
		Equal(t, "state", f.status("latest").Experiment.State, pb.ExperimentState_EXPERIMENT_STATE_CANCELLED)
	}
}

func TestAnAgentTakesOverTheBuildOfAPausedOne(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.setenv("ORCHESTRATOR_BUILD_CACHE", f.path("cache"))
	plan := f.plan(building, "url: "+f.simulator(), "arms: [{name: a, vars: {rev: slow, key: k}}]")
	f.join("paused")
	first := f.detach(plan)
	Await(t, "the build has begun", func() bool { return f.builds() == "slow" })
	f.agents["paused"].signal(syscall.SIGSTOP)
	f.join("other")
	second := f.detach(plan)
	Await(t, "the build has begun again", func() bool { return f.builds() == "slow slow" })
	f.release()
	f.ok("watch", second)
	f.agents["paused"].signal(syscall.SIGCONT)
	Equal(t, "failures", len(f.document(0, "watch", first).Failures), 0)
	Equal(t, "builds", f.builds(), "slow slow")
}

// No turn ends until every conversation is at it.
const gatheringPlugin = `
from threading import Barrier
from orchestrator_workload import *
together = Barrier(96)
class Mine(Workload):
    def cases(self, settings, draw):
        for i in range(draw.count):
            yield pb.Case(id=str(i), request=pb.Request(prompt="hello", max_tokens=1), conversation=True)
    def next(self, settings, exchange):
        together.wait()
        return continued(exchange, user("more")) if exchange.turn == 1 else None
serve(Mine())`

func TestAPythonPluginServesEveryConversationAtOnce(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.copyPythonExample(".")
	r.write("mine.py", gatheringPlugin)
	d := r.submit(0, r.plan(`
arms: [{name: a, url: %q}]
lanes: [{name: l, requests: 96, concurrency: 96, workload: {plugin: [%s, mine.py]}}]`, r.simulator(), Python(t)))
	Equal(t, "turns", d.Lanes["l"].Arms["A"].Requests.Completed, 2*96)
}
