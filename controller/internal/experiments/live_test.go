package experiments

import (
	"fmt"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestLiveFollowsTheLaunchThatIsUp(t *testing.T) {
	withRig(t, func(r rig) {
		r.join("agent")
		id := r.submit("blocks: 1", "")
		attempt := r.status(id).Attempts[0]
		var records []*pb.Record
		// Each delivery repeats the earlier records, as one does whose acknowledgement was lost.
		deliver := func(launch string, record *pb.Record) (shown string) {
			record.Incarnation = launch
			records = numbered(append(records, record)...)
			_, err := r.Deliver(attempt.AgentId, &pb.RecordBatch{Key: attempt.Key, Records: records})
			Must(r, err)
			for _, live := range r.Live(attempt.Key) {
				shown += fmt.Sprint(live.Name, " ", live.Seconds)
			}
			return shown
		}
		row := func() *pb.Record { return &pb.Record{Body: &pb.Record_Row{Row: &pb.Row{Ok: true, EndUs: 2e6}}} }
		Equal(r, "at first", deliver("1-a", row()), "1-a 2")
		deliver("1-a", &pb.Record{Body: &pb.Record_PhaseEnd{PhaseEnd: &pb.PhaseEnd{}}})
		Equal(r, "in the next phase", deliver("1-a", row()), "1-a 4")
		Equal(r, "between launches", deliver("1-a", &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{}}}), "1-a 4")
		Equal(r, "in the next launch", deliver("2-b", row()), "2-b 2")

		_, err := r.Cancel(id, "tester")
		Must(r, err)
		time.Sleep(2 * forgetInterval)
		Equal(r, "launches kept after a cancel", len(r.Live(attempt.Key)), 0)
	})
}
