package analysis

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"

	. "github.com/orchestrator/orchestrator/internal/testkit"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestSheddingTheLoadAlongsideIsNoGain(t *testing.T) {
	for name, c := range map[string]struct {
		failures [2]uint32
		want     document.Verdict
	}{
		"none lost":         {[2]uint32{0, 0}, document.Pass},
		"both lose alike":   {[2]uint32{20, 20}, document.Pass},
		"a few":             {[2]uint32{0, 2}, document.Pass},
		"the candidate all": {[2]uint32{0, 100}, document.Inconclusive},
	} {
		m := model{
			schedule: schedule(t, 1, 2, "blocks: 2\ngates: [{max_regression: 5%}]", "requests: 4"),
			fill:     noisy(1, -0.3, 0.01, 0.01),
			finish: func(at place, end *pb.PhaseEnd) {
				end.OvertimeRequests = 100
				end.OvertimeFailures = c.failures[at.arm]
			},
		}
		Equal(t, name, m.analyze(t).Verdict, c.want)
	}
}
