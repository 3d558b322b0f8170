package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// engine makes a repository of the commits 0 to 99, each with a script that builds it, and returns their hashes.
func (r *rig) engine(script func(commit int) string) []string {
	r.Helper()
	Program(r, "git")
	var stream strings.Builder
	for n := range 100 {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter test <test@example.com> %d +0000\n", n)
		fmt.Fprintf(&stream, "data <<END\nChange <b>%d</b>\nEND\n", n)
		fmt.Fprintf(&stream, "M 644 inline make.sh\ndata <<END\n%s\nEND\n", script(n))
	}
	git := exec.Command("sh", "-ec",
		"git init -q -b main engine; cd engine; git fast-import --quiet; git rev-list --reverse main")
	git.Dir = r.dir
	git.Stdin = strings.NewReader(stream.String())
	hashes, err := git.Output()
	Must(r, err)
	return strings.Fields(string(hashes))
}

func (r *rig) culpritOf(d *document.Study) string {
	r.Helper()
	if d.Culprit == nil {
		r.Fatalf("no culprit, but the range %v: %+v", d.Range, d.Findings)
	}
	return *d.Culprit
}

// bisected builds a commit of the engine, and notes each build and launch. Launches wait after so many until the test
// calls release.
const bisected = `
vars: {rev: null}
arms:
  - name: engine
    build:
      - sh
      - -ec
      - |
        echo ${rev} >> $ACTOR_DIR/builds
        git -C $ACTOR_DIR/engine show ${rev}:make.sh > make.sh
        sh make.sh
    command:
      - sh
      - -c
      - |
        echo ${launch_id} >> $ACTOR_DIR/launches
        if [ $(wc -l < $ACTOR_DIR/launches) -gt %d ]; then
          until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done
        fi
        exec ${orchestrator} sim --port ${port} --ttft $(cat ${build}/ttft)
lanes: [{name: l, ` + oneToken + `, requests: 3, warmup: 0}]
gates: [{metric: ttft, stat: median, max_regression: 5%%}]
`

// slowFrom58 has a stretch that does not build, where the search begins.
func slowFrom58(commit int) string {
	switch {
	case commit >= 40 && commit <= 54:
		return "echo 'error: no such symbol'; exit 2"
	case commit >= 58:
		return "echo 150ms > ttft"
	}
	return "echo 30ms > ttft"
}

func (r *rig) checkNoneBuiltTwice() {
	r.Helper()
	builds := strings.Fields(r.read("builds"))
	Equal(r, "builds", len(builds), len(slices.Compact(slices.Sorted(slices.Values(builds)))))
}

func TestBisectNamesOneOfAHundredCommits(t *testing.T) {
	Slow(t)
	r := newRig(t)
	hashes := r.engine(slowFrom58)
	d := r.study(0, "bisect", r.plan(bisected, 1000), "--var", "rev", "--repo", "engine",
		"--good", hashes[0], "--bad", "main", "--out", "out")
	t.Logf("%d launches, %d builds, %d skipped", d.Launches, len(strings.Fields(r.read("builds"))), len(d.Skipped))
	Equal(t, "culprit", r.culpritOf(d), hashes[58])
	r.checkNoneBuiltTwice()
	AtLeast(t, "commits skipped", len(d.Skipped), 1)
	for _, skipped := range d.Skipped {
		Equal(t, "a skipped commit is broken", slices.Contains(hashes[40:55], skipped), true)
	}
	Equal(t, "the commit before", d.Confirmation.Arms["A"].Vars["rev"], hashes[57])
	Equal(t, "the confirmation's bundle", r.document(1, "analyze", "out/bundle.zip").Verdict, document.Regress)

	Says(t, r.ok("report", "--verbose"), "The culprit is "+hashes[58][:12], "Change <b>58</b>", "no such symbol")
	Says(t, r.causeLine("report"), "ms: prefill +", "ttft 30ms → 150ms")
	Says(t, r.ok("explain", d.ID), "Where the time went")
	Says(t, r.ok("report", "--format", "markdown"), "**The culprit is", "#### Skipped")
	Says(t, r.read("out/report.html"), "The chance of being the culprit", "Change &lt;b&gt;58")
	Omits(t, r.read("out/report.html"), "<b>58")
	Says(t, r.ok("list", "--state", "regress"), d.ID, "plan (bisect)")
	Omits(t, r.ok("list", "--state", "pass"), d.ID)
}

