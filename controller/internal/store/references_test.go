package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Allocations stand for work, since reading an entry allocates.
func TestADeletionDoesNotReadTheOtherExperiments(t *testing.T) {
	allocations := func(stored int) float64 {
		s := open(t, t.TempDir())
		Must(t, os.MkdirAll(string(s.Files), 0o755))
		Must(t, s.Update(func(tx *Tx) error {
			for i := range stored {
				e := &pb.Experiment{Id: fmt.Sprint(i), State: experiment.Finished}
				tx.Submit("key "+e.Id, e, &pb.Plan{}, &pb.Schedule{Files: []*pb.File{{Sha256: e.Id}}})
			}
			return nil
		}))
		next := 0
		return testing.AllocsPerRun(2, func() {
			Must(t, os.WriteFile(filepath.Join(string(s.Files), fmt.Sprint(next)), nil, 0o644))
			Must(t, s.Delete(fmt.Sprint(next)))
			next++
		})
	}
	AtMost(t, "allocations among 2,000, less those among 100", allocations(2000)-allocations(100), 500)
}

func TestADeletionKnowsOfWhatWasSubmittedSinceTheLast(t *testing.T) {
	s := open(t, t.TempDir())
	file := &pb.File{Sha256: strings.Repeat("a", 64)}
	path := filepath.Join(string(s.Files), file.Sha256)
	addFinished(t, s, "first", 1)
	Must(t, s.Delete("first"))
	Must(t, os.MkdirAll(string(s.Files), 0o755))
	Must(t, os.WriteFile(path, nil, 0o644))
	addFinished(t, s, "second", 1, file)
	addFinished(t, s, "third", 1, file)
	for _, id := range []string{"second", "third"} {
		_, err := os.Stat(path)
		Must(t, err)
		Must(t, s.Delete(id))
	}
	_, err := os.Stat(path)
	Equal(t, "the file is gone", os.IsNotExist(err), true)
	Must(t, s.View(func(tx *Tx) error {
		Equal(t, "idempotency keys left", len(tx.scan(submissions, "")), 0)
		return nil
	}))
}
