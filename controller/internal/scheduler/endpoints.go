package scheduler

import (
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// endpointsFor returns those of a gang's nodes, if the assignment is its leader's. An endpoint's token lets its holder
// run commands on the node, so it lives only in the node's last heartbeat. The scheduler's mu must be held.
func (s *Scheduler) endpointsFor(assignment *pb.Assignment) map[uint32]*pb.NodeEndpoint {
	if assignment.GetGang() == nil || assignment.Node > 0 || assignment.Member > 0 {
		return nil
	}
	endpoints := map[uint32]*pb.NodeEndpoint{}
	for index, node := range assignment.Gang.Nodes {
		first := s.agents[node.Members[0].AgentId]
		if first == nil || first.record.Hello.BootId != node.Members[0].BootId {
			continue
		}
		if endpoint := first.heartbeat.GetNodeEndpoint(); experiment.SameKey(endpoint.GetKey(), assignment.Key) {
			endpoints[uint32(index)] = endpoint
		}
	}
	return endpoints
}

// noteEndpoint has the leader of an agent's gang told that the agent's endpoint has changed. The scheduler's mu must be
// held.
func (s *Scheduler) noteEndpoint(agentID string) {
	if gang := s.decided.Orders[agentID].GetGang(); gang != nil {
		if leader := s.agents[gang.Nodes[0].Members[0].AgentId]; leader != nil {
			leader.resendOrders()
		}
	}
}
