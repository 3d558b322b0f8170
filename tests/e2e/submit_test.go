package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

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
	Says(t, faults,
		`plan.yaml:4:12: duplicate arm name "a"`,
		`plan.yaml:4:24: unknown variable`,
		`plan.yaml:7:37: cannot read absent.jsonl`,
		`plan.yaml:8:5: unknown key "concurency"; did you mean "concurrency"?`,
		`plan.yaml:9:15: expected a whole number`,
		`plan.yaml:11:12: no lane is named "chatt"`,
		`plan.yaml:11:27: unknown metric "tpto"`)
	if _, err := os.Stat(r.path("launched")); err == nil {
		t.Error("an arm was launched")
	}
}

func TestMistakesInUseExitWithTheirCodes(t *testing.T) {
	r := newRig(t)
	plan := r.plan(oneArm)
	Says(t, r.fails(2, "sumbit"), "submit")
	Says(t, r.fails(2, "submit"), "--help")
	Says(t, r.fails(2, "submit", "absent.yaml"), "absent.yaml")
	Says(t, r.fails(2, "submit", plan, "--detach"), "named controller")
	Says(t, r.fails(2, "submit", plan, "--set", "x"), "NAME=VALUE")
	Says(t, r.fails(2, "report", "latest"), "no experiment")
	Says(t, r.fails(2, "report", "--format", "pdf"), "markdown")
	Says(t, r.fails(2, "bench"), "url")
	Says(t, r.fails(2, "list", "--controller", newRelay(r).Addr().String()), "--token-file")
	Equal(t, "experiments", r.ok("list", "--json"), "")
}

func TestAControllerThatDoesNotAnswerEndsTheCommand(t *testing.T) {
	r := newRig(t)
	gone := newRelay(r).Addr().String()
	r.write("token", "orc1.system."+strings.Repeat("x", 26))
	Says(t, r.fails(5, "submit", r.plan(oneArm), "--controller", gone, "--token-file", "token"), "does not answer")
	Equal(t, "experiments that ran here in its place", r.ok("list", "--json"), "")
}

func TestABrokenServerIsInvalidWithTheEndOfItsLog(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ arm, says string }{
		"exits":       {`command: [sh, -c, "echo out of memory; exit 7"]`, "out of memory"},
		"never ready": {`command: [sh, -c, "echo still loading; sleep 600"], ready_timeout: 1s`, "still loading"},
		"not found":   {`command: no-such-server`, "no-such-server"},
		"setup fails": {`command: "` + sim + `", setup: [sh, -c, "echo not permitted; exit 1"]`, "not permitted"},
		"dies later":  {`command: "timeout 2 ` + sim + ` --token-gap 1m"`, "exited"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			d := r.submit(4, r.plan(`
arms:
  - {name: good, command: '%s'}
  - {name: bad, %s}
lanes: [%s]`, sim, c.arm, tiny))
			Says(t, d.Reasons, c.says)
			Equal(t, "attempts", len(r.status("latest").Attempts), 1)
			for _, format := range []string{"text", "markdown", "html"} {
				Says(t, r.ok("report", "--format", format), "invalid", c.says)
			}
			Equal(t, "verdict after resume", r.document(4, "resume").Verdict, document.Invalid)
		})
	}
}

func TestThreeArmsRotateAndStopEarly(t *testing.T) {
	Slow(t)
	r := newRig(t)
	d := r.submit(1, r.plan(`
arms:
  - {name: a, url: %[1]q}
  - {name: b, url: %[1]q}
  - {name: c, url: %[2]q}
blocks: {min: 3, max: 20}
discard_first_launch: true
lanes: [{name: l, %[3]s, requests: 1}]
gates: [{max_regression: 50%%}]`, r.simulator("--ttft", "50ms"), r.simulator("--ttft", "400ms"), oneToken))
	orders := map[uint32]string{}
	discarded := 0
	for _, launch := range d.Provenance.Incarnations {
		if launch.Discarded {
			discarded++
		} else {
			orders[launch.Block] += launch.Arm
		}
	}
	Says(t, fmt.Sprint(orders), "ABCCBA", "BCAACB", "CABBAC")
	Equal(t, "discarded launches", discarded, 3)
	AtMost(t, "blocks", d.Blocks.Analyzed, 19)
	Equal(t, "the slow candidate", d.Gates[1].Verdict, document.Regress)
}

func TestAARunsTheBaselineTwice(t *testing.T) {
	r := newRig(t)
	// Both arms get the same share right, and a few answers cannot show that to a point.
	d := r.submit(0, "--aa", "--allow-inconclusive", r.plan(`
arms: [{name: a, command: '%s'}, {name: b, command: 'false'}]
blocks: 1
lanes: [{name: l, %s, requests: 3, expect: complete}]
accept: [guard_worse]
gates: [{metric: pass_rate, max_regression: 1%%}]`, sim, oneToken))
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Equal(t, "recommended", d.RecommendCandidate, false)
	Says(t, d.Warnings, "both arms are the baseline")
}

func TestValidateSaysWhatAPlanCanDecide(t *testing.T) {
	r := newRig(t)
	plan := r.plan(`
arms: [{name: a, command: first}, {name: b, command: second}]
blocks: 1
lanes: [%s]
gates: [{max_regression: 0.001%%}]`, tiny)
	Says(t, r.ok("validate", plan, "--noise", "8%"),
		"4 launches, 12 requests", "smallest threshold", "unlikely to decide", "will rarely decide a gate")
}

func TestAPlacementThatThisMachineCannotMeetEndsTheCommand(t *testing.T) {
	r := newRig(t)
	Says(t, r.fails(5, "submit", r.plan(oneArm+"placement: {gpus: 1}")), "needs 1 GPU")
}

// A command gives its agents fifteen seconds to connect.
func TestLabelsThatThisMachineLacksEndTheCommand(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(oneArm + "placement: {labels: {rack: 9}}")
	Says(t, r.fails(5, "submit", plan), "no agent matches the placement (rack=9)")
}
