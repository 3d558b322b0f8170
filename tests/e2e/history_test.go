package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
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
	Slow(t)
	r := newRig(t)
	good, bad := r.simulator("--answer", "right"), r.simulator("--answer", "wrong")
	plan := r.plan("name: nightly\nvars: {url: x}\narms: [{name: a, url: '${url}'}]\n" + checkedLane)
	r.runNights(plan, "url", good, good, good, good, good, bad)
	Says(t, r.fails(2, "history", "nightl"), `did you mean "nightly"`)
	Says(t, r.fails(2, "history", "nightly", "--lane", "chat"), `has a lane "chat"`)
	Says(t, r.ok("history", "nightly", "--label", "night=6"), "too few comparable runs")
	Says(t, r.fails(3, "history", "nightly"), "suspected, but not confirmed", "(night=6) onwards: -100.0%",
		"--confirm")
	Says(t, r.fails(2, "history", "nightly", "--confirm", "--max-launches", "7"), "needs at least 8")

	d := r.study(1, "history", "nightly", "--confirm", "--out", "out")
	Equal(t, "points", len(d.Points), 6)
	change := d.Changes[0]
	Equal(t, "the change", fmt.Sprint(change.Labels, change.Confirmed), "map[night:6] true")
	Equal(t, "its figure", change.Percent, d.Confirmation.Gates[0].Percent)
	Says(t, change.Bisect, "--var url", "--value "+good+" --value "+bad)
	Says(t, r.read("out/report.html"), "A regression is confirmed", "Mean pass rate in lane l", "<svg")
	Says(t, r.read("out/report.md"), "**A regression is confirmed.**", "#### Changes")
	Equal(t, "launches the second time", r.study(1, "history", "nightly", "--confirm").Launches, 0)
	Says(t, r.ok("list"), "nightly (history)")
	r.ok("delete", d.ID)
	Equal(t, "without its study", r.study(3, "history", "nightly").Changes[0].Status, document.Suspect)
}

func TestAConfirmedStepKeepsItsCause(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(`
name: nightly
vars: {ttft: x}
arms: [{name: a, command: "${orchestrator} sim --port ${port} --ttft ${ttft}"}]
blocks: 1
lanes: [{name: l, %s, requests: 3, warmup: 0, primary_metric: ttft}]`, oneToken)
	// One request at a time, so that a stall of busy cores is a small part of a night's mean.
	r.runNights(plan, "ttft", "300ms", "300ms", "300ms", "300ms", "300ms", "1500ms")
	r.study(1, "history", "nightly", "--confirm")
	Says(t, r.fails(1, "history", "nightly"), "ms: prefill +", "ttft 300ms → 1500ms")
}

// runPrinted runs the line under a heading of a report in a shell, which must exit with a code.
func (r *rig) runPrinted(code int, report, heading string) string {
	r.Helper()
	_, rest, found := strings.Cut(report, heading)
	if !found {
		r.Fatalf("no %q in:\n%s", heading, report)
	}
	_, rest, _ = strings.Cut(rest, ":\n")
	command, _, _ := strings.Cut(rest, "\n")
	r.Log(command)
	return r.startProgram("sh", "-c", command).exits(code).stdout.String()
}

func TestTheCommandsThatAHistorySuggestsWorkAsPrinted(t *testing.T) {
	Slow(t)
	r := newRig(t)
	good := r.simulator("--answer", "right")
	bad, worse := r.simulator("--answer", "wrong"), r.simulator("--answer", "no")
	// The variable is not the first arm's, and the figure is neither gated nor primary.
	plan := r.plan(`
name: "#it's nightly"
vars: {url: x, day: monday}
arms: [{name: pinned, url: %[1]s}, {name: "to night", url: '${url}', metadata: {day: '${day}'}}]
blocks: 1
lanes:
  - {name: other, %[2]s, requests: 1, warmup: 0}
  - {name: l, %[2]s, requests: 4, warmup: 0, expect: right, primary_metric: ttft}`, good, oneToken)
	submit := func(label string, urls ...string) {
		for _, url := range urls {
			r.start("submit", plan, "--data", "my data", "--label", label,
				"--set", "url="+url, "--set", "day=a b").awaitEnd()
		}
	}
	submit("branch=$main & co", good, good, good, good, good, bad, worse)
	submit("branch=stable", good, good, good, good, good, good)
	history := func(code int, label string) string {
		return r.fails(code, "history", "#it's nightly", "--data", "my data", "--label", label,
			"--lane", "l", "--metric", "pass_rate")
	}
	confirmed := r.runPrinted(1, history(3, "branch=$main & co"), "Test the change")
	Omits(t, confirmed, "--repo DIR")
	Says(t, r.runPrinted(0, confirmed, "Find the cause"), "The culprit is "+bad)
	Says(t, history(0, "branch=stable"), "no sign of a change")
}

