package experiments

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

type labels = map[string]string

func (r rig) storeListed() {
	Must(r, r.store.Update(func(tx *store.Tx) error {
		for i, e := range []*pb.Experiment{
			{Id: "a", Name: "Nightly", Verdict: "pass", Submitter: "ci", Labels: labels{"branch": "main", "gpu": "x"}},
			{Id: "b", Name: "Nightly", Verdict: "regress", Submitter: "ci", Labels: labels{"branch": "main"}},
			{Id: "c", Name: "Nightly-2", Verdict: "pass", Submitter: "me", Labels: labels{"branch": "fix"}},
			{Id: "d", Name: "other", State: experiment.Cancelled, EarlierRuns: []*pb.EarlierRun{{Id: "a"}}},
		} {
			// Two share each microsecond.
			e.SubmittedUnixUs = int64(i / 2)
			tx.Submit(e.Id, e, &pb.Plan{}, &pb.Schedule{})
		}
		return nil
	}))
}

func idsOf(page Page) (ids string) {
	for _, e := range page.Experiments {
		ids += e.Id
	}
	return ids
}

func TestFilters(t *testing.T) {
	withRig(t, func(r rig) {
		r.storeListed()
		for request, want := range map[*pb.ListRequest]string{
			{}:                                 "[dcba]",
			{Name: "Nightly"}:                  "[ba]",
			{NameContains: "nightly"}:          "[cba]",
			{Labels: labels{"branch": "main"}}: "[ba]",
			{Labels: labels{"branch": "main", "gpu": "x"}}: "[a]",
			{Verdict: "pass", Submitter: "ci"}:             "[a]",
			{State: experiment.Cancelled}:                  "[d]",
			{Name: "night"}:                                "[]",
			{Verdict: "passed"}:                            "expected one of pass, regress",
			{Labels: labels{"a b": "c"}}:                   "letters, digits",
			{Labels: labels{"a": ""}}:                      "has no value",
			{Labels: labels{"a": "b\nc"}}:                  "one line",
			{PageToken: "?"}:                               "page token",
		} {
			page, err := r.Page(request)
			Says(r, fmt.Sprintf("[%s] %v", idsOf(page), err), want)
		}
	})
}

func TestPagesSkipAndRepeatNothingWhileExperimentsComeAndGo(t *testing.T) {
	withRig(t, func(r rig) {
		r.storeListed()
		first, err := r.Page(&pb.ListRequest{PageSize: 1})
		Must(r, err)
		Equal(r, "first page", fmt.Sprint(idsOf(first), " of ", first.Matching), "d of 4")
		Equal(r, "its earlier runs", len(first.Experiments[0].EarlierRuns), 1)

		r.submit("", "")
		Must(r, r.store.Delete("d"))
		rest, err := r.Page(&pb.ListRequest{PageSize: 3, PageToken: first.NextToken})
		Must(r, err)
		Equal(r, "second page", fmt.Sprint(idsOf(rest), " after ", rest.Newer), "cba after 1")
		Equal(r, "token after the last page", rest.NextToken, "")
	})
}
