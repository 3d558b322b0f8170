package clusters

import (
	"os"
	"regexp"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// systemd hears of a kill for memory only under cgroup v2 and as the first process, so the unit is read and not run.
func TestAServerThatIsKilledForMemoryStopsNoAgent(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/systemd/orchestrator-agent.service")
	Must(t, err)
	if !regexp.MustCompile(`(?ms)^\[Service\]$[^\[]*^OOMPolicy=continue$`).Match(unit) {
		t.Errorf("the service lacks OOMPolicy=continue:\n%s", unit)
	}
}
