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

// fault breaks something for a while. It returns the most attempts that this may cost.
type fault func(t *trial, agent string, lasts time.Duration) int

var faults = map[string]fault{
	"kill the controller": func(t *trial, _ string, lasts time.Duration) int {
		t.killController()
		time.Sleep(lasts)
		t.startController()
		return 0
	},
	"pause the controller": func(t *trial, _ string, lasts time.Duration) int {
		pause(t.controller, lasts)
		return 0
	},
	"kill an agent": func(t *trial, agent string, lasts time.Duration) int {
		t.agents[agent].kill()
		time.Sleep(lasts)
		t.startAgent(agent)
		return 1
	},
	"pause an agent": func(t *trial, agent string, lasts time.Duration) int {
		pause(t.agents[agent], lasts)
		return 1
	},
	"pause an agent and its server": func(t *trial, agent string, lasts time.Duration) int {
		t.agents[agent].signal(syscall.SIGSTOP)
		descendants := t.descendants(t.agents[agent].Process.Pid)
		t.signalAll(descendants, syscall.SIGSTOP)
		time.Sleep(lasts)
		t.signalAll(descendants, syscall.SIGCONT)
		t.agents[agent].signal(syscall.SIGCONT)
		return 1
	},
	"delete a running agent's folder": func(t *trial, agent string, _ time.Duration) int {
		t.removeFolderOf(agent)
		return 1
	},
	"restart an agent without its folder": func(t *trial, agent string, lasts time.Duration) int {
		t.agents[agent].kill()
		time.Sleep(lasts)
		t.removeFolderOf(agent)
		t.startAgent(agent)
		// The spool may have held the end of the attempt before.
		return 2
	},
	"cut connections": func(t *trial, _ string, _ time.Duration) int {
		t.relay.cut()
		return 0
	},
	"stall connections": func(t *trial, _ string, lasts time.Duration) int {
		t.relay.flowing.Lock()
		defer t.relay.flowing.Unlock()
		time.Sleep(lasts)
		// The rest of the lease allows for a heartbeat that was already due, and for busy cores.
		if lasts < faultLease/6 {
			return 0
		}
		return len(t.agents)
	},
	"cancel and resume": func(t *trial, _ string, lasts time.Duration) int {
		t.ok("cancel", t.id)
		t.follower.awaitEnd()
		time.Sleep(lasts)
		if t.state() == experiment.Finished {
			return 0
		}
		return t.resume()
	},
	"fail a teardown": func(t *trial, _ string, lasts time.Duration) int {
		t.write(breakTeardown, "")
		time.Sleep(lasts)
		if err := os.Remove(t.path(breakTeardown)); !errors.Is(err, os.ErrNotExist) {
			Must(t, err)
		}
		t.lookForFailedTeardown()
		return 0
	},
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
