package placement

import (
	"fmt"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type waitCase struct {
	fleet []*Agent
	x     *pb.Snapshot
	want  string
}

func checkWaits(t *testing.T, stranded bool, cases map[string]waitCase) {
	for name, c := range cases {
		waiting := decideOn(c.fleet, c.x).Waiting["x"]
		Equal(t, name, fmt.Sprint(waiting.Reasons), "[1 block waiting: "+c.want+"]")
		Equal(t, name+": stranded", waiting.Stranded, stranded)
		Equal(t, name+": indefinite", waiting.Indefinite, stranded)
	}
}

func TestWhatAGangLacks(t *testing.T) {
	const byLabel = " (hosts differ by their host label)"
	inContainer := func(agent *Agent) { agent.Hello.GpuPool = agent.Id }
	checkWaits(t, true, map[string]waitCase{
		"any agent": {nil, oneBlockOf(plain(4)), "no agent is connected"},
		"GPUs on one host": {fleetOf(perGPU("a", 2), perGPU("b", 3)), oneBlockOf(plain(1), plain(4)),
			"arm B needs 4 GPUs on one host, and no host has more than 3 in service"},
		"agents in service": {with(perGPU("a", 4), drain, 1, 2), oneBlockOf(plain(4)),
			"arm A needs 4 GPUs on one host, and no host has more than 2 in service; agent a1 (and 1 more) is drained"},
		"agents that the placement allows": {
			fleetOf(perGPU("a", 1, "rack=7"), perGPU("b", 2)),
			placed(oneBlockOf(plain(2)), func(p *pb.Placement) { p.Labels = map[string]string{"rack": "7"} }),
			"arm A needs 2 GPUs on one host, and no host has more than 1 in service; " +
				"the placement (rack=7) leaves out others: agent b0 (and 1 more) has no label rack"},
		"agents that can share": {with(perGPU("a", 2), inContainer, 0, 1), oneBlockOf(plain(2)),
			"arm A needs 2 GPUs on one host, and no host has more than 1 that one agent can reach and of one model; " +
				"agents in separate containers cannot share GPUs, so give one 2 with --gpus-per-agent"},
		"hosts": {fleetOf(perGPU("a", 8), perGPU("b", 2), perGPU("c", 1)), oneBlockOf(armOf(role("w", 1, 3, 2))),
			"role w of arm A needs 3 hosts that each have 2 GPUs, and the fleet has 2 in service" + byLabel},
		"hosts, without GPUs": {noGPU("a"), oneBlockOf(armOf(role("w", 1, 2, 0))),
			"role w of arm A needs 2 hosts, and the fleet has 1 in service" + byLabel},
		"a label": {perGPU("a", 2), oneBlockOf(armOf(role("w", 1, 1, 1), role("r", 1, 1, 0, "tier=edge"))),
			"role r of arm A needs an agent with tier=edge, and none is in service"},
		"GPUs with a label": {
			fleetOf(perGPU("a", 2), perGPU("b", 1, "tier=d")), oneBlockOf(armOf(role("w", 1, 1, 2, "tier=d"))),
			"role w of arm A needs 2 GPUs on one host with tier=d, and no host has more than 1 in service"},
		"GPUs in all": {fleetOf(perGPU("a", 2), perGPU("b", 2)), oneBlockOf(armOf(role("w", 5, 1, 1))),
			"arm A needs 5 GPUs in all, and the fleet has 4 in service"},
		"GPUs of one model": {
			fleetOf(perGPU("a", 2), perGPU("b", 1, "gpu_model=L4")), oneBlockOf(armOf(role("w", 3, 1, 1))),
			"arm A needs 3 GPUs of one model, and the fleet has at most 2 in service"},
		"one model for all arms": {
			fleetOf(perGPU("a", 2), perGPU("b", 1, "gpu_model=L4"), perGPU("c", 1, "gpu_model=L4")),
			oneBlockOf(plain(2), armOf(role("w", 1, 2, 1))),
			"no one GPU model has room for every arm, and arms are compared on like GPUs"},
		"the study's model": {
			fleetOf(perGPU("a", 2), perGPU("b", 1, "gpu_model=L4")), studyOn("L4", oneBlockOf(plain(2))),
			"arm A needs 2 GPUs on one host, and no host has more than 1 in service; " +
				"only L4 counts, on which the study began"},
		"room for all processes": {
			fleetOf(perGPU("a", 3), perGPU("b", 3)), oneBlockOf(armOf(role("p", 2, 1, 2), role("d", 1, 1, 2))),
			"arm A needs 2 × 2 GPUs for p and 1 × 2 GPUs for d, and its processes do not fit together on the " +
				"2 hosts in service"},
		"a host for the client": {fleetOf(perGPU("a", 2), noGPU("a")), placed(oneBlockOf(plain(1)), apart),
			"client: apart needs an agent on a host that runs no server, and the servers leave none of the " +
				"1 host in service" + byLabel},
	})
}

func TestWhatAGangWaitsFor(t *testing.T) {
	checkWaits(t, false, map[string]waitCase{
		"its reserved agents": {with(perGPU("a", 4), makeBusy, 1, 3), oneBlockOf(plain(4)),
			"its gang needs 4 GPUs on one host, and it is next: of the 4 agents reserved for it, " +
				"agent a1 (and 1 more) is not yet free"},
		"a busy fleet": {
			with(fleetOf(perGPU("a", 2), perGPU("b", 2), noGPU("c")), makeBusy, 0, 1, 2, 3, 4),
			placed(oneBlockOf(armOf(role("w", 1, 2, 2))), apart),
			"its gang needs 4 GPUs (2 on one host), 2 hosts and a host for the client; " +
				"the fleet has that, but is busy (0 of 5 matching agents free)"},
	})
}
