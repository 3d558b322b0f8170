package analysis

import (
	"fmt"
	"math"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func inB(change func(*pb.Row)) func(place, *pb.Row) {
	return func(at place, row *pb.Row) {
		row.CompletionTokens, row.Passed = new(uint32(100)), new(true)
		if at.arm == 1 {
			change(row)
		}
	}
}

func times(factor float64) func(*pb.Row) { return func(row *pb.Row) { scale(row, factor) } }

func failing(id string, cause pb.Cause) func(*pb.Row) {
	return func(row *pb.Row) {
		if row.CaseId == id {
			row.Ok, row.Cause, row.Error = false, cause, "it broke"
		}
	}
}

func TestVerdicts(t *testing.T) {
	const gate = "gates: [{max_regression: 3%}]"
	slowTail := func(row *pb.Row) {
		if row.CaseId == "case-9" {
			scale(row, 2)
		}
	}
	for name, c := range map[string]struct {
		plan, lane  string
		change      func(*pb.Row)
		verdict     Verdict
		recommended bool
		says        string
	}{
		"no variance and no effect":   {gate, "", times(1), Pass, false, ""},
		"exactly on the threshold":    {gate, "", times(1.03), Pass, false, ""},
		"just past it":                {gate, "", times(1.031), Regress, false, "beyond the limit"},
		"faster":                      {gate, "", times(0.9), Pass, true, ""},
		"faster, but diagnostic":      {gate + "\ndiagnostic_only: true", "", times(0.9), Pass, false, ""},
		"no gates":                    {"", "", times(2), None, false, ""},
		"a time of zero":              {gate, "", times(0), Pass, true, ""},
		"the mean sees one slow case": {gate, "", slowTail, Regress, false, ""},
		"the median does not":         {"gates: [{stat: median, max_regression: 3%}]", "", slowTail, Pass, false, ""},
		"a percentile of too few":     {"gates: [{stat: p99, max_regression: 3%}]", "", slowTail, Regress, false, "too few samples for p99"},
		"an absolute maximum":         {"gates: [{max: 1500ms}]", "", times(2), Regress, false, ""},
		"an absolute minimum":         {"gates: [{metric: output_tps, min: 40}]", "", times(2), Pass, false, ""},
		"a gated null":                {"gates: [{metric: ttft, max_regression: 3%}]", "", times(1), Inconclusive, false, "ttft is null"},
		"a share of few requests":     {"gates: [{metric: pass_rate, max_regression: 1%}]", "", times(1), Inconclusive, false, "spans the limit"},
		"saying less":                 {gate, "", func(r *pb.Row) { r.EndUs, r.CompletionTokens = 5e5, new(uint32(50)) }, Inconclusive, false, "flatters e2e"},
		"a failed row":                {gate, "", failing("case-3", pb.Cause_CAUSE_SERVER_ERROR), Invalid, false, "it broke"},
		"a tolerated failure":         {gate, "max_failures: 10%", failing("case-3", pb.Cause_CAUSE_SERVER_ERROR), Pass, false, ""},
		"a timeout under an slo":      {gate, "slo: {e2e: 2s}", failing("case-3", pb.Cause_CAUSE_TIMEOUT), Inconclusive, false, "timed out or were rejected"},
		"a missing row":               {gate, "", func(r *pb.Row) { r.Phase = map[bool]string{true: r.Phase}[r.CaseId != "case-3"] }, Invalid, false, "8 are missing"},
		"a row stored twice":          {gate, "", func(r *pb.Row) { r.CaseId = "case-0" }, Invalid, false, "more than one row"},
		"other output":                {gate, "equal: output", func(r *pb.Row) { r.OutputSha256 = []byte("x") }, Invalid, false, "output differs"},
		"other output, unasked":       {gate, "", func(r *pb.Row) { r.OutputSha256 = []byte("x") }, Pass, false, ""},
		"other work":                  {gate, "equal: work", func(r *pb.Row) { r.PromptTokens = new(uint32(9)) }, Invalid, false, "work differs"},
	} {
		t.Run(name, func(t *testing.T) {
			d := model{schedule: schedule(t, 1, 2, c.plan, "requests: 10, "+c.lane), fill: inB(c.change)}.analyze(t)
			Equal(t, "verdict", d.Verdict, c.verdict)
			Equal(t, "recommended", d.RecommendCandidate, c.recommended)
			Says(t, append(d.Reasons, d.Warnings...), c.says)
			if d.Verdict == Pass {
				Near(t, "missable share", d.MissableShare, 1-math.Pow(0.05, 1.0/8), 1e-12)
			}
		})
	}
}

func TestOneLaunchGivesNoInterval(t *testing.T) {
	d := model{schedule: schedule(t, 1, 1, "blocks: 1\ngates: [{max: 1h}]", "requests: 3"), fill: inB(nil)}.analyze(t)
	Equal(t, "verdict", d.Verdict, Inconclusive)
	Says(t, d.Reasons, "at least two launches")
}

func TestErrorIsSharedAmongLooksGatesAndCandidates(t *testing.T) {
	s := schedule(t, 1, 3, "blocks: {min: 2, max: 5}\ngates: [{max_regression: 3%}]", "requests: 2", "requests: 2")
	gate := model{schedule: s, fill: noisy(1, 0, 0.1, 0)}.analyze(t).Gates[0]
	Near(t, "the bound that passes", gate.HighLevel, 1-0.01/2, 1e-12)
	Near(t, "the bound that regresses", gate.LowLevel, 1-0.01/4, 1e-12)
}

func TestAnUnfinishedExperimentHasNoVerdict(t *testing.T) {
	m := model{schedule: schedule(t, 1, 2, "gates: [{max_regression: 3%}]", "requests: 2"), fill: inB(times(0.5))}
	snapshot := m.snapshot()
	snapshot.Experiment.State, snapshot.Attempts[3].State = pb.ExperimentState_EXPERIMENT_STATE_CANCELLED, pb.AttemptState_ATTEMPT_STATE_CANCELLED
	d, err := Analyze(snapshot, m.records)
	Must(t, err)
	Equal(t, "verdict, blocks and recommendation", fmt.Sprint(d.Verdict, d.Blocks.Analyzed, d.RecommendCandidate), "inconclusive3 false")
}

func TestNoiseIsTakenApart(t *testing.T) {
	s := schedule(t, 1, 2, "blocks: 200", "requests: 16")
	noise := model{schedule: s, fill: noisy(1, 0.1, 0.05, 0.1)}.analyze(t).Lanes["l0"].Noise[0]
	Near(t, "launch", noise.Launch, 5, 0.6)
	Near(t, "request", noise.Request, 10, 0.5)
	noise = model{schedule: s, fill: func(at place, row *pb.Row) { scale(row, math.Pow(1.02, float64(at.position))*float64(1+at.arm)) }}.analyze(t).Lanes["l0"].Noise[0]
	Near(t, "drift", noise.Drift.Estimate, 2, 1e-3)
	Near(t, "order effect", noise.Order.Estimate, 2, 1e-3)
}

func TestAdviceSaysWhetherRequestsWouldHelp(t *testing.T) {
	for helps, fill := range map[bool]func(place, *pb.Row){false: noisy(1, 0, 0.08, 0.01), true: noisy(1, 0, 0, 0.3)} {
		gate := model{schedule: schedule(t, 1, 2, "blocks: 6\ngates: [{max_regression: 3%}]", "requests: 16"), fill: fill}.analyze(t).Gates[0]
		Equal(t, "more requests help", gate.MoreRequestsHelp, helps)
		Equal(t, "more blocks are counted", gate.MoreBlocks > 0, true)
	}
}

func TestAnOddAgentAndASlowFirstLaunchAreFlaggedAndKept(t *testing.T) {
	s, base := schedule(t, 1, 2, "blocks: 12", "requests: 4"), noisy(1, 0, 0.01, 0.01)
	agent := func(block *pb.Block) string { return fmt.Sprint("node", block.Number%4) }
	d := model{schedule: s, agent: agent, fill: func(at place, row *pb.Row) {
		if base(at, row); agent(at.block) == "node2" && at.arm == 1 {
			scale(row, 1.3)
		}
	}}.analyze(t)
	Says(t, d.Warnings, "agent node2 stands out")
	Omits(t, d.Warnings, "node1")
	Equal(t, "pairs", d.Lanes["l0"].Effects[0].Pairs, 24)

	Says(t, model{schedule: s, fill: func(at place, row *pb.Row) {
		if base(at, row); at.block.Number == 1 && at.position == 0 {
			scale(row, 1.5)
		}
	}}.analyze(t).Warnings, "set discard_first_launch")
}

func TestWarningsFromRows(t *testing.T) {
	for says, change := range map[string]func(*pb.Row){
		"this cold lane hit the cache":             func(r *pb.Row) { r.PromptTokens, r.CachedTokens = new(uint32(1000)), new(uint32(900)) },
		"output had another length than asked":     func(r *pb.Row) { r.AskedCompletionTokens = 128 },
		"tpot flatters the server":                 func(r *pb.Row) { r.CompletionTokens, r.GapsUs = new(uint32(20)), make([]uint64, 10) },
		"the client was the limit, not the server": func(r *pb.Row) { r.LatenessUs = new(int64(50_000)) },
	} {
		Says(t, model{schedule: schedule(t, 1, 2, "", "requests: 2"), fill: inB(change)}.analyze(t).Warnings, says)
	}
}

func TestPercentilesAreNearestRank(t *testing.T) {
	s := Summarize([]float64{6, 1, 5, 2, 4, 3})
	Equal(t, "median, p90 and mean", [3]Number{s.Median, s.P90, s.Mean}, [3]Number{3.5, 6, 3.5})
	Equal(t, "the mean of nothing is known", Summarize(nil).Mean.Known(), false)
}
