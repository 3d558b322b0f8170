package progress

import (
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func status(state pb.AttemptState, rows uint32) *pb.Status {
	return &pb.Status{
		Experiment: &pb.Experiment{Id: "ab", Name: "x\x1b", State: experiment.Running},
		MaxBlocks:  2,
		Attempts: []*pb.Attempt{{
			Key:       &pb.AttemptKey{Block: 1, Attempt: 1},
			State:     state,
			AgentName: "node1",
			Progress: &pb.Progress{
				Incarnation: "1-a", Lane: "chat", Phase: "measured", PhaseRows: rows, PhaseCases: 9,
			},
		}},
	}
}

func TestAFileGetsALineForEachChange(t *testing.T) {
	var out strings.Builder
	d := &Display{to: &out, lastSaid: map[string]string{}}
	d.Show(status(experiment.AttemptRunning, 1))
	d.Show(status(experiment.AttemptRunning, 2))
	d.Show(status(experiment.AttemptComplete, 9))
	d.Show(status(experiment.AttemptComplete, 9))
	d.Clear()
	Equal(t, "lines", out.String(), `block 1 on node1: 1-a chat measured 1/9
x\x1b (ab): running, 0 of 2 blocks complete
block 1 on node1: complete
`)
}

func TestATerminalIsRedrawnWithinItsWindow(t *testing.T) {
	var out strings.Builder
	d := &Display{to: &out, lastSaid: map[string]string{}, window: func() (int, int) { return 16, 24 }}
	d.Show(status(experiment.AttemptRunning, 1))
	d.Show(status(experiment.AttemptRunning, 2))
	d.Clear()
	const drawnAndErased = `x\x1b (ab): ru…` + "\n  block 1 on n…\n\r\x1b[2A\x1b[J"
	Equal(t, "output", out.String(), drawnAndErased+drawnAndErased)
}
