package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const (
	// sim is the command of a simulator that answers at once.
	sim = "${orchestrator} sim --seed 1 --port ${port} --ttft 2ms --token-gap 1ms"
	// tiny is a lane that takes no time.
	tiny = "{name: tiny, workload: {use: synthetic, with: {prompt_tokens: 32, output_tokens: 4}}, requests: 3}"
	// oneToken is a workload whose requests take the server's ttft and no more.
	oneToken = "workload: {use: synthetic, with: {prompt_tokens: 200, output_tokens: 1}}"
)

// oneArm is the smallest plan.
const oneArm = `
arms: [{name: a, command: '` + sim + `'}]
lanes: [` + tiny + `]
`

// gated is a plan whose launches, after a given number, wait until the test calls release. Each leaves a process in a
// session of its own, and notes its supervisor, its start and its teardown in files.
const gated = `
arms: [{name: a}, {name: b}]
server:
  command:
    - sh
    - -c
    - |
      echo $PPID > $ACTOR_DIR/supervisor
      setsid sleep 600 &
      echo ${launch_id} >> $ACTOR_DIR/launches
      if [ $(wc -l < $ACTOR_DIR/launches) -gt %d ]; then
        until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done
      fi
      exec ` + sim + `
  teardown: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/teardowns']
blocks: 2
lanes: [` + tiny + `]
`

// gatedRowsPerBlock is four launches of the tiny lane.
const gatedRowsPerBlock = 12

func (r *rig) release() { r.write("go", "") }

func (r *rig) launches() int { return strings.Count(r.read("launches"), "\n") }

func (r *rig) awaitLaunches(count int) {
	r.Helper()
	Await(r, fmt.Sprint(count, " servers have launched"), func() bool { return r.launches() >= count })
}

// awaitTeardowns waits until every launch of a gated plan is gone and torn down.
func (r *rig) awaitTeardowns() {
	r.Helper()
	// Launches that were up at once are torn down in any order.
	ids := func(file string) []string { return slices.Sorted(strings.Lines(r.read(file))) }
	Await(r, "every launch is gone and torn down", func() bool {
		return slices.Equal(ids("teardowns"), ids("launches")) && len(r.running("sleep")) == 0
	})
}

// plan writes plan.yaml, with a version and a seed, and returns its name.
func (r *rig) plan(format string, args ...any) string {
	r.Helper()
	return r.write("plan.yaml", seeded("version: 1\n"+fmt.Sprintf(format, args...)))
}

var seedKey = regexp.MustCompile(`(?m)^seed:`)

// seeded gives a seed to a plan and to its simulators, where they have none. Every line keeps its number.
func seeded(plan string) string {
	plan = strings.ReplaceAll(plan, " sim --port", " sim --seed 1 --port")
	if seedKey.MatchString(plan) {
		return plan
	}
	return plan + "\nseed: 1\n"
}

// example copies the example plans, and returns the arguments that submit one of them, seeded, with some variables.
func (r *rig) example(name string, vars ...string) []string {
	r.Helper()
	Must(r, os.CopyFS(r.path("examples"), os.DirFS(filepath.Join(repository, "plans/examples"))))
	plan := "examples/" + name + ".yaml"
	args := []string{r.write(plan, seeded(r.read(plan)))}
	for _, assignment := range vars {
		args = append(args, "--set", assignment)
	}
	return args
}

var gatesKey = regexp.MustCompile(`(?m)^gates:\n( .*\n)+`)

// ungatedExample is for an example that runs with equal arms, where chance would decide its gates.
func (r *rig) ungatedExample(name string, vars ...string) []string {
	r.Helper()
	args := r.example(name, vars...)
	r.write(args[0], gatesKey.ReplaceAllString(r.read(args[0]), ""))
	return args
}

// simAsServer makes a simulator the server of an example.
func simAsServer(flags string) string {
	return `server=["` + strings.Join(strings.Fields(sim+" "+flags), `", "`) + `"]`
}
