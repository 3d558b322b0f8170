package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// study runs a command that prints a study's document under --json, and must exit with a code.
func (r *rig) study(code int, args ...string) *document.Study {
	r.Helper()
	return r.start(append(args, "--json")...).exits(code).study()
}

func (p *process) study() *document.Study {
	p.rig.Helper()
	d := &document.Study{}
	if err := json.Unmarshal([]byte(p.stdout.String()), d); err != nil {
		p.rig.Fatalf("%v printed no study: %v\n%.5000s", p.Args[1:], err, p.all())
	}
	return d
}

func (r *rig) winnerOf(d *document.Study) *document.Winner {
	r.Helper()
	if d.Winner == nil {
		r.Fatalf("no winner: %+v", d.Findings)
	}
	return d.Winner
}

const oneRequest = "lanes: [{name: l, " + oneToken + ", requests: 1, warmup: 0, primary_metric: ttft}]"

func TestAStudyIsListedReportedAndDeletedAsOne(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(`
arms: [{name: slow, url: %s}, {name: fast, url: %s}, {name: broken, command: "false"}]
accept: [running_server]
`+oneRequest, r.simulator("--ttft", "100ms"), r.simulator())
	Says(t, r.fails(2, "tune", plan, "--max-launches", "18"), "needs at least 19")
	Says(t, r.fails(0, "tune", plan, "--dry-run"), "expect about 29 launches")

	d := r.study(0, "tune", plan, "--max-launches", "19", "--out", "out")
	Equal(t, "winner", r.winnerOf(d).Name, "fast")
	Equal(t, "launches", d.Launches, 19)
	Says(t, *d.Ranking[1].Failure, "exited with status 1")
	Says(t, r.read("out/report.html"), "In a fresh experiment, fast is", "The ranking")
	Says(t, r.ok("report", "--format", "markdown"), `**Simulation only: the winner is "fast".**`, "#### Removed")
	Equal(t, "the confirmation's bundle", r.document(0, "analyze", "out/bundle.zip").RecommendCandidate, true)

	step := d.Experiments[0]
	listed := r.ok("list")
	Says(t, listed, d.ID, "plan (tune)")
	Omits(t, listed, step)
	Says(t, r.ok("status", d.ID[:4]), step, "confirming fast")
	Says(t, r.fails(2, "logs", "latest"), d.ID+" is a study")
	for _, command := range []string{"delete", "resume"} {
		Says(t, r.fails(2, command, step), "is a step of study "+d.ID)
	}
	Says(t, r.ok("delete", "latest"), "deleted "+d.ID)
	Says(t, r.fails(2, "status", step), "no experiment")
}

func TestTuningWhatCannotRun(t *testing.T) {
	r := newRig(t)
	const arms = "vars: {n: 0}\narms: [{name: first, %s}, {name: m, command: 'false ${n}', matrix: {n: [1, 2]}}]\n"
	all := r.fails(4, "tune", r.plan(arms+oneRequest, "url: "+r.simulator()))
	Says(t, all, "of the 2 candidates is left", "m/n=2", "exited with status 1")
	baseline := r.study(4, "tune", r.plan(arms+oneRequest, "command: 'false'"))
	Says(t, baseline.Findings[0].Message, "the baseline, first, gives nothing to compare with")
	Says(t, baseline.Findings[0].Message, "exited with status 1")
	Equal(t, "launches", baseline.Launches, 1)
	for i, step := range baseline.Steps {
		Equal(t, fmt.Sprint("step ", i+1, " has ended"), step.State == "finished" || step.State == "cancelled", true)
	}
	Says(t, r.fails(2, "tune", r.plan(oneArm)), "the plan has one arm")
}

func TestAMissingProgramCostsAStudyOnlyItsArm(t *testing.T) {
	Slow(t)
	r := newRig(t)
	for tag, ttft := range map[string]string{"v1": "20ms", "v3": "20ms", "v4": "400ms"} {
		script := r.write(tag+"-server", "#!/bin/sh\nexec orchestrator sim --port $1 --ttft "+ttft)
		Must(t, os.Chmod(r.path(filepath.Base(script)), 0o700))
	}
	plan := r.plan(`
vars: {tag: v4}
server: {command: '%s/${tag}-server ${port}'}
arms: [{name: first}, {name: m, matrix: {tag: [v2, v3]}}]
`+oneRequest, r.dir)
	tuned := r.study(0, "tune", plan, "--max-launches", "21")
	Equal(t, "winner", r.winnerOf(tuned).Name, "m/tag=v3")
	Says(t, *tuned.Ranking[1].Failure, "could not start", "v2-server")

	bisected := r.study(0, "bisect", plan, "--var", "tag", "--values", r.write("tags", "v1\nv2\nv2.1\nv2.2\nv3\nv4"))
	Equal(t, "culprit", r.culpritOf(bisected), "v4")
	AtLeast(t, "values skipped", len(bisected.Skipped), 1)
}

