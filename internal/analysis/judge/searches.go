package judge

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/analysis/estimate"
	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/experiment/search"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
)

// restsOnSearch reports whether a figure is only as good as the capacity that the lane found.
func restsOnSearch(l *tally.Lane, m *metric.Metric) bool {
	return l.Search != nil && !m.Quality && m.Scope != metric.PerLaunch
}

// searchFellShort holds where a search found no capacity, or only a bound that could overturn the claim.
func searchFellShort(c claim) confounder {
	if !restsOnSearch(c.Lane, c.Estimate.Metric) {
		return confounder{}
	}
	message := cmp.Or(unmetSLO(c.Runs), unmetSLO(c.BaselineRuns()), lowerBound(c.BaselineRuns()))
	if c.Absolute {
		message = unmetSLO(c.Runs)
	}
	// Without a gate, the figure stands for the capacity itself.
	if c.Absolute && (c.Spec == nil || c.breaksByGrowing()) {
		message = cmp.Or(message, lowerBound(c.Runs))
	}
	if message == "" {
		return confounder{}
	}
	return newConfounder(finding.FigureNotFound, blocksFigure, "%s", message)
}

// shortTrials holds for a gate on the candidate's own figure. In a ratio, both arms are overstated alike.
func shortTrials(c claim) confounder {
	if c.Spec == nil || !c.Absolute || !restsOnSearch(c.Lane, c.Estimate.Metric) || c.breaksByGrowing() {
		return confounder{}
	}
	overstated := 0.0
	for _, run := range c.Runs {
		overstated = max(overstated, run.Search.Result.MostOverstated())
	}
	found := newConfounder(finding.ShortTrials, allowance,
		"the search tries each load only briefly, so it may overstate the rate that a long run would sustain")
	found.bias = func(*metric.Metric, string) float64 { return math.Log1p(overstated) }
	return found
}

// breaksByGrowing reports whether a higher capacity is on the wrong side of an absolute limit.
func (c claim) breaksByGrowing() bool {
	return c.Limit.Upper == (c.Estimate.Metric.Better == metric.Higher)
}

// searchCouldHideAPass reports whether a figure may fall short only because the candidate's search did.
func (c claim) searchCouldHideAPass() bool {
	return restsOnSearch(c.Lane, c.Estimate.Metric) && !c.breaksByGrowing() && lowerBound(c.Runs) != ""
}

// unmetSLO says in how many of an arm's launches no load met the slo, if in any.
func unmetSLO(runs []*tally.Run) string {
	unmet := slices.DeleteFunc(slices.Clone(runs), func(r *tally.Run) bool {
		return r.Search.Result.Pass != nil || r.Search.Result.LimitedBy == ""
	})
	if len(unmet) == 0 {
		return ""
	}
	s := unmet[0].Search
	missed, why := "missed the SLO at every load", search.Explain(s.Result.LimitedBy)
	if limit, fail := unmet[0].Lane.Slo.GetLimits()[s.Result.LimitedBy], s.Result.Fail; limit > 0 && fail != nil {
		why = overLimit(unmet[0], limit)
	}
	if frontier := unmet[0].Lane.Frontier; frontier != nil {
		missed = fmt.Sprintf("never reached %g tokens/s per user", frontier.Speed)
		if s.Result.LimitedBy == metric.UserTPS.Name {
			why = fmt.Sprintf("even one stream got %.3g", 1/s.Result.Fail.Pace)
		}
	}
	if s.Result.LimitedBy == search.Unsettled {
		missed = "has no figure"
	}
	if len(unmet) < len(runs) {
		missed += fmt.Sprintf(" in %d of %s", len(unmet), text.Count(len(runs), "launch"))
	}
	message := fmt.Sprintf("%s %s: %s", armOf(unmet[0]), missed, why)
	if probe := s.ProbeOf(s.Result.Fail); probe != nil && probe.FirstError != "" {
		message += " (" + probe.FirstError + ")"
	}
	return message
}

