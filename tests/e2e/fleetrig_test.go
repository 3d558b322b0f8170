package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	adminToken = "controller/admin.token"
	agentToken = "controller/agent.token"
)

// fleet is a rig whose commands talk to a controller process, through a relay.
type fleet struct {
	*rig
	controller      *process
	controllerFlags []string
	relay           *relay
	agents          map[string]*process
}

func (r *rig) fleet(controllerFlags ...string) *fleet {
	r.Helper()
	f := &fleet{rig: r, controllerFlags: controllerFlags, relay: newRelay(r), agents: map[string]*process{}}
	f.startController()
	r.fleetAddress = f.relay.Addr().String()
	r.setenv("ORCHESTRATOR_CONTROLLER", r.fleetAddress)
	r.setenv("ORCHESTRATOR_TOKEN", strings.TrimSpace(r.read(adminToken)))
	return f
}

func (f *fleet) startController() {
	f.Helper()
	args := []string{"controller", "--listen", "127.0.0.1:0", "--data", "controller"}
	f.controller = f.start(append(args, f.controllerFlags...)...)
	f.relay.pointAt(f.controller.awaitOutput(`listening address=(\S+)\s`))
}

func (f *fleet) killController() {
	f.relay.pointAt("")
	f.controller.kill()
}

func (f *fleet) startAgent(name string, flags ...string) {
	f.Helper()
	f.agents[name] = f.start(f.agentArgs(name, flags...)...)
}

func (f *fleet) agentArgs(name string, flags ...string) []string {
	args := []string{"agent", "--name", name, "--data", f.path("agent-" + name), "--token-file", agentToken}
	return append(args, flags...)
}

// join starts agents and waits until they are connected.
func (f *fleet) join(names ...string) {
	f.Helper()
	for _, name := range names {
		f.startAgent(name)
	}
	for _, name := range names {
		f.awaitConnected(name)
	}
}

func (f *fleet) awaitConnected(name string) {
	f.Helper()
	conn := f.dial()
	defer conn.Close()
	Await(f, name+" is connected", func() bool {
		response, err := pb.NewFleetServiceClient(conn).ListAgents(f.Context(), &pb.ListAgentsRequest{})
		Must(f, err)
		return slices.ContainsFunc(response.Agents, func(agent *pb.Agent) bool {
			return agent.Connected && agent.Hello.Name == name
		})
	})
}

// awaitAgent waits until the agents command shows an agent in a state.
func (f *fleet) awaitAgent(name, state string) {
	f.Helper()
	f.awaitConnected(name)
	f.awaitPrinted(`(?m)^`+name+` +`+state, "agents")
}

func (f *fleet) awaitStatus(id, phrase string) {
	f.Helper()
	f.awaitPrinted(regexp.QuoteMeta(phrase), "status", id)
}

// awaitPrinted repeats a command until its output matches a pattern.
func (f *fleet) awaitPrinted(pattern string, args ...string) {
	f.Helper()
	wanted := regexp.MustCompile(pattern)
	Await(f, fmt.Sprintf("%v prints %s", args, pattern), func() bool {
		if wanted.MatchString(f.ok(args...)) {
			return true
		}
		// Each look costs a process.
		time.Sleep(200 * time.Millisecond)
		return false
	})
}

// awaitAttemptEnd goes by an agent's log, so that it works while the controller is away.
func (f *fleet) awaitAttemptEnd(agent string) {
	f.Helper()
	f.agents[agent].awaitOutput("attempt ended")
}

// detach submits a plan and returns the experiment's id.
func (f *fleet) detach(args ...string) string {
	f.Helper()
	return strings.TrimSpace(f.ok(append([]string{"submit", "--detach"}, args...)...))
}

// token creates one and returns the name of its file.
func (f *fleet) token(name, role string) string {
	f.Helper()
	return f.write(name+".token", f.ok("token", "create", name, "--role", role))
}

// checkExactlyOnce checks that a finished experiment stored no row twice, and counted each block whole and once.
func (f *fleet) checkExactlyOnce(id string, rowsPerBlock int) {
	f.Helper()
	status := f.status(id)
	stored := map[string]bool{}
	countedInBlock := map[int]int{}
	for _, r := range f.rows(id, "--all") {
		key := fmt.Sprintln(r.Block, r.Attempt, r.Incarnation, r.Lane, r.Phase, r.CaseID)
		if stored[key] {
			f.Errorf("stored twice: %s", key)
		}
		stored[key] = true
		if r.Counted {
			countedInBlock[r.Block]++
		}
	}
	var complete, acknowledged int
	for _, attempt := range status.Attempts {
		acknowledged += int(attempt.Progress.GetRows())
		if attempt.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE {
			block := int(attempt.Key.Block)
			Equal(f, fmt.Sprint("rows that count in block ", block), countedInBlock[block], rowsPerBlock)
			complete++
		}
	}
	Equal(f, "complete attempts", complete, int(status.MaxBlocks))
	AtLeast(f, "rows that can be read, against those acknowledged", len(stored), acknowledged)
}
