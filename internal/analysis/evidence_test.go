package analysis

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestErrorsCountFromEveryAttempt(t *testing.T) {
	s := schedule(t, 1, 2, gate+"\nblocks: 2", "requests: 4")
	const interrupted = 7
	for name, c := range map[string]struct {
		state    pb.AttemptState
		cause    pb.Cause
		position int
		verdict  document.Verdict
	}{
		"errors, then a cancel":       {experiment.AttemptCancelled, pb.Cause_CAUSE_SERVER_ERROR, 3, document.Invalid},
		"errors, then a lost agent":   {experiment.AttemptLost, pb.Cause_CAUSE_SERVER_ERROR, 3, document.Invalid},
		"timeouts in an early launch": {experiment.AttemptLost, pb.Cause_CAUSE_TIMEOUT, 1, document.Invalid},
		"timeouts that a pause made":  {experiment.AttemptLost, pb.Cause_CAUSE_TIMEOUT, 3, document.Pass},
		"connections that a kill cut": {experiment.AttemptCancelled, pb.Cause_CAUSE_CONNECTION, 3, document.Pass},
	} {
		m := model{schedule: s, fill: func(at place, row *pb.Row) {
			if at.attempt != interrupted {
				return
			}
			scale(row, 10)
			if at.position == c.position && at.index > 0 {
				fail(row, c.cause)
			}
		}}
		snapshot := m.snapshot()
		snapshot.Attempts = append(snapshot.Attempts,
			&pb.Attempt{Key: &pb.AttemptKey{Block: 2, Attempt: interrupted}, State: c.state})
		d := m.analyzeSnapshot(t, snapshot)
		Equal(t, name, d.Verdict, c.verdict)
		Equal(t, name+": timings come from counted attempts", d.Lanes["l0"].Arms["B"].Metrics["e2e"].Max, 1)
		if c.verdict == document.Invalid {
			Says(t, d.Reasons, "with 3 in attempts that were interrupted or left out", "it broke")
		}
	}
}

func TestErrorsCountFromSurplusBlocks(t *testing.T) {
	s := schedule(t, 1, 2, gate+"\nblocks: {min: 2, max: 4}", "requests: 2")
	m := model{schedule: s, fill: func(at place, row *pb.Row) {
		if at.block.Number == 4 && at.arm == 1 {
			fail(row, pb.Cause_CAUSE_TIMEOUT)
		}
	}}
	snapshot := m.snapshot()
	snapshot.Experiment.RepeatsJudged = 2
	Equal(t, "verdict", m.analyzeSnapshot(t, snapshot).Verdict, document.Invalid)
}

func TestBadLuckInTheFirstBlocksDoesNotEndAnExperiment(t *testing.T) {
	s := schedule(t, 1, 2, gate+"\nblocks: {min: 2, max: 8}", "requests: 10, max_failures: 5%")
	d := model{schedule: s, fill: func(at place, row *pb.Row) {
		if at.block.Number == 1 && at.index < 2 {
			fail(row, pb.Cause_CAUSE_SERVER_ERROR)
		}
	}}.stoppingEarly(t)
	Equal(t, "verdict", d.Verdict, document.Pass)
	Equal(t, "blocks", d.Blocks.Analyzed, 4)
}
