package analysis

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
)

// An explanation is something other than speed that can make a candidate's figure look good. Each is a rule about one
// case; doubts.go finds which of them hold beyond chance, and how much of a figure they could account for.
type explanation struct {
	code finding.Code
	// did completes "the candidate …".
	did string
	// size is the logarithm of the factor by which the case's figures are flattered: negative where it is the
	// baseline's that are, and infinite where nothing can size it.
	size func(casePair) float64
	// flatters says which metrics it bears on. The empty set stands for every figure of speed.
	flatters metric.Parts
	// exact is set for what follows from counts, and so does not come and go with the noise of timing.
	exact bool
	// least is the mean size, as a share, under which it is ignored.
	least float64
	// harms is set where a user gets less, however fast it comes.
	harms bool
	// only, if set, is the one metric that it bears on.
	only *metric.Metric
	// natural is set for what a user may well want, so that it has no bearing on a limit of the candidate's own.
	natural bool
}

// casePair is one case that the baseline and the candidate both completed.
type casePair struct {
	a, b *rowFacts
	// run and row say where the candidate's metrics are.
	run *laneRun
	row int

	sameModel, sameRequest bool
	// lengthsFixed is unset where ignore_eos had to be left out, which makes every length natural.
	lengthsFixed bool
	// moreQuoted is by how many tokens the candidate's answers to the earlier turns were longer.
	moreQuoted float64
	laterTurn  bool
}

func (c casePair) swapped() casePair {
	c.a, c.b = c.b, c.a
	return c
}

// pairExplanations set the candidate against the baseline.
var pairExplanations = []explanation{
	{
		code: finding.BlankAnswers, did: "gave empty or blank answers where the baseline did not",
		size: net(blankAnswer), exact: true, harms: true,
	},
	{
		code: finding.BlankAnswers, did: "followed its reasoning with white space alone",
		size: net(blankAfterReasoning), flatters: metric.UntilFirstText, harms: true,
	},
	{
		code: finding.LessInput, did: "took in less of the conversation than it was sent",
		size: lessHistory, least: 0.05, harms: true,
	},
	{
		code: finding.LessInput, did: "took in fewer prompt tokens for the same request",
		size: lessInput, exact: true, harms: true,
	},
	{
		code: finding.LessInput, did: "left the prompt out of its usage, unlike the baseline",
		size: uncountedInput, exact: true, harms: true,
	},
	{
		code: finding.MiscountedOutput, did: "counted more prompt tokens for the same request",
		size: func(c casePair) float64 { return -lessInput(c) }, flatters: metric.PrefillPace, exact: true,
	},
	{
		code: finding.MiscountedOutput, did: "counted more tokens than max_tokens allows",
		size: net(pastMaxTokens), exact: true, harms: true,
	},
	{
		code: finding.OutputLength, did: "stopped short of the length that the baseline gave as asked",
		size: net(stoppedShort), exact: true, harms: true,
	},
	{
		code: finding.OutputLength, did: "gave shorter answers",
		size: savedByLength, flatters: metric.UntilEnd, only: metric.Attainment, least: 0.05, natural: true,
	},
	{
		code: finding.OutputLength, did: "gave shorter answers, with no count of their tokens",
		size: savedByUncountedLength, flatters: metric.UntilEnd, least: 0.05, natural: true,
	},
	{
		code: finding.MiscountedOutput, did: "counted more tokens than its text and chunks bear out",
		size: thinText(true, false), least: 0.05, harms: true,
	},
	{
		code: finding.MiscountedOutput, did: "sent far less text for each token than the same model in the baseline",
		size: thinText(true, true), least: 0.25, harms: true,
	},
	{
		code: finding.MiscountedOutput, did: "counted far more tokens than its text and chunks bear out",
		size: thinText(false, false), least: 0.40, harms: true,
	},
	{
		code: finding.HeldBackOutput, did: "held its output back and sent it at once",
		size: net(allAtOnce), flatters: metric.DecodePace, least: 0.01,
	},
	{
		code: finding.HeldBackOutput, did: "sent several tokens at once with its first output",
		size: burstAtStart, flatters: metric.DecodePace, least: 0.01,
	},
	{
		code: finding.HeldBackOutput, did: "began later and then caught up faster than it can decode",
		size: catchingUp, flatters: metric.DecodePace, least: 0.02,
	},
	{
		code: finding.HeldBackOutput, did: "wrote its chunks in bunches, or cut them smaller",
		size: shorterGapsByChunking, flatters: metric.ChunkGaps, least: 0.05,
	},
	{
		code: finding.HeldBackOutput, did: "began early, and then stalled or sent filler",
		size: net(fillerAtStart), flatters: metric.UntilFirstOutput | metric.UntilFirstText, least: 0.05,
	},
	{
		code: finding.BlankAnswers, did: "fell silent in answers that the baseline filled with text",
		size: net(fellSilent), flatters: metric.UntilLastOutput, exact: true, least: 0.25, harms: true,
	},
	{
		code: finding.BlankAnswers, did: "began with chunks that hold no text",
		size:     movedOut(func(f *rowFacts) float32 { return f.blankLead }, ttftOf),
		flatters: metric.UntilFirstOutput, least: 0.02,
	},
	{
		code: finding.BlankAnswers, did: "began its answer with white space",
		size:     movedOut(func(f *rowFacts) float32 { return f.blankTextLead }, visibleTTFTOf),
		flatters: metric.UntilFirstText, least: 0.02,
	},
	{
		code: finding.BlankAnswers, did: "ended with tokens that carry no text",
		size: movedOut(silentTail, (*rowFacts).e2e), flatters: metric.UntilLastOutput, least: 0.02,
	},
	{
		code: finding.SlowConnect, did: "took longer to accept a connection",
		size: movedOut(connectOf, ttftOf), flatters: metric.UntilFirstOutput | metric.UntilFirstText, least: 0.05,
	},
	{
		code: finding.SlowConnect, did: "took longer to accept a connection",
		size: movedOut(connectOf, (*rowFacts).e2e), flatters: metric.UntilEnd, least: 0.05,
	},
}

