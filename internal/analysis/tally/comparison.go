package tally

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Comparison is a candidate's evidence in one lane.
type Comparison struct {
	Lane  *Lane
	Arm   uint32
	Pairs []*Pair
	Runs  []*Run
}

// Comparison gathers an arm's evidence. The baseline's has no pairs.
func (l *Lane) Comparison(arm uint32) Comparison {
	pairs := slices.DeleteFunc(slices.Clone(l.Pairs), func(p *Pair) bool { return p.B.Launch.Arm != arm })
	return Comparison{Lane: l, Arm: arm, Pairs: pairs, Runs: l.RunsOf(arm)}
}

// On keeps what ran in some launches.
func (c Comparison) On(keep func(*Launch) bool) Comparison {
	c.Pairs = slices.DeleteFunc(slices.Clone(c.Pairs), func(p *Pair) bool { return !keep(p.B.Launch) })
	c.Runs = slices.DeleteFunc(slices.Clone(c.Runs), func(r *Run) bool { return !keep(r.Launch) })
	return c
}

// Name is the candidate's.
func (c Comparison) Name() string { return c.Lane.Collector.ArmName(c.Arm) }

// BaselineRuns are those that the candidate's are paired with.
func (c Comparison) BaselineRuns() (runs []*Run) {
	for _, p := range c.Pairs {
		runs = append(runs, p.A)
	}
	return runs
}

// SameModel reports whether the arms were asked for one model in every pair.
func (c Comparison) SameModel() bool {
	return !slices.ContainsFunc(c.Pairs, func(p *Pair) bool { return !p.sameModel() })
}

// PairedCases gives, for each pair, the cases that both its launches completed.
func (c Comparison) PairedCases() (byLaunch []iter.Seq[Case]) {
	for _, p := range c.Pairs {
		byLaunch = append(byLaunch, p.completedCases())
	}
	return byLaunch
}

// OwnCases gives, for each of the candidate's launches, the cases that it completed.
func (c Comparison) OwnCases() (byLaunch []iter.Seq[Case]) {
	for _, run := range c.Runs {
		byLaunch = append(byLaunch, run.CompletedCases())
	}
	return byLaunch
}

// Ceilings holds the probes that found a search's ceilings, and nothing in another lane.
func (c Comparison) Ceilings() Comparison {
	ceilings := Comparison{Lane: c.Lane, Arm: c.Arm}
	for _, p := range c.Pairs {
		if p.ceilings != nil {
			ceilings.Pairs = append(ceilings.Pairs, p.ceilings)
		}
	}
	for _, run := range c.Runs {
		if run.Search != nil && run.Search.ceiling != nil {
			ceilings.Runs = append(ceilings.Runs, run.Search.ceiling)
		}
	}
	return ceilings
}

// LostShare is an arm's measured requests that did not complete, for whatever cause, in every attempt.
func (l *Lane) LostShare(arm uint32) stats.Share { return lostShareOf(l.EveryAttempt(arm)) }

func lostShareOf(counts document.Counts) stats.Share {
	return stats.Share{Count: float64(counts.Failed + counts.Missing), Of: float64(counts.Expected)}
}

// EveryAttempt totals an arm's measured requests, in the attempts that count and in those that do not.
func (l *Lane) EveryAttempt(arm uint32) document.Counts {
	counts := l.Uncounted[arm].Counts
	for _, run := range l.Runs {
		if run.Launch.Arm == arm {
			counts.Add(run.Measured)
		}
	}
	return counts
}

// Unexcused is the rows that count against max_failures.
func Unexcused(counts document.Counts) int { return counts.Failed - counts.Misses + counts.Missing }

// RowErrors lists the commonest errors first.
func (l *Lane) RowErrors() []document.RowError {
	type kind struct{ arm, message string }
	groups := map[kind]document.RowError{}
	count := func(arm uint32, row failedRow) {
		key := kind{arm: experiment.Letter(arm), message: row.message}
		before := groups[key]
		firstCase := min(row.caseID, cmp.Or(before.Case, row.caseID))
		groups[key] = document.RowError{Arm: key.arm, Error: key.message, Count: before.Count + 1, Case: firstCase}
	}
	for _, run := range l.Runs {
		for row, details := range run.details {
			if facts := &run.Rows[row]; !facts.Ok {
				count(run.Launch.Arm, failedRow{caseID: l.Cases[facts.ID].ID, message: details.err})
			}
		}
	}
	for arm := range l.Uncounted {
		for _, row := range l.Uncounted[arm].errors {
			count(uint32(arm), row)
		}
	}
	errors := slices.AppendSeq([]document.RowError{}, maps.Values(groups))
	slices.SortFunc(errors, func(a, b document.RowError) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Arm, b.Arm), cmp.Compare(a.Error, b.Error))
	})
	return errors[:min(len(errors), maxRowErrors)]
}

// CanBeZero is for the choice between a ratio and a difference. A search finds a load, or nothing.
func (l *Lane) CanBeZero(m *metric.Metric) bool {
	return m.CanBeZero && (l.Search == nil || m != metric.Capacity)
}

const maxRowErrors = 20

// ChangedAnswers counts the cases whose output differs from the baseline's, of those that both completed.
func (c Comparison) ChangedAnswers() (changed stats.Share) {
	for _, p := range c.Pairs {
		changed.Add(stats.Share{Count: float64(p.Cases - p.OutputEqual), Of: float64(p.Cases)})
	}
	return changed
}

// OwnChanges is the same between the baseline's two launches of each block, over the requests that both were sent.
func (l *Lane) OwnChanges() (changed stats.Share) {
	for first, second := range l.BaselineTwins() {
		for _, rows := range RowsByCase(first, second) {
			if rows.A == NoRow || rows.B == NoRow {
				continue
			}
			a, b := &first.Rows[rows.A], &second.Rows[rows.B]
			if a.Ok && b.Ok && a.request == b.request {
				changed.Add(stats.Share{Count: oneIf(a.output != b.output), Of: 1})
			}
		}
	}
	return changed
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// BaselineTwins yields the baseline's two runs of each block.
func (l *Lane) BaselineTwins() iter.Seq2[*Run, *Run] {
	return func(yield func(first, second *Run) bool) {
		runs := l.RunsOf(0)
		for i := 1; i < len(runs); i++ {
			if runs[i-1].Launch.Block == runs[i].Launch.Block && !yield(runs[i-1], runs[i]) {
				return
			}
		}
	}
}

// ReachesOtherTurns reports whether any of the pairs does.
func (c Comparison) ReachesOtherTurns() bool {
	return slices.ContainsFunc(c.Pairs, func(p *Pair) bool { return p.ReachesOtherTurns })
}
