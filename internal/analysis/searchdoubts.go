package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/search"
	"github.com/orchestrator/orchestrator/internal/text"
)

// restsOnSearch reports whether a figure is only as good as the capacity that the lane found.
func (l *laneData) restsOnSearch(m *metric.Metric) bool {
	return l.Search != nil && !m.Quality && m.Scope != metric.PerLaunch
}

// canBeZero is for the choice between a ratio and a difference. A search finds a load, or nothing.
func (l *laneData) canBeZero(m *metric.Metric) bool {
	return m.CanBeZero && (l.Search == nil || m != metric.Capacity)
}

// ceilingSuspicions looks for less work in the probes that found the ceilings. A server that does less only when its
// queue is long has its trials held at rates that it cannot keep up, and a short one may pass.
func (c comparison) ceilingSuspicions(m *metric.Metric, absolute bool) []suspicion {
	if !c.lane.restsOnSearch(m) {
		return nil
	}
	ceilings := comparison{lane: c.lane, arm: c.arm}
	for _, p := range c.pairs {
		if p.ceilings != nil {
			ceilings.pairs = append(ceilings.pairs, p.ceilings)
		}
	}
	for _, run := range c.runs {
		if run.search.ceiling != nil {
			ceilings.runs = append(ceilings.runs, run.search.ceiling)
		}
	}
	// A ceiling is a count of answers, so when their parts came cannot flatter it.
	return slices.DeleteFunc(ceilings.suspicions(absolute), func(s suspicion) bool { return s.flatters != 0 })
}

// searchObstacle holds where a search found no capacity, or only a bound that could overturn the claim.
func (c claim) searchObstacle() (finding.Code, string) {
	if !c.lane.restsOnSearch(c.estimate.metric) {
		return finding.FigureNotFound, ""
	}
	bounded := c.baselineRuns()
	if c.absolute && c.breaksByGrowing() {
		bounded = c.runs
	}
	return finding.FigureNotFound, cmp.Or(c.unmetSLO(), lowerBound(bounded))
}

// shortTrials holds for a limit on the candidate's own figure. In a ratio, both arms are overstated alike.
func (c claim) shortTrials() doubt {
	if !c.absolute || !c.lane.restsOnSearch(c.estimate.metric) || c.breaksByGrowing() {
		return doubt{}
	}
	overstated := 0.0
	for _, run := range c.runs {
		overstated = max(overstated, run.search.result.MostOverstated())
	}
	return doubt{
		code: finding.ShortTrials, size: math.Log1p(overstated),
		message: fmt.Sprintf("the search's trials are short, which may flatter %s of %s by %.1f%% over a long run",
			c.estimate.metric.Name, c.name(), 100*overstated),
	}
}

// baselineRuns are those that the claim rests on.
func (c claim) baselineRuns() (runs []*laneRun) {
	if c.absolute {
		return nil
	}
	for _, p := range c.pairs {
		runs = append(runs, p.a)
	}
	return runs
}

func (c claim) unmetSLO() string {
	if !c.lane.restsOnSearch(c.estimate.metric) {
		return ""
	}
	return cmp.Or(unmetSLO(c.runs), unmetSLO(c.baselineRuns()))
}

// breaksByGrowing reports whether a higher capacity is on the wrong side of an absolute limit.
func (c claim) breaksByGrowing() bool {
	return c.limit.upper == (c.estimate.metric.Better == metric.Higher)
}

// searchCouldHideAPass reports whether a figure may fall short only because the candidate's search did.
func (c claim) searchCouldHideAPass() bool {
	return c.lane.restsOnSearch(c.estimate.metric) && !c.breaksByGrowing() && lowerBound(c.runs) != ""
}

// unmetSLO says in how many of an arm's launches no load met the slo, if in any.
func unmetSLO(runs []*laneRun) string {
	unmet := slices.DeleteFunc(slices.Clone(runs), func(r *laneRun) bool {
		return r.search.result.Pass != nil || r.search.result.LimitedBy == ""
	})
	if len(unmet) == 0 {
		return ""
	}
	s := unmet[0].search
	message := fmt.Sprintf("%s met the slo at no load, in %d of %s: %s", unmet[0].armName(), len(unmet),
		text.Count(len(runs), "launch"), search.Explain(s.result.LimitedBy))
	if probe := s.probeOf(s.result.Fail); probe != nil && probe.firstError != "" {
		message += " (" + probe.firstError + ")"
	}
	return message
}

func lowerBound(runs []*laneRun) string {
	at := slices.IndexFunc(runs, func(r *laneRun) bool { return r.search.isLowerBound() })
	if at < 0 {
		return ""
	}
	return fmt.Sprintf("the capacity of %s may be higher than was found: %s",
		runs[at].armName(), search.Explain(runs[at].search.result.LimitedBy))
}

func (r *laneRun) armName() string { return r.lane.collector.armName(r.launch.Arm) }

// noteSearch tells of a search that fell short, where no gate has: a lone arm has no other rule that would.
func (j *judgement) noteSearch(lane *laneData) {
	if lane.Search == nil {
		return
	}
	for arm := range uint32(len(j.schedule.Arms)) {
		runs := lane.runsOf(arm)
		for _, message := range []string{unmetSLO(runs), lowerBound(runs)} {
			isSaid := func(f found) bool { return f.Lane == lane.Name && f.Message == message }
			if message != "" && !slices.ContainsFunc(j.findings.list, isSaid) {
				j.findings.add(newFinding(finding.FigureNotFound, "%s", message).in(lane).of(arm).as(finding.Note))
			}
		}
	}
}
