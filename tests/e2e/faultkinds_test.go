package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// fault breaks something for a while.
type fault func(t *trial, agent string, lasts time.Duration) cost

// cost is the most that a fault may cost.
type cost struct {
	// attempts counts those that are lost or withdrawn.
	attempts int
	// losers are the agents whose attempts may be lost. The others' can only be withdrawn.
	losers []string
}

// oneEach is an attempt of each of some agents.
func oneEach(agents ...string) cost { return cost{attempts: len(agents), losers: agents} }

// faults can strike any fleet.
var faults = map[string]fault{
	"kill the controller": func(t *trial, _ string, lasts time.Duration) cost {
		t.killController()
		time.Sleep(lasts)
		t.startController()
		return cost{}
	},
	"pause the controller": func(t *trial, _ string, lasts time.Duration) cost {
		pause(t.controller, lasts)
		return cost{}
	},
	"kill an agent": func(t *trial, agent string, lasts time.Duration) cost {
		t.agents[agent].kill()
		time.Sleep(lasts)
		t.boot(agent)
		return oneEach(agent)
	},
	"pause an agent": func(t *trial, agent string, lasts time.Duration) cost {
		pause(t.agents[agent], lasts)
		return oneEach(agent)
	},
	"pause an agent and its server": func(t *trial, agent string, lasts time.Duration) cost {
		t.agents[agent].signal(syscall.SIGSTOP)
		descendants := t.descendants(t.agents[agent].Process.Pid)
		t.signalAll(descendants, syscall.SIGSTOP)
		time.Sleep(lasts)
		t.signalAll(descendants, syscall.SIGCONT)
		t.agents[agent].signal(syscall.SIGCONT)
		return oneEach(agent)
	},
	"delete a running agent's folder": func(t *trial, agent string, _ time.Duration) cost {
		t.removeFolderOf(agent)
		return oneEach(agent)
	},
	"restart an agent without its folder": func(t *trial, agent string, lasts time.Duration) cost {
		t.agents[agent].kill()
		time.Sleep(lasts)
		t.removeFolderOf(agent)
		t.boot(agent)
		// The spool may have held the end of the attempt before.
		return cost{attempts: 2, losers: []string{agent}}
	},
	"cut connections": func(t *trial, _ string, _ time.Duration) cost {
		t.awaitAllConnected()
		t.relay.cut()
		return cost{}
	},
	"stall connections": func(t *trial, _ string, lasts time.Duration) cost {
		return t.stall(t.relay, t.names, lasts)
	},
	"cancel and resume": func(t *trial, _ string, lasts time.Duration) cost {
		t.ok("cancel", t.id)
		t.follower.awaitEnd()
		time.Sleep(lasts)
		if t.state() == experiment.Finished {
			return cost{}
		}
		return cost{attempts: t.resume()}
	},
	"fail a teardown": func(t *trial, _ string, lasts time.Duration) cost {
		t.write(breakTeardown, "")
		time.Sleep(lasts)
		t.removeIfThere(breakTeardown)
		t.lookForFailedTeardown()
		return cost{}
	},
}

// stall keeps some agents and the controller from hearing each other.
func (t *trial) stall(between *relay, agents []string, lasts time.Duration) cost {
	t.awaitAllConnected()
	between.stall(lasts)
	// The rest of the lease allows for a heartbeat that was already due, and for busy cores.
	if lasts < faultLease/6 {
		return cost{}
	}
	return oneEach(agents...)
}

func (r *rig) removeIfThere(name string) {
	if err := os.Remove(r.path(name)); !errors.Is(err, os.ErrNotExist) {
		Must(r, err)
	}
}

func pause(p *process, lasts time.Duration) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(lasts)
	p.signal(syscall.SIGCONT)
}

// removeFolderOf takes the folder away in one step, so that it strikes one attempt at most.
func (f *fleet) removeFolderOf(agent string) {
	away := filepath.Join(f.TempDir(), agent)
	if err := os.Rename(f.path("agent-"+agent), away); !errors.Is(err, os.ErrNotExist) {
		Must(f, err)
	}
	Must(f, os.RemoveAll(away))
}

func (r *rig) descendants(ancestor int) []int {
	all, err := procfs.AllProcs()
	Must(r, err)
	children := map[int][]int{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	found := slices.Clone(children[ancestor])
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}

func (r *rig) signalAll(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		if err := syscall.Kill(pid, signal); !errors.Is(err, syscall.ESRCH) {
			Must(r, err)
		}
	}
}
