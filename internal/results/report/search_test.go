package report

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestALoadIsInTheUnitThatItsLaneCounts(t *testing.T) {
	for _, c := range []struct {
		lane            document.Lane
		level, capacity string
	}{
		{document.Lane{Rate: 0.5}, "0.5 requests/s", "2.50 requests/s"},
		{document.Lane{Rate: 0.5, MultiTurn: true}, "0.5 sessions/s", "2.50 sessions/s"},
		{document.Lane{Search: document.SearchRate, MultiTurn: true}, "at capacity", "2.50 sessions/s"},
		{document.Lane{Concurrency: 4}, "4 streams", "2.50 concurrent streams"},
		{document.Lane{Concurrency: 4, MultiTurn: true}, "4 sessions", "2.50 concurrent sessions"},
	} {
		Equal(t, "level", levelOf(&c.lane), c.level)
		Equal(t, "capacity", concurrent(&c.lane, 2.5), c.capacity)
	}
}
