package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/text"
)

// findingsOf lists the findings with a code, about one candidate or, given none, about any.
func (r result) findingsOf(letter string, code finding.Code) []document.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return f.Code != code || letter != "" && f.Arm != letter
	})
}

// tradeOffs lists why a candidate that no gate stops is not recommended, the largest first.
func (r result) tradeOffs(letter string) []document.Finding {
	if verdict := r.Candidates[letter].Verdict; verdict != document.Pass && verdict != document.None {
		return nil
	}
	tradeOffs := slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		isOfEveryArm := f.Arm == "" || f.Code == finding.TeardownFailed
		return !f.Effect.AtLeast(finding.NoRecommendation) || f.Arm != letter && !isOfEveryArm
	})
	slices.SortStableFunc(tradeOffs, func(a, b document.Finding) int {
		return cmp.Compare(b.Detail.Size, a.Detail.Size)
	})
	return tradeOffs
}

// catches says what a reader must know before acting on a study's claim about a candidate.
func (r result) catches(letter string) (catches string) {
	tradeOffs := r.tradeOffs(letter)
	if len(tradeOffs) > 0 {
		catches = ", but it is not recommended: " + r.listed(tradeOffs)
	}
	for _, models := range r.findingsOf(letter, finding.DifferentModels) {
		catches += "; " + models.Message
	}
	said := tradeOffs[:min(len(tradeOffs), maxListedTradeOffs)]
	for _, running := range r.findingsOf(letter, finding.RunningServer) {
		saysIt := func(f document.Finding) bool { return f.Message == running.Message }
		if running.Effect != finding.Note && !slices.ContainsFunc(said, saysIt) {
			said = append(said, running)
			catches += "; " + running.Message
		}
	}
	changed := r.findingsOf(letter, finding.AnswersChanged)
	switch {
	case len(changed) == 1:
		share := figure.Quantity(document.Number(changed[0].Detail.Size/100), "share")
		catches += fmt.Sprintf("; answers changed in %s of cases%s", share, r.inLane(changed[0].Lane))
	case len(changed) > 1:
		catches += "; answers changed in " + text.Count(len(changed), "lane")
	}
	return catches
}

const maxListedTradeOffs = 3

func (r result) listed(tradeOffs []document.Finding) string {
	var parts []string
	for _, f := range tradeOffs[:min(len(tradeOffs), maxListedTradeOffs)] {
		parts = append(parts, r.quoting(f).text)
	}
	if more := len(tradeOffs) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
