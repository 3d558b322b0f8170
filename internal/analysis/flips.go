package analysis

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

const maxFlippedCases = 50

// flipTally counts the checked cases that pass in one launch and fail in another.
type flipTally struct {
	document.FlipCounts
	byCase map[int32]document.FlipCounts
}

func (t *flipTally) add(a, b *laneRun) {
	column := a.lane.column(metric.PassRate.Name)
	if a.known(column) == 0 {
		return
	}
	for id, rows := range (&pair{lane: a.lane, a: a, b: b}).rowsByCase() {
		if rows.a == noRow || rows.b == noRow {
			continue
		}
		change := cell(b.columns, column, int(rows.b)) - cell(a.columns, column, int(rows.a))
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

// flips describes, for each candidate with checked answers, those that changed sides.
func (l *laneData) flips() (all []*document.Flips) {
	own := flipTally{byCase: map[int32]document.FlipCounts{}}
	baselines := l.runsOf(0)
	for i := 1; i < len(baselines); i++ {
		if baselines[i-1].launch.block == baselines[i].launch.block {
			own.add(baselines[i-1], baselines[i])
		}
	}
	for _, arm := range l.collector.candidates() {
		tally := flipTally{byCase: map[int32]document.FlipCounts{}}
		for _, p := range l.comparison(arm).pairs {
			tally.add(p.a, p.b)
		}
		if tally.Checked > 0 {
			all = append(all, &document.Flips{
				Candidate: experiment.Letter(arm), FlipCounts: tally.FlipCounts, Baseline: own.FlipCounts,
				BrokeCases: l.flippedCases(tally, func(c document.FlipCounts) int { return c.Broke }),
				FixedCases: l.flippedCases(tally, func(c document.FlipCounts) int { return c.Fixed }),
			})
		}
	}
	return all
}

// flippedCases lists first the cases that flipped one way most often.
func (l *laneData) flippedCases(t flipTally, times func(document.FlipCounts) int) []document.FlippedCase {
	never := func(id int32) bool { return times(t.byCase[id]) == 0 }
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(t.byCase)), never)
	slices.SortFunc(ids, func(x, y int32) int {
		return cmp.Or(times(t.byCase[y])-times(t.byCase[x]), compareCases(l.cases[x].caseKey, l.cases[y].caseKey))
	})
	cases := []document.FlippedCase{}
	for _, id := range ids[:min(len(ids), maxFlippedCases)] {
		key := l.cases[id]
		cases = append(cases, document.FlippedCase{
			Case: key.id, Phase: l.Phases[key.phase].Name, Turn: key.turn, FlipCounts: t.byCase[id],
		})
	}
	return cases
}
