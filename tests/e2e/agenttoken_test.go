package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// tokenSearch is a plan whose server looks for a token in its agent, and in all that the agent has started.
const tokenSearch = `
arms:
  - name: a
    command:
      - sh
      - -c
      - |
        agent=$(cut -d ' ' -f 4 /proc/$PPID/stat)
        children=$(grep -ls "^PPid:.$agent$" /proc/[0-9]*/status | cut -d / -f 3)
        for pid in $agent $children; do
          echo "tokens: $(cat /proc/$pid/environ /proc/$pid/cmdline | grep -ac 'orc1[.]')"
        done
        (: < /proc/$agent/mem) || echo "memory closed"
        exec ` + sim + `
blocks: 1
lanes: [` + tiny + `]`

// withoutTracing starts a script that cannot read all processes, as root otherwise can.
func (r *rig) withoutTracing(script string) *process {
	r.Helper()
	command := []string{"sh", "-c", script}
	if os.Geteuid() == 0 {
		const privileges = "-sys_ptrace,-sys_admin,-perfmon"
		command = slices.Concat([]string{Program(r.T, "setpriv"), "--bounding-set", privileges}, command)
	}
	return r.startProgram(command[0], command[1:]...)
}

func TestAPlanCannotReadTheTokenFromItsAgent(t *testing.T) {
	Slow(t)
	const agent = `exec orchestrator agent --name node --data "$PWD/agent"`
	for name, c := range map[string]struct {
		script string
		agents int
	}{
		"a variable": {"export ORCHESTRATOR_TOKEN=$(cat " + agentToken + "); " + agent + " --gpus 0", 1},
		"a pipe":     {"mkfifo pipe; cat " + agentToken + " > pipe & " + agent + " --token-file pipe", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newRig(t).fleet()
			f.withGPUs()
			node := f.withoutTracing(c.script)
			f.awaitPrinted(fmt.Sprintf(`(?s)(node\S* +idle.*){%d}`, c.agents), "agents")
			f.submit(0, f.plan(tokenSearch))
			log := f.ok("logs")
			Says(t, log, "tokens: 0", "memory closed")
			Equal(t, "tokens found", strings.Join(found(`tokens: ([1-9])`, log), " "), "")
			Omits(t, node.all(), "can read the token's file")
		})
	}
}

func TestAnAgentWarnsOfATokenInAFile(t *testing.T) {
	f := newRig(t).fleet()
	f.startAgent("one")
	f.agents["one"].awaitOutput("can read the token's file.*" + agentToken)
}
