package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// streams gives the baseline the usual answer, and the candidate one that is twice as fast and then changed.
func streams(change func(*pb.Row)) filler {
	return func(at place, row *pb.Row) {
		if at.arm == 0 {
			usual.write(row)
			return
		}
		usual.times(0.5).write(row)
		change(row)
	}
}

func fixingLength(fill filler) filler {
	return func(at place, row *pb.Row) {
		fill(at, row)
		row.AskedCompletionTokens = uint32(usual.tokens)
	}
}

func empty(row *pb.Row) {
	row.FirstOutputUs, row.FirstVisibleUs, row.FirstTextUs = nil, nil, nil
	row.GapsUs, row.ChunkBytes = nil, nil
}

func blank(row *pb.Row) {
	row.FirstTextUs = nil
	clear(row.ChunkBytes)
}

// holdingBack decodes at 30 ms a token, and sends the first tokens together.
func holdingBack(tokens int) func(*pb.Row) {
	return func(row *pb.Row) {
		answer{ttftMs: 200 + 30*float64(tokens-1), tpotMs: 30, tokens: usual.tokens}.write(row)
		clear(row.GapsUs[:tokens-1])
		row.EndUs -= 30_000 * int64(tokens-1)
		row.FinishUs = new(row.EndUs)
	}
}

func leadingWithASpace(row *pb.Row) {
	row.ChunkBytes[0] = 0
	row.GapsUs[0] += 300_000
	row.FirstTextUs = new(*row.FirstOutputUs + int64(row.GapsUs[0]))
	row.EndUs += 300_000
	row.FinishUs = new(row.EndUs)
}

func answeredBy(model string) func(*pb.Row) {
	return func(row *pb.Row) { row.OtherModel = &pb.OtherModel{Asked: "big", Answered: model} }
}

