package placement

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestFormingAGang(t *testing.T) {
	router := func() *pb.ArmRole { return role("r", 1, 1, 0) }
	reversed := perGPU("a", 2)
	slices.Reverse(reversed)
	for name, c := range map[string]struct {
		fleet           []*Agent
		x               *pb.Snapshot
		agents, layouts string
	}{
		"a plain arm pools the agents of a host": {
			fleetOf(perGPU("a", 3), perGPU("b", 4)), oneBlockOf(plain(2), plain(4)), "b0 b1 b2 b3", ""},
		"but prefers one that has enough": {
			fleetOf(perGPU("a", 4), hostOf("b", 8, 8)), oneBlockOf(plain(4)), "b0", ""},
		"and the tightest fit": {
			fleetOf(perGPU("a", 8), with(perGPU("b", 3), makeBusy, 1)), oneBlockOf(plain(2)), "b0 b2", ""},
		"GPUs are in index order": {reversed, oneBlockOf(armOf(role("w", 1, 1, 2))), "a0 a1", "w/0@0[a0 a1]"},
		"a router goes beside its workers": {
			fleetOf(noGPU("c"), perGPU("a", 4)), oneBlockOf(armOf(router(), role("w", 2, 1, 1))),
			"a0 a1", "r/0@0[] w/0@0[a0] w/1@0[a1]"},
		"or where its labels say": {
			fleetOf(perGPU("a", 1), noGPU("c", "tier=edge")),
			oneBlockOf(armOf(role("r", 1, 1, 0, "tier=edge"), role("w", 1, 1, 1))), "a0 | c", "r/0@1[] w/0@0[a0]"},
		"processes without GPUs take an agent without": {
			fleetOf(perGPU("a", 1), noGPU("c")), oneBlockOf(armOf(router(), role("w", 2, 1, 0))),
			"c", "r/0@0[] w/0@0[] w/1@0[]"},
		"one agent is shared out": {
			hostOf("a", 4, 4), oneBlockOf(armOf(role("p", 1, 1, 1), role("d", 1, 1, 2))),
			"a0", "p/0@0[a2] d/0@0[a0 a1]"},
		"arms overlap, on one host": {
			fleetOf(perGPU("a", 2), perGPU("b", 4)), oneBlockOf(plain(2), armOf(role("w", 3, 1, 1))),
			"b0 b1 b2", "server/0@0[b0 b1]; w/0@0[b0] w/1@0[b1] w/2@0[b2]"},
		"a plain arm with no gpus gets a node's": {
			fleetOf(noGPU("c"), perGPU("a", 4)), oneBlockOf(plain(0), armOf(role("w", 2, 1, 1))),
			"a0 a1", "server/0@0[a0 a1]; w/0@0[a0] w/1@0[a1]"},
		"an arm at a url has no processes": {
			perGPU("a", 1), oneBlockOf(&pb.Arm{Url: "http://h"}, armOf(role("w", 1, 1, 1))), "a0", "; w/0@0[a0]"},
		"ranks are on distinct hosts": {
			fleetOf(perGPU("a", 4), perGPU("b", 4)), oneBlockOf(armOf(role("w", 2, 2, 1))),
			"a0 a1 | b0 b1", "w/0@0[a0] w/0.1@1[b0] w/1@0[a1] w/1.1@1[b1]"},
		"a first choice is taken back": {
			fleetOf(perGPU("a", 2), perGPU("b", 2), perGPU("c", 2)), oneBlockOf(armOf(role("w", 3, 2, 1))),
			"a0 a1 | b0 b1 | c0 c1", "w/0@0[a0] w/0.1@1[b0] w/1@0[a1] w/1.1@2[c0] w/2@1[b1] w/2.1@2[c1]"},
		"labels hold for the agents within a node": {
			with(perGPU("a", 3), func(a *Agent) { a.Hello.Labels["tier"] = "d" }, 0),
			oneBlockOf(plain(3), armOf(role("p", 1, 1, 2), role("d", 1, 1, 1, "tier=d"))),
			"a0 a1 a2", "server/0@0[a0 a1 a2]; p/0@0[a1 a2] d/0@0[a0]"},
		"GPUs are of one model": {
			fleetOf(perGPU("a", 1), perGPU("b", 1, "gpu_model=L4"), perGPU("c", 1, "gpu_model=L4")),
			oneBlockOf(armOf(role("w", 2, 1, 1))), "b0 | c0", "w/0@0[b0] w/1@1[c0]"},
		"that of a role's labels": {
			fleetOf(perGPU("a", 2), perGPU("b", 2, "gpu_model=L4")),
			oneBlockOf(plain(1), armOf(role("w", 1, 1, 1, "gpu_model=L4"))), "b0", "server/0@0[b0]; w/0@0[b0]"},
		"unless the labels differ": {
			fleetOf(perGPU("a", 1), perGPU("b", 1, "gpu_model=L4")),
			oneBlockOf(armOf(role("p", 1, 1, 1, "gpu_model=H100"), role("d", 1, 1, 1, "gpu_model=L4"))),
			"a0 | b0", "p/0@0[a0] d/0@1[b0]"},
		"the client is apart, and without GPUs": {
			fleetOf(noGPU("a"), perGPU("a", 1), perGPU("b", 1), noGPU("c")), placed(oneBlockOf(plain(0)), apart),
			"c | a0", "server/0@1[a0]"},
		"the servers leave the client a host": {
			fleetOf(perGPU("a", 1), perGPU("b", 2, "tier=edge")),
			placed(oneBlockOf(armOf(role("w", 1, 1, 1), role("r", 1, 1, 0, "tier=edge"))), apart),
			"a0 | b0", "w/0@1[b0] r/0@1[]"},
		"the client is exempt from what is asked of GPUs": {
			fleetOf(perGPU("a", 1, "gpu_model=L4"), perGPU("b", 1), noGPU("c")),
			studyOn("H100", placed(oneBlockOf(plain(1)), func(p *pb.Placement) {
				p.ClientApart = true
				p.Gpus = new(uint32(1))
				p.Labels = map[string]string{"gpu_model": "H100"}
			})), "c | b0", "server/0@1[b0]"},
	} {
		t.Run(name, func(t *testing.T) {
			decisions := decideOn(c.fleet, c.x)
			if len(decisions.Attempts) != 1 {
				t.Fatal("no gang:", decisions.Waiting)
			}
			attempt := decisions.Attempts[0]
			Equal(t, "agents", describeAgentsOf(attempt), c.agents)
			Equal(t, "layouts", describeLayouts(attempt.Gang), c.layouts)
			Equal(t, "has a gang", attempt.Gang != nil, c.layouts != "" || agentCount(attempt) > 1)
			Equal(t, "the leader", attempt.AgentId, nodesOf(attempt)[0].Members[0].AgentId)
		})
	}
}

