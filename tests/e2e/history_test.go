package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// checkedLane has a figure that a busy host cannot move.
const checkedLane = "lanes: [{name: l, " + oneToken +
	", requests: 4, warmup: 0, expect: right, primary_metric: pass_rate}]"

const checkedRequests = 4

// runNights submits a plan once for each value of a variable.
func (r *rig) runNights(plan, variable string, values ...string) {
	r.Helper()
	for i, value := range values {
		r.ok("submit", plan, "--set", variable+"="+value, "--label", fmt.Sprint("night=", i+1))
	}
}

func TestAHistoryFindsAndConfirmsAStep(t *testing.T) {
	r := newRig(t)
	good, bad := r.simulator("--answer", "right"), r.simulator("--answer", "wrong")
	plan := r.plan("name: nightly\nvars: {url: x}\narms: [{name: a, url: '${url}'}]\n" + checkedLane)
	r.runNights(plan, "url", good, good, good, good, good, bad)
	Says(t, r.fails(2, "history", "nightl"), `did you mean "nightly"`)
	Says(t, r.fails(2, "history", "nightly", "--lane", "chat"), `has a lane "chat"`)
	Says(t, r.ok("history", "nightly", "--label", "night=6"), "too few like points")
	Says(t, r.fails(3, "history", "nightly"), "suspect, not confirmed: pass_rate -100.0%", "(night=6)", "--confirm")
	Says(t, r.fails(2, "history", "nightly", "--confirm", "--max-launches", "7"), "needs at least 8")

	d := r.study(1, "history", "nightly", "--confirm", "--out", "out")
	Equal(t, "points", len(d.Points), 6)
	change := d.Changes[0]
	Equal(t, "the change", fmt.Sprint(change.Labels, change.Confirmed), "map[night:6] true")
	Equal(t, "its figure", change.Percent, d.Confirmation.Gates[0].Percent)
	Says(t, change.Bisect, "--var url", "--good "+good, "--bad "+bad)
	Says(t, r.read("out/report.html"), "confirmed regression", "Mean pass_rate in lane l", "<svg")
	Says(t, r.read("out/report.md"), "**confirmed regression", "#### Changes")
	Equal(t, "launches the second time", r.study(1, "history", "nightly", "--confirm").Launches, 0)
	Says(t, r.ok("list"), "nightly (history)")
	r.ok("delete", d.ID)
	Equal(t, "without its study", r.study(3, "history", "nightly").Changes[0].Status, document.Suspect)
}

// gatedNightly is a plan whose script travels. Its launches note their ids, and the ninth waits for release.
const gatedNightly = `
name: nightly
vars: {night: 0}
files: [serve.sh]
arms: [{name: a, command: 'sh serve.sh ${orchestrator} ${port} ${launch_id}'}]
` + checkedLane

const gatedScript = `echo $3 >> $ACTOR_DIR/launches
if [ $(wc -l < $ACTOR_DIR/launches) -gt 8 ]; then
  until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done
fi
exec $1 sim --seed 1 --port $2 --ttft 1ms --answer %s
`

func TestKillingTheControllerInAConfirmationRepeatsNoLaunch(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet()
	f.join("one")
	plan := f.plan(gatedNightly)
	f.write("serve.sh", fmt.Sprintf(gatedScript, "right"))
	f.runNights(plan, "night", "1", "2", "3", "4", "5")
	// Only the script changes, so the confirmation must bring the earlier one back.
	f.write("serve.sh", fmt.Sprintf(gatedScript, "wrong"))
	f.runNights(plan, "night", "6")

	id := strings.TrimSpace(f.ok("history", "nightly", "--confirm", "--detach"))
	watch := f.start("watch", id, "--json")
	for _, launches := range []int{9, 12} {
		f.awaitLaunches(launches)
		f.killController()
		f.release()
		f.startController()
	}
	d := watch.exits(1).study()
	Equal(t, "steps", len(d.Experiments), 1)
	status := f.status(d.Experiments[0])
	attempts := map[uint32]bool{}
	for _, attempt := range status.Attempts {
		attempts[attempt.Key.Attempt] = true
	}
	Equal(t, "attempts at any block", len(attempts), 1)
	Equal(t, "servers that were started", f.launches()-6, d.Launches)
	Equal(t, "rows", len(f.rows(d.Experiments[0])), 4*checkedRequests*d.Confirmation.Blocks.Analyzed)
	Equal(t, "the history", f.study(1, "history", "nightly").Changes[0].Test.Study, id)
}

func TestASuspectThatCannotBeBroughtBackStaysOne(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.release()
	// The script does not travel, so nothing keeps its earlier text.
	plan := r.plan("%s", strings.Replace(gatedNightly, "files: [serve.sh]", "", 1))
	r.write("serve.sh", fmt.Sprintf(gatedScript, "right"))
	r.runNights(plan, "night", "1", "2", "3", "4", "5")
	r.write("serve.sh", fmt.Sprintf(gatedScript, "wrong"))
	r.runNights(plan, "night", "6")
	Says(t, r.fails(3, "history", "nightly", "--confirm"), "the earlier one cannot be brought back")
	Equal(t, "launches", r.launches(), 6)
}
