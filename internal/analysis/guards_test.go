package analysis

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// stallingAfter holds the stream up once it has sent some chunks.
func stallingAfter(chunks int, ms int64) func(*pb.Row) {
	return func(row *pb.Row) {
		row.GapsUs[chunks-1] += uint64(1000 * ms)
		row.EndUs += 1000 * ms
		row.FinishUs = new(row.EndUs)
	}
}

func looping(row *pb.Row) { row.Defect = pb.Defect_DEFECT_LOOP }

// The candidate is twice as fast in the gated lane l0, and changed in l1.
func TestGuardsHoldInEveryLane(t *testing.T) {
	const gated = "gates:\n  - {lane: l0, max_regression: 3%}\n"
	const pass, regress, undecided = document.Pass, document.Regress, document.Inconclusive
	slowDecode := answer{ttftMs: 10, tpotMs: 30, tokens: 16}.write
	lateStart := answer{ttftMs: 600, tpotMs: 1, tokens: 16}.write
	for name, c := range map[string]struct {
		plan, lane string
		change     func(*pb.Row)
		verdict    document.Verdict
		// code is what withholds the recommendation, if anything does.
		code finding.Code
		says string
	}{
		"slower decoding": {"", "", slowDecode, regress, finding.GuardWorse, "TPOT of b is 50.0% worse"},
		"that, allowed by a gate": {
			"  - {lane: l1, metric: tpot, max_regression: 60%}", "", slowDecode, pass, "", "",
		},
		"that, within an absolute limit": {"  - {lane: l1, metric: tpot, max: 40ms}", "", slowDecode, pass, "", ""},
		"that, under a gate that only warns": {
			"  - {lane: l1, metric: tpot, max: 40ms, severity: warn}", "", slowDecode, regress, finding.GuardWorse, "",
		},
		"that, under a gate on the wrong side": {
			"  - {lane: l1, metric: tpot, min: 1ms}", "", slowDecode, regress, finding.GuardWorse, "",
		},
		"that, accepted": {
			"accept: [{code: guard_worse, lane: l1, metric: tpot}]", "", slowDecode, pass, "",
			"the plan accepts guard_worse",
		},
		"that, accepted for another lane": {
			"accept: [{code: guard_worse, lane: l0}]", "", slowDecode, regress, finding.GuardWorse, "",
		},
		"a little slower": {"", "", usual.times(1.04).write, pass, "", ""},
		"a fifth slower":  {"", "", usual.times(1.2).write, pass, finding.GuardWorse, "TTFT of b is 20.0% worse"},
		"a late start":    {"", "", lateStart, regress, finding.GuardWorse, "p99 longest stall of b is 200.0% worse"},
		"that, allowed by a gate on ttft": {
			"  - {lane: l1, metric: ttft, max_regression: 250%}\n  - {lane: l1, max_regression: 30%}", "",
			lateStart, pass, "", "",
		},
		"a pause, which no gate on ttft allows": {
			"  - {lane: l1, metric: ttft, max_regression: 250%}", "", inCase("case-1", stallingAfter(3, 580)),
			regress, finding.GuardWorse, "p99 longest stall of b is 200.0% worse",
		},
		"a slow tail behind a gate on the mean": {
			"  - {lane: l1, metric: ttft, max_regression: 10%}", "", func(row *pb.Row) {
				answer{ttftMs: 100, tpotMs: 20, tokens: 16}.write(row)
				inCase("case-1", answer{ttftMs: 900, tpotMs: 20, tokens: 16}.write)(row)
			},
			regress, finding.GuardWorse, "p99 longest stall of b is 350.0% worse",
		},
		"a stall that is a little longer": {"", "", inCase("case-1", stallingAfter(3, 100)), pass, "", ""},
		"outside the slo": {
			"", "slo: {ttft: 202ms}", answer{ttftMs: 204, tpotMs: 20, tokens: 16}.write,
			regress, finding.GuardWorse, "attainment of b is 100.0 points worse",
		},
		"no usage": {
			"", "", func(row *pb.Row) { row.CompletionTokens = nil }, undecided, finding.GuardNull, "but not for b",
		},
		"the whole answer at once": {"", "", func(row *pb.Row) {
			answer{ttftMs: 150, tokens: 16}.write(row)
		}, pass, "", ""},
		"tolerated failures": {
			"", "max_failures: 50%", inCase("case-1", failing(pb.Cause_CAUSE_SERVER_ERROR)),
			undecided, finding.LostRequests, "b lost 8 of 80",
		},
		"a slow start behind a space": {"", "", func(row *pb.Row) {
			answer{ttftMs: 10, tpotMs: 0.5, tokens: 16}.write(row)
			leadingWithASpace(row)
		}, undecided, finding.BlankAnswers, "b opened with white space"},
		"answers that loop": {"", "", looping, regress, finding.GuardWorse, "100% of the answers of b"},
		"one in ten loops":  {"", "", inCase("case-1", looping), pass, finding.GuardWorse, "10% of the answers of b"},
		"wrong answers": {
			"", "", func(row *pb.Row) { row.Passed = new(false) }, regress, finding.GuardWorse, "pass rate of b",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := schedule(t, 1, 2, gated+c.plan, "requests: 10", "requests: 10, "+c.lane)
			d := model{schedule: s, fill: func(at place, row *pb.Row) {
				usual.write(row)
				row.Passed = new(true)
				if at.arm == 1 {
					[]func(*pb.Row){usual.times(0.5).write, c.change}[at.lane](row)
				}
			}}.analyze(t)
			Equal(t, fmt.Sprint("the verdict, with ", d.Findings), d.Verdict, c.verdict)
			Equal(t, fmt.Sprint("recommended despite ", d.Findings), d.RecommendCandidate, c.code == "")
			Says(t, append(d.Reasons, d.Warnings...), c.says)
			objects := effectsByCode(d)[c.code].AtLeast(finding.NoRecommendation)
			Equal(t, fmt.Sprint("has ", c.code), objects, c.code != "")
		})
	}
}

