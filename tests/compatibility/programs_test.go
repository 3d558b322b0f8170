package compatibility

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const firstRelease = "0b00837"

func ofRelease(name string) string { return filepath.Join(binDir, firstRelease, name) }

var buildRelease = sync.OnceValue(func() error {
	archive := ofRelease("source.tar")
	if err := os.MkdirAll(ofRelease(""), 0o700); err != nil {
		return err
	}
	if err := runIn(repository, "git", "archive", "--output", archive, firstRelease); err != nil {
		return err
	}
	if err := runIn(ofRelease(""), "tar", "-xf", archive); err != nil {
		return err
	}
	return runIn(ofRelease(""), "go", "build", "-o", ".", "./cmd/orchestrator", "./plugins/examples/toolloop")
})

func newReleaseRig(t *testing.T) *rig {
	t.Helper()
	Slow(t)
	if runIn(repository, "git", "cat-file", "-e", firstRelease) != nil {
		Missing(t, "the history that holds commit "+firstRelease)
	}
	r := newRig(t, formatOne)
	Must(t, buildRelease())
	r.startController()
	return r
}

const plan = `
version: 1
seed: 1
arms: [{name: a}, {name: b}]
server: {command: "${orchestrator} sim --port ${port}"}
blocks: 1
lanes: [{name: l, requests: 2, workload: %s}]
`

func (r *rig) submit(workload string) (id string) {
	r.Helper()
	r.write("plan.yaml", fmt.Sprintf(plan, workload))
	return strings.TrimSpace(r.ok("submit", "plan.yaml", "--detach"))
}

func (r *rig) expectRowsOfB(id string, rows int) {
	r.Helper()
	finished := r.result(r.ok("watch", id, "--json", "--allow-inconclusive"))
	Equal(r, "rows of B", finished.Lanes["l"].Arms["B"].Requests.Completed, rows)
}

func TestTheReleasesCommandsWorkWithThisController(t *testing.T) {
	r := newReleaseRig(t)
	r.startAgent(thisBuild(), "new")
	byRelease := r.run(ofRelease("orchestrator"), "submit", "examples/quickstart.yaml",
		"--json", "--allow-inconclusive")
	Equal(t, "state", r.result(byRelease).State, "finished")
}

func TestTheReleasesAgentIsRefusedWithTheUpgradeStep(t *testing.T) {
	r := newReleaseRig(t)
	r.startAgent(ofRelease("orchestrator"), "released")
	Await(t, "the refusal", func() bool { return strings.Contains(r.read("released.log"), "protocol version 1") })
	Says(t, r.read("released.log"), "install the controller's release on the agent's host")
	Omits(t, r.ok("agents"), "released")
}

func TestTheReleasesGoPluginWorks(t *testing.T) {
	r := newReleaseRig(t)
	r.startAgent(thisBuild(), "new")
	// Each case has a tool call and an answer.
	r.expectRowsOfB(r.submit(fmt.Sprintf("{plugin: %q}", ofRelease("toolloop"))), 8)
}

func TestTheReleasesPythonPluginWorks(t *testing.T) {
	r := newReleaseRig(t)
	python := Python(t)
	Must(t, os.CopyFS(filepath.Join(r.dir, "mine"), os.DirFS(ofRelease("plugins/examples/python"))))
	r.startAgent(thisBuild(), "new")
	workload := fmt.Sprintf("{plugin: [%q, mine/sums.py], with: {digits: 2, max_tokens: 2}}", python)
	// Every first answer is wrong, and so gets a second turn.
	r.expectRowsOfB(r.submit(workload), 8)
}
