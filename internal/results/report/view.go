package report

import (
	"cmp"
	"iter"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/chart"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// gravestWords orders what can be said of an effect or a lane. Those up to caution need a reader's attention.
var gravestWords = []string{
	"invalid", "regress", "worse", "inconclusive", page.Warning, page.Caution, "better", "pass", "none", "",
}

func gravity(word string) int { return len(gravestWords) - slices.Index(gravestWords, word) }

func needsAttention(word string) bool { return gravity(word) >= gravity(page.Caution) }

// gravestFirst keeps the plan's order among those that are alike, but for regressions, where the largest leads.
func gravestFirst(all []judged) []judged {
	size := func(j judged) float64 {
		if j.verdict != string(document.Regress) {
			return 0
		}
		return breach(j.gate)
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b judged) int {
		return cmp.Or(gravity(b.verdict)-gravity(a.verdict), cmp.Compare(size(b), size(a)))
	})
}

// laneName is that of the lane itself, without a gate's group of agents.
func (j judged) laneName() string {
	if j.gate != nil {
		return j.gate.Lane
	}
	return j.lane
}

// view is a result with what the page asks of it again and again.
type view struct {
	result
	// Both are gravest first.
	judged       []judged
	judgedByLane map[string][]judged
}

func newView(d *document.Document) view {
	v := view{result: result{d}, judgedByLane: map[string][]judged{}}
	v.judged = gravestFirst(v.judgements())
	for _, j := range v.judged {
		v.judgedByLane[j.laneName()] = append(v.judgedByLane[j.laneName()], j)
	}
	return v
}

// armSeries gives a chart of some lanes a series for each arm that is drawn, and yields it with the arm's letter.
func (v view) armSeries(c *chart.Chart, style chart.Series, laneNames ...string) iter.Seq2[string, *chart.Series] {
	return func(yield func(string, *chart.Series) bool) {
		for at, letter := range v.drawn(laneNames...) {
			s := style
			s.Name = v.armName(letter)
			s.Colour = at
			c.Series = append(c.Series, &s)
			if !yield(letter, &s) {
				return
			}
		}
	}
}

// styleOf is how an arm is drawn throughout the page. It has none where there are too many for that.
func (v view) styleOf(letter string) *chart.Series {
	if len(v.Arms) > chart.Colours {
		return nil
	}
	return &chart.Series{Colour: experiment.ArmOf(letter), Dots: true}
}
