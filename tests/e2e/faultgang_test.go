package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// gangFleet has three hosts with an agent for each of two GPUs. A gang takes four of the six, so a block can move, and
// must then use a GPU that was lent before.
type gangFleet struct {
	*faultFleet
	hosts []*host
	// apart is set where a fourth host, which has no GPU, is the client's.
	apart bool
}

const gpuHosts = 3

func TestPromiseGangsHoldUnderSeededFaults(t *testing.T) {
	Slow(t)
	if err := whyNoNamespaces(); err != nil {
		t.Run("hosts cut off from each other", func(t *testing.T) { t.Skip(err) })
	}
	strikeFleets(t, func(f *fleet, number int) *faultFleet { return newGangFleet(f, number%2 == 1).faultFleet })
}

func newGangFleet(f *fleet, apart bool) *gangFleet {
	f.withGPUs()
	g := &gangFleet{faultFleet: &faultFleet{fleet: f, atOnce: 1}, apart: apart}
	if apart {
		g.hosts = f.hosts(gpuHosts + 1)
		g.names = append(g.names, g.hosts[gpuHosts].name+"-none")
	} else {
		g.hosts = f.hosts(gpuHosts)
	}
	for _, h := range g.hosts[:gpuHosts] {
		g.names = append(g.names, h.name+"-0", h.name+"-1")
	}
	g.boot = func(agent string) {
		_, gpus, _ := strings.Cut(agent, "-")
		g.hostOf(agent).startAgent(agent, gpus)
	}
	g.faults = g.allFaults()
	g.candidates = g.allCandidates()
	return g
}

func (g *gangFleet) hostOf(agent string) *host {
	return g.hosts[slices.IndexFunc(g.hosts, func(h *host) bool { return strings.HasPrefix(agent, h.name) })]
}

// hostMates includes the agent itself.
func (g *gangFleet) hostMates(agent string) []string {
	isElsewhere := func(other string) bool { return g.hostOf(other) != g.hostOf(agent) }
	return slices.DeleteFunc(slices.Clone(g.names), isElsewhere)
}

func (g *gangFleet) allFaults() map[string]fault {
	all := map[string]fault{
		"tell an agent to stop":      stopAgent,
		"kill all on a host":         g.killHost,
		"tell all on a host to stop": g.stopHost,
		"cut a host off from the controller": func(t *trial, agent string, lasts time.Duration) cost {
			return t.stall(g.hostOf(agent).relay, g.hostMates(agent), lasts)
		},
	}
	if whyNoNamespaces() == nil {
		all["cut a host off from the others"] = func(_ *trial, agent string, lasts time.Duration) cost {
			others := slices.DeleteFunc(slices.Clone(g.hosts), func(h *host) bool { return h == g.hostOf(agent) })
			return g.cutOff(agent, lasts, others...)
		}
		all["cut a host off from one other"] = func(_ *trial, agent string, lasts time.Duration) cost {
			return g.cutOff(agent, lasts, g.hosts[(slices.Index(g.hosts, g.hostOf(agent))+1)%gpuHosts])
		}
	}
	maps.Copy(all, faults)
	return all
}

// stopAgent may lose nothing: the block is handed back.
func stopAgent(t *trial, agent string, lasts time.Duration) cost {
	t.awaitAllConnected()
	t.agents[agent].signal(syscall.SIGTERM)
	t.agents[agent].exits(0)
	time.Sleep(lasts)
	t.boot(agent)
	return cost{attempts: 1}
}

// killHost is a loss of power, in which no agent sees its servers go.
func (g *gangFleet) killHost(_ *trial, agent string, lasts time.Duration) cost {
	for _, mate := range g.hostMates(agent) {
		g.agents[mate].signal(syscall.SIGSTOP)
	}
	return g.endHost(agent, syscall.SIGKILL, lasts)
}

// stopHost is how a batch scheduler ends a job.
func (g *gangFleet) stopHost(_ *trial, agent string, lasts time.Duration) cost {
	return g.endHost(agent, syscall.SIGTERM, lasts)
}

func (g *gangFleet) endHost(agent string, signal syscall.Signal, lasts time.Duration) cost {
	mates := g.hostMates(agent)
	var agents, descendants []int
	for _, mate := range mates {
		agents = append(agents, g.agents[mate].Process.Pid)
		descendants = append(descendants, g.descendants(g.agents[mate].Process.Pid)...)
	}
	g.signalAll(append(agents, descendants...), signal)
	for _, mate := range mates {
		g.agents[mate].awaitEnd()
	}
	time.Sleep(lasts)
	for _, mate := range mates {
		g.boot(mate)
	}
	return oneEach(mates...)
}

func (g *gangFleet) cutOff(agent string, lasts time.Duration, from ...*host) cost {
	heal := g.hostOf(agent).cutOffFrom(from...)
	time.Sleep(lasts)
	heal()
	// The controller still hears the host, and gives it the block again as often as a gang can find that it is cut off.
	const timeToFind = 1500 * time.Millisecond
	return cost{attempts: 1 + int(lasts/timeToFind), losers: g.hostMates(agent)}
}

// gangRoles takes the time between tokens, the script of rank 1, and the router's flags. The router goes on when a
// worker has died, and so does rank 0 when rank 1 has.
const gangRoles = `roles: {
  whole: {gpus: 2, command: 'actor on-gpus ` + hostSim + ` --token-gap %[1]dms'},
  split: {
    gpus: 1, nodes: 2, command: 'actor on-gpus ` + hostSim + ` --token-gap %[1]dms',
    follower_command: [sh, -c, '%[2]s exec actor on-gpus actor follow ${leader.url}']},
  router: {
    serves: true, after: [whole, split],
    command: [sh, -c, 'echo ${launch_id} >> $ACTOR_DIR/launches;
                       exec actor route -listen ${host}:${port} %[3]s ${whole.urls} ${split.urls}']}}`

func (g *gangFleet) allCandidates() []candidate {
	plan := func(text string, tokenGapMs int, beforeRank, routerFlags, gate string) string {
		if g.apart {
			text += "\nplacement: {client: apart}"
		}
		baseline := fmt.Sprintf(gangRoles, 10, "", "")
		return g.plan(text, baseline, fmt.Sprintf(gangRoles, tokenGapMs, beforeRank, routerFlags), gate)
	}
	return []candidate{
		{
			name:     "sound",
			plan:     func(*trial) string { return plan(faultPlan+pausesAreNoLoss, 10, "", "", anyHonestTime) },
			verdicts: []document.Verdict{document.Pass},
		},
		{
			name: "errors in its first launch",
			plan: func(*trial) string {
				return plan(faultPlan, 10, "", "-fail-if $ACTOR_DIR/"+g.write(breakRouter, ""), anyHonestTime)
			},
			verdicts:  []document.Verdict{document.Invalid},
			failsOnce: true,
		},
		{
			name:     "three times slower",
			plan:     func(*trial) string { return plan(faultPlan, 30, "", "", "max_regression: 10%") },
			verdicts: []document.Verdict{document.Regress, document.Inconclusive},
		},
		{
			name: "loses a rank from the ninth launch on, and serves on",
			plan: func(*trial) string {
				const crash = "[ $(wc -l < $ACTOR_DIR/launches) -lt %d ] || { sleep 0.2; kill -SEGV $$; };"
				return plan(faultPlan, 10, fmt.Sprintf(crash, g.launches()+8), "", anyHonestTime)
			},
			verdicts:  []document.Verdict{document.Invalid},
			endsEarly: true,
		},
	}
}
