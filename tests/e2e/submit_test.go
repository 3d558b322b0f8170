package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/orchestrator/orchestrator/internal/analysis"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestQuickStartReachesAVerdict(t *testing.T) {
	r := newSerialRig(t)
	result := r.ok(append([]string{"submit"}, example("quickstart")...)...)
	if !regexp.MustCompile(`^after is \d+\.\d% faster than before on tpot`).MatchString(result) {
		t.Errorf("the result opens with no finding:\n%s", result)
	}
	Says(t, result, "all gates pass", "the server was simulated", "after is recommended", "chat/c4 tpot")
	for line := range strings.Lines(result) {
		if utf8.RuneCountInString(line) > 101 {
			t.Errorf("wider than 100 columns: %s", line)
		}
	}
}

func TestAKnownEffectIsMeasuredAtEachConcurrency(t *testing.T) {
	r := newRig(t)
	d := r.submit(0, r.plan(`
arms:
  - {name: fast, command: "${orchestrator} sim --port ${port} --ttft 500ms --token-gap 50ms"}
  - {name: slow, command: "${orchestrator} sim --port ${port} --ttft 550ms --token-gap 55ms"}
blocks: 1
isolation: lane
lanes:
  - {name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 5}}, concurrency: [1, 4, 16], requests: {per_stream: 2}}`))
	for name, lane := range d.Lanes {
		Near(t, name+" effect", lane.Effects[0].Percent, 10, 3)
		for _, i := range lane.Incarnations {
			peaks := regexp.MustCompile(`peak in flight: (\d+)`).FindAllStringSubmatch(r.ok("logs", "latest", i.Incarnation), -1)
			Equal(t, name+" peak that the server saw", peaks[len(peaks)-1][1], fmt.Sprint(lane.Concurrency))
			Equal(t, name+" peak that the agent saw", i.Phases[0].PeakInFlight, analysis.Number(lane.Concurrency))
		}
	}
}

func TestAWrongPlanListsEveryFaultAndLaunchesNothing(t *testing.T) {
	r := newRig(t)
	faults := r.fails(2, "submit", r.plan(`arms:
  - {name: a, command: "touch launched"}
  - {name: a, command: "serve ${absent}"}
lanes:
  - name: chat
    workload: {use: dataset, with: {path: absent.jsonl}}
    concurency: 4
    requests: many
gates:
  - {lane: chatt, metric: tpto, max_regression: 3%%}`))
	Says(t, faults, `plan.yaml:4:12: duplicate arm name "a"`, "plan.yaml:4:24: unknown variable", "plan.yaml:7:37: cannot read absent.jsonl",
		`plan.yaml:8:5: unknown key "concurency"; did you mean "concurrency"?`, "plan.yaml:9:15: expected a whole number",
		`plan.yaml:11:12: no lane is named "chatt"`, `plan.yaml:11:27: unknown metric "tpto"`)
	if _, err := os.Stat(r.path("launched")); err == nil {
		t.Error("an arm was launched")
	}
}

func TestMistakesInUseExitWithTheirCodes(t *testing.T) {
	r := newRig(t)
	plan := r.plan("arms: [{name: a, command: '%s'}]\nlanes: [%s]", sim, tiny)
	Says(t, r.fails(2, "sumbit"), "submit")
	Says(t, r.fails(2, "submit"), "--help")
	Says(t, r.fails(2, "submit", "absent.yaml"), "absent.yaml")
	Says(t, r.fails(2, "submit", plan, "--detach"), "named controller")
	Says(t, r.fails(2, "submit", plan, "--set", "x"), "NAME=VALUE")
	Says(t, r.fails(2, "report", "latest"), "no experiment")
	Says(t, r.fails(2, "report", "--format", "pdf"), "markdown")
	Says(t, r.fails(2, "bench"), "url")
	Says(t, r.fails(2, "list", "--controller", "127.0.0.1:1"), "--token-file")
	gone := newRelay(r)
	r.write("token", "orc1.system."+strings.Repeat("x", 26))
	Says(t, r.fails(5, "submit", plan, "--controller", gone.Addr().String(), "--token-file", "token"), "does not answer")
	Equal(t, "experiments", r.ok("list", "--json"), "")
}

func TestABrokenServerIsInvalidWithTheEndOfItsLog(t *testing.T) {
	for name, c := range map[string]struct{ arm, says string }{
		"exits":       {`command: [sh, -c, "echo out of memory; exit 7"]`, "out of memory"},
		"never ready": {`command: [sh, -c, "echo still loading; sleep 600"], ready_timeout: 1s`, "still loading"},
		"not found":   {`command: no-such-server`, "no-such-server"},
		"setup fails": {`command: "` + sim + `", setup: [sh, -c, "echo not permitted; exit 1"]`, "not permitted"},
		"dies later":  {`command: [timeout, 2, "${orchestrator}", sim, --port, "${port}", --token-gap, 1m]`, "exited"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			d := r.submit(4, r.plan("arms: [{name: good, command: '%s'}, {name: bad, %s}]\nlanes: [%s]", sim, c.arm, tiny))
			Says(t, d.Reasons, c.says)
			Equal(t, "attempts", len(r.status("latest").Attempts), 1)
			for _, format := range []string{"text", "markdown", "html"} {
				Says(t, r.ok("report", "--format", format), "invalid", c.says)
			}
			Equal(t, "verdict after resume", r.start("resume", "--json").exits(4).document().Verdict, analysis.Invalid)
		})
	}
}

