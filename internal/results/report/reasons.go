package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	maxNamedArms      = 2
	maxExplainedGates = 3
)

// decision is what to do, in a few words.
func (r result) decision() string {
	switch {
	case r.Verdict == document.Invalid:
		return "This run cannot be judged"
	case !r.Finished():
		return "No verdict yet"
	case r.Smoke:
		return "The plan runs"
	case r.Verdict == document.Regress && len(r.Arms) == 1:
		return r.armName("A") + " breaks a limit"
	case r.Verdict == document.Regress:
		return "Do not ship " + r.named(r.hasRegressed)
	case r.Verdict == document.Inconclusive:
		return "The evidence does not decide"
	case r.RecommendCandidate:
		return "Recommended: " + r.named(r.isRecommended)
	case r.Verdict == document.None:
		return "Measured, with no gate to decide"
	case r.GatesChosenAfterwards:
		return "Within limits that were chosen afterwards"
	case slices.ContainsFunc(r.letters(), func(letter string) bool { return len(r.tradeOffs(letter)) > 0 }):
		return "Within the limits, but not recommended"
	}
	return "Within the limits"
}

func (r result) hasRegressed(letter string) bool {
	return r.Candidates[letter].Verdict == document.Regress ||
		slices.ContainsFunc(r.deciding(), func(g *document.Gate) bool { return g.Candidate == letter })
}

// named names a few arms, and counts many.
func (r result) named(among func(letter string) bool) string {
	var names []string
	for _, letter := range r.letters() {
		if among(letter) {
			names = append(names, r.armName(letter))
		}
	}
	if len(names) > maxNamedArms {
		return fmt.Sprintf("%d of %d candidates", len(names), len(r.Arms)-1)
	}
	return strings.Join(names, " and ")
}

// why lists the causes, and says in words what keeps each gate undecided.
func (r result) why() []string {
	causes := r.causes()
	if r.Verdict != document.Inconclusive || !r.Finished() {
		return causes
	}
	undecided := slices.DeleteFunc(r.deciding(), func(g *document.Gate) bool {
		return len(causes) > 0 && !spansLimit(g)
	})
	for _, g := range undecided[:min(len(undecided), maxExplainedGates)] {
		causes = append(causes, r.inWords(g))
	}
	if more := len(undecided) - maxExplainedGates; more > 0 {
		causes = append(causes, "and "+text.Count(more, "more undecided gate"))
	}
	return causes
}

// reasons is why, or else the gate that says the most: the one furthest beyond its limit, or nearest to it.
func (r result) reasons() []string {
	deciding := r.deciding()
	switch {
	case len(deciding) == 0:
	case r.Verdict == document.Regress:
		worst := slices.MaxFunc(deciding, func(a, b *document.Gate) int { return cmp.Compare(breach(a), breach(b)) })
		return append(r.why(), r.inWords(worst))
	case r.Verdict == document.Pass && len(deciding) == 1:
		return []string{r.inWords(deciding[0])}
	case r.Verdict == document.Pass:
		nearest := slices.MinFunc(deciding, func(a, b *document.Gate) int { return cmp.Compare(room(a), room(b)) })
		return []string{"nearest to its limit: " + r.inWords(nearest)}
	}
	return r.why()
}

// room is how far an estimate is from its limit, in widths of its interval.
func room(g *document.Gate) float64 {
	return math.Abs(float64(g.Estimate-g.Threshold)) / max(float64(g.High-g.Low), math.SmallestNonzeroFloat32)
}

func spansLimit(g *document.Gate) bool { return g.Low <= g.Threshold && g.Threshold <= g.High }

// inWords says how a gate came by its verdict.
func (r result) inWords(g *document.Gate) string {
	what := fmt.Sprintf("%s of %s%s", figure.Name(g.Stat, g.Metric), r.armName(g.Candidate), r.inLane(g.Lane))
	if g.By != "" {
		what += " with " + g.By + "=" + g.Group
	}
	if !g.Low.Known() || !g.High.Known() || g.Verdict == document.Inconclusive && !spansLimit(g) {
		return what + ": " + g.Reason
	}
	if g.MaxRegression.Known() {
		what = "the change in " + what
	}
	side := "at least"
	if isUpper(g) {
		side = "at most"
	}
	outcome := map[document.Verdict]string{
		document.Pass:         "so even the worst case is within it",
		document.Regress:      "so even the best case breaks it",
		document.Inconclusive: "so the truth may be on either side of it",
	}[g.Verdict]
	return fmt.Sprintf("allowing for chance, %s lies between %s and %s; the limit is %s %s, %s",
		what, figure.Change(g.Low, g.Unit), figure.Change(g.High, g.Unit),
		side, figure.Change(g.Threshold, g.Unit), outcome)
}