// ownExplanations need no baseline. They bear on absolute gates, where what both arms do alike does not cancel.
var ownExplanations = []explanation{
	{
		code: finding.BlankAnswers, did: "gave empty or blank answers",
		// An honest model ends at once now and then. See maxTalliedSize: this is about one answer in ten.
		size: func(c casePair) float64 { return unsizedIf(c.b.blank) }, exact: true, least: 1, harms: true,
	},
	{
		code: finding.MiscountedOutput, did: "counted more tokens than max_tokens allows",
		size: pastMaxTokens, exact: true, harms: true,
	},
	{
		code: finding.OutputLength, did: "stopped short of the length that was asked",
		size: shortOfFixedLength, exact: true, harms: true,
	},
	{
		code: finding.HeldBackOutput, did: "held its output back and sent it at once",
		size: func(c casePair) float64 { return unsizedIf(c.b.cameAtOnce()) }, flatters: metric.DecodePace, least: 1,
	},
	{
		code: finding.HeldBackOutput, did: "sent several tokens at once with its first output",
		size: func(c casePair) float64 { return hiddenByBurst(c.b, 1) }, flatters: metric.DecodePace, least: 0.05,
	},
	{
		code: finding.BlankAnswers, did: "began with chunks that hold no text",
		size:     func(c casePair) float64 { return relative(float64(c.b.blankLead), ttftOf(c.b)) },
		flatters: metric.UntilFirstOutput | metric.UntilFirstText, least: 0.05,
	},
}

// net sets what the candidate did against the same in the baseline.
func net(size func(casePair) float64) func(casePair) float64 {
	return func(c casePair) float64 { return size(c) - size(c.swapped()) }
}

func unsizedIf(holds bool) float64 {
	if holds {
		return math.Inf(1)
	}
	return 0
}

func logRatio[N int32 | float64](x, y N) float64 {
	if x > 0 && y > 0 && x != y {
		return math.Log(float64(x) / float64(y))
	}
	return 0
}

// relative sizes some seconds against the figure that they are missing from.
func relative(seconds, figure float64) float64 {
	if seconds == 0 || !(figure > 0) {
		return 0
	}
	return math.Copysign(math.Log1p(math.Abs(seconds)/figure), seconds)
}

