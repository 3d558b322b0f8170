package analysis

import (
	"fmt"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// replier changes the right reply to one of the canary's questions. index counts those of its kind in the block.
type replier func(at place, kind canary.Kind, index int, row *pb.Row)

func withCanary(m model, reply replier) model {
	m.around = func(at place) []*pb.Record {
		asked := &pb.Canary{}
		counts := map[canary.Kind]int{}
		longest := canary.Longest{PromptTokens: 999, OutputTokens: 99}
		for _, q := range canary.Questions(1, int(at.block.Number), longest) {
			row := &pb.Row{CaseId: q.ID, Category: string(q.Kind), Ok: true, Passed: new(true)}
			if q.Kind == canary.Open {
				row.Passed = nil
				writeChoices(row, 0.9, 0.9)
			}
			reply(at, q.Kind, counts[q.Kind], row)
			counts[q.Kind]++
			asked.Rows = append(asked.Rows, row)
		}
		return []*pb.Record{{Body: &pb.Record_Canary{Canary: asked}}}
	}
	return m
}

// inArm changes one arm's first replies of a kind in each block, or with an arm of -1 those of both.
func inArm(arm int, of canary.Kind, count int, change func(*pb.Row)) replier {
	return func(at place, kind canary.Kind, index int, row *pb.Row) {
		if (at.arm == arm || arm < 0) && kind == of && index < count {
			change(row)
		}
	}
}

func wrong(row *pb.Row)    { row.Passed = new(false) }
func unscored(row *pb.Row) { row.Passed = nil }

func refusing(row *pb.Row) {
	fail(row, pb.Cause_CAUSE_SERVER_ERROR)
	wrong(row)
}

func asSure(probability float64) func(*pb.Row) {
	return func(row *pb.Row) {
		row.Tokens = nil
		writeChoices(row, probability, probability)
	}
}

func TestTheCanary(t *testing.T) {
	const pass, regress, undecided = document.Pass, document.Regress, document.Inconclusive
	for name, c := range map[string]struct {
		plan        string
		reply       replier
		verdict     document.Verdict
		recommended bool
	}{
		"all right":            {"", inArm(1, canary.Fact, 0, wrong), pass, true},
		"no fact right":        {"", inArm(1, canary.Fact, 8, wrong), regress, false},
		"a quarter wrong":      {"", inArm(1, canary.Code, 2, wrong), undecided, false},
		"a cut prompt":         {"", inArm(1, canary.LongPrompt, 4, wrong), regress, false},
		"a refused prompt":     {"", inArm(1, canary.LongPrompt, 4, refusing), regress, false},
		"refused by both":      {"", inArm(-1, canary.LongPrompt, 4, refusing), pass, true},
		"cut off in thought":   {"", inArm(1, canary.Fact, 8, unscored), pass, true},
		"a baseline that errs": {"", inArm(0, canary.Fact, 8, wrong), pass, true},
		"one slip": {"", func(at place, kind canary.Kind, index int, row *pb.Row) {
			inArm(1, canary.LongPrompt, int(at.block.Number%2), wrong)(at, kind, index, row)
		}, pass, true},
		"too hard for the baseline too": {"", func(at place, kind canary.Kind, index int, row *pb.Row) {
			inArm(-1, canary.Fact, 5+3*at.arm, wrong)(at, kind, index, row)
		}, pass, true},
		"accepted": {
			"accept: [{code: guard_worse, lane: canary/facts}]", inArm(1, canary.Fact, 8, wrong), pass, true,
		},
		"a kl of 0.0005": {"", inArm(1, canary.Open, 12, asSure(0.89)), pass, true},
		"a kl of 0.037":  {"", inArm(1, canary.Open, 12, asSure(0.8)), pass, false},
		"a kl of 0.12":   {"", inArm(1, canary.Open, 12, asSure(0.7)), regress, false},
		"no logprobs": {
			"", inArm(1, canary.Open, 12, func(row *pb.Row) { row.Tokens = []*pb.OutputToken{{}} }), pass, true,
		},
	} {
		d := withCanary(twiceAsFast(t, "blocks: 2\n"+gate+"\n"+c.plan), c.reply).analyze(t)
		Equal(t, fmt.Sprint(name, ", with ", d.Findings), d.Verdict, c.verdict)
		Equal(t, name+": recommended", d.RecommendCandidate, c.recommended)
	}
}

func TestAQuestionThatRecursCountsOnce(t *testing.T) {
	d := withCanary(twiceAsFast(t, "blocks: 12"), inArm(1, canary.Fact, 0, wrong)).analyze(t)
	prompts := map[string]int{}
	for _, g := range d.Guards {
		prompts[g.Lane] = g.Prompts
	}
	Equal(t, "facts, of which there are 64", prompts["canary/facts"], 64)
	Equal(t, "codes", prompts["canary/codes"], 96)
}

func TestChangedAnswersNeedACheckToVouchForThem(t *testing.T) {
	const greedy = "request: {temperature: 0}"
	saysNothing := func(_ place, _ canary.Kind, _ int, row *pb.Row) {
		row.Tokens = nil
		wrong(row)
	}
	for name, c := range map[string]struct {
		plan, lane  string
		reply       replier
		recommended bool
	}{
		"the canary":                 {"", greedy, inArm(1, canary.Fact, 0, wrong), true},
		"a canary that says nothing": {"", greedy, saysNothing, false},
		"no canary":                  {"canary: false", greedy, saysNothing, false},
		"expect":                     {"canary: false", greedy + ", expect: {contains: x}", saysNothing, true},
		"sampled answers":            {"canary: false", "", saysNothing, true},
		"a baseline that varies as much": {"", greedy, func(at place, kind canary.Kind, index int, row *pb.Row) {
			saysNothing(at, kind, index, row)
			row.OutputSha256 = []byte{byte(at.position + 1)}
		}, true},
	} {
		m := model{schedule: schedule(t, 1, 2, gate+"\n"+c.plan, "requests: 6, "+c.lane)}
		m.fill = func(at place, row *pb.Row) {
			streams(func(row *pb.Row) { row.OutputSha256 = []byte("other") })(at, row)
			row.RequestSha256 = []byte{byte(at.position / 2)}
			if m.schedule.Lanes[0].ExpectJson != "" {
				row.Passed = new(true)
			}
		}
		d := withCanary(m, c.reply).analyze(t)
		Equal(t, name+": verdict", d.Verdict, document.Pass)
		Equal(t, name+": recommended", d.RecommendCandidate, c.recommended)
		Equal(t, name+": withheld", effectsByCode(d)[finding.AnswersChanged] != finding.Note, !c.recommended)
	}
}