func TestAGangsAddressesAndLabels(t *testing.T) {
	fleet := fleetOf(perGPU("a", 2), noGPU("c"))
	alone := decideOn(fleet, oneBlockOf(plain(2))).Attempts[0]
	Equal(t, "one node's address", alone.Gang.Nodes[0].Address, "127.0.0.1")

	attempt := decideOn(fleet, placed(oneBlockOf(plain(2)), apart)).Attempts[0]
	Equal(t, "the client's address", attempt.Gang.Nodes[0].Address, "c.example")
	Equal(t, "the server's address", attempt.Gang.Nodes[1].Address, "a.example")
	Equal(t, "labels", fmt.Sprint(attempt.AgentLabels), "map[gpu_model:H100 host:a]")
}

func TestEveryMemberHasAnOrder(t *testing.T) {
	fleet := fleetOf(perGPU("a", 2), noGPU("c"))
	fleet[1].Hello.BootId = "its own"
	orders := decideOn(fleet, placed(oneBlockOf(plain(2)), apart)).Orders
	for id, want := range map[string]string{"c": "0.0 boot", "a0": "1.0 boot", "a1": "1.1 its own"} {
		order := orders[id]
		Equal(t, id, fmt.Sprintf("%d.%d %s", order.Node, order.Member, order.BootID), want)
		Equal(t, "nodes", len(order.Gang.Nodes), 2)
		Equal(t, "lease", order.LeaseUs, lease.Microseconds())
	}
}

