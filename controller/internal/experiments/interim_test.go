package experiments

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func (r rig) keptInterims(id string) int {
	r.status(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.interims)
}

func TestInterimAnalysesAreKeptOnlyWhileTheirExperimentRuns(t *testing.T) {
	withRig(t, func(r rig) {
		agent := r.join("agent")
		id := r.submit("blocks: {min: 1, max: 12}\ngates: [{max_regression: 3%}]", "")
		r.status(id)
		snapshot, err := r.Snapshot(id)
		Must(r, err)
		_, err = r.decided(r.Context(), snapshot, 1)
		Must(r, err)
		r.scheduler.Wake()
		Equal(r, "kept while it runs", r.keptInterims(id), 1)
		_, err = r.Cancel(id, "tester")
		Must(r, err)
		Equal(r, "kept once it is cancelled", r.keptInterims(id), 0)
		agent.Leave()
	})
}
