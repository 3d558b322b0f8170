package listing

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAScheduleMatchesItsGoldenFile(t *testing.T) {
	keys := `
blocks: {min: 2, max: 3}
on_arm_failure: drop
accept: [{code: guard_worse, lane: chat, metric: tpot}]
gates: [{max_regression: 5%, by: host}, {metric: ttft, stat: p99, max: 500ms, severity: warn}]`
	s := resultstest.Experiment{Slowdowns: []float64{1, 1, 1}, Keys: keys}.Bundle(t).Snapshot.Schedule
	var out strings.Builder
	requests := func(_ *pb.Lane, phase *pb.Phase) int { return int(phase.Requests) }
	Must(t, Schedule(&out, s, requests, func(*pb.Lane) *Arrivals { return nil }, nil))
	resultstest.MatchesGolden(t, "schedule.txt", out.String())
}