func TestAStallThatNobodyFeelsIsNoLoss(t *testing.T) {
	for stallMs, verdict := range map[int64]document.Verdict{200: document.Pass, 300: document.Regress} {
		quick := answer{ttftMs: 20, tpotMs: 20, tokens: 16}
		d := model{
			schedule: schedule(t, 1, 2, "gates: [{metric: ttft, max_regression: 3%}]", "requests: 20"),
			fill:     byArm(quick.write, quick.with(inCase("case-1", stallingAfter(3, stallMs)))),
		}.analyze(t)
		Equal(t, fmt.Sprint("a pause of ", stallMs, " ms"), d.Verdict, verdict)
	}
}

func TestAPlanWithoutGatesReportsWhatTheGuardsFind(t *testing.T) {
	d := model{schedule: schedule(t, 1, 2, "", "requests: 10"), fill: streams(looping)}.analyze(t)
	Equal(t, "verdict", d.Verdict, document.None)
	Equal(t, "recommended", d.RecommendCandidate, false)
	Says(t, d.Warnings, "100% of the answers of b")
	Equal(t, "what marks its speed", d.Lanes["l0"].Effects[0].Doubt.Code, finding.GuardWorse)
}

func TestAGuardSeesACycleOfBadLaunches(t *testing.T) {
	for name, c := range map[string]struct {
		isBad       func(place) bool
		recommended bool
	}{
		"every second of the candidate": {isBad: func(at place) bool { return at.arm == 1 && at.position < 2 }},
		"every second of both":          {func(at place) bool { return at.position < 2 }, true},
		"one of the candidate": {
			func(at place) bool { return at.arm == 1 && at.position < 2 && at.block.Number == 1 }, true,
		},
	} {
		s := schedule(t, 1, 2, "blocks: 2\ngates: [{max_regression: 3%}]", "requests: 10, primary_metric: tpot")
		d := model{schedule: s, fill: func(at place, row *pb.Row) {
			given := answer{ttftMs: 50, tpotMs: 20 / float64(1+at.arm), tokens: 16}
			if c.isBad(at) {
				given.ttftMs *= 2
			}
			given.write(row)
		}}.analyze(t)
		Equal(t, fmt.Sprint(name, ": recommended, with ", d.Findings), d.RecommendCandidate, c.recommended)
	}
}
