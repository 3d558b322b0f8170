package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/report"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// reader follows the commands that reports print, and keeps track of their kinds.
type reader struct {
	*rig
	printed, ran map[string]bool
}

var printedCommand = regexp.MustCompile(`(?m)^ *(orchestrator (\w+) .*)$`)

// follow runs a report's command of one kind, which must exit with a code. It runs in a shell and a folder that know
// nothing of the command that printed it.
func (r reader) follow(shown, kind string, code int) string {
	r.Helper()
	command := ""
	for _, match := range printedCommand.FindAllStringSubmatch(shown, -1) {
		r.printed[match[2]] = true
		if match[2] == kind && command == "" {
			command = match[1]
		}
	}
	if command == "" {
		r.Fatalf("no %s command in:\n%s", kind, shown)
	}
	r.ran[kind] = true
	Omits(r, command, "orc1.")
	const stranger = "unset ORCHESTRATOR_DATA ORCHESTRATOR_CONTROLLER ORCHESTRATOR_TOKEN; " +
		"mkdir -p elsewhere; cd elsewhere; export XDG_DATA_HOME=$PWD\n"
	return r.startProgram("sh", "-ec", stranger+command).exits(code).stdout.String()
}

func TestEveryKindOfSuggestedCommandWorksAsPrinted(t *testing.T) {
	Slow(t)
	r := reader{rig: newRig(t), printed: map[string]bool{}, ran: map[string]bool{}}
	r.setenv("ORCHESTRATOR_DATA", "my data")
	right, wrong := r.simulator("--answer", "right"), r.simulator("--answer", "wrong")
	r.followsAnExperiment(right, wrong)
	r.followsACrash()
	r.followsAHistory(right, wrong)
	r.followsAFleet(right)
	for _, kinds := range [][]string{report.SuggestedCommands(), slices.Sorted(maps.Keys(r.printed))} {
		SameText(t, "the kinds that ran", strings.Join(slices.Sorted(maps.Keys(r.ran)), " "), strings.Join(kinds, " "))
	}
}

func (r reader) followsAnExperiment(right, wrong string) {
	// Every answer is right, but it takes many of them to show that at least seven in ten are.
	plan := r.plan("arms: [{name: a, url: %q}]\nblocks: 2\ngates: [{metric: pass_rate, min: 70%%}]\n"+checkedLane,
		right)
	// A changed plan may be the cheaper way to a decision, and so come first.
	undecided := r.fails(3, "submit", plan, "--out", "my results", "--verbose")
	passed := r.follow(undecided, "extend", 0)
	Says(r, r.read("my results/summary.md"), "within the limits")
	r.follow(r.follow(passed, "report", 0), "export", 0)
	Says(r, r.ok("analyze", "elsewhere/"+r.status("latest").Experiment.Id+".zip"), "within the limits")

	plan = r.plan("arms: [{name: a, url: %q}, {name: b, url: %q}]\nblocks: 2\n"+
		"gates: [{metric: pass_rate, max_regression: 5%%}]\n"+checkedLane, right, wrong)
	regressed := r.fails(1, "submit", plan, "--out", "my results", "--verbose")
	Says(r, regressed, "Read the answers of b")
	r.follow(regressed, "export", 0)
	Says(r, r.follow(regressed, "explain", 0), `a regression in "b"`)
	for _, file := range []string{"summary.md", "report.md"} {
		Says(r, r.read("my results/"+file), "`"+printedCommand.FindStringSubmatch(regressed)[1]+"`")
	}
	fromFile := r.fails(1, "analyze", "my results/bundle.zip", "--verbose")
	Equal(r, "commands for a file", len(printedCommand.FindAllString(fromFile, -1)), 1)
	Says(r, r.follow(fromFile, "explain", 0), `a regression in "b"`)
}

func (r reader) followsACrash() {
	plan := r.plan("arms: [{name: a, command: [sh, -c, 'echo no weights for ${port}; exit 1']}]\n" + checkedLane)
	crashed := r.fails(4, "submit", plan, "--verbose")
	Says(r, r.follow(crashed, "logs", 0), "no weights")
	Says(r, r.follow(crashed, "rerun", 4), "No verdict: a server failed")
}

func (r reader) followsAHistory(right, wrong string) {
	plan := r.plan("name: nightly\nvars: {url: x}\narms: [{name: a, url: '${url}'}]\n" + checkedLane)
	r.runNights(plan, "url", right, right, right, right, right, wrong)
	confirmed := r.follow(r.fails(3, "history", "nightly", "--out", "nights"), "history", 1)
	Says(r, r.read("nights/summary.md"), "A regression is confirmed")
	Says(r, r.follow(confirmed, "bisect", 0), "The culprit is "+wrong)
}

func (r reader) followsAFleet(right string) {
	f := r.fleet()
	token := f.token("me", "submit")
	id := f.detach(f.plan("arms: [{name: a, url: %q}]\n"+checkedLane, right), "--token-file", token)
	waiting := f.ok("report", id, "--token-file", token)
	f.ok("cancel", id)
	cancelled := f.ok("report", id, "--token-file", token)
	f.join("one")
	Says(r, r.follow(cancelled, "resume", 0), "measured, with no gate")
	Says(r, r.follow(waiting, "watch", 0), "measured, with no gate")
}
