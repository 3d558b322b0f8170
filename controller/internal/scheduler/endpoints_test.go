package scheduler

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// submitGang puts y, whose one block takes two hosts, in place of x.
func (r *rig) submitGang() {
	schedule := &pb.Schedule{
		MinRepeats: 1, MaxRepeats: 1, Blocks: []*pb.Block{{Number: 1, Repeat: 1}},
		Arms: []*pb.Arm{{Roles: []*pb.ArmRole{{Name: "w", Replicas: 1, Nodes: 2}}}},
	}
	Must(r, r.data.Update(func(tx *store.Tx) error {
		tx.PutExperiment(&pb.Experiment{Id: "x", State: experiment.Failed})
		tx.Submit("gang", &pb.Experiment{Id: "y", State: experiment.Running}, &pb.Plan{}, schedule)
		return nil
	}))
}

func (r *rig) joinHost(name string, endpoint *pb.NodeEndpoint) *Session {
	hello := &pb.Hello{Name: name, BootId: "boot", Labels: map[string]string{experiment.HostLabel: name}}
	session, err := r.Join(r.Context(), name, &pb.ConnectRequest{Hello: hello, NodeEndpoint: endpoint}, func(error) {})
	Must(r, err)
	synctest.Wait()
	return session
}

// sentTokens gives the tokens in the orders that are due, by node.
func sentTokens(session *Session) string {
	select {
	case <-session.Due():
	default:
		return "no orders are due"
	}
	tokens := map[uint32]string{}
	for node, endpoint := range session.Orders().NodeEndpoints {
		tokens[node] = endpoint.Token
	}
	return fmt.Sprint(tokens)
}

func TestOnlyTheLeaderIsSentItsNodesEndpoints(t *testing.T) {
	withRig(t, func(r *rig) {
		r.submitGang()
		leader := r.joinHost("a", nil)
		node := r.joinHost("b", nil)
		Equal(r, "at first", sentTokens(leader), "map[]")
		key := node.Orders().Assignment.Key

		stale := &pb.NodeEndpoint{Key: &pb.AttemptKey{Experiment: "x"}, Token: "old"}
		node.Hear(&pb.ConnectRequest{NodeEndpoint: stale})
		Equal(r, "that of another attempt", sentTokens(leader), "map[]")
		endpoint := &pb.NodeEndpoint{Key: key, Token: "the-secret"}
		node.Hear(&pb.ConnectRequest{Busy: true, Taken: key, NodeEndpoint: endpoint})
		Equal(r, "once the node listens", sentTokens(leader), "map[1:the-secret]")
		node.Hear(&pb.ConnectRequest{Busy: true, Taken: key, NodeEndpoint: endpoint})
		Equal(r, "with nothing new", sentTokens(leader), "no orders are due")
		Equal(r, "the node itself", sentTokens(node), "map[]")
		Equal(r, "it is listed", strings.Contains(fmt.Sprint(r.Agents(), r.Decided()), "the-secret"), false)
		Equal(r, "the node is listed as running", r.Agents()[1].Running.GetExperiment(), "y")

		r.stop()
		r.start()
		leader = r.joinHost("a", nil)
		Equal(r, "after a restart, which forgets it", sentTokens(leader), "map[]")
		r.joinHost("b", endpoint)
		Equal(r, "when the node is back", sentTokens(leader), "map[1:the-secret]")
		Equal(r, "the attempt", leader.Orders().Assignment.Key.Attempt, 1)
	})
}
