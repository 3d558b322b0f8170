package judge

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// recoveryAlpha is the p-value under which a share of failures past max_failures is taken for more than bad luck.
	recoveryAlpha = 0.01
)

// problemsOf lists why the lane cannot support a verdict, each for the arm that it is about.
func problemsOf(l *tally.Lane) []found {
	problems := excessFailures(l)
	reported := map[uint32]bool{}
	for _, run := range l.Runs {
		if arm := run.Launch.Arm; run.Unaccounted != "" && !reported[arm] {
			reported[arm] = true
			problem := newFinding(finding.RowsUnaccounted, "in launch %s (arm %s), %s",
				run.Launch.Name, armOf(run), run.Unaccounted)
			problems = append(problems, problem.in(l).of(arm))
		}
	}
	for _, arm := range l.Collector.Candidates() {
		if problem, ok := inequalityIn(l.Comparison(arm)); ok {
			problems = append(problems, problem.in(l).of(arm))
		}
	}
	return problems
}

// excessFailures applies max_failures. A share is for each arm, and a count for the baseline and a candidate together.
func excessFailures(l *tally.Lane) (problems []found) {
	baseline := l.EveryAttempt(0)
	for arm := range uint32(len(l.Collector.Schedule.Arms)) {
		counts := l.EveryAttempt(arm)
		if l.MaxFailureShare == 0 && arm > 0 && tolerates(l, counts) && tolerates(l, baseline) {
			counts.Add(baseline)
		}
		if !tolerates(l, counts) {
			problems = append(problems, tooManyFailures(l, arm, counts))
		}
	}
	return problems
}

func tolerates(l *tally.Lane, counts document.Counts) bool {
	return tally.Unexcused(counts) <= max(int(l.MaxFailures), int(l.MaxFailureShare*float64(counts.Expected)+1e-9))
}

func tooManyFailures(l *tally.Lane, arm uint32, counts document.Counts) found {
	expected := text.Count(counts.Expected, "measured request")
	message := fmt.Sprintf("%d of %s failed", counts.Failed-counts.Misses, expected)
	switch {
	case counts.Missing > 0 && counts.Failed == counts.Misses:
		message = fmt.Sprintf("%d of %s are missing", counts.Missing, expected)
	case counts.Missing > 0:
		message += fmt.Sprintf(" and %d are missing", counts.Missing)
	}
	if uncounted := tally.Unexcused(l.Uncounted[arm].Counts); uncounted > 0 {
		message += fmt.Sprintf(", with %d in attempts that were interrupted or left out", uncounted)
	}
	whose := "arm " + l.Collector.ArmName(arm)
	errors := l.RowErrors()
	isOwn := func(e document.RowError) bool { return e.Arm == experiment.Letter(arm) }
	if at := slices.IndexFunc(errors, isOwn); at >= 0 {
		whose += ", with the error: " + text.Clip(errors[at].Error, 300)
	}
	problem := newFinding(finding.RequestsFailed, "%s (%s)", message, whose).in(l).of(arm)
	if l.MaxFailureShare > 0 {
		failed := stats.Share{Count: float64(tally.Unexcused(counts)), Of: float64(counts.Expected)}
		problem.mayLift = stats.BinomialP(failed, min(1, l.MaxFailureShare)) > recoveryAlpha
	}
	return problem
}

// inequalityIn finds the first pair that ran different cases, or that breaks the lane's equal.
func inequalityIn(c tally.Comparison) (found, bool) {
	lane := c.Lane
	nothingLost := tally.Unexcused(lane.EveryAttempt(0))+tally.Unexcused(lane.EveryAttempt(c.Arm)) == 0
	casesAreFixed := lane.DurationUs == 0 && lane.Search == nil && !lane.MultiTurn && nothingLost
	for _, p := range c.Pairs {
		launches := fmt.Sprintf("launch %s (arm %s) and launch %s (arm %s)",
			p.Baseline, armOf(p.A), p.Candidate, armOf(p.B))
		if casesAreFixed && p.MismatchCount > 0 && len(p.Both) < max(len(p.A.Rows), len(p.B.Rows)) {
			return newFinding(finding.DifferentCases, "%s ran different cases", launches), true
		}
		if broken := p.Inequality; broken.Code != "" {
			return newFinding(broken.Code, "between %s, %s", launches, broken.Message), true
		}
	}
	return found{}, false
}

// failureFinding is about the dropped candidate alone, or else about the whole experiment.
func failureFinding(failure document.Failure) found {
	f := found{Finding: failure.Finding()}
	f.Arm = failure.Dropped
	return f
}

// failedTeardowns tell against every candidate: what one arm left on the host slows whichever runs next.
func failedTeardowns(c *tally.Collector) (failures []found) {
	// A launch that was interrupted before it was ready may have had nothing to tear down.
	neverReady := func(l *tally.Launch) bool { return l.Ready == nil }
	uncounted := slices.DeleteFunc(slices.Clone(c.UncountedLaunches), neverReady)
	for _, l := range slices.Concat(c.Launches, uncounted) {
		for _, notice := range l.Stop.GetNotices() {
			if finding.Code(notice.Code) == finding.TeardownFailed {
				failure := newFinding(finding.TeardownFailed, "%s", notice.Message).during(l)
				failure.ofHost = true
				failures = append(failures, failure)
			}
		}
	}
	return failures
}