func TestAGangIsWarmOnlyIfEveryNodeIs(t *testing.T) {
	for name, c := range map[string]struct {
		second   []*Agent
		discards bool
	}{
		"the same nodes":  {fleetOf(noGPU("c"), perGPU("a", 1), perGPU("b", 1)), false},
		"another client":  {fleetOf(noGPU("d"), perGPU("a", 1), perGPU("b", 1)), false},
		"one node is new": {fleetOf(noGPU("c"), perGPU("a", 1), perGPU("e", 1)), true},
	} {
		x := placed(experimentOf("x", 2, armOf(role("w", 1, 2, 1))), apart)
		x.Schedule.DiscardFirstLaunch = true
		x.Attempts = decideOn(fleetOf(noGPU("c"), perGPU("a", 1), perGPU("b", 1)), x).Attempts
		Equal(t, "the first discards", x.Attempts[0].DiscardFirstLaunch, true)
		x.Attempts[0].State = complete
		Equal(t, name, decideOn(c.second, x).Attempts[0].DiscardFirstLaunch, c.discards)
	}
}

func TestALostGangTriesOtherHosts(t *testing.T) {
	for name, c := range map[string]struct {
		fleet []*Agent
		arm   *pb.Arm
		want  string
	}{
		"every pair of three": {fleetOf(perGPU("a", 1), perGPU("b", 1), perGPU("c", 1)), armOf(role("w", 1, 2, 1)),
			"[a0 | b0 b0 | c0 a0 | c0]"},
		"other agents of the only host":    {perGPU("a", 4), plain(2), "[a0 a1 a2 a3 a2 a3]"},
		"the same, if there are no others": {perGPU("a", 2), plain(2), "[a0 a1 a0 a1 a0 a1]"},
	} {
		x := oneBlockOf(c.arm)
		var tries []string
		for range maxLost {
			attempt := decideOn(c.fleet, x).Attempts[0]
			attempt.State = lost
			x.Attempts = append(x.Attempts, attempt)
			tries = append(tries, describeAgentsOf(attempt))
		}
		Equal(t, name, fmt.Sprint(tries), c.want)
	}
}

func TestOfferCountsGangs(t *testing.T) {
	fleet := fleetOf(perGPU("a", 5), perGPU("b", 3), perGPU("l", 2, "gpu_model=L4"))
	mixed := func() *pb.Snapshot {
		return oneBlockOf(armOf(role("p", 1, 1, 1, "gpu_model=H100"), role("d", 1, 1, 1, "gpu_model=L4")))
	}
	for name, c := range map[string]struct {
		x    *pb.Snapshot
		want string
	}{
		"single agents":    {oneBlockOf(plain(1)), "map[H100:8 L4:2]"},
		"pairs":            {oneBlockOf(plain(2)), "map[H100:3 L4:1]"},
		"a study's pairs":  {studyOn("L4", oneBlockOf(plain(2))), "map[L4:1]"},
		"two models":       {mixed(), "map[H100 + L4:2]"},
		"a study with two": {studyOn("H100 + L4", mixed()), "map[H100 + L4:2]"},
	} {
		blocks, why := Offer(fleet, c.x.Experiment, c.x.Schedule)
		Equal(t, name+why, fmt.Sprint(blocks), c.want)
	}
}
