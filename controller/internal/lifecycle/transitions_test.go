package lifecycle

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestEveryEventInEveryState(t *testing.T) {
	const (
		owned = "is running in another command"
		busy  = "is running; cancel it first"
	)
	for _, c := range []struct {
		from                         pb.ExperimentState
		isLocal                      bool
		cancel, fail, resume, delete string
	}{
		{experiment.Running, false, "cancelled", "failed", "running", busy},
		{experiment.Running, true, "cancelled", "failed", owned, busy},
		{experiment.Interrupted, true, "cancelled", "failed", "running", "cancelled"},
		{experiment.Concluding, false, "concluding", "failed", "concluding", busy},
		{experiment.Concluding, true, "concluding", "failed", "concluding", busy},
		{experiment.Finished, false, "finished", "finished", "finished", "finished"},
		{experiment.Finished, true, "finished", "finished", "finished", "finished"},
		{experiment.Cancelled, false, "cancelled", "cancelled", "running", "cancelled"},
		{experiment.Cancelled, true, "cancelled", "cancelled", "running", "cancelled"},
		{experiment.Failed, false, "failed", "failed", "running", "failed"},
		{experiment.Failed, true, "failed", "failed", "running", "failed"},
	} {
		outcome := func(e event) string {
			to, err := next(c.from, c.isLocal, e)
			if err != nil {
				return err.Error()
			}
			return experiment.StateName(to)
		}
		name := fmt.Sprintf(" when %s (local: %t)", experiment.StateName(c.from), c.isLocal)
		Equal(t, "cancel"+name, outcome(cancel), c.cancel)
		Equal(t, "fail"+name, outcome(fail), c.fail)
		Equal(t, "resume"+name, outcome(resume), c.resume)
		Equal(t, "delete"+name, outcome(prepareDeletion), c.delete)
	}
}