func TestATuningIsRefusedBeforeAnyLaunchOrBuild(t *testing.T) {
	r := newRig(t)
	const head = "vars: {a: 0, b: 0}\nserver: {build: 'touch %s', command: '${build}/serve ${a} ${b}'}\n" +
		oneRequest + "\narms: [{name: first}, {name: m, %s}]"
	many := "[" + strings.Join(strings.Split("abcdefghijklmnopqrstuvw", ""), ", ") + "]"
	for keys, says := range map[string]string{
		"matrix: {c: [1, 2]}":                        `have no "c"`,
		"matrix: {a: [1, 2]}, build: 'make ${rev}'":  "unknown variable",
		"matrix: {a: " + many + ", b: " + many + "}": "limit of 512",
	} {
		Says(t, r.fails(2, "tune", r.plan(head, r.path("built"), keys)), says)
	}
	sound := r.plan(head, r.path("built"), "matrix: {a: [1, 2]}")
	Says(t, r.fails(2, "tune", sound, "--set", "c=1"), `"c"`)
	_, err := os.Stat(r.path("built"))
	Equal(t, "nothing was built", os.IsNotExist(err), true)
	Omits(t, r.ok("list"), "(tune)")
}

func TestABuildThatFailsRemovesItsArmFromATuning(t *testing.T) {
	r := newRig(t)
	d := r.study(4, "tune", r.plan(`
vars: {rev: main}
arms:
  - {name: first, url: %s}
  - name: m
    matrix: {rev: [x, y]}
    build: [sh, -c, "echo no such revision: ${rev}; exit 1"]
    command: ${build}/serve
`+oneRequest, r.simulator()))
	for _, arm := range d.Ranking {
		Says(t, *arm.Failure, "the build of arm "+arm.Name)
	}
	Says(t, r.ok("report"), "of the 2 candidates is left", "no such revision: x", "no such revision: y")
}

// gatedTuning is a plan whose launches note their ids, and wait after so many until the test calls release. With 12
// candidates, the first round launches each once.
const gatedTuning = `
vars: {ttft: 300ms, n: 0}
arms: [{name: default}, {name: m, matrix: {ttft: [2ms, soon], n: [1, 2, 3, 4, 5, 6]}}]
server:
  command:
    - sh
    - -c
    - |
      echo ${launch_id} ${n} >> $ACTOR_DIR/launches
      if [ $(wc -l < $ACTOR_DIR/launches) -gt %d ]; then
        until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done
      fi
      exec ${orchestrator} sim --port ${port} --ttft ${ttft}
` + oneRequest

func TestKillingTheControllerInATuningRepeatsNoLaunch(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	id := strings.TrimSpace(f.ok("tune", f.plan(gatedTuning, 4), "--detach"))
	f.awaitStatus(id, "the first step is waiting: no agent is connected")
	f.join("one", "two")
	watch := f.start("watch", id, "--json")
	// Within the first round, and then wherever the second round and the confirmation have come to.
	for _, launches := range []int{5, 14, 32} {
		f.awaitLaunches(launches)
		f.killController()
		f.release()
		f.startController()
	}
	d := watch.exits(0).study()
	Equal(t, "the winner's ttft", f.winnerOf(d).Vars["ttft"], "2ms")
	Equal(t, "servers that were started", f.launches(), d.Launches)
	agents := map[string]bool{}
	for _, step := range d.Experiments {
		status := f.status(step)
		Equal(t, "attempts of step "+step, len(status.Attempts), int(status.MaxBlocks))
		agents[status.Attempts[0].AgentName] = true
	}
	Equal(t, "agents", len(agents), 2)
	f.checkExactlyOnce(d.Confirmation.ID, 4)
	for _, arm := range d.Ranking[6:] {
		Equal(t, "launches of "+arm.Name+", which crashes", arm.Launches, 1)
	}
}

func TestAnInterruptedTuningResumes(t *testing.T) {
	Slow(t)
	r := newRig(t)
	tune := r.start("tune", r.plan(gatedTuning, 8), "--max-launches", "36", "--json")
	r.awaitLaunches(9)
	Says(t, r.fails(5, "resume"), "is running in another command")
	tune.signal(syscall.SIGINT)
	stopped := tune.exits(5).study()
	Equal(t, "state", stopped.State, "cancelled")
	Says(t, r.ok("report"), "no answer yet", "orchestrator resume "+stopped.ID)

	r.release()
	d := r.study(0, "resume")
	Equal(t, "the winner's ttft", r.winnerOf(d).Vars["ttft"], "2ms")
	Equal(t, "the first steps", fmt.Sprint(d.Experiments[:len(stopped.Experiments)]), fmt.Sprint(stopped.Experiments))
}

func TestTuningLlama(t *testing.T) {
	Slow(t)
	r := newSerialRig(t)
	d := r.study(0, "tune", "--max-launches", "40", r.plan(`
vars: {server: %s, ub: 1, kv: f16}
server: {command: "${server} -ub ${ub} -ctk ${kv}"}
canary: false
arms:
  - {name: poor}
  - {name: grid, matrix: {ub: [2, 8, 64, 256], kv: [f16, f32, no-such-type]}}
lanes:
  - name: prefill
    workload: {use: synthetic, with: {prompt_tokens: 600, output_tokens: 1}}
    requests: 2
    primary_metric: ttft`, r.llama()))
	winner := r.winnerOf(d)
	t.Logf("%s is %.0f%% better, after %d launches", winner.Name, winner.Gain, d.Launches)
	Equal(t, "simulated", d.Confirmation.Simulated, false)
	Says(t, winner.Command, "llama-server", "--port 8000", "-ub "+winner.Vars["ub"])
	Equal(t, "arms", len(d.Ranking), 12)
	for _, arm := range d.Ranking {
		Equal(t, arm.Name+" was removed", arm.Failure != nil, arm.Vars["kv"] == "no-such-type")
	}
	Equal(t, "the winner is ranked first", slices.IndexFunc(d.Ranking, func(arm document.Ranked) bool {
		return arm.Name == winner.Name
	}), 0)
}
