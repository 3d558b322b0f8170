package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/roles"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fitsSomehow tries every host for every process. room holds the GPUs that each host has left.
func fitsSomehow(arm *pb.Arm, processes []*pb.ProcessPlace, at int, room []uint32) bool {
	if at == len(processes) {
		return true
	}
	next := processes[at]
	gpus := roles.Find(arm, next.Role).Gpus
	for host := range uint32(len(room)) {
		onHost := func(rank *pb.ProcessPlace) bool { return rank.Node == host }
		if room[host] < gpus || slices.ContainsFunc(processes[at-int(next.Rank):at], onHost) {
			continue
		}
		next.Node = host
		left := slices.Clone(room)
		left[host] -= gpus
		if fitsSomehow(arm, processes, at+1, left) {
			return true
		}
	}
	return false
}

func checkLayout(t *testing.T, arm *pb.Arm, gang *pb.Gang, layout *pb.Layout) {
	unused := map[string]uint32{}
	for index, node := range gang.Nodes {
		for _, member := range node.Members {
			for _, gpu := range member.Gpus {
				unused[gpu.Uuid] = uint32(index)
			}
		}
	}
	expected := roles.Processes(arm)
	Equal(t, "processes", len(layout.Processes), len(expected))
	replicaHosts := map[string]bool{}
	for at, p := range layout.Processes {
		Equal(t, "the process", roles.Name(p), roles.Name(expected[at]))
		Equal(t, "its GPUs", uint32(len(p.Gpus)), roles.Find(arm, p.Role).Gpus)
		for _, uuid := range p.Gpus {
			node, isUnused := unused[uuid]
			Equal(t, uuid+" is its own, and on its node", isUnused && node == p.Node, true)
			delete(unused, uuid)
		}
		replicaHost := fmt.Sprint(p.Role, p.Replica, gang.Nodes[p.Node].Host)
		Equal(t, "it shares a host with another rank", replicaHosts[replicaHost], false)
		replicaHosts[replicaHost] = true
	}
}

func TestAGangFormsWheneverOneCould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	outcomes := map[bool]int{}
	for range 1000 {
		var fleet []*Agent
		var room []uint32
		for host := range 1 + random.IntN(4) {
			size := 1 + random.IntN(2)
			gpus := size * (1 + random.IntN(8/size))
			fleet = append(fleet, hostOf(string(rune('a'+host)), gpus, size)...)
			room = append(room, uint32(gpus))
		}
		randomRole := func(name string) *pb.ArmRole {
			return role(name, 1+random.Uint32N(2), 1+random.Uint32N(2), random.Uint32N(5))
		}
		arms := []*pb.Arm{armOf(randomRole("p"), randomRole("d")), armOf(randomRole("w"))}
		could := !slices.ContainsFunc(arms, func(arm *pb.Arm) bool {
			return !fitsSomehow(arm, roles.Processes(arm), 0, room)
		})
		outcomes[could]++
		attempts := decideOn(fleet, oneBlockOf(arms...)).Attempts
		Equal(t, fmt.Sprint(arms, " fit on ", room), len(attempts) == 1, could)
		for _, attempt := range attempts {
			for index, arm := range arms {
				checkLayout(t, arm, attempt.Gang, attempt.Gang.Layouts[index])
			}
		}
	}
	Equal(t, fmt.Sprint("both outcomes are common: ", outcomes), min(outcomes[true], outcomes[false]) > 300, true)
}
