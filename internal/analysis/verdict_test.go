package analysis

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const gate = "gates: [{max_regression: 3%}]"

// inB gives every row a count and a passed check, and changes the first candidate's.
func inB(change func(*pb.Row)) filler {
	return func(at place, row *pb.Row) {
		row.CompletionTokens = new(uint32(100))
		row.Passed = new(true)
		if at.arm == 1 {
			change(row)
		}
	}
}

func times(factor float64) func(*pb.Row) { return func(row *pb.Row) { scale(row, factor) } }

func inCase(id string, change func(*pb.Row)) func(*pb.Row) {
	return func(row *pb.Row) {
		if row.CaseId == id {
			change(row)
		}
	}
}

func failing(cause pb.Cause) func(*pb.Row) { return func(row *pb.Row) { fail(row, cause) } }

func TestVerdicts(t *testing.T) {
	slowTail := inCase("case-9", times(2))
	oneFails := inCase("case-3", failing(pb.Cause_CAUSE_SERVER_ERROR))
	otherOutput := func(row *pb.Row) { row.OutputSha256 = []byte("x") }
	for name, c := range map[string]struct {
		plan, lane  string
		change      func(*pb.Row)
		verdict     document.Verdict
		recommended bool
		says        string
	}{
		"no variance and no effect": {plan: gate, change: times(1), verdict: document.Pass},
		"exactly on the threshold":  {plan: gate, change: times(1.03), verdict: document.Pass},
		"just past it": {
			plan: gate, change: times(1.031), verdict: document.Regress, says: "beyond the limit",
		},
		"faster": {plan: gate, change: times(0.9), verdict: document.Pass, recommended: true},
		"faster, but diagnostic": {
			plan: gate + "\ndiagnostic_only: true", change: times(0.9), verdict: document.Pass,
		},
		"no gates":                  {change: times(2), verdict: document.None},
		"no gates, and faster":      {change: times(0.5), verdict: document.None, recommended: true},
		"a time of zero":            {plan: gate, change: times(0), verdict: document.Pass, recommended: true},
		"the mean sees a slow case": {plan: gate, change: slowTail, verdict: document.Regress},
		"the median does not": {
			plan: "gates: [{stat: median, max_regression: 3%}]", change: slowTail, verdict: document.Pass,
		},
		"a percentile of too few": {
			plan: "gates: [{stat: p99, max_regression: 3%}]", change: slowTail,
			verdict: document.Regress, says: "too few samples for p99",
		},
		"an absolute maximum": {plan: "gates: [{max: 1500ms}]", change: times(2), verdict: document.Regress},
		"an absolute minimum": {
			plan: "gates: [{metric: output_tps, min: 40}]", change: times(1.2), verdict: document.Pass,
		},
		"a gated null": {
			plan: "gates: [{metric: ttft, max_regression: 3%}]", change: times(1),
			verdict: document.Inconclusive, says: "TTFT of b could not be measured: it is missing",
		},
		"a share of few requests": {
			plan: "gates: [{metric: pass_rate, max_regression: 1%}]", change: times(1),
			verdict: document.Inconclusive, says: "includes the limit",
		},
		"saying less, more slowly": {
			plan: gate, verdict: document.Inconclusive, says: "latency would be 100.0% worse than measured",
			change: func(row *pb.Row) {
				scale(row, 0.6)
				row.CompletionTokens = new(uint32(50))
			},
		},
		"saying less, faster": {
			plan: gate, verdict: document.Pass, recommended: true, says: "b gave shorter answers",
			change: func(row *pb.Row) {
				scale(row, 0.62)
				row.CompletionTokens = new(uint32(84))
			},
		},
		"a failed row": {plan: gate, change: oneFails, verdict: document.Invalid, says: "it broke"},
		"a failure that is tolerated, and only the candidate's": {
			plan: gate, lane: "max_failures: 10%", change: oneFails,
			verdict: document.Inconclusive, says: "b lost 8 of 80 requests",
		},
		"that, and accepted": {
			plan: gate + "\naccept: [lost_requests]", lane: "max_failures: 10%", change: oneFails,
			verdict: document.Pass, says: "the plan accepts lost_requests",
		},
		"the share is for each arm": {
			plan: gate, lane: "max_failures: 5%", change: oneFails, verdict: document.Invalid, says: "of 80 measured",
		},
		"a timeout under an slo": {
			plan: gate, lane: "slo: {e2e: 2s}", change: inCase("case-3", failing(pb.Cause_CAUSE_TIMEOUT)),
			verdict: document.Inconclusive, says: "timed out or were rejected",
		},
		"a missing row": {
			plan: gate, change: inCase("case-3", func(row *pb.Row) { row.Phase = "" }),
			verdict: document.Invalid, says: "8 of 80 measured requests are missing",
		},
		"a row stored twice": {
			plan: gate, change: func(row *pb.Row) { row.CaseId = "case-0" },
			verdict: document.Invalid, says: "more than one row",
		},
		"other output": {
			plan: gate, lane: "equal: output", change: otherOutput, verdict: document.Invalid, says: "output differs",
		},
		"other output, unasked": {
			plan: gate, change: otherOutput, verdict: document.Pass, says: "differ from the baseline's in 80 of 80",
		},
		"other work": {
			plan: gate, lane: "equal: work", change: func(row *pb.Row) { row.PromptTokens = new(uint32(9)) },
			verdict: document.Invalid, says: "work differs",
		},
		"a gate that only warns": {
			plan: "gates: [{max_regression: 50%}, {max_regression: 3%, severity: warn}]", change: times(1.2),
			verdict: document.Pass, says: "latency of b is beyond the limit of a gate that only warns",
		},
		"a label that no agent has": {
			plan: "gates: [{max_regression: 3%, by: rack}]", change: times(1),
			verdict: document.Inconclusive, says: `no host has the label "rack"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := model{schedule: schedule(t, 1, 2, c.plan, "requests: 10, "+c.lane), fill: inB(c.change)}.analyze(t)
			Equal(t, "verdict", d.Verdict, c.verdict)
			Equal(t, "recommended", d.RecommendCandidate, c.recommended)
			Equal(t, "B", d.Candidates["B"], document.Candidate{Verdict: c.verdict, Recommended: c.recommended})
			Says(t, append(d.Reasons, d.Warnings...), c.says)
			if d.Verdict == document.Pass {
				Near(t, "missable share", d.MissableShare, 1-math.Pow(0.05, 1.0/8), 1e-12)
			}
		})
	}
}

func TestOneLaunchGivesNoInterval(t *testing.T) {
	s := schedule(t, 1, 1, "blocks: 1\ngates: [{max: 1h}]", "requests: 3")
	d := model{schedule: s, fill: inB(nil)}.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Says(t, d.Reasons, "at least two launches")
}

func TestErrorIsSharedAmongInterimAnalysesGatesAndCandidates(t *testing.T) {
	const plan = "blocks: {min: 2, max: 5}\ngates: [{max_regression: 3%}, {max_regression: 1%, severity: warn}]"
	s := schedule(t, 1, 3, plan, "requests: 2", "requests: 2")
	first := model{schedule: s, fill: noisy(1, 0, 0.1, 0)}.analyze(t).Gates[0]
	Near(t, "the bound that passes", first.HighLevel, 1-0.01/2, 1e-12)
	Near(t, "the bound that regresses", first.LowLevel, 1-0.01/4, 1e-12)
}

func TestAnUnfinishedExperimentHasNoVerdict(t *testing.T) {
	m := model{schedule: schedule(t, 1, 2, gate, "requests: 2"), fill: inB(times(0.5))}
	snapshot := m.snapshot()
	snapshot.Experiment.State = experiment.Cancelled
	snapshot.Attempts[3].State = experiment.AttemptCancelled
	d := m.analyzeSnapshot(t, snapshot)
	Equal(t, "verdict", d.Verdict, document.Inconclusive)
	Equal(t, "blocks", d.Blocks.Analyzed, 3)
	Equal(t, "the candidate", d.Candidates["B"], document.Candidate{Verdict: document.Inconclusive})
	Says(t, d.Reasons[0], "the experiment is cancelled, with 3 of 4 blocks complete")
}

func TestEachCandidateIsJudgedApart(t *testing.T) {
	for verdict, spoil := range map[document.Verdict]func(*pb.Row){
		document.Regress: times(1.5),
		document.Invalid: inCase("case-1", failing(pb.Cause_CAUSE_SERVER_ERROR)),
	} {
		d := model{schedule: schedule(t, 1, 3, gate, "requests: 4"), fill: func(at place, row *pb.Row) {
			inB(times(0.5))(at, row)
			if at.arm == 2 {
				spoil(row)
			}
		}}.analyze(t)
		Equal(t, "the experiment", d.Verdict, verdict)
		Equal(t, "the good one", d.Candidates["B"], document.Candidate{Verdict: document.Pass, Recommended: true})
		Equal(t, "the bad one", d.Candidates["C"], document.Candidate{Verdict: verdict})
		Equal(t, "recommended overall", fmt.Sprint(d.RecommendCandidate, d.Recommended), "false []")
	}
}

func TestABadCandidateDoesNotStopAnUndecidedOne(t *testing.T) {
	base := noisy(1, 0, 0.02, 0)
	s := schedule(t, 1, 3, gate+"\nblocks: {min: 2, max: 40}", "requests: 2")
	d := model{schedule: s, fill: func(at place, row *pb.Row) {
		base(at, row)
		if at.arm == 2 {
			scale(row, 3)
		}
	}}.stoppingEarly(t)
	Equal(t, "the equal one", d.Candidates["B"].Verdict, document.Pass)
	AtLeast(t, "blocks", d.Blocks.Analyzed, 3)
}

func TestADroppedCandidateLeavesTheOthersTheirVerdict(t *testing.T) {
	m := model{schedule: schedule(t, 1, 3, gate+"\non_arm_failure: drop", "requests: 4"), fill: inB(times(0.5))}
	m.around = func(at place) []*pb.Record {
		if at.arm != 2 {
			return nil
		}
		crash := &pb.Failure{Message: "it crashed", Arm: new(uint32(2)), DroppedArm: new(uint32(2))}
		return []*pb.Record{{Body: &pb.Record_Failure{Failure: crash}}}
	}
	snapshot := m.snapshot()
	snapshot.Attempts[0].DroppedArms = []uint32{2}
	d := m.analyzeSnapshot(t, snapshot)
	Equal(t, "the experiment", d.Verdict, document.Invalid)
	Equal(t, "the survivor", d.Candidates["B"], document.Candidate{Verdict: document.Pass, Recommended: true})
	Equal(t, "the dropped one", d.Candidates["C"].Verdict, document.Invalid)
	Says(t, d.Reasons, "-c: it crashed")
}

func TestAFailedTeardownPreventsEveryPass(t *testing.T) {
	stop := &pb.Stop{Notices: []*pb.Notice{finding.TeardownFailed.Notice("the teardown exited 1")}}
	m := model{schedule: schedule(t, 1, 3, gate, "requests: 2"), fill: inB(times(0.5))}
	m.around = func(at place) []*pb.Record {
		if at.arm != 2 {
			return nil
		}
		return []*pb.Record{{Body: &pb.Record_Stop{Stop: stop}}}
	}
	d := m.analyze(t)
	Equal(t, "another arm", d.Candidates["B"], document.Candidate{Verdict: document.Inconclusive})
	Says(t, d.Reasons, "the teardown exited 1")
}

func TestNoIntervalGoesBelowAllOfTheFigure(t *testing.T) {
	s := schedule(t, 1, 2, "gates: [{metric: goodput, max_regression: 3%}]", "requests: 8, slo: {e2e: 500ms}")
	d := model{schedule: s, fill: func(at place, row *pb.Row) {
		if at.block.Number == uint32(1+at.arm) && at.index <= 3*at.arm {
			scale(row, 0.1)
		}
	}}.analyze(t)
	Equal(t, "the lower bound", d.Gates[0].Low, -100)
}

func TestTheManualListsEveryFinding(t *testing.T) {
	manual, err := os.ReadFile("../../docs/findings.md")
	Must(t, err)
	for _, kind := range finding.Kinds() {
		if !strings.Contains(string(manual), fmt.Sprintf("| `%s` |", kind.Code)) ||
			!strings.Contains(string(manual), kind.Remedy) {
			t.Errorf("the manual lacks %s, or its remedy: %s", kind.Code, kind.Remedy)
		}
	}
}