func TestKillingTheControllerInABisectionRepeatsNoLaunch(t *testing.T) {
	Slow(t)
	r := newRig(t)
	r.setenv("ORCHESTRATOR_BUILD_CACHE", r.path("cache"))
	hashes := r.engine(slowFrom58)
	f := r.fleet()
	f.join("one", "two")
	id := strings.TrimSpace(f.ok("bisect", f.plan(bisected, 4), "--var", "rev", "--detach",
		"--values", f.write("values", strings.Join(hashes[55:64], "\n"))))
	Says(t, f.ok("report", id), "no answer yet")
	watch := f.start("watch", id, "--json")
	// Within the first test, among the probes, and wherever the confirmation has come to.
	for _, launches := range []int{5, 19, 34} {
		f.awaitLaunches(launches)
		f.killController()
		f.release()
		f.startController()
	}
	d := watch.exits(0).study()
	Equal(t, "culprit", f.culpritOf(d), hashes[58])
	agents, cutShort := map[string]bool{}, 0
	for _, step := range d.Experiments {
		for _, attempt := range f.status(step).Attempts {
			Equal(t, "the attempt at a block of step "+step, attempt.Key.Attempt, 1)
			agents[attempt.AgentName] = true
			if attempt.State == experiment.AttemptCancelled {
				cutShort++
			}
		}
	}
	// An agent that would be idle starts a further block of a test, whose launch is cut short once the test is decided.
	AtLeast(t, "servers that were started", f.launches(), d.Launches)
	AtMost(t, "servers that were started", f.launches(), d.Launches+cutShort)
	Equal(t, "agents", len(agents), 2)
	f.checkNoneBuiltTwice()
	f.checkExactlyOnce(d.Experiments[1], 12)
}

func TestBisectRefusesBadInputBeforeAnyBuild(t *testing.T) {
	r := newRig(t)
	hashes := r.engine(slowFrom58)
	plan := r.plan(strings.Replace(bisected, "{rev: null}", "{rev: null, spare: 1}", 1), 1000)
	r.write("tags", "a\n$(touch${IFS}builds)\n")
	git := " --repo engine --good " + hashes[0]
	for args, says := range map[string]string{
		git:                                                "needs --var",
		"--var rev":                                        "needs --good",
		"--var revv" + git:                                 `the plan's vars have no "revv"`,
		"--var spare --set rev=a" + git:                    "never uses ${spare}",
		"--var rev --set rev=a" + git:                      "--set cannot give it one",
		"--var rev --lane m" + git:                         `no lane is named "m"`,
		"--var rev --bad nowhere" + git:                    `has no commit "nowhere"`,
		"--var rev --values tags":                          "tags:2: the value",
		"--var rev --value a --value $b":                   "--value: the value",
		"--var rev --value a":                              "needs a good value and a bad one",
		"--var rev --arm other" + git:                      `no arm is named "other"`,
		"--var rev --metric tft" + git:                     `did you mean "ttft"`,
		"--var rev --values absent":                        "no such file",
		"--var rev --values tags" + git:                    "none of the others can be",
		"--var rev --max-launches 9" + git:                 "needs at least 60",
		"--var rev --repo engine --good main --bad main~9": "are reversed",
	} {
		Says(t, r.fails(2, slices.Concat([]string{"bisect", plan}, strings.Fields(args))...), says)
	}
	Says(t, r.fails(0, "bisect", plan, "--var", "rev", "--repo", "engine", "--good", "main~99", "--dry-run"),
		"100 values of rev", "by median ttft in lane l", "expect about 72 launches")
	Equal(t, "builds", r.read("builds"), "")

	broken := r.fails(4, "bisect", plan, "--var", "rev", "--repo", "engine", "--good", hashes[40])
	Says(t, broken, "the good end gives nothing to compare", "no such symbol")
}
