package tally

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// fillOmittedCachedTokens reads a usage without cached tokens as zero, in an arm that has given them elsewhere. vLLM
// and SGLang leave the field out when nothing was cached, and a mean of the rest would be too high.
func (c *Collector) fillOmittedCachedTokens() {
	reports := map[uint32]bool{}
	for _, l := range c.Launches {
		for _, run := range l.runs {
			if slices.ContainsFunc(run.Phases, func(p Phase) bool { return p.Whole.reportsCached }) {
				reports[l.Arm] = true
			}
		}
	}
	for _, l := range c.Launches {
		for _, run := range l.runs {
			if reports[l.Arm] {
				run.fillOmittedCachedTokens()
			}
		}
	}
}

func (r *Run) fillOmittedCachedTokens() {
	r.Symptoms.cacheReported = true
	for i := range r.Phases {
		r.Phases[i].Whole.fillOmittedCachedTokens()
		for _, round := range r.Phases[i].rounds {
			round.fillOmittedCachedTokens()
		}
	}
	column := slices.Index(r.Lane.Metrics, metric.CachedTokens)
	for at := range r.Rows {
		row := &r.Rows[at]
		if !row.Ok || row.Prompt == UnknownCount || row.cached != UnknownCount {
			continue
		}
		row.cached = 0
		switch {
		case column < 0:
		case at < len(r.Columns[column]):
			r.Columns[column][at] = 0
		default:
			r.set(&r.Columns[column], at, 0)
		}
	}
}

func (s *span) fillOmittedCachedTokens() {
	if !math.IsNaN(s.PromptTokens) {
		s.CachedTokens = s.reportedCached
	}
}
