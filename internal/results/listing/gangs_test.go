package listing

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestStatusShowsWhoDoesWhatInAGang(t *testing.T) {
	replicas := &pb.Layout{Processes: []*pb.ProcessPlace{{Role: "w", Node: 1}, {Role: "w", Replica: 1, Node: 1}}}
	ranks := &pb.Layout{Processes: []*pb.ProcessPlace{{Role: "w", Rank: 1, Node: 1}}}
	gang := &pb.Gang{
		Nodes: []*pb.Node{
			{Host: "h0", Address: "192.0.2.1", Members: []*pb.Member{{Name: "client"}}},
			{Host: "h1", Address: "192.0.2.2", Members: []*pb.Member{{Name: "gpu0"}, {Name: "gpu1"}}},
		},
		Layouts: []*pb.Layout{replicas, ranks, {}, replicas},
	}
	attempt := func(block uint32, state pb.AttemptState, closedUs int64) *pb.Attempt {
		key := &pb.AttemptKey{Block: block, Attempt: 1}
		return &pb.Attempt{Key: key, State: state, ClosedUnixUs: closedUs, AgentName: "client", Gang: gang}
	}
	status := &pb.Status{Attempts: []*pb.Attempt{
		attempt(1, experiment.AttemptComplete, 9), attempt(2, experiment.AttemptComplete, 5),
	}}
	Equal(t, "agents", Runners(status.Attempts[0]), "client and 2 others")
	Says(t, Gangs(status)[0].Title, "block 1")

	status.Attempts = append(status.Attempts, attempt(3, experiment.AttemptRunning, 0))
	tables := Gangs(status)
	Equal(t, "tables", len(tables), 1)
	Says(t, tables[0].Title, "block 3")
	Equal(t, "rows", fmt.Sprintf("%q", tables[0].Rows), fmt.Sprintf("%q", [][]string{
		{"0", "h0", "192.0.2.1", "client", "leads", ""},
		{"1", "h1", "192.0.2.2", "gpu0", "runs processes", "A, D: w/0 w/1; B: w/0.1"},
		{"", "", "", "gpu1", "lends GPUs", ""},
	}))
}
