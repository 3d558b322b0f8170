package clusters

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// user has a home with the programs in bin, and works in a copy of the repository in there.
type user struct {
	*testing.T
	home string
}

// step runs a part of a test. Later parts build on it, so none runs after a failure.
func (u user) step(name string, part func(user)) {
	u.Helper()
	if !u.Run(name, func(t *testing.T) { part(user{t, u.home}) }) {
		u.FailNow()
	}
}

func (u user) path(name string) string { return filepath.Join(u.home, "clone", name) }

func (u user) write(name, content string) {
	u.Helper()
	Must(u, os.WriteFile(u.path(name), []byte(content), 0o755))
}

func (u user) read(name string) string {
	u.Helper()
	content, err := os.ReadFile(u.path(name))
	Must(u, err)
	return string(content)
}

// edit replaces a phrase that must be in a file.
func (u user) edit(name, phrase, replacement string) {
	u.Helper()
	Says(u, u.read(name), phrase)
	u.write(name, strings.Replace(u.read(name), phrase, replacement, 1))
}

func (u user) shell(script string) *exec.Cmd {
	command := exec.Command("bash", "-euo", "pipefail", "-c", script)
	command.Dir = u.path("")
	return command
}

// run returns the standard output of a script that must succeed.
func (u user) run(script string) string {
	u.Helper()
	command := u.shell(script)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		u.Fatalf("%s\n%v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// logIfFailed adds a script's output to the log of a test that has failed.
func (u user) logIfFailed(script string) {
	u.Helper()
	if u.Failed() {
		u.Log(u.run(script))
	}
}

// start leaves a script running, until the cluster ends at most.
func (u user) start(script string) {
	u.Helper()
	command := u.shell(script)
	Must(u, command.Start())
	// A process that nobody waits for would seem to run on after its end.
	go func() { _ = command.Wait() }()
}

// await repeats a script until it succeeds and its output matches a pattern.
func (u user) await(script, pattern string) {
	u.Helper()
	u.awaitOutput(script, pattern, regexp.MustCompile(pattern).Match)
}

func (u user) awaitOutput(script, what string, suits func([]byte) bool) {
	u.Helper()
	var last []byte
	defer func() {
		if u.Failed() {
			u.Logf("it printed:\n%.6000s", last)
		}
	}()
	Await(u, script+" prints "+what, func() bool {
		var err error
		last, err = u.shell(script).CombinedOutput()
		if err == nil && suits(last) {
			return true
		}
		if deadline, _ := u.Deadline(); time.Until(deadline) < timeToExplain {
			u.Fatalf("time ran out before %s printed %s", script, what)
		}
		// Each try costs several processes.
		time.Sleep(400 * time.Millisecond)
		return false
	})
}

// awaitAgents waits until just so many agents are in a state, and returns their names.
func (u user) awaitAgents(count int, state string) []string {
	u.Helper()
	names := fmt.Sprintf(`orchestrator agents | awk '$2 == "%s" {print $1}'`, state)
	u.await(names, fmt.Sprintf(`^(\S+\n){%d}$`, count))
	return strings.Fields(u.run(names))
}

// documented returns the shell blocks under a heading of docs/fleet.md.
func (u user) documented(heading string) (blocks []string) {
	u.Helper()
	_, section, _ := strings.Cut(u.read("docs/fleet.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

const (
	planStart = `
version: 1
seed: 1
lanes: [{name: l, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 1}}, requests: 2}]
`
	// regressingPlan's candidate is so much slower that busy cores cannot hide it.
	regressingPlan = planStart + `
arms:
  - {name: a, command: '${orchestrator} sim --seed 1 --port ${port} --ttft 100ms'}
  - {name: b, command: '${orchestrator} sim --seed 1 --port ${port} --ttft 800ms'}
blocks: {min: 2, max: 6}
gates: [{metric: ttft, max_regression: 10%}]
`
	// endlessPlan keeps every agent in a launch, whose teardown takes a while.
	endlessPlan = planStart + `
arms: [{name: a, command: [sh, -c, 'echo up on ${port}; sleep 600'], teardown: [sleep, "1"]}]
blocks: 8
`
)

// submit returns the experiment's id.
func (u user) submit(plan string) string {
	u.Helper()
	u.write("plan.yaml", plan)
	return u.run("orchestrator submit plan.yaml --detach")
}

func findsARegression(u user) {
	id := u.submit(regressingPlan)
	Says(u, u.run("orchestrator watch "+id+" || echo watch exited $?"), "regress", "watch exited 1")
}

// awaitHandedBack waits for the record that ends an agent's attempt, which only the agent itself can have sent.
func (u user) awaitHandedBack(id, agent string) {
	u.Helper()
	u.awaitOutput("orchestrator status --json "+id, "a block that "+agent+" handed back", func(output []byte) bool {
		status := &pb.Status{}
		Must(u, protojson.Unmarshal(output, status))
		return slices.ContainsFunc(status.Attempts, func(attempt *pb.Attempt) bool {
			return attempt.AgentName == agent && strings.Contains(attempt.Reason, "handed the block back")
		})
	})
}