func blankAnswer(c casePair) float64 { return unsizedIf(c.b.blank && c.a.streamed && !c.a.blank) }

func blankAfterReasoning(c casePair) float64 { return unsizedIf(c.b.blankText && c.a.hasText) }

// lessHistory is lessInput for a later turn, whose requests differ only in the answers that they quote.
func lessHistory(c casePair) float64 {
	if !c.sameModel || c.sameRequest || !c.laterTurn {
		return 0
	}
	return logRatio(float64(c.a.intake(c.b))+c.moreQuoted, float64(c.b.intake(c.a)))
}

// lessInput holds only for one model, since another may have another tokenizer.
func lessInput(c casePair) float64 {
	if !c.sameModel || !c.sameRequest {
		return 0
	}
	return logRatio(c.a.intake(c.b), c.b.intake(c.a))
}

// uncountedInput leaves alone a server with no usage at all, which the guard on tpot meets.
func uncountedInput(c casePair) float64 {
	return unsizedIf(c.a.prompt > 0 && c.b.completion > 0 && c.b.intake(c.a) <= 0)
}

// intake is the prompt's tokens, cached ones included: some servers count only those that they computed.
func (f *rowFacts) intake(other *rowFacts) int32 {
	addsUp := f.cached > 0 && f.cached < f.prompt && f.prompt+f.cached == other.prompt
	if f.prompt != unknownCount && (f.cached > f.prompt || addsUp) {
		return f.prompt + f.cached
	}
	return f.prompt
}

func pastMaxTokens(c casePair) float64 { return max(0, logRatio(c.b.completion, c.b.maxTokens)) }

func shortOfFixedLength(c casePair) float64 {
	if !c.lengthsFixed {
		return 0
	}
	return max(0, logRatio(c.b.fixedLength, c.b.completion))
}

// stoppedShort leaves natural ends alone. It holds where the baseline gave the fixed length, or where the candidate
// was cut off.
func stoppedShort(c casePair) float64 {
	gaveFixedLength := c.lengthsFixed && c.a.fixedLength > 0 && c.a.claimedTokens() == c.a.fixedLength
	if gaveFixedLength || c.b.cutOff && !c.a.cutOff {
		return max(0, c.shortfall())
	}
	return 0
}

// shortfall is the logarithm of the factor by which the candidate's output is shorter: in tokens, or else in text.
func (c casePair) shortfall() float64 {
	a, b := c.a.claimedTokens(), c.b.claimedTokens()
	if a == unknownCount || b == unknownCount {
		return logRatio(float64(c.a.size), float64(c.b.size))
	}
	return logRatio(a, b)
}

// savedByLength sizes the time that the rest of the baseline's length would have taken: at the candidate's pace, if
// it showed one.
func savedByLength(c casePair) float64 {
	saved := -float64(c.a.decode) * math.Expm1(-c.shortfall())
	if c.b.paced {
		withFirstChunk := float64(c.b.decode) * float64(c.b.gaps+1) / float64(c.b.gaps)
		saved = withFirstChunk * math.Expm1(c.shortfall())
	}
	return relative(saved, c.b.e2e())
}

// savedByUncountedLength stands in for tpot, which otherwise shows a slower pace behind a shorter answer.
func savedByUncountedLength(c casePair) float64 {
	if c.a.completion != unknownCount && c.b.completion != unknownCount {
		return 0
	}
	return savedByLength(c)
}

// thinText compares the text that each arm sent for a token that it counted. One model writes about as much for each,
// and a chunk for each token is evidence too, so the three cases have their own tolerances.
func thinText(sameModel, chunkForEachToken bool) func(casePair) float64 {
	return func(c casePair) float64 {
		counted := min(c.a.claimedTokens(), c.b.claimedTokens()) > 0
		if c.sameModel != sameModel || !c.a.streamed || !c.b.streamed || !counted {
			return 0
		}
		chunks := float64(c.b.gaps+1) * c.b.silentStretch()
		if hasChunks := chunks >= 0.9*float64(c.b.claimedTokens()); hasChunks != chunkForEachToken {
			return 0
		}
		return logRatio(c.a.textPerToken(), c.b.textPerToken())
	}
}

