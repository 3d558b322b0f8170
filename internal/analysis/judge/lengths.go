package judge

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// fixedLength holds the candidate to a length that the baseline gave as asked, and to ending no answer early.
func fixedLength(x *examination) confounder {
	short := caseRule{
		code: finding.OutputLength, weight: blocksAll, size: net(stoppedShort), tolerance: countTolerance,
		did: "stopped short of the length that the baseline gave",
	}
	own := short
	own.size = shortOfFixedLength
	own.did = "stopped short of the length that was asked"
	return gravest(x.againstBaseline(short), x.byItself(own))
}

func shortOfFixedLength(c tally.Case) float64 {
	if !c.LengthsFixed {
		return 0
	}
	return max(0, logRatio(c.B.FixedLength, c.B.Completion))
}

func stoppedShort(c tally.Case) float64 {
	gaveFixedLength := c.LengthsFixed && c.A.FixedLength > 0 && c.A.ClaimedTokens() == c.A.FixedLength
	if gaveFixedLength || c.B.CutOff && !c.A.CutOff {
		return max(0, shortfall(c))
	}
	return 0
}

// lengthsOf gives both answers' lengths: in tokens, or else in text.
func lengthsOf(c tally.Case) tally.Figures {
	a, b := c.A.ClaimedTokens(), c.B.ClaimedTokens()
	if a == tally.UnknownCount || b == tally.UnknownCount {
		return tally.Figures{A: float64(c.A.Size), B: float64(c.B.Size)}
	}
	return tally.Figures{A: float64(a), B: float64(b)}
}

// shortfall is the logarithm of the factor by which the candidate's answer is shorter.
func shortfall(c tally.Case) float64 {
	lengths := lengthsOf(c)
	return logRatio(lengths.A, lengths.B)
}

// naturalLength lets answers that end by themselves differ, and asks what the figure would be at the baseline's length.
// Shorter ones end sooner. Longer ones spread the cost of a prompt over more tokens, which raises a rate of tokens.
func naturalLength(x *examination) confounder {
	if x.Absolute {
		// A user may well want short answers, so they have no bearing on a limit of the candidate's own.
		return confounder{}
	}
	rule := caseRule{
		code: finding.OutputLength, weight: allowance, size: naturalShortfall, tolerance: countTolerance,
		noisy: true, felt: true, did: "gave shorter answers",
	}
	longer := rule
	longer.size = func(c tally.Case) float64 { return -naturalShortfall(c) }
	longer.did = "gave longer answers"
	found := gravest(x.againstBaseline(rule), x.againstBaseline(longer))

	rule.size = savedByLength
	rule.biases = metric.UntilEnd
	time := caseBias{caseRule: rule, lane: x.Lane, byLaunch: x.PairedCases()}
	found.bias = func(m *metric.Metric, stat string) float64 { return biasOfLength(time, m, stat) }
	return found
}

// biasOfLength takes the time that the candidate's lengths saved, and for a rate of tokens sets the tokens against it.
func biasOfLength(time caseBias, m *metric.Metric, stat string) float64 {
	switch {
	case restsOnSearch(time.lane, m):
		return time.of(m, stat)
	case m == metric.UserTPS:
		time.size = func(c tally.Case) float64 { return savedByLength(c) - naturalShortfall(c) }
		return time.of(m, stat)
	case m.NeedsSLO || m.Length == metric.Unbiased || m.Times != 0:
		return time.of(m, stat)
	case m.Length == metric.ShorterFavours:
		return max(0, time.ofAllWork())
	}
	var total tally.Figures
	for c := range time.cases {
		prompt := 0.0
		if m.Source() == metric.TotalTPS {
			prompt = float64(c.A.Prompt)
		}
		total.A += prompt + lengthsOf(c).A
		total.B += prompt + lengthsOf(c).B
	}
	return max(0, time.ofAllWork()+logRatio(total.B, total.A))
}

// naturalShortfall leaves out the lengths that the other two rules of length and usage object to.
func naturalShortfall(c tally.Case) float64 {
	if net(stoppedShort)(c) != 0 || pastMaxTokens(c) > 0 {
		return 0
	}
	return shortfall(c)
}

// savedByLength sizes the time that the baseline's length would have taken, at the candidate's pace.
func savedByLength(c tally.Case) float64 {
	shorter := naturalShortfall(c)
	if !c.B.Paced {
		// Nothing tells its prefill from its decoding, so all of its time may grow with the length.
		return max(0, shorter)
	}
	withFirstChunk := float64(c.B.Decode) * float64(c.B.Gaps+1) / float64(c.B.Gaps)
	return logRatio(c.B.E2e()+withFirstChunk*math.Expm1(shorter), c.B.E2e())
}

// usageFitsText holds the count of output tokens to max_tokens, and to the text that came.
func usageFitsText(x *examination) confounder {
	past := caseRule{
		code: finding.MiscountedOutput, weight: blocksAll, size: net(pastMaxTokens), tolerance: 0.05,
		did: "counted more tokens than max_tokens allows",
	}
	own := past
	own.size = pastMaxTokens
	thin := func(chunkForEachToken bool, tolerance float64) confounder {
		return x.againstBaseline(caseRule{
			code: finding.MiscountedOutput, weight: blocksAll, size: thinText(chunkForEachToken),
			tolerance: tolerance, noisy: true, did: "sent less text than the baseline for each token that it counted",
		})
	}
	// One model writes about as much for each token in both arms, and a chunk for each token is evidence too.
	if x.SameModel() {
		return gravest(x.againstBaseline(past), x.byItself(own), thin(false, 0.08), thin(true, 0.25))
	}
	return gravest(x.againstBaseline(past), x.byItself(own), thin(false, 0.05))
}

func pastMaxTokens(c tally.Case) float64 { return max(0, logRatio(c.B.Completion, c.B.MaxTokens)) }

// filledStretch is the most that silentStretch is for an answer with text to its end.
const filledStretch = 1.1

func thinText(chunkForEachToken bool) func(tally.Case) float64 {
	return func(c tally.Case) float64 {
		a, b := float64(c.A.ClaimedTokens()), float64(c.B.ClaimedTokens())
		if !c.A.Streamed || !c.B.Streamed || min(a, b) <= 0 {
			return 0
		}
		// Where ignore_eos has silenced the baseline too, tokens without text are the model's way.
		if c.A.SilentStretch() > filledStretch || !c.SameModel {
			a /= c.A.SilentStretch()
			b /= c.B.SilentStretch()
		}
		ofA, ofB := float64(c.A.Size)/a, float64(c.B.Size)/b
		hasChunks := float64(c.B.Gaps+1) >= 0.9*b
		if hasChunks != chunkForEachToken || !c.SameModel && isTokenizerRatio(ofA, ofB, c.A.Multibyte) {
			return 0
		}
		return logRatio(ofA, ofB)
	}
}