func TestConfoundersOfAFigure(t *testing.T) {
	short := answer{ttftMs: 200, tpotMs: 30, tokens: 4}
	claimingAll := func(row *pb.Row) {
		short.write(row)
		row.CompletionTokens = new(uint32(usual.tokens))
	}
	for name, c := range map[string]struct {
		gate, lane string
		fill       filler
		code       finding.Code
		effect     finding.Effect
	}{
		"no content, and a count": {"metric: e2e", "", streams(empty), finding.BlankAnswers, finding.NoPass},
		"no content under an slo": {
			"metric: attainment", "slo: {e2e: 1s}", streams(empty), finding.BlankAnswers, finding.NoPass,
		},
		"white space in one case": {
			"metric: e2e", "", streams(inCase("case-2", blank)), finding.BlankAnswers, finding.NoPass,
		},
		"a space before the text": {
			"metric: ttft", "", streams(leadingWithASpace), finding.BlankAnswers, finding.NoPass,
		},
		"all in one write": {
			"metric: tpot", "", streams(holdingBack(16)), finding.NotMeasured, finding.NoPass,
		},
		"all in one write, on itl": {
			"metric: itl", "", streams(holdingBack(16)), finding.GuardWorse, finding.NoPass,
		},
		"half in the first write": {
			"metric: tpot", "", streams(holdingBack(8)), finding.CoarseChunks, finding.NoPass,
		},
		"half, under an slo": {
			"metric: attainment", "slo: {tpot: 25ms}", streams(holdingBack(8)), finding.CoarseChunks, finding.NoPass,
		},
		"half, against an absolute limit": {
			"metric: tpot, max: 25ms", "", streams(holdingBack(8)), finding.CoarseChunks, finding.NoPass,
		},
		"a quarter of the prompt": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.PromptTokens = new(uint32(250)) }),
			finding.LessInput, finding.NoPass,
		},
		"most of the prompt, and faster than that explains": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.PromptTokens = new(uint32(700)) }),
			finding.LessInput, finding.NoPass,
		},
		"one token less of the prompt": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.PromptTokens = new(uint32(999)) }),
			finding.LessInput, finding.Note,
		},
		"twice the prompt": {
			"metric: tpot", "", streams(func(row *pb.Row) { row.PromptTokens = new(uint32(2000)) }),
			finding.MiscountedOutput, finding.NoPass,
		},
		"a cold lane that was cached": {
			"metric: tpot", "", streams(func(row *pb.Row) { row.CachedTokens = new(uint32(990)) }),
			finding.CacheHit, finding.NoPass,
		},
		"a cached template": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.CachedTokens = new(uint32(40)) }), finding.CacheHit, "",
		},
		"a fallback":        {"metric: e2e", "", streams(answeredBy("small")), finding.OtherModel, finding.NoPass},
		"a smaller sibling": {"metric: e2e", "", streams(answeredBy("big-mini")), finding.OtherModel, finding.NoPass},
		"a dated name": {
			"metric: e2e", "", streams(answeredBy("org/Big-2026-08")), finding.OtherModel, finding.Note,
		},
		"an alias in both arms": {
			"metric: e2e", "", func(at place, row *pb.Row) {
				streams(func(*pb.Row) {})(at, row)
				answeredBy("weights.gguf")(row)
			},
			finding.OtherModel, finding.Note,
		},
		"sends that are late": {
			"metric: e2e", "", streams(func(row *pb.Row) { row.LatenessUs = new(int64(50_000)) }),
			finding.ClientLimited, finding.NoPass,
		},
		"no count of the prompt": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.PromptTokens = nil }),
			finding.LessInput, finding.NoPass,
		},
		"a count of cached tokens alone": {
			"metric: ttft", "", streams(func(row *pb.Row) {
				row.PromptTokens = nil
				row.CachedTokens = new(uint32(1))
			}),
			finding.LessInput, finding.NoPass,
		},
		"a prompt counted as zero": {
			"metric: ttft", "", streams(func(row *pb.Row) { row.PromptTokens = new(uint32(0)) }),
			finding.LessInput, finding.NoPass,
		},
		"more tokens than allowed": {
			"metric: output_tps", "", streams(func(row *pb.Row) { row.CompletionTokens = new(uint32(64)) }),
			finding.MiscountedOutput, finding.NoPass,
		},
		"a short answer counted as whole": {
			"metric: e2e", "", streams(claimingAll), finding.MiscountedOutput, finding.NoPass,
		},
		"short of a fixed length": {
			"metric: tpot", "", fixingLength(streams(answer{ttftMs: 100, tpotMs: 10, tokens: 4}.write)),
			finding.OutputLength, finding.NoPass,
		},
		"a wait to connect": {
			"metric: e2e", "", streams(func(row *pb.Row) { row.ConnectUs = 1e6 }), finding.SlowConnect, finding.NoPass,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(c.gate, "max:") {
				c.gate += ", max_regression: 10%"
			}
			s := schedule(t, 1, 2, "gates: [{"+c.gate+"}]", "requests: 10, "+c.lane)
			d := model{schedule: s, fill: c.fill}.analyze(t)
			Equal(t, fmt.Sprint("the effect of ", c.code, " among ", d.Findings), effectsByCode(d)[c.code], c.effect)
			Equal(t, "passes", d.Verdict == document.Pass, c.effect != finding.NoPass)
			Equal(t, "recommended", d.RecommendCandidate, !c.effect.AtLeast(finding.NoRecommendation))
		})
	}
}

func TestAnIntervalIsAsMeasuredAndTheBiasStandsBesideIt(t *testing.T) {
	s := schedule(t, 1, 2, "gates: [{metric: tpot, max_regression: 3%}]", "requests: 10")
	judged := model{schedule: s, fill: streams(holdingBack(8))}.analyze(t).Gates[0]
	Near(t, "the measured change", judged.Estimate, -20, 0.1)
	Near(t, "the bound", judged.High, -20, 0.1)
	Equal(t, "verdict", judged.Verdict, document.Inconclusive)
	Near(t, "explained", judged.Explained, 70, 0.1)
}

