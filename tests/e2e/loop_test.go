package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// profiled is a plan whose hooks write a file for each measured phase. A sampler lives from one hook to the other.
const profiled = `
arms: [{name: a}, {name: b}, {name: c, command: no-such-server}]
server:
  command: ` + sim + `
  before_phase: [sh, -c, 'sleep 600 & echo $! > pid; echo ${lane} ${phase} ${launch_id} > ${lane}.trace']
  after_phase: [sh, -c, 'kill -0 $(cat pid) && echo after >> ${lane}.trace']
  artifacts: '*.trace'
lanes:
  - {name: one, ` + oneToken + `, concurrency: 64, duration: 1h, warmup: 100}
  - {name: two, ` + oneToken + `}
gates: [{max_regression: 5%%}]
`

func TestASmokeRunOfAPartBringsBackItsArtifacts(t *testing.T) {
	r := newRig(t)
	plan := r.plan(profiled)
	report := r.ok("submit", plan, "--smoke", "--arm", "a", "--arm", "b", "--lane", "one", "--out", "out")
	Says(t, report, "The plan runs. 2 arms answered in 1 lane", "Startup")
	Omits(t, report, "Add gates", "The result holds for", "artifact_missing")
	d := r.document(0, "analyze", "out/bundle.zip")
	Equal(t, "recommended", d.RecommendCandidate, false)
	Equal(t, "launches", len(d.Provenance.Incarnations), 2)
	for _, launch := range d.Provenance.Incarnations {
		trace := fmt.Sprintf("out/artifacts/%s/1-1/%s/one.trace", d.ID, launch.Incarnation)
		Equal(t, trace, r.read(trace), "one measured "+launch.LaunchID+"\nafter\n")
	}
	Says(t, r.read("out/bundle.zip"), "artifacts/1-1/2-b/one.trace")
	Says(t, r.fails(2, "validate", plan, "--lane", "onw"), `did you mean "one"`)
}

func TestAMissingProgramIsFoundBeforeAnyLaunch(t *testing.T) {
	r := newRig(t)
	d := r.submit(4, r.plan(profiled))
	Says(t, d.Failures[0].Message, "arm c could not start", "no-such-server")
	Equal(t, "launches", len(d.Provenance.Incarnations), 0)
}

func TestAFailedHookIsItsArmsFailure(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan("arms: [{name: a, url: '%s', after_phase: [sh, -c, 'echo no profiler; exit 7']}]\nlanes: [%s]",
		r.simulator(), tiny)
	d := r.submit(4, plan)
	Says(t, d.Failures[0].Message, "after_phase of lane tiny exited with status 7")
	Says(t, d.Failures[0].LogTail, "no profiler")
}

func TestASlowLaunchShowsItsLogAndCanBeFollowedThroughARestart(t *testing.T) {
	Slow(t)
	r := newRig(t)
	f := r.fleet()
	f.join("one")
	id := f.detach(r.plan(`
arms:
  - name: a
    command:
      - sh
      - -c
      - |
        echo loading weights
        until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done
        echo loaded; head -c 3000000 /dev/zero > big; exec %s
    artifacts: big
lanes: [%s]`, sim, tiny))
	f.awaitPrinted(`1-a launching, \d+s: loading\s+weights`, "status", id)
	Says(t, r.fails(2, "logs", "-f", id, "9-z"), "9-z")
	follower := r.start("logs", "-f", id)
	Await(t, "the first line is shown", func() bool { return strings.Contains(follower.stdout.String(), "weights") })
	f.killController()
	r.release()
	f.startController()
	shown := follower.exits(0).stdout.String()
	lines := regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d\.\d{3} (load.*)$`).ReplaceAllString(shown, "<$1>")
	Says(t, lines, "<loading weights> <loaded>")
	Equal(t, "times that the first line is shown", strings.Count(shown, "loading weights"), 1)

	r.ok("export", id, "--format", "artifacts", "--out", "files")
	info, err := fs.Stat(os.DirFS(r.dir), "files/"+id+"/1-1/1-a/big")
	Must(t, err)
	Equal(t, "bytes", info.Size(), 3_000_000)
}
