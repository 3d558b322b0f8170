package store

import (
	"fmt"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/study/history"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const analysisOfOneArm = `{"verdict": "none", "blocks": {"analyzed": 1},
	"lanes": {"l": {"arms": {"A": {"metrics": {"e2e": {"count": 1, "mean": %d}}}}}}}`

// addRuns stores a, b, c and d, submitted in that order. All but c are of one plan, and all but d have finished.
func addRuns(t *testing.T, s *Store) {
	t.Helper()
	schedule := &pb.Schedule{Arms: []*pb.Arm{{Name: "a"}}, Lanes: []*pb.Lane{{Name: "l", PrimaryMetric: "e2e"}}}
	for i, id := range []string{"a", "b", "c", "d"} {
		e := &pb.Experiment{Id: id, SubmittedUnixUs: int64(i), PlanSha256: "plan", State: experiment.Running}
		analysis := fmt.Sprintf(analysisOfOneArm, i+1)
		if id == "c" {
			e.PlanSha256 = "other"
			analysis = "not JSON"
		}
		Must(t, s.Update(func(tx *Tx) error {
			tx.Submit(id, e, &pb.Plan{}, schedule)
			return nil
		}))
		if id != "d" {
			e.State = experiment.Finished
			Must(t, s.Finish(e, writing([]byte(analysis))))
		}
	}
}

const indexOfRuns = "[d c=" + history.Unreadable + " b=2 a=1], of the plan [d b=2]"

func describeIndex(t *testing.T, s *Store) (description string) {
	t.Helper()
	Must(t, s.View(func(tx *Tx) error {
		describe := func(all []*pb.Experiment) (words []string) {
			for _, e := range all {
				switch summary := tx.Summary(e.Id); {
				case summary == nil:
					words = append(words, e.Id)
				case summary.Omission != "":
					words = append(words, e.Id+"="+summary.Omission)
				default:
					words = append(words, fmt.Sprint(e.Id, "=", summary.Lanes[0].Figures[0].Value))
				}
			}
			return words
		}
		description = fmt.Sprint(describe(slices.Collect(tx.Listed())), ", of the plan ", describe(tx.Runs("plan", 2)))
		return nil
	}))
	return description
}

// reopenAfter changes the file behind the store's back.
func reopenAfter(t *testing.T, s *Store, change func(*bbolt.Tx) error) *Store {
	t.Helper()
	Must(t, s.db.Update(change))
	Must(t, s.Close())
	return open(t, s.dir)
}

func TestTheIndexFollowsEachChange(t *testing.T) {
	s := open(t, t.TempDir())
	addRuns(t, s)
	Equal(t, "index", describeIndex(t, s), indexOfRuns)

	Must(t, s.Delete("c"))
	var reopened *pb.Experiment
	Must(t, s.Update(func(tx *Tx) error {
		reopened = tx.Experiment("b")
		reopened.State = experiment.Running
		tx.PutExperiment(reopened)
		return nil
	}))
	Equal(t, "after a deletion and a reopening", describeIndex(t, s), "[d b a=1], of the plan [d b]")

	reopened.State = experiment.Finished
	Must(t, s.Finish(reopened, writing(fmt.Appendf(nil, analysisOfOneArm, 7))))
	_, err := s.Compact(false)
	Must(t, err)
	Equal(t, "after finishing again", describeIndex(t, s), "[d b=7 a=1], of the plan [d b=7]")
}

func TestTheMigrationIndexesAndSummarizesWhatIsThere(t *testing.T) {
	s := open(t, t.TempDir())
	addRuns(t, s)
	earlier, err := openDatabase(t.TempDir() + "/" + databaseName)
	Must(t, err)
	defer earlier.Close()
	Must(t, migrate(earlier, migrations[:indexedFormat-1]))
	s = reopenAfter(t, s, func(tx *bbolt.Tx) error {
		var names []string
		Must(t, tx.ForEach(func(name []byte, _ *bbolt.Bucket) error {
			names = append(names, string(name))
			return nil
		}))
		Must(t, earlier.View(func(old *bbolt.Tx) error {
			for _, name := range names {
				if old.Bucket([]byte(name)) == nil {
					Must(t, tx.DeleteBucket([]byte(name)))
				}
			}
			return nil
		}))
		return tx.Bucket([]byte(meta)).Put(formatKey, fmt.Append(nil, indexedFormat-1))
	})
	Equal(t, "damage", s.Damaged(), nil)
	Equal(t, "index", describeIndex(t, s), indexOfRuns)
}

func TestADamagedIndexLosesNoExperiment(t *testing.T) {
	for _, name := range []string{listing, runs, summaries} {
		s := open(t, t.TempDir())
		addRuns(t, s)
		s = reopenAfter(t, s, func(tx *bbolt.Tx) error {
			first, _ := tx.Bucket([]byte(name)).Cursor().First()
			return tx.Bucket([]byte(name)).Delete(first)
		})
		Says(t, fmt.Sprint(s.Damaged()), "among the "+name, "compact --repair")
		Equal(t, "index without one of the "+name, describeIndex(t, s), indexOfRuns)
	}
}