// overLimit says how far a search's lightest load was from the SLO's limit.
func overLimit(run *tally.Run, limit float64) string {
	const milliseconds = 1000
	m := metric.Find(run.Search.Result.LimitedBy)
	reached := limit * math.Exp(run.Search.Result.Fail.Margin)
	if math.IsInf(reached, 0) && run.HasRowsAt(run.Search.Result.Fail.Level()) {
		// A probe that was cut short has no margin.
		reached = float64(run.Summary(m).Max)
	}
	found := "was too high"
	if document.Number(reached).Known() && reached > limit {
		found = fmt.Sprintf("reached %.1f ms", milliseconds*reached)
	}
	return fmt.Sprintf("even at the lightest, %s %s (limit %.6g ms)", m.Label(), found, milliseconds*limit)
}

func lowerBound(runs []*tally.Run) string {
	at := slices.IndexFunc(runs, func(r *tally.Run) bool { return r.Search.IsLowerBound() })
	if at < 0 {
		return ""
	}
	figure := metric.Capacity.Name
	if runs[at].Lane.Frontier != nil {
		figure = "throughput"
	}
	return fmt.Sprintf("the %s of %s may be higher than was found: %s",
		figure, armOf(runs[at]), search.Explain(runs[at].Search.Result.LimitedBy))
}

func armOf(r *tally.Run) string { return r.Lane.Collector.ArmName(r.Launch.Arm) }

// noteSearch tells of a search that fell short, where no gate has: a lone arm has no other rule that would.
func (j *Judgement) noteSearch(lane *tally.Lane) {
	if lane.Search == nil {
		return
	}
	for arm := range uint32(len(j.Schedule.Arms)) {
		runs := lane.RunsOf(arm)
		for _, message := range []string{unmetSLO(runs), lowerBound(runs)} {
			isSaid := func(f found) bool { return f.Lane == lane.Name && f.Message == message }
			if message != "" && !slices.ContainsFunc(j.findings.list, isSaid) {
				j.findings.add(newFinding(finding.FigureNotFound, "%s", message).in(lane).of(arm).as(finding.Note))
			}
		}
	}
}

// Handicap gives the bias that an arm's lead on a frontier must have to spare, or says why it cannot be ranked at all.
func (j *Judgement) Handicap(lane *tally.Lane, arm uint32) (bias float64, whyUnranked string) {
	runs := lane.RunsOf(arm)
	switch {
	case j.Unfinished:
		return unsized, "the experiment has not finished"
	case len(runs) == 0:
		return unsized, j.ArmName(arm) + " was not measured"
	}
	if why := cmp.Or(j.whyInvalid(lane, arm), unmetSLO(runs), lowerBound(runs)); why != "" {
		return unsized, why
	}
	x := j.examineLane(lane, arm)
	primary := metric.Find(lane.PrimaryMetric)
	c := claim{examination: x, Stat: metric.Mean, Estimate: estimate.Estimate{Metric: primary}}
	all := j.standing(c, sized(x.confounders, primary, metric.Mean))
	if at := slices.IndexFunc(all, sizedConfounder.blocks); at >= 0 {
		return unsized, all[at].message
	}
	return totalBias(all), ""
}

// onFrontier is the bias in a throughput at one speed, by the steepest of the launches' curves. Longer answers flatter
// a speed, as shorter ones do a rate.
func (b caseBias) onFrontier() (bias float64) {
	size := b.ofAllWork()
	if b.code == finding.OutputLength {
		size = math.Abs(size)
	}
	if !b.bearsOn(metric.UserTPS) || size <= 0 {
		return 0
	}
	for _, run := range b.lane.Runs {
		if run.Search.Result.Pass != nil {
			bias = max(bias, run.Search.LossIfSlower(size))
		}
	}
	return max(size, bias)
}
