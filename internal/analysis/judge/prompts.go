package judge

import (
	"fmt"
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// countTolerance is the share by which counts of tokens may differ on average, and be a remark.
	countTolerance = 0.01
	// tokenizerFactor is how many times more tokens one tokenizer makes than another of English or code, and
	// multibyteFactor of other scripts.
	tokenizerFactor = 1.7
	multibyteFactor = 3
	// One chat template differs from another by a few special tokens, or by a line such as a default system prompt.
	fewTokens, templateLineTokens = 8, 30
)

// isTemplate reports whether two counts of one prompt differ by no more than chat templates do. Of a short prompt,
// as many tokens could be the half that was cut.
func isTemplate(a, b float64) bool {
	difference, prompt := math.Abs(a-b), max(a, b)
	return difference <= min(fewTokens, prompt/4) || difference <= min(templateLineTokens, prompt/10)
}

// isTokenizerRatio reports whether two tokenizers could be so far apart.
func isTokenizerRatio(a, b float64, multibyte bool) bool {
	factor := tokenizerFactor
	if multibyte {
		factor = multibyteFactor
	}
	return max(a, b) <= factor*min(a, b)
}

// isOtherModel is isTemplate for two models, one of which may add a system prompt of its own to however short a prompt.
func isOtherModel(a, b float64, multibyte bool) bool {
	return isTokenizerRatio(a, b, multibyte) || math.Abs(a-b) <= templateLineTokens
}

// promptCounts returns the tokens that the candidate should have taken in and those that it did, or zeros where the
// requests differed. Those of a later turn differ only in the answers that they quote.
func promptCounts(c tally.Case) (expected, counted float64) {
	if !c.SameRequest && !c.LaterTurn || c.A.Prompt <= 0 {
		return 0, 0
	}
	expected = float64(c.A.Intake(c.B))
	if !c.SameRequest {
		expected += c.MoreQuoted
	}
	return expected, float64(c.B.Intake(c.A))
}

func fewerPromptTokens(c tally.Case) float64 { return logRatio(promptCounts(c)) }

// unexplainedPromptTokens leaves alone a server with no usage at all, which the guard on tpot meets.
func unexplainedPromptTokens(c tally.Case) float64 {
	expected, counted := promptCounts(c)
	switch {
	case expected > 0 && counted <= 0:
		return unsizedIf(c.B.Completion > 0)
	case isTemplate(expected, counted), !c.SameModel && isOtherModel(expected, counted, c.A.Multibyte):
		return 0
	}
	return logRatio(expected, counted)
}

// promptTokens holds the candidate to the tokens that the baseline counted for the same request.
func promptTokens(x *examination) confounder {
	fewer := caseRule{
		code: finding.LessInput, weight: blocksAll, size: unexplainedPromptTokens, tolerance: countTolerance,
		did: "counted fewer prompt tokens for the same request",
	}
	if x.Lane.MultiTurn || !x.SameModel() {
		// What a turn quotes is only estimated, and two tokenizers may be far apart on one odd prompt.
		fewer.tolerance = 0.05
	}
	more := fewer
	more.code = finding.MiscountedOutput
	more.did = "counted more prompt tokens for the same request"
	more.size = func(c tally.Case) float64 { return -unexplainedPromptTokens(c) }
	found := gravest(x.againstBaseline(fewer), x.againstBaseline(more))
	if found.code != "" || x.Lane.MultiTurn || !x.SameModel() {
		return found
	}
	return x.againstBaseline(caseRule{
		code: finding.LessInput, size: fewerPromptTokens,
		did: "counted a few prompt tokens fewer, as another chat template would",
	})
}

// coldLaneWasCold lets a cache hit what the cases share by design, and what the baseline's hit too.
func coldLaneWasCold(x *examination) confounder {
	if x.Lane.Cache != pb.Cache_CACHE_COLD || x.Lane.Divergence {
		return confounder{}
	}
	if ceiling, known := tally.CacheCeilingOf(x.Runs); known {
		return hitsWithinIdeal(x, ceiling)
	}
	own, ofBaseline := tally.CacheUseOf(x.Lane, x.Runs), tally.CacheUseOf(x.Lane, x.BaselineRuns())
	hits := own.Cached / own.Prompt
	if !own.HitsMoreThanItShares() || !x.Absolute && hits <= ofBaseline.Cached/ofBaseline.Prompt+0.05 {
		return confounder{}
	}
	return newConfounder(finding.CacheHit, blocksAll,
		"%s found %.0f%% of its prompt tokens cached in a cold lane, whose cases share %.0f%%",
		x.Name(), 100*hits, 100*own.SharedShare)
}

// hitsWithinIdeal holds every turn to what the workload says was sent before. Hits beyond that are prompts that the
// server knew from elsewhere, or did not read.
func hitsWithinIdeal(x *examination, own tally.CacheCeiling) confounder {
	ofBaseline, known := tally.CacheCeilingOf(x.BaselineRuns())
	// Under a duration each arm has an ideal of its own.
	likeBaseline := known && own.Hits()-own.Ideal() <= ofBaseline.Hits()-ofBaseline.Ideal()+own.Slack()
	if !own.IsExceeded() || !x.Absolute && likeBaseline {
		return confounder{}
	}
	return newConfounder(finding.CacheHit, blocksAll, "%s %s", x.Name(), aboveIdeal(own))
}

func aboveIdeal(c tally.CacheCeiling) string {
	return fmt.Sprintf("found %.1f%% of its prompt tokens cached, where only %.1f%% had been sent before (%s)",
		100*c.Hits(), 100*c.Ideal(), metric.IdealCacheHitRate.Name)
}

// promptsInThroughput takes out of total_tps the tokens that the candidate alone counted. Another template or tokenizer
// may honestly make more of the same prompts, but no user gains by that.
func promptsInThroughput(x *examination) confounder {
	var counted, fair float64
	for _, cases := range x.PairedCases() {
		for c := range cases {
			counted += float64(c.B.Prompt + c.B.Completion)
			fair += float64(c.A.Prompt + c.B.Completion)
		}
	}
	size := logRatio(counted, fair)
	if x.Absolute || size <= 0 {
		return confounder{}
	}
	found := newConfounder(finding.MiscountedOutput, allowance,
		"%s counted more prompt tokens than the baseline for the same cases", x.Name())
	found.bias = func(m *metric.Metric, _ string) float64 {
		if m.Source() != metric.TotalTPS {
			return 0
		}
		return size
	}
	return found
}
