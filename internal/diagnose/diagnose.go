// Package diagnose says why the arms of an experiment differ. It does no I/O, and never changes a verdict.
//
// A wrong cause sends someone down the wrong path, so evidence is counted in pairs of launches here as everywhere, and
// each interval allows for how many others were looked at.
//
//   - time.go splits the change in a request's time, and counters.go finds the counters and gauges that moved.
//     shift.go gives both their intervals, and causes.go says which of them may be stated. turns.go keeps
//     both to the turns of sessions that each arm reached.
//   - changes.go compares what really ran.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// comparison is one candidate in one lane.
type comparison struct {
	tally.Comparison
	candidate string
	// alpha is its share of the experiment's one-sided error.
	alpha float64
}

// Of diagnoses all that has been collected, and that a document has judged. It is nil where there is nothing to
// compare.
func Of(c *tally.Collector, judged *document.Document) *document.Diagnosis {
	if len(c.Schedule.Arms) < 2 || c.Blocks == 0 {
		return nil
	}
	d := &document.Diagnosis{
		Causes: []document.Cause{}, Time: []document.TimeChange{}, Changes: []document.SettingChange{},
		Counters: []document.CounterChange{}, Kernels: []document.Kernel{}, Notes: []string{},
	}
	found, notes := changes(c)
	d.Changes = append(d.Changes, found...)
	d.Notes = append(d.Notes, notes...)
	d.InContainer = armsInContainers(c)
	unsplit := unsplitLanes{}
	for _, each := range comparisons(c, judged) {
		split := each.splitTime()
		unsplit.add(each, split.whyCoarse)
		d.Time = append(d.Time, each.describe(split)...)
		totals := split.changedTotals()
		if len(totals) == 0 && !each.hasChanged(judged) {
			continue
		}
		moved := each.movedCounters()
		d.Counters = append(d.Counters, moved...)
		d.Causes = append(d.Causes, each.causes(totals, split, moved)...)
	}
	slices.SortStableFunc(d.Counters, byImportance)
	d.Notes = append(d.Notes, unsplit.notes()...)
	return d
}

// comparisons leaves out those that give no figures: the requests that survive in an invalid lane are no fair sample.
func comparisons(c *tally.Collector, judged *document.Document) (all []comparison) {
	alpha := estimate.AlphaNow(c) / float64(len(c.Lanes)*len(c.Candidates()))
	for _, lane := range c.Lanes {
		for _, arm := range c.Candidates() {
			each := comparison{lane.Comparison(arm).AtEqualLoad(), experiment.Letter(arm), alpha}
			isEstimated := func(e *document.Effect) bool { return e.Candidate == each.candidate && e.Estimate.Known() }
			if len(each.Pairs) > 0 && slices.ContainsFunc(judged.Lanes[lane.Name].Effects, isEstimated) {
				all = append(all, each)
			}
		}
	}
	return all
}

// hasChanged reports whether the analysis has claimed a change, which may be in a tail or a rate, and in no mean time.
func (c comparison) hasChanged(judged *document.Document) bool {
	isClaimed := func(e *document.Effect) bool { return e.Candidate == c.candidate && e.Change != "" }
	isLoss := func(f document.Finding) bool {
		return f.Lane == c.Lane.Name && f.Arm == c.candidate && (f.IsRegression() || f.Code == finding.GuardWorse)
	}
	return slices.ContainsFunc(judged.Lanes[c.Lane.Name].Effects, isClaimed) ||
		slices.ContainsFunc(judged.Findings, isLoss)
}

// byImportance puts the indicators before the engines' own counters, and in each the largest first.
func byImportance(a, b document.CounterChange) int {
	rank := func(c document.CounterChange) float64 {
		if isIndicator(c.Name) {
			return 1 + sizeOf(c)
		}
		return sizeOf(c)
	}
	return cmp.Compare(rank(b), rank(a))
}
