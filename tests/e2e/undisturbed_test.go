package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// localAgents gives the process ids of the agents that the rig's commands have started.
func (r *rig) localAgents() (pids []int) {
	for pid, command := range r.processes() {
		if strings.TrimSpace(command) == "orchestrator-agent" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestEachLocalAgentIsAProcessWithOneReaderOfItsGPU(t *testing.T) {
	r := newRig(t)
	r.withGPUs()
	submit := r.start("submit", r.plan(`
arms: [{name: a, command: [sh, -c, 'until [ -e $ACTOR_DIR/go ]; do sleep 0.1; done; exec %s']}]
blocks: 2
lanes: [%s]`, sim, tiny))
	Await(t, "both agents read their GPU", func() bool {
		return len(r.running("--id=0 --loop-ms")) == 1 && len(r.running("--id=1 --loop-ms")) == 1
	})
	agents := r.localAgents()
	Equal(t, "agent processes", len(agents), 2)
	for _, pid := range agents {
		Must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	Says(t, submit.exits(5).all(), "a local agent failed: signal: killed")
	r.release()
	r.ok("resume", "latest")
}

func TestExperimentsThatMeasureAtOnceAreBothTold(t *testing.T) {
	r := newRig(t)
	var measuring atomic.Int32
	plan := func() string {
		server := &stub{models: "m", fail: func(request int, _ http.ResponseWriter, asked *http.Request) bool {
			if request == 2 {
				measuring.Add(1)
			}
			for request == 2 && measuring.Load() < 2 && asked.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			return false
		}}
		return r.plan("arms: [{name: a, url: %q}]\nlanes: [{%s, requests: 1}]", server.serve(t), unwarmed)
	}
	first := r.start("submit", "--json", r.write("first.yaml", r.read(filepath.Base(plan()))))
	second := r.start("submit", "--json", "--data", t.TempDir(), plan())
	for _, d := range []*document.Document{first.exits(0).document(), second.exits(0).document()} {
		isTold := slices.ContainsFunc(d.Findings, func(f document.Finding) bool { return f.Code == finding.SharedCPUs })
		Equal(t, "told of the other", isTold, true)
	}
}
