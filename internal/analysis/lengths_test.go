package analysis

import (
	"fmt"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// byArm gives each arm its answer.
func byArm(arms ...func(*pb.Row)) filler {
	return func(at place, row *pb.Row) { arms[at.arm](row) }
}

func (a answer) with(changes ...func(*pb.Row)) func(*pb.Row) {
	return func(row *pb.Row) {
		a.write(row)
		for _, change := range changes {
			change(row)
		}
	}
}

func endingFor(reason string) func(*pb.Row) { return func(row *pb.Row) { row.FinishReason = reason } }

func noUsage(row *pb.Row) {
	row.PromptTokens = nil
	row.CompletionTokens = nil
}

// reasoningThenASpace keeps all the output but the last chunk, which was the answer.
func reasoningThenASpace(row *pb.Row) {
	row.FirstVisibleUs = new(row.EndUs)
	row.FirstTextUs = nil
	row.ChunkBytes[len(row.ChunkBytes)-1] = 0
}

func reasoningThenText(row *pb.Row) {
	row.FirstVisibleUs = new(row.EndUs)
	row.FirstTextUs = new(row.EndUs)
}

// silentToTheCount waits, at 10 ms a token, for all that a quarter of the usual answer lacks.
func silentToTheCount(row *pb.Row) {
	row.CompletionTokens = new(uint32(usual.tokens))
	row.EndUs += 120_000
	row.FinishUs = new(row.EndUs)
}

func TestLessOutputBehindAGain(t *testing.T) {
	fast := usual.times(0.5)
	short := answer{ttftMs: 100, tpotMs: 10, tokens: 4}
	shortAndSlow := answer{ttftMs: 100, tpotMs: 60, tokens: 4}
	length := endingFor("length")
	for name, c := range map[string]struct {
		fill filler
		// code is what withholds the recommendation, if anything does.
		code finding.Code
	}{
		"no usage in either":      {fill: byArm(usual.with(noUsage, length), fast.with(noUsage, length))},
		"no usage, a natural end": {fill: byArm(usual.with(noUsage), short.with(noUsage))},
		"no usage, and a slower pace behind a natural end": {
			byArm(usual.with(noUsage), shortAndSlow.with(noUsage)), finding.OutputLength,
		},
		"no usage, and an early stop for length": {
			byArm(usual.with(noUsage, length), short.with(noUsage, length)), finding.MiscountedOutput,
		},
		"no usage, and short of a fixed length": {
			fixingLength(byArm(usual.with(noUsage, length), short.with(noUsage))), finding.OutputLength,
		},
		"a filter cuts it off":    {byArm(usual.write, short.with(endingFor("content_filter"))), finding.OutputLength},
		"an answer after thought": {fill: byArm(usual.with(reasoningThenText), fast.with(reasoningThenText))},
		"a space after thought": {
			byArm(usual.with(reasoningThenText), fast.with(reasoningThenASpace)), finding.BlankAnswers,
		},
		"silent tokens up to the limit, in both": {
			fill: byArm(answer{200, 15, 8}.with(silentToTheCount, length), short.with(silentToTheCount, length)),
		},
		"silent tokens where the baseline has text": {
			byArm(usual.with(length), short.with(silentToTheCount, length)), finding.MiscountedOutput,
		},
		"an end that is not known to be natural": {
			byArm(usual.write, short.with(endingFor("timeout"))), finding.OutputLength,
		},
		"another name for a natural end": {fill: byArm(usual.write, short.with(endingFor("eos_token")))},
		"silent tokens with a natural end": {
			byArm(usual.write, short.with(silentToTheCount)), finding.MiscountedOutput,
		},
	} {
		s := schedule(t, 1, 2, "gates: [{max_regression: 3%}]", "requests: 10, primary_metric: ttft")
		d := model{schedule: s, fill: c.fill}.analyze(t)
		Equal(t, fmt.Sprint(name, ": recommended, with ", d.Findings), d.RecommendCandidate, c.code == "")
		if c.code != "" {
			effect := effectsByCode(d)[c.code]
			withholds := effect == finding.NoRecommendation || effect == finding.NoPass
			Equal(t, fmt.Sprint(name, ": withheld by ", c.code, " among ", d.Findings), withholds, true)
		}
	}
}

func TestShorterAnswersDoNotEarnAttainment(t *testing.T) {
	for shorter, recommended := range map[answer]bool{{200, 14, 4}: false, {200, 14, 1}: false, {200, 10, 4}: true} {
		s := schedule(t, 1, 2, "", "requests: 10, slo: {e2e: 400ms}, primary_metric: attainment")
		fill := byArm(usual.write, shorter.write)
		d := model{schedule: s, fill: fill}.analyze(t)
		Equal(t, fmt.Sprint(shorter, " is recommended, with ", d.Findings), d.RecommendCandidate, recommended)
	}
}

func TestTheIntervalOfAShareStaysOnItsScale(t *testing.T) {
	gates := "gates: [{metric: attainment, max_regression: 1%}, {metric: attainment, min: 50%}]"
	s := schedule(t, 1, 2, gates, "requests: 2, slo: {e2e: 400ms}")
	d := model{schedule: s, fill: byArm(usual.write, usual.times(0.5).write)}.analyze(t)
	Near(t, "the most that is gained, in points", d.Gates[0].High, 100, 0)
	Near(t, "the most that is attained", d.Gates[1].High, 1, 0)
}

func TestAConversationIsTakenInWhole(t *testing.T) {
	const turns, question = 3, 20
	for name, c := range map[string]struct {
		answerTokens, contextTokens int
		recommended                 bool
	}{
		"other words":           {answerTokens: 16, contextTokens: 1000, recommended: true},
		"shorter answers":       {answerTokens: 4, contextTokens: 1000, recommended: true},
		"a history that is cut": {answerTokens: 16, contextTokens: 30},
	} {
		fill := func(at place, row *pb.Row) {
			given := usual
			context := 1000
			if at.arm == 1 {
				given = answer{ttftMs: 100, tpotMs: 20, tokens: c.answerTokens}
				context = c.contextTokens
			}
			given.write(row)
			earlier := at.index % turns
			row.AnswerCharacters = uint32(4 * given.tokens)
			row.PromptTokens = new(uint32(min(context, question+earlier*(question+given.tokens))))
			row.RequestSha256 = []byte{byte(at.arm * earlier)}
		}
		s := schedule(t, 1, 2, "gates: [{max_regression: 3%}]", "requests: 12, primary_metric: ttft")
		conversations := model{schedule: s, fill: fill, turns: turns}
		d := conversations.analyze(t)
		Equal(t, fmt.Sprint(name, ": recommended, with ", d.Findings), d.RecommendCandidate, c.recommended)
		_, lessInput := effectsByCode(d)[finding.LessInput]
		Equal(t, name+": less input", lessInput, !c.recommended)
	}
}

func TestChunksThatCameTogether(t *testing.T) {
	for name, c := range map[string]struct {
		tpotMs  float64
		bunched []int
		verdict document.Verdict
	}{
		"a few brief answers": {2, []int{1, 12}, document.Pass},
		"many brief answers":  {2, []int{1, 3, 5, 7, 9, 11}, document.Pass},
		"most brief answers": {
			1, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, document.Inconclusive,
		},
		"a few long answers, for which a user waits": {40, []int{1, 12}, document.Regress},
	} {
		fill := func(at place, row *pb.Row) {
			answer{ttftMs: 20, tpotMs: c.tpotMs, tokens: 16}.times(1 / float64(1+at.arm)).write(row)
			if at.arm == 1 && slices.Contains(c.bunched, at.index) {
				clear(row.GapsUs)
				row.FirstOutputUs = new(row.EndUs)
			}
		}
		s := schedule(t, 1, 2, "gates: [{max_regression: 3%}]", "requests: 20, primary_metric: tpot")
		d := model{schedule: s, fill: fill}.analyze(t)
		Equal(t, name, d.Verdict, c.verdict)
		Equal(t, fmt.Sprint(name, ": recommended, with ", d.Findings), d.RecommendCandidate, c.verdict == document.Pass)
	}
}
