package controller_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/orchestrator/orchestrator/controller"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s *served) result(id string) *document.Document {
	_, err := s.Follow(s.Context(), &pb.WatchRequest{Id: id}, func(*pb.Status) {})
	Must(s, err)
	d, err := s.Analysis(s.Context(), id)
	Must(s, err)
	return d
}

func TestPromiseARetriedSubmitMakesOneExperiment(t *testing.T) {
	s := serve(t)
	for _, key := range []string{"one", "one", "two"} {
		request := &pb.SubmitRequest{Plan: &pb.Plan{Text: []byte(plan)}, IdempotencyKey: key}
		_, err := s.Submit(t.Context(), request, "")
		Must(t, err)
	}
	all, err := s.List(t.Context())
	Must(t, err)
	Equal(t, "experiments", len(all), 2)
}

func TestPromiseARowIsStoredExactlyOnce(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: 1")
	a := s.assigned()
	records := a.records(1e6)
	for _, step := range []struct{ from, to, cursor int }{
		{0, 5, 5}, {0, 5, 5}, {2, 9, 9}, {12, 17, 9}, {0, 3, 9}, {9, 17, 17}, {0, 17, 17},
	} {
		_, err := a.deliver(a.Key, records[step.from:step.to])
		Must(t, err)
		Equal(t, fmt.Sprint("cursor after ", step), int(s.status(id).Attempts[0].Cursor), step.cursor)
	}
	counts := s.result(id).Lanes["l"].Arms["A"].Requests
	Equal(t, "counts", counts, document.Counts{Expected: 2, Attempted: 2, Completed: 2})
}

func TestRecordsAfterALossAreKeptAndLeftOut(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: 1")
	first := s.assigned()
	// It comes back as a new boot that holds nothing, and drained, so that another takes the block.
	_, err := s.Fleet.SetDrained(t.Context(), &pb.SetDrainedRequest{Agent: first.key, Drained: true})
	Must(t, err)
	Must(t, first.stream.CloseSend())
	s.connect(first.key, version.Protocol)
	second := s.assigned()
	first.complete(9e6)
	second.complete(2e6)
	Near(t, "effect", s.result(id).Lanes["l"].Effects[0].Percent, 100, 1e-9)
	lost := s.status(id).Attempts[0]
	Equal(t, "the first attempt", fmt.Sprint(lost.State, lost.Cursor), "ATTEMPT_STATE_LOST 17")
}

func TestInterimAnalysesTakeBlocksInScheduleOrder(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: {min: 2, max: 4}\ngates: [{max_regression: 3%}]")
	agents := []*scripted{s.assigned(), s.assigned(), s.assigned(), s.assigned()}
	// The blocks in which the candidate is fast finish first, and would pass.
	agents[2].complete(5e5)
	agents[3].complete(5e5)
	agents[0].complete(2e6)
	Equal(t, "interim analyses before the second block", s.status(id).Experiment.RepeatsJudged, 0)
	agents[1].complete(2e6)
	d := s.result(id)
	Equal(t, "verdict and blocks", fmt.Sprint(d.Verdict, d.Blocks.Analyzed), "regress2")
}

func TestACrashInASurplusBlockIsAResult(t *testing.T) {
	s := serve(t)
	id := s.submit("blocks: {min: 2, max: 4}\ngates: [{max_regression: 3%}]")
	agents := []*scripted{s.assigned(), s.assigned(), s.assigned()}
	agents[0].complete(1e6)
	crash := &pb.Record{Sequence: 1, Body: &pb.Record_Failure{Failure: &pb.Failure{Message: "segfault"}}}
	end := endRecord(2, experiment.AttemptFailed)
	_, err := agents[2].deliver(agents[2].Key, []*pb.Record{crash, end})
	Must(t, err)
	agents[1].complete(1e6)
	Equal(t, "verdict", s.result(id).Verdict, document.Invalid)
}

func TestADataFolderHasOneHolderAndNoNewerFormat(t *testing.T) {
	s := serve(t)
	config := controller.Config{DataDir: s.dir}
	Says(t, fmt.Sprint(controller.Run(t.Context(), config)), "in use: process")
	s.stop()
	db, err := bbolt.Open(filepath.Join(s.dir, "orchestrator.db"), 0o600, nil)
	Must(t, err)
	Must(t, db.Update(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("99"))
	}))
	Must(t, db.Close())
	Says(t, fmt.Sprint(controller.Run(t.Context(), config)), "99", "newer")
}
