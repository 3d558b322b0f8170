package experiments

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// replaceInFile changes the open database where it lies.
func (r rig) replaceInFile(old, replacement string) {
	r.Helper()
	file, err := os.OpenFile(filepath.Join(r.dir, "orchestrator.db"), os.O_RDWR, 0)
	Must(r, err)
	defer file.Close()
	content, err := os.ReadFile(file.Name())
	Must(r, err)
	_, err = file.WriteAt(bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0)
	Must(r, err)
}

// failAnalysis runs the first of two blocks, damages a record of it, and runs the second.
func (r rig) failAnalysis() (id string) {
	agent := r.join("agent")
	id = r.submit("blocks: 2", "")
	r.endBlock(agent, &pb.Record{Body: &pb.Record_Stop{Stop: &pb.Stop{Warnings: []string{"as it was"}}}})
	r.status(id)
	r.replaceInFile("as it was", "as it wax")
	r.endBlock(agent)
	Equal(r, "state at the first try", r.state(id), "concluding")
	time.Sleep(maxAnalysisTries * retryPause)
	Equal(r, "state", r.state(id), "failed")
	return id
}

func TestAnAnalysisThatKeepsFailingEndsItsExperiment(t *testing.T) {
	withRig(t, func(r rig) {
		id := r.failAnalysis()
		Says(r, r.status(id).Experiment.Reason, "its analysis failed", "does not match its checksum")
		_, err := r.Report(r.Context(), id)
		Says(r, fmt.Sprint(err), "has no verdict", "checksum")
		_, err = r.Delete(id)
		Must(r, err)
	})
}

func TestResumeAfterAFailedAnalysisRunsNoBlock(t *testing.T) {
	withRig(t, func(r rig) {
		id := r.failAnalysis()
		r.replaceInFile("as it wax", "as it was")
		resumed, err := r.Resume(id)
		Must(r, err)
		Equal(r, "state", resumed.State, experiment.Concluding)
		Equal(r, "state", r.state(id), "finished")
		Equal(r, "attempts", len(r.status(id).Attempts), 2)
	})
}

func TestAPanicInAnAnalysisIsAnError(t *testing.T) {
	withRig(t, func(r rig) {
		id := r.submit("", "")
		var snapshot *pb.Snapshot
		Must(r, r.View(id, func(tx *store.Tx, e *pb.Experiment) { snapshot = tx.Snapshot(e) }))
		snapshot.Attempts = []*pb.Attempt{{Key: &pb.AttemptKey{Block: 99}, State: experiment.AttemptComplete}}
		_, err := r.analyze(r.Context(), snapshot, forVerdict)
		Says(r, fmt.Sprint(err), "a bug in the analysis", "out of range")
	})
}
