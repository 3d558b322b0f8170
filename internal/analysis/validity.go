package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxRowErrors = 20
	// recoveryAlpha is the chance under which a share of failures past max_failures is taken for more than bad luck.
	recoveryAlpha = 0.01
)

// unexcused is the rows that count against max_failures.
func unexcused(counts document.Counts) int { return counts.Failed - counts.Misses + counts.Missing }

// problems lists why the lane cannot support a verdict, each for the arm that it is about.
func (l *laneData) problems() []found {
	problems := l.excessFailures()
	reported := map[uint32]bool{}
	for _, run := range l.runs {
		if arm := run.launch.Arm; run.unaccounted != "" && !reported[arm] {
			reported[arm] = true
			problem := newFinding(finding.RowsUnaccounted, "in %s, %s", run.launch.Name, run.unaccounted)
			problems = append(problems, problem.in(l).of(arm))
		}
	}
	for _, arm := range l.collector.candidates() {
		if problem, ok := l.comparison(arm).inequality(); ok {
			problems = append(problems, problem.in(l).of(arm))
		}
	}
	return problems
}

// excessFailures applies max_failures. A share is for each arm, and a count for the baseline and a candidate together.
func (l *laneData) excessFailures() (problems []found) {
	baseline := l.everyAttempt(0)
	for arm := range uint32(len(l.collector.schedule.Arms)) {
		counts := l.everyAttempt(arm)
		if l.MaxFailureShare == 0 && arm > 0 && l.tolerates(counts) && l.tolerates(baseline) {
			counts.Add(baseline)
		}
		if !l.tolerates(counts) {
			problems = append(problems, l.tooManyFailures(arm, counts))
		}
	}
	return problems
}

func (l *laneData) tolerates(counts document.Counts) bool {
	return unexcused(counts) <= max(int(l.MaxFailures), int(l.MaxFailureShare*float64(counts.Expected)+1e-9))
}

func (l *laneData) tooManyFailures(arm uint32, counts document.Counts) found {
	message := fmt.Sprintf("of %s, %d failed and %d are missing",
		text.Count(counts.Expected, "measured request"), counts.Failed-counts.Misses, counts.Missing)
	if uncounted := unexcused(l.uncounted[arm].Counts); uncounted > 0 {
		message += fmt.Sprintf(", with %d in attempts that were interrupted or left out", uncounted)
	}
	whose := "arm " + l.collector.armName(arm)
	errors := l.rowErrors()
	isOwn := func(e document.RowError) bool { return e.Arm == experiment.Letter(arm) }
	if at := slices.IndexFunc(errors, isOwn); at >= 0 {
		whose += ": " + text.Clip(errors[at].Error, 300)
	}
	problem := newFinding(finding.RequestsFailed, "%s (%s)", message, whose).in(l).of(arm)
	if l.MaxFailureShare > 0 {
		failed := stats.Share{Count: float64(unexcused(counts)), Of: float64(counts.Expected)}
		problem.mayRecover = stats.ChanceOfAtLeast(failed, min(1, l.MaxFailureShare)) > recoveryAlpha
	}
	return problem
}

// inequality finds the first pair that ran different cases, or that breaks the lane's equal.
func (c comparison) inequality() (found, bool) {
	lane := c.lane
	nothingLost := unexcused(lane.everyAttempt(0))+unexcused(lane.everyAttempt(c.arm)) == 0
	casesAreFixed := lane.DurationUs == 0 && lane.Search == nil && !lane.multiTurn && nothingLost
	for _, p := range c.pairs {
		if casesAreFixed && p.MismatchCount > 0 && len(p.both) < max(len(p.a.rows), len(p.b.rows)) {
			return newFinding(finding.DifferentCases, "%s and %s ran different cases", p.Baseline, p.Candidate), true
		}
		if broken := p.inequality; broken.code != "" {
			return newFinding(broken.code, "between %s and %s, %s", p.Baseline, p.Candidate, broken.message), true
		}
	}
	return found{}, false
}

// rowErrors lists the commonest errors first.
func (l *laneData) rowErrors() []document.RowError {
	type kind struct{ arm, message string }
	groups := map[kind]document.RowError{}
	count := func(arm uint32, row failedRow) {
		key := kind{arm: experiment.Letter(arm), message: row.message}
		before := groups[key]
		firstCase := min(row.caseID, cmp.Or(before.Case, row.caseID))
		groups[key] = document.RowError{Arm: key.arm, Error: key.message, Count: before.Count + 1, Case: firstCase}
	}
	for _, run := range l.runs {
		for row, details := range run.details {
			if facts := &run.rows[row]; !facts.ok {
				count(run.launch.Arm, failedRow{caseID: l.cases[facts.id].id, message: details.err})
			}
		}
	}
	for arm := range l.uncounted {
		for _, row := range l.uncounted[arm].errors {
			count(uint32(arm), row)
		}
	}
	errors := slices.AppendSeq([]document.RowError{}, maps.Values(groups))
	slices.SortFunc(errors, func(a, b document.RowError) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Arm, b.Arm), cmp.Compare(a.Error, b.Error))
	})
	return errors[:min(len(errors), maxRowErrors)]
}

// failureFinding is about the dropped candidate alone, or else about the whole experiment.
func failureFinding(failure document.Failure) found {
	f := newFinding(finding.LaunchFailed, "%s", failure.Message)
	f.Arm = failure.Dropped
	f.Detail = document.Detail{Incarnation: failure.Incarnation, LogTail: failure.LogTail}
	if failure.Incarnation != "" {
		f.Detail.Block = failure.Block
	}
	return f
}

// stopNotices returns what the agent said when the launch had stopped.
func (l *launch) stopNotices() []*pb.Notice {
	if len(l.stop.GetNotices()) > 0 {
		return l.stop.Notices
	}
	// The first release's agents sent words alone, and a failed teardown is too grave to pass for a note.
	var notices []*pb.Notice
	for _, warning := range l.stop.GetWarnings() {
		code := finding.AgentWarning
		if strings.Contains(warning, "teardown") {
			code = finding.TeardownFailed
		}
		notices = append(notices, code.Notice(warning))
	}
	return notices
}

// failedTeardowns tell against every candidate: what one arm left on the host slows whichever runs next.
func (c *collector) failedTeardowns() (failures []found) {
	// A launch that was interrupted before it was ready may have had nothing to tear down.
	neverReady := func(l *launch) bool { return l.ready == nil }
	uncounted := slices.DeleteFunc(slices.Clone(c.uncountedLaunches), neverReady)
	for _, l := range slices.Concat(c.launches, uncounted) {
		for _, notice := range l.stopNotices() {
			if finding.Code(notice.Code) == finding.TeardownFailed {
				failure := newFinding(finding.TeardownFailed, "%s", notice.Message).during(l)
				failure.ofHost = true
				failures = append(failures, failure)
			}
		}
	}
	return failures
}
