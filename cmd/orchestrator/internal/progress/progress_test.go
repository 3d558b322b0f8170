package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func status(state pb.AttemptState, rows uint32) *pb.Status {
	return &pb.Status{
		Experiment: &pb.Experiment{Id: "ab", Name: "x\x1b", PlainState: experiment.PlainRunning},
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

func TestASilentLaunchIsMentionedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := &Display{to: &out, lastSaid: map[string]string{}}
		s := status(experiment.AttemptRunning, 0)
		s.Attempts[0].Progress = &pb.Progress{
			Incarnation: "1-a", BeganUnixUs: time.Now().UnixMicro(), LastLogLine: "loading\a",
		}
		d.Show(s)
		time.Sleep(70 * time.Second)
		d.Clear()
		time.Sleep(time.Minute)
		Says(t, out.String(), `1-a launching, 0s: loading\a`, "launching, 30s", "launching, 1m0s")
		Equal(t, "lines", strings.Count(out.String(), "launching"), 3)
	})
}
