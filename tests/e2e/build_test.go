package e2e

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// building is a plan whose arms need what they built, and note each build in a file. The revision "broken" does not
// build, and "slow" waits until the test calls release.
const building = `
vars: {rev: one, key: ""}
server:
  build:
    - sh
    - -c
    - |
      echo ${rev} >> $ACTOR_DIR/builds
      echo compiling ${rev} in a folder of $(ls | wc -l) files
      touch half
      [ ${rev} != broken ] || exit 2
      until [ ${rev} != slow -o -e $ACTOR_DIR/go ]; do sleep 0.1; done
      touch whole-${rev}
  build_key: ${key}
  setup: test -e ${build}/whole-${rev}
  %s
lanes: [` + tiny + `]
%s
`

func (r *rig) builds() string { return strings.Join(strings.Fields(r.read("builds")), " ") }

func TestAFailedBuildIsItsArmsFailureAndTheRestAreBuiltOnce(t *testing.T) {
	r := newRig(t)
	plan := r.plan(building, "url: "+r.simulator(), "blocks: 2\non_arm_failure: drop\n"+
		"arms: [{name: a}, {name: b, vars: {rev: broken}}, {name: c, vars: {rev: two}}]")
	d := r.submit(4, plan)
	Equal(t, "builds", r.builds(), "one broken two")
	Equal(t, "blocks", d.Blocks.Analyzed, 2)
	Equal(t, "failures", len(d.Failures), 1)
	Equal(t, "dropped", d.Failures[0].Dropped, "B")
	Says(t, d.Failures[0].Message, "the build of arm b exited with status 2")
	Says(t, d.Failures[0].LogTail, "compiling broken")
	Says(t, r.ok("logs", "latest", "build-c"), "compiling two in a folder of 0 files", "is reused")
}

func TestOnlyAKeyCarriesABuildToAnotherExperiment(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(building, "url: "+r.simulator(), "arms: [{name: a}]")
	for _, step := range []struct{ key, builds string }{
		{"", "one"}, {"", "one one"}, {"k", "one one one"}, {"k", "one one one"},
	} {
		r.ok("submit", plan, "--set", "key="+step.key)
		Equal(t, "builds", r.builds(), step.builds)
	}
	plan = r.plan(building, "url: "+r.simulator(), "arms: [{name: a, vars: {rev: slow}, build_timeout: 300ms}]")
	Says(t, r.submit(4, plan).Failures[0].Message, "did not finish within build_timeout, 300ms")
}

func TestAgentsOfAHostShareBuildsAndOutliveAKilledOne(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.setenv("ORCHESTRATOR_BUILD_CACHE", r.path("cache"))
	url := r.simulator()
	f := r.fleet()
	f.join("first")
	id := f.detach(r.plan(building, "command: "+sim, "blocks: 2\narms: [{name: a, vars: {rev: slow}}]"))
	Await(t, "the build has begun", func() bool { return r.builds() == "slow" })
	f.awaitStatus(id, "build-a")

	f.join("second", "third")
	f.awaitPrinted("waiting for another agent", "logs", id)
	beside := r.plan("arms: [{name: a, url: '%s'}]\nlanes: [%s]", url, tiny)
	Says(t, r.ok("submit", beside, "--json"), "beside_build")

	f.agents["first"].kill()
	Await(t, "another agent builds", func() bool { return r.builds() == "slow slow" })
	r.release()
	f.join("first")
	Equal(t, "blocks", r.document(0, "watch", id).Blocks.Analyzed, 2)
	Equal(t, "builds", r.builds(), "slow slow")
	Omits(t, r.ok("submit", beside, "--json"), "beside_build")
}
