package analysis

import (
	"fmt"
	"math"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestNoiseIsTakenApart(t *testing.T) {
	s := schedule(t, 1, 2, "blocks: 200", "requests: 16")
	noise := model{schedule: s, fill: noisy(1, 0.1, 0.05, 0.1)}.analyze(t).Lanes["l0"].Noise[0]
	Near(t, "launch", noise.Launch, 5, 0.6)
	Near(t, "request", noise.Request, 10, 0.5)
	drifting := func(at place, row *pb.Row) { scale(row, math.Pow(1.02, float64(at.position))*float64(1+at.arm)) }
	noise = model{schedule: s, fill: drifting}.analyze(t).Lanes["l0"].Noise[0]
	Near(t, "drift", noise.Drift.Estimate, 2, 1e-3)
	Near(t, "order effect", noise.Order.Estimate, 2, 1e-3)
}

func TestAdviceSaysWhetherRequestsWouldHelp(t *testing.T) {
	s := schedule(t, 1, 2, "blocks: 6\n"+gate, "requests: 16")
	for helps, fill := range map[bool]filler{false: noisy(2, 0, 0.08, 0.01), true: noisy(2, 0, 0, 0.3)} {
		judged := model{schedule: s, fill: fill}.analyze(t).Gates[0]
		Equal(t, "more requests help", judged.MoreRequestsHelp, helps)
		AtLeast(t, "more blocks", judged.MoreBlocks, 1)
	}
}

func fourAgents(block *pb.Block) string { return fmt.Sprint("node", block.Number%4) }

func TestAnOddAgentIsFlaggedAndKept(t *testing.T) {
	base := noisy(1, 0, 0.01, 0.01)
	m := model{schedule: schedule(t, 1, 2, "blocks: 12", "requests: 4"), agent: fourAgents}
	m.fill = func(at place, row *pb.Row) {
		base(at, row)
		if fourAgents(at.block) == "node2" && at.arm == 1 {
			scale(row, 1.3)
		}
	}
	d := m.analyze(t)
	Says(t, d.Warnings, "host node2 is unlike")
	Omits(t, d.Warnings, "node1")
	Equal(t, "pairs", d.Lanes["l0"].Effects[0].Pairs, 24)
}

func TestASlowFirstLaunchIsFlagged(t *testing.T) {
	base := noisy(1, 0, 0.01, 0.01)
	d := model{schedule: schedule(t, 1, 2, "blocks: 12", "requests: 4"), fill: func(at place, row *pb.Row) {
		base(at, row)
		if at.block.Number == 1 && at.position == 0 {
			scale(row, 1.5)
		}
	}}.analyze(t)
	Says(t, d.Warnings, "set discard_first_launch")
}

func TestALoneArmHasFiguresByAgent(t *testing.T) {
	m := model{schedule: schedule(t, 1, 1, "blocks: 2", "requests: 4"), agent: fourAgents}
	m.fill = func(at place, row *pb.Row) { scale(row, 0.8+0.2*float64(at.block.Number)) }
	d := m.analyze(t)
	byAgent := d.Lanes["l0"].Arms["A"].ByAgent
	Near(t, "on the first agent", byAgent["node1"]["e2e"].Mean, 1, 1e-9)
	Near(t, "on the second", byAgent["node2"]["e2e"].Mean, 1.2, 1e-9)
	Says(t, d.Warnings, "latency is 20% higher on host node2 than on host node1")
}

func TestNotesFromRows(t *testing.T) {
	for code, c := range map[finding.Code]struct {
		change func(*pb.Row)
		says   string
	}{
		finding.OutputLengthOff: {
			says: "output had another length than asked", change: func(row *pb.Row) { row.AskedCompletionTokens = 128 },
		},
		finding.CoarseChunks: {says: "TPOT reads low", change: func(row *pb.Row) {
			row.CompletionTokens = new(uint32(20))
			row.GapsUs = make([]uint64, 10)
		}},
		finding.ClientLimited: {
			says:   "the client was the limit, not the server",
			change: func(row *pb.Row) { row.LatenessUs = new(int64(50_000)) },
		},
	} {
		d := model{schedule: schedule(t, 1, 2, "", "requests: 2"), fill: inB(c.change)}.analyze(t)
		Equal(t, string(code), effectsByCode(d)[code], finding.Note)
		Says(t, d.Warnings, "lane l0: arm b: ", c.says)
	}
}
