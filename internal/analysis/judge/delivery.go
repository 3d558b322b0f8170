package judge

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
)

// However a stream is cut up, ttft, e2e and stall show what a user feels. These rules are for the figures that leave
// a part of it out. None accuses a server: a gate passes if it would with that part put back.

// unreadOutput finds chunks in either arm whose text was in a field that is not known, and so was not timed.
func unreadOutput(x *examination) confounder {
	inArm := func(name string, runs []*tally.Run) confounder {
		untimed := tally.SymptomsOf(runs).Untimed
		if untimed.Count == 0 {
			return confounder{}
		}
		found := newConfounder(finding.UnreadOutput, blocksFigure, "%s sent output in a field that is not read, %s, "+
			"in %d of %s, so the times of its tokens are not known",
			name, untimed.Path, untimed.Count, text.Count(completedIn(runs), "request"))
		found.bias = func(m *metric.Metric, _ string) float64 {
			return unsizedIf(m.Times&^metric.UntilEnd != 0 || m.NeedsSLO)
		}
		return found
	}
	return gravest(inArm(x.Name(), x.Runs), inArm(x.Lane.Collector.ArmName(0), x.BaselineRuns()))
}

// tokensInFirstChunk puts back the time of the tokens that came with the first, which tpot counts and does not time.
func tokensInFirstChunk(x *examination) confounder {
	rule := caseRule{
		code: finding.CoarseChunks, weight: allowance, biases: metric.DecodePace, tolerance: 0.02, noisy: true,
		did:  "sent more tokens than the baseline in its first chunk",
		size: func(c tally.Case) float64 { return untimedTokens(c.B, c.A.AfterFirstChunk) },
	}
	own := rule
	own.did = "sent several tokens in its first chunk"
	own.tolerance = 0.05
	own.size = func(c tally.Case) float64 { return untimedTokens(c.B, 1) }
	return gravest(x.byItself(own), x.againstBaseline(rule))
}

func untimedTokens(f *tally.Row, usualShare float32) float64 {
	if !f.Paced {
		return 0
	}
	return missingFrom(float64(f.Decode), f.OutputSeconds()*float64(usualShare/f.AfterFirstChunk-1))
}

// blankOpening puts back the wait behind a first chunk of white space, which ends ttft and shows a user nothing.
func blankOpening(x *examination) confounder {
	lead := func(f *tally.Row) float32 { return max(f.BlankLead, f.BlankTextLead) }
	rule := caseRule{
		code: finding.BlankAnswers, weight: allowance, biases: metric.UntilFirstOutput | metric.UntilFirstText,
		tolerance: 0.02, noisy: true, felt: true, did: "opened with white space",
		size: func(c tally.Case) float64 { return beforeFirstText(c.B, lead(c.B)-lead(c.A)) },
	}
	own := rule
	own.tolerance = 0.05
	own.size = func(c tally.Case) float64 { return beforeFirstText(c.B, lead(c.B)) }
	return gravest(x.byItself(own), x.againstBaseline(rule))
}

func beforeFirstText(f *tally.Row, seconds float32) float64 {
	if f.BlankLead == 0 && f.VisibleTTFT > 0 {
		return missingFrom(float64(f.VisibleTTFT), float64(seconds))
	}
	return missingFrom(float64(f.Ttft), float64(seconds))
}

// ordinaryConnect is what opening a connection may take on a busy host, in seconds.
const ordinaryConnect = 0.002

// slowConnect puts back the wait for a connection, which no latency includes.
func slowConnect(x *examination) confounder {
	longer := func(c tally.Case) float64 {
		return float64(max(c.B.Connect, ordinaryConnect) - max(c.A.Connect, ordinaryConnect))
	}
	first := caseRule{
		code: finding.SlowConnect, weight: allowance, biases: metric.UntilFirstOutput | metric.UntilFirstText,
		tolerance: 0.05, noisy: true, felt: true, did: "took longer to accept a connection",
		size: func(c tally.Case) float64 { return missingFrom(float64(c.B.Ttft), longer(c)) },
	}
	whole := caseBias{caseRule: first, lane: x.Lane, byLaunch: x.PairedCases()}
	whole.biases = metric.UntilEnd
	whole.size = func(c tally.Case) float64 { return missingFrom(c.B.E2e(), longer(c)) }
	found := x.againstBaseline(first)
	if ofFirst := found.bias; ofFirst != nil {
		found.bias = func(m *metric.Metric, stat string) float64 {
			return math.Max(ofFirst(m, stat), whole.of(m, stat))
		}
	}
	return found
}
