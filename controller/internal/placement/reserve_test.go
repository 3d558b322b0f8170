package placement

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// started gives the new attempts, such as "x: a0 a1, y: b0".
func started(decisions Decisions) string {
	var parts []string
	for _, attempt := range decisions.Attempts {
		parts = append(parts, attempt.Key.Experiment+": "+describeAgentsOf(attempt))
	}
	return strings.Join(parts, ", ")
}

func TestWhoseTurnItIs(t *testing.T) {
	// small has eight blocks of one GPU, and gives way to the gang unless it was submitted at 0.
	small := func(submitted int64) *pb.Snapshot {
		snapshot := experimentOf("y", 8, plain(1))
		snapshot.Experiment.SubmittedUnixUs = submitted
		return snapshot
	}
	served := experimentOf("x", 2, plain(3))
	tried(served, 1, idleAgent("elsewhere"), complete).ClosedUnixUs = 5
	for name, c := range map[string]struct {
		fleet []*Agent
		x, y  *pb.Snapshot
		want  string
	}{
		"shares count agents": {perGPU("a", 6), experimentOf("x", 4, plain(3)), small(2),
			"x: a0 a1 a2, y: a3, y: a4, y: a5"},
		"a gang keeps the host that is nearest to free, and no other": {
			fleetOf(with(perGPU("a", 3), makeBusy, 0, 1), with(perGPU("b", 3), makeBusy, 0)),
			oneBlockOf(plain(3)), small(2), "y: a2"},
		"and no more of it than it needs": {
			fleetOf(with(perGPU("a", 4, "tier=d"), makeBusy, 0)[:2], perGPU("a", 4)[2:]),
			oneBlockOf(armOf(role("w", 1, 1, 2, "tier=d"))), small(2), "y: a2, y: a3"},
		"against a job that came after it began to wait": {
			with(perGPU("a", 3), makeBusy, 0), served, small(6), ""},
		"but not while a block that has just begun holds it up": {
			perGPU("a", 3), oneBlockOf(plain(3)), small(0), "y: a0, y: a1, y: a2"},
		"nor if the fleet cannot supply it": {perGPU("a", 2), oneBlockOf(plain(3)), small(2), "y: a0, y: a1"},
		"a gang has its hosts to itself": {
			fleetOf(perGPU("a", 3), perGPU("b", 1)), placed(oneBlockOf(plain(2)), exclusive), small(2),
			"x: a0 a1, y: b0"},
		"and has them emptied": {
			fleetOf(with(perGPU("a", 4), makeBusy, 3), perGPU("b", 1)), placed(oneBlockOf(plain(2)), exclusive),
			small(2), "y: b0"},
	} {
		Equal(t, name, started(decideOn(c.fleet, c.x, c.y)), c.want)
	}
}

func TestAReservationIsExplained(t *testing.T) {
	waiting := decideOn(with(perGPU("a", 2), makeBusy, 0), oneBlockOf(plain(2)), experimentOf("y", 1, plain(1))).Waiting
	Says(t, fmt.Sprint(waiting["y"].Reasons), "the free agents are reserved for a gang of x")
}

func TestANodeIsReleasedWhole(t *testing.T) {
	fleet := perGPU("a", 3)
	x := oneBlockOf(plain(2))
	x.Attempts = decideOn(fleet, x).Attempts
	x.Attempts[0].State = complete
	fleet[0].Heartbeat = &pb.ConnectRequest{Busy: true, Taken: x.Attempts[0].Key}
	Equal(t, "while its first member stops", started(decideOn(fleet, x, experimentOf("y", 3, plain(1)))), "y: a2")
}