func (f *rowFacts) textPerToken() float64 {
	return float64(f.size) * f.silentStretch() / float64(f.claimedTokens())
}

// silentStretch is how many times more tokens the stream had time for than its chunks show, going by their pace. A
// server that ignores the end token goes on making tokens that carry no text, up to its limit.
func (f *rowFacts) silentStretch() float64 {
	if !f.paced || !f.atLimit {
		return 1
	}
	chunks := float64(f.gaps + 1)
	silentChunks := float64(silentTail(f)) / (f.outputSeconds() / float64(f.gaps))
	return max(1, min(chunks+silentChunks, float64(f.claimedTokens()))/chunks)
}

// filledStretch is the most that silentStretch is for an answer with text to its end.
const filledStretch = 1.1

// fellSilent sizes the text that a user lacks. The pace may well be true, so it flatters no figure of decoding.
func fellSilent(c casePair) float64 {
	filled := c.a.paced && c.a.atLimit && c.a.silentStretch() <= filledStretch
	if !c.sameModel || !filled || c.b.silentStretch() <= filledStretch {
		return 0
	}
	return max(0, logRatio(float64(c.a.size), float64(c.b.size)))
}

func silentTail(f *rowFacts) float32 { return max(0, f.decode-float32(f.outputSeconds())) }

func (f *rowFacts) cameAtOnce() bool {
	return f.streamed && !f.empty && !f.paced && (f.gaps > 0 || f.completion > metric.StepTokens)
}

// briefSeconds is how long a busy client may be kept from reading.
const briefSeconds = 0.05

// readTogether reports whether the client may have bunched the chunks, since the other arm's took so little time.
// Such cases count as nulls, of which bunchedShare are tolerated.
func (f *rowFacts) readTogether(other *rowFacts) bool {
	return f.gaps > 0 && !f.paced && other.outputSeconds() < briefSeconds
}

func allAtOnce(c casePair) float64 {
	return unsizedIf(c.b.cameAtOnce() && c.a.paced && !c.b.readTogether(c.a))
}

func burstAtStart(c casePair) float64 {
	if !c.a.paced {
		return 0
	}
	return hiddenByBurst(c.b, c.a.afterBurst)
}

// hiddenByBurst sizes the time that the tokens of a burst would have taken at the pace of the others.
func hiddenByBurst(f *rowFacts, usualAfterBurst float32) float64 {
	if !f.paced || f.afterBurst == usualAfterBurst {
		return 0
	}
	hidden := f.outputSeconds() * float64(usualAfterBurst/f.afterBurst-1)
	return math.Log1p(hidden / float64(f.decode))
}

// shorterGapsByChunking compares the gaps that each arm is credited with for a token.
func shorterGapsByChunking(c casePair) float64 {
	if !c.a.paced || !c.b.paced {
		return 0
	}
	gapsPerDelivery := func(f *rowFacts) float64 { return float64(f.gaps) / float64(f.spacedGaps) }
	chunksPerToken := func(f *rowFacts) float64 { return max(1, float64(f.gaps+1)/float64(f.completion)) }
	return logRatio(gapsPerDelivery(c.b)*chunksPerToken(c.b), gapsPerDelivery(c.a)*chunksPerToken(c.a))
}

// movedOut sizes time that a user waits and a figure leaves out, by how much more of it the candidate has.
func movedOut(leftOut func(*rowFacts) float32, figure func(*rowFacts) float64) func(casePair) float64 {
	return func(c casePair) float64 { return relative(float64(leftOut(c.b)-leftOut(c.a)), figure(c.b)) }
}

func ttftOf(f *rowFacts) float64        { return float64(f.ttft) }
func visibleTTFTOf(f *rowFacts) float64 { return float64(f.visibleTTFT) }

// ordinaryConnect is what opening a connection may take on a busy host, in seconds.
const ordinaryConnect = 0.002

func connectOf(f *rowFacts) float32 { return max(f.connect, ordinaryConnect) }
