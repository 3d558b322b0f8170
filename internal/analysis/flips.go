package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

const maxFlippedCases = 50

// flipTally counts the checked cases that pass in one launch and fail in another.
type flipTally struct {
	document.FlipCounts
	byCase map[int32]document.FlipCounts
}

func (t *flipTally) add(a, b *tally.Run) {
	column := a.Lane.Column(metric.PassRate.Name)
	if a.Known(column) == 0 {
		return
	}
	for id, rows := range tally.RowsByCase(a, b) {
		if rows.A == tally.NoRow || rows.B == tally.NoRow {
			continue
		}
		change := tally.Cell(b.Columns, column, int(rows.B)) - tally.Cell(a.Columns, column, int(rows.A))
		if math.IsNaN(change) {
			continue
		}
		t.byCase[int32(id)] = countFlip(t.byCase[int32(id)], change)
		t.FlipCounts = countFlip(t.FlipCounts, change)
	}
}

func countFlip(counts document.FlipCounts, change float64) document.FlipCounts {
	counts.Checked++
	if change < 0 {
		counts.Broke++
	} else if change > 0 {
		counts.Fixed++
	}
	return counts
}

// flipsIn describes, for each candidate with checked answers, those that changed sides.
func flipsIn(l *tally.Lane) (all []*document.Flips) {
	own := flipTally{byCase: map[int32]document.FlipCounts{}}
	for first, second := range l.BaselineTwins() {
		own.add(first, second)
	}
	for _, arm := range l.Collector.Candidates() {
		tally := flipTally{byCase: map[int32]document.FlipCounts{}}
		for _, p := range l.Comparison(arm).Pairs {
			tally.add(p.A, p.B)
		}
		if tally.Checked > 0 {
			all = append(all, &document.Flips{
				Candidate: experiment.Letter(arm), FlipCounts: tally.FlipCounts, Baseline: own.FlipCounts,
				BrokeCases: flippedCases(l, tally, func(c document.FlipCounts) int { return c.Broke }),
				FixedCases: flippedCases(l, tally, func(c document.FlipCounts) int { return c.Fixed }),
			})
		}
	}
	return all
}

// flippedCases lists first the cases that flipped one way most often.
func flippedCases(l *tally.Lane, t flipTally, times func(document.FlipCounts) int) []document.FlippedCase {
	never := func(id int32) bool { return times(t.byCase[id]) == 0 }
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(t.byCase)), never)
	slices.SortFunc(ids, func(x, y int32) int {
		return cmp.Or(times(t.byCase[y])-times(t.byCase[x]), tally.CompareCases(l.Cases[x].CaseKey, l.Cases[y].CaseKey))
	})
	cases := []document.FlippedCase{}
	for _, id := range ids[:min(len(ids), maxFlippedCases)] {
		key := l.Cases[id]
		cases = append(cases, document.FlippedCase{
			Case: key.ID, Phase: l.Phases[key.Phase].Name, Turn: key.Turn, FlipCounts: t.byCase[id],
		})
	}
	return cases
}
