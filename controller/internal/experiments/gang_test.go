package experiments

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestEveryMemberOfAGangDownloadsAndOnlyItsLeaderDelivers(t *testing.T) {
	withRig(t, func(r rig) {
		key := &pb.AttemptKey{Experiment: r.submit("", ""), Block: 1, Attempt: 1}
		node := &pb.Node{Members: []*pb.Member{{AgentId: "leader"}, {AgentId: "member"}}}
		Must(r, r.store.Update(func(tx *store.Tx) error {
			tx.PutAttempt(&pb.Attempt{Key: key, AgentId: "leader", Gang: &pb.Gang{Nodes: []*pb.Node{node}}})
			return nil
		}))
		for agent, want := range map[string]struct{ download, deliver codes.Code }{
			"leader":   {codes.OK, codes.OK},
			"member":   {codes.OK, codes.PermissionDenied},
			"stranger": {codes.PermissionDenied, codes.PermissionDenied},
		} {
			_, err := r.FilesFor(agent, key)
			Equal(r, agent+" downloads", status.Code(err), want.download)
			_, err = r.Deliver(agent, &pb.RecordBatch{Key: key})
			Equal(r, agent+" delivers", status.Code(err), want.deliver)
		}
	})
}