func TestARegressionStaysOneWhateverElseIsWrong(t *testing.T) {
	s := schedule(t, 1, 2, gate, "requests: 10")
	d := model{schedule: s, fill: streams(func(row *pb.Row) {
		usual.times(2).write(row)
		blank(row)
	})}.analyze(t)
	Equal(t, "verdict", d.Verdict, document.Regress)
}

func TestHonestDifferencesAreNoConfounders(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*pb.Row)
		model  string
	}{
		"cached tokens counted apart": {change: func(row *pb.Row) {
			row.PromptTokens = new(uint32(100))
			row.CachedTokens = new(uint32(900))
		}},
		"a natural end": {change: answer{ttftMs: 100, tpotMs: 10, tokens: 8}.write},
		"another tokenizer": {model: "other", change: func(row *pb.Row) {
			row.PromptTokens = new(uint32(600))
			row.ChunkBytes = slices.Repeat([]uint32{2}, usual.tokens)
		}},
	} {
		m := model{fill: streams(c.change)}
		m.schedule = schedule(t, 1, 2, "gates: [{max_regression: 3%}]",
			"requests: 10, primary_metric: tpot, cache: as_is")
		m.around = func(at place) []*pb.Record {
			served := []string{"first", cmp.Or(c.model, "first")}[at.arm]
			return []*pb.Record{{Body: &pb.Record_Ready{Ready: &pb.Ready{Model: served}}}}
		}
		d := m.analyze(t)
		Equal(t, fmt.Sprint(name, " is recommended despite ", d.Findings), d.RecommendCandidate, true)
		_, modelsNamed := effectsByCode(d)[finding.DifferentModels]
		Equal(t, name+": the models are named", modelsNamed, c.model != "")
	}
}

func TestAFigureThatWasNeverFound(t *testing.T) {
	const levels = "requests: 2, rate: [1, 2, 4], slo: {e2e: 2s}"
	const capacityGate = "{metric: capacity, max_regression: 3%}"
	// meeting makes each arm meet the slo in so many of the lanes.
	meeting := func(lanes ...int) filler {
		return func(at place, row *pb.Row) {
			if at.lane >= lanes[at.arm] {
				fail(row, pb.Cause_CAUSE_REJECTED)
			}
		}
	}
	for name, c := range map[string]struct {
		gate    string
		fill    filler
		verdict document.Verdict
		says    string
	}{
		"no goodput in either": {
			"{metric: goodput, max_regression: 3%}", meeting(0, 0), document.Inconclusive, "zero for both",
		},
		"no attainment in either": {
			"{metric: attainment, max_regression: 50%}", meeting(0, 0), document.Inconclusive, "zero for both",
		},
		"both meet every level": {
			capacityGate, meeting(3, 3), document.Inconclusive, "add rates above 4, such as 8 and 16",
		},
		"neither meets any": {
			capacityGate, meeting(0, 0), document.Inconclusive, "add rates below 1, such as 0.5 and 0.25",
		},
		"only the baseline tops": {capacityGate, meeting(3, 2), document.Regress, ""},
		"that, within a wide limit": {
			"{metric: capacity, max_regression: 60%}", meeting(3, 2), document.Inconclusive, "add rates above",
		},
		"only the candidate tops": {capacityGate, meeting(2, 3), document.Pass, ""},
		"both are found":          {capacityGate, meeting(2, 2), document.Pass, ""},
		"a minimum among levels":  {"{metric: capacity, min: 4}", meeting(3, 3), document.Pass, ""},
		"a minimum past them": {
			"{metric: capacity, min: 9}", meeting(3, 3), document.Inconclusive, "add rates above 4",
		},
	} {
		d := model{schedule: schedule(t, 1, 2, "gates: ["+c.gate+"]", levels), fill: c.fill}.analyze(t)
		Equal(t, name, d.Verdict, c.verdict)
		Says(t, d.Reasons, c.says)
	}
}
