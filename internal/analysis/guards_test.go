package analysis

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestWhenAGuardIsWorse(t *testing.T) {
	for name, c := range map[string]struct {
		evidence guardEvidence
		worse    bool
	}{
		"surely past 5%": {guardEvidence{shared: stats.Range{Low: 6}}, true},
		"surely worse, by little": {
			guardEvidence{shared: stats.Range{Low: 4}, plain: stats.Range{Low: 4.5, High: 5}}, false,
		},
		"likely past 25%": {guardEvidence{plain: stats.Range{Low: 26}}, true},
		"in every pair, and maybe past 25%": {
			guardEvidence{plain: stats.Range{Low: 3, High: 40}, leastInAPair: 10}, true,
		},
		"only noisy": {guardEvidence{plain: stats.Range{Low: -20, High: 40}, leastInAPair: -5}, false},
	} {
		c.evidence.slight = slightPercent
		c.evidence.gross = grossPercent
		Equal(t, name, c.evidence.isWorse(), c.worse)
	}
}

func TestGuardsHoldInEveryLane(t *testing.T) {
	const gated = "gates:\n  - {lane: l0, max_regression: 3%}\n"
	slowDecode := answer{ttftMs: 10, tpotMs: 30, tokens: 16}.write
	for name, c := range map[string]struct {
		plan, lane string
		change     func(*pb.Row)
		code       finding.Code
		says       string
	}{
		"slower decoding": {
			plan: gated, change: slowDecode, code: finding.GuardWorse, says: "tpot of b is 50.0% worse",
		},
		"that, allowed by a gate": {
			plan: gated + "  - {lane: l1, metric: tpot, max_regression: 60%}", change: slowDecode,
		},
		"that, within an absolute limit": {plan: gated + "  - {lane: l1, metric: tpot, max: 40ms}", change: slowDecode},
		"that, accepted": {
			plan: gated + "accept: [{code: guard_worse, lane: l1, metric: tpot}]", change: slowDecode,
			says: "the plan accepts guard_worse",
		},
		"that, accepted for another lane": {
			plan: gated + "accept: [{code: guard_worse, lane: l0}]", change: slowDecode, code: finding.GuardWorse,
		},
		"a little slower": {plan: gated, change: usual.times(1.04).write},
		"outside the slo": {
			plan: gated, lane: "slo: {ttft: 202ms}", change: answer{ttftMs: 204, tpotMs: 20, tokens: 16}.write,
			code: finding.GuardWorse, says: "attainment of b is 100.0 points worse",
		},
		"no usage": {
			plan: gated, change: func(row *pb.Row) { row.CompletionTokens = nil },
			code: finding.GuardNull, says: "tpot is null in b",
		},
		"tolerated failures": {
			plan: gated, lane: "max_failures: 50%", change: inCase("case-1", failing(pb.Cause_CAUSE_SERVER_ERROR)),
			code: finding.GuardWorse, says: "b lost 8 of 80",
		},
		"a slow start behind a space": {
			plan: gated, code: finding.GuardWorse, says: "ttft of b is",
			change: func(row *pb.Row) {
				answer{ttftMs: 10, tpotMs: 0.5, tokens: 16}.write(row)
				leadingWithASpace(row)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := schedule(t, 1, 2, c.plan, "requests: 10", "requests: 10, "+c.lane)
			d := model{schedule: s, fill: func(at place, row *pb.Row) {
				usual.write(row)
				if at.arm == 1 {
					[]func(*pb.Row){usual.times(0.5).write, c.change}[at.lane](row)
				}
			}}.analyze(t)
			Equal(t, "verdict", d.Verdict, document.Pass)
			Equal(t, fmt.Sprint("recommended despite ", d.Findings), d.RecommendCandidate, c.code == "")
			Says(t, d.Warnings, c.says)
			if c.code != "" {
				Equal(t, "effect", effectsByCode(d)[c.code], finding.NoRecommendation)
			}
		})
	}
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
				given.ttftMs *= 3
			}
			given.write(row)
		}}.analyze(t)
		Equal(t, fmt.Sprint(name, ": recommended, with ", d.Findings), d.RecommendCandidate, c.recommended)
	}
}
