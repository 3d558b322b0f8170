package listing

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
	workloadpb "github.com/orchestrator/orchestrator/proto/workload/v1"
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
	Must(t, Schedule(&out, s, requests, func(*pb.Lane) *workloadpb.Shape { return nil }, nil))
	resultstest.MatchesGolden(t, "schedule.txt", out.String())
}

func TestAScheduleCountsSessionsApartFromRequests(t *testing.T) {
	lanes := `[{name: chat, workload: {use: synthetic}, rate: 4, warmup: 0, requests: 6},
  {name: agents, workload: {use: synthetic}, rate: 0.5, warmup: 0, requests: 2}]`
	s := resultstest.Experiment{Slowdowns: []float64{1, 1}, Lanes: lanes, Keys: "blocks: 1"}.Bundle(t).Snapshot.Schedule
	var out strings.Builder
	requests := func(_ *pb.Lane, phase *pb.Phase) int { return int(phase.Requests) }
	shapeOf := func(lane *pb.Lane) *workloadpb.Shape { return &workloadpb.Shape{MultiTurn: lane.Name == "agents"} }
	Must(t, Schedule(&out, s, requests, shapeOf, nil))
	Says(t, out.String(), "24 requests and 8 sessions", "chat 4 requests/s", "agents 0.5 sessions/s")

	s.Lanes[0].Workload = &pb.Workload{Plugin: []string{"./chats"}}
	out.Reset()
	Must(t, Schedule(&out, s, requests, shapeOf, nil))
	Says(t, out.String(), "at least 24 requests")
}
