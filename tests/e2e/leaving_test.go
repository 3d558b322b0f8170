package e2e

import (
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestAnAgentThatIsStoppedInAnOutageUsesItsGraceAndSaysWhatItAbandons(t *testing.T) {
	Slow(t)
	f := newRig(t).fleet("--lease", "1h")
	f.startAgent("patient")
	f.startAgent("hurried", "--grace", "0s")
	id := f.detach(f.plan(gated, 0))
	f.awaitLaunches(2)
	f.killController()
	// In this order, the first has waited longer than the second when that one gives up.
	for _, name := range []string{"patient", "hurried"} {
		f.agents[name].signal(syscall.SIGTERM)
		f.agents[name].awaitOutput("waiting for the controller to take the last records.*experiment=" + id)
	}
	Says(t, f.agents["hurried"].exits(5).all(),
		"abandoning records", "the controller did not take", f.path("agent-hurried/cpu/spool"))

	f.startController()
	Omits(t, f.agents["patient"].exits(0).all(), "abandoning")
	f.awaitPrinted(`patient +cancelled .* the agent was`, "status", id)

	f.startAgent("hurried")
	f.awaitPrinted(`hurried +cancelled .* the agent was`, "status", id)
}