func TestAHistoryOfCommitsSuggestsTheirRepository(t *testing.T) {
	Slow(t)
	r := newRig(t)
	hashes := r.engine(func(commit int) string { return map[bool]string{true: "right", false: "wrong"}[commit < 6] })
	plan := r.plan(`
name: nightly
vars: {rev: null}
arms:
  - name: a
    build: [sh, -c, 'git -C %s show ${rev}:make.sh > answer']
    command: [sh, -c, 'exec ${orchestrator} sim --port ${port} --ttft 1ms --answer $(cat ${build}/answer)']
`+checkedLane, r.path("engine"))
	r.runNights(plan, "rev", hashes[5], hashes[5], hashes[5], hashes[5], hashes[5], hashes[7])
	confirmed := r.fails(1, "history", "nightly", "--confirm")
	Says(t, r.runPrinted(0, confirmed, "Find the cause"), "The culprit is "+hashes[6][:12])
}

func TestAHistoryWhoseCandidateCrashesIsInvalid(t *testing.T) {
	Slow(t)
	r := newRig(t)
	plan := r.plan(`
name: nightly
vars: {first: "true"}
arms:
  - {name: pinned, url: %s}
  - {name: tonight, command: [sh, -ec, '${first}; exec ${orchestrator} sim --port ${port} --ttft 1ms --answer right']}
blocks: 1
`+checkedLane, r.simulator("--answer", "right"))
	r.ok("submit", plan)
	first := r.submit(4, plan, "--set", "first=echo out of memory; false")
	second := r.submit(4, plan, "--set", "first=no-such-program")
	shown := r.fails(4, "history", "nightly", "--allow-inconclusive", "--out", "out")
	Says(t, shown, "The latest 2 runs gave no figure", first.ID, second.ID, "exited with status 1", "out of memory")
	Says(t, r.read("out/junit.xml"), `errors="1"`, "out of memory")
	r.ok("submit", plan)
	Says(t, r.ok("history", "nightly", "--verbose"), "Left out", first.ID)
}

func TestAHistoryMarksACapacityThatIsOnlyALowerBound(t *testing.T) {
	Slow(t)
	r := newRig(t)
	fast, limited := r.simulator(), overloadable(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
	})
	const lane = "lanes: [{name: l, " + shortCases + ", concurrency: [1, 8], rounds: 2, slo: {ttft: 30s}}]"
	for name, arms := range map[string]string{
		"alone":     fmt.Sprintf("[{name: a, url: %s}]", fast),
		"candidate": fmt.Sprintf("[{name: a, url: %s}, {name: b, url: %s}]", limited, fast),
	} {
		r.start("submit", r.plan("name: %s\nblocks: 1\narms: %s\n"+lane, name, arms)).awaitEnd()
		d := r.study(0, "history", name, "--metric", "capacity")
		if len(d.Points) == 0 || d.Points[0].Doubt == nil {
			t.Fatalf("%s: no point is marked: %+v", name, d.History)
		}
		Equal(t, "the mark", d.Points[0].Doubt.Code, finding.FigureNotFound)
		shown := r.ok("history", name, "--metric", "capacity")
		Says(t, shown, "(in doubt)", "the SLO was met at every listed level")
	}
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
