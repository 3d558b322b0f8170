package controller_test

import (
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestEvidenceGrowsUntilTheVerdict(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: 1")
	first := s.assigned()
	records := first.records(1e6)
	_, err := s.Fleet.SetDrained(t.Context(), &pb.SetDrainedRequest{Agent: first.key, Drained: true})
	Must(t, err)
	_, err = s.Experiments.Cancel(t.Context(), &pb.CancelRequest{Id: id})
	Must(t, err)
	_, err = first.deliver(first.Key, records[:5])
	Must(t, err)
	_, err = s.Experiments.Resume(t.Context(), &pb.ResumeRequest{Id: id})
	Must(t, err)
	s.assigned().complete(1e6)
	s.result(id)
	first.complete(1e6)

	fetched, err := s.Download(t.Context(), id, false)
	Must(t, err)
	defer fetched.Close()
	cancelled := fetched.Snapshot.Attempts[0]
	Equal(t, "closed at", cancelled.ClosedAt, 0)
	Equal(t, "evidence cursor", cancelled.EvidenceCursor, 5)
	exported := 0
	for _, err := range fetched.Records(cancelled) {
		Must(t, err)
		exported++
	}
	Equal(t, "exported records", exported, len(records))
}
