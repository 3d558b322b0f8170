package report

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// drawn picks the arms that a chart of some lanes has room for. After the baseline it takes the best and the gravest
// in turn, so that neither the one to ship nor the one to avoid is crowded out.
func (v view) drawn(laneNames ...string) []string {
	var ofLanes []judged
	for _, name := range laneNames {
		ofLanes = append(ofLanes, v.judgedByLane[name]...)
	}
	gravest := candidatesInTrouble(gravestFirst(ofLanes))
	var letters []string
	add := func(letter string) {
		if len(letters) < chart.Colours && !slices.Contains(letters, letter) {
			letters = append(letters, letter)
		}
	}
	add("A")
	for at, letter := range v.bestFirst(ofLanes) {
		add(letter)
		if at < len(gravest) {
			add(gravest[at])
		}
	}
	slices.Sort(letters)
	return letters
}

// candidatesInTrouble lists those that need attention, once each, in the order of their effects.
func candidatesInTrouble(effects []judged) (letters []string) {
	for _, j := range effects {
		if needsAttention(j.verdict) && !slices.Contains(letters, j.candidate) {
			letters = append(letters, j.candidate)
		}
	}
	return letters
}

// bestFirst lists the candidates: those that are recommended, and then the others, each by the sum of their gains.
func (v view) bestFirst(effects []judged) []string {
	gains := map[string]document.Number{}
	for _, j := range effects {
		switch {
		case j.Unit != document.UnitPercent || !j.Estimate.Known():
		case j.metric().Better == metric.Higher:
			gains[j.candidate] += j.Estimate
		case j.metric().Better == metric.Lower:
			gains[j.candidate] -= j.Estimate
		}
	}
	var recommended, others []string
	for _, letter := range v.letters()[1:] {
		if v.isRecommended(letter) {
			recommended = append(recommended, letter)
		} else {
			others = append(others, letter)
		}
	}
	byGain := func(a, b string) int { return cmp.Compare(gains[b], gains[a]) }
	slices.SortStableFunc(recommended, byGain)
	slices.SortStableFunc(others, byGain)
	return append(recommended, others...)
}
