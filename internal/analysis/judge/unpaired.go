package judge

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Totals is what is known of one side's work in a lane, where its launches have no pairs.
type Totals struct {
	Lost, Malformed stats.Share
	// The counts of tokens are means for a request, or NaN where a launch has none.
	PromptTokens, CompletionTokens float64
}

// Unpaired applies the checks that totals allow to results that were not run together.
func Unpaired(baseline, candidate Totals) (findings []document.Finding) {
	for _, c := range checks {
		if c.unpaired == nil {
			continue
		}
		found := c.unpaired(baseline, candidate)
		if found.code == "" {
			continue
		}
		f := newFinding(found.code, "%s", found.message)
		f.Detail.Question = c.question
		if found.weight == remark {
			f = f.as(finding.Note)
		}
		findings = append(findings, f.Finding)
	}
	return findings
}

// sharesDiffer is two-sided, since either side may be called the better one.
func sharesDiffer(a, b stats.Share) bool {
	return a.Of > 0 && b.Of > 0 && min(stats.FisherP(a, b), stats.FisherP(b, a)) < lossAlpha
}

func lostInTotal(a, b Totals) confounder {
	if a.Lost.Count+b.Lost.Count == 0 {
		return confounder{}
	}
	found := newConfounder(finding.LostRequests, remark,
		"the baseline lost %.0f of %.0f requests and the candidate %.0f of %.0f, which the times leave out",
		a.Lost.Count, a.Lost.Of, b.Lost.Count, b.Lost.Of)
	if sharesDiffer(a.Lost, b.Lost) {
		found.weight = blocksAll
	}
	return found
}

func promptTokensInTotal(a, b Totals) confounder {
	found := unlikeCounts("prompt_tokens", a.PromptTokens, b.PromptTokens)
	// Means cannot show that a difference is constant, so only a template's few special tokens are let through.
	if math.Abs(a.PromptTokens-b.PromptTokens) <= fewTokens && isTemplate(a.PromptTokens, b.PromptTokens) {
		found.weight = remark
	}
	return found
}

// lengthInTotal allows for no difference, since without cases nothing says what an answer of equal length would take.
func lengthInTotal(a, b Totals) confounder {
	return unlikeCounts("completion_tokens", a.CompletionTokens, b.CompletionTokens)
}

// unlikeMeans is the factor between two sides' counts that their draws of requests may make.
const unlikeMeans = 1.02

func unlikeCounts(what string, a, b float64) confounder {
	switch {
	case math.IsNaN(a) != math.IsNaN(b):
		return newConfounder(finding.UnlikeWork, blocksAll, "only one side has a count of %s in every launch", what)
	case max(a, b) > unlikeMeans*min(a, b):
		return newConfounder(finding.UnlikeWork, blocksAll,
			"a request has %.1f %s in the baseline and %.1f in the candidate", a, what, b)
	}
	return confounder{}
}

func malformedInTotal(a, b Totals) confounder {
	ofBaseline, own := 100*a.Malformed.Value(), 100*b.Malformed.Value()
	if !(math.Abs(own-ofBaseline) > limitPoints) || !sharesDiffer(a.Malformed, b.Malformed) {
		return confounder{}
	}
	return newConfounder(finding.GuardWorse, blocksAll,
		"%.0f%% of the baseline's answers are malformed, and %.0f%% of the candidate's", ofBaseline, own)
}