// gated is a plan whose launches, after a given number, wait for a file named go.
const gated = `
arms: [{name: a}, {name: b}]
server:
  command: [sh, -c, 'echo $PPID > $ACTOR_DIR/supervisor; echo ${launch_id} >> $ACTOR_DIR/launches; setsid sleep 600 &
    until [ -e $ACTOR_DIR/go -o $(wc -l < $ACTOR_DIR/launches) -le %d ]; do sleep 0.05; done; exec ` + sim + `']
  teardown: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/teardowns']
blocks: 2
lanes: [` + tiny + `]
`

func (r *rig) launches() int { return strings.Count(r.read("launches"), "\n") }

func (r *rig) awaitLaunches(count int) {
	r.Helper()
	Await(r, "enough servers have launched", func() bool { return r.launches() >= count })
}

func TestInterruptStopsServersAndKeepsRows(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(gated, 5))
	r.awaitLaunches(6)
	r.awaitRows(2)
	Says(t, r.ok("status"), "running, 1 of 2 blocks complete")
	Says(t, r.fails(5, "resume"), "in another command")
	submit.signal(syscall.SIGINT)
	Says(t, submit.exits(5).all(), "cancelled", "orchestrator resume")
	Equal(t, "processes left", len(r.processes()), 0)
	Equal(t, "teardowns", r.read("teardowns"), r.read("launches"))
	Equal(t, "rows kept", len(r.rows()), 15)
	for _, format := range []string{"markdown", "html"} {
		Says(t, r.ok("report", "--format", format), "no verdict", "cancelled")
	}

	r.write("go", "")
	Equal(t, "blocks", r.start("resume", "--json").exits(0).document().Blocks.Analyzed, 2)
	Equal(t, "launches, with the second block run again whole", r.launches(), 10)
	Equal(t, "rows", len(r.rows()), 24)
}

func TestNothingOutlivesAKilledCommand(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(gated, 5))
	r.awaitLaunches(6)
	r.awaitRows(2)
	submit.kill()
	r.awaitNoProcess()
	Equal(t, "teardowns", r.read("teardowns"), r.read("launches"))
	Equal(t, "state", r.status("latest").Experiment.State, pb.ExperimentState_EXPERIMENT_STATE_INTERRUPTED)

	r.write("go", "")
	d := r.start("resume", "--json").exits(0).document()
	Equal(t, "blocks", d.Blocks, analysis.Blocks{Analyzed: 2, Min: 2, Max: 2, LostAttempts: 1})
	Equal(t, "rows that count, and all rows", [2]int{len(r.rows()), len(r.rows("--all"))}, [2]int{24, 27})
}

func TestCancelFromAnotherTerminal(t *testing.T) {
	r := newRig(t)
	submit := r.start("submit", r.plan(gated, 1))
	r.awaitLaunches(2)
	Says(t, r.ok("report", "--format", "html"), "the experiment is running")
	Says(t, r.ok("cancel", r.status("latest").Experiment.Id[:4]), "cancelled")
	Omits(t, submit.exits(5).all(), "invalid")
}

func TestASecondCommandTakesOverTheDatabase(t *testing.T) {
	r := newRig(t)
	first := r.start("submit", r.plan(gated, 0))
	r.awaitLaunches(1)
	second := r.start("submit", "plan.yaml", "--json")
	r.awaitLaunches(2)
	first.kill()
	r.write("go", "")
	d := second.exits(0).document()
	Equal(t, "lost attempts", d.Blocks.LostAttempts, 0)
	Says(t, d.Warnings, "this plan had run 1 time before")
}

func TestThreeArmsRotateAndStopEarly(t *testing.T) {
	r := newRig(t)
	d := r.submit(1, r.plan(`
arms: [{name: a, command: '%[1]s --ttft 50ms'}, {name: b, command: '%[1]s --ttft 50ms'}, {name: c, command: '%[1]s --ttft 500ms'}]
blocks: {min: 3, max: 20}
discard_first_launch: true
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 1}}, requests: 1}]
gates: [{max_regression: 50%%}]`, sim))
	orders, discarded := map[uint32]string{}, 0
	for _, launch := range d.Provenance.Incarnations {
		if launch.Discarded {
			discarded++
		} else {
			orders[launch.Block] += launch.Arm
		}
	}
	Says(t, fmt.Sprint(orders), "ABCCBA", "BCAACB", "CABBAC")
	Equal(t, "discarded launches", discarded, 3)
	Equal(t, "stopped early", d.Blocks.Analyzed < 20, true)
	Equal(t, "the slow candidate", d.Gates[1].Verdict, analysis.Regress)
}

func TestAARunsTheBaselineTwice(t *testing.T) {
	r := newRig(t)
	plan := r.plan("arms: [{name: a, command: '%s'}, {name: b, command: 'false'}]\nblocks: 1\nlanes: [%s]\ngates: [{max_regression: 0.001%%}]", sim, tiny)
	d := r.start("submit", plan, "--aa", "--json", "--allow-inconclusive").exits(0, 1).document()
	Says(t, d.Warnings, "both arms are the baseline")
	Equal(t, "recommended", d.RecommendCandidate, false)
	Says(t, r.ok("validate", plan, "--noise", "8%"), "4 launches, 12 requests", "smallest threshold", "unlikely to decide", "will rarely decide a gate")
}

func TestAPlacementThatThisMachineCannotMeetEndsTheCommand(t *testing.T) {
	r := newRig(t)
	const plan = "arms: [{name: a, command: '%s'}]\nlanes: [%s]\nplacement: %s"
	Says(t, r.fails(5, "submit", r.plan(plan, sim, tiny, "{gpus: 1}")), "needs 1 GPU")
	Says(t, r.fails(5, "submit", r.plan(plan, sim, tiny, "{labels: {rack: 9}}")), "no agent matches the placement (rack=9)")
}
