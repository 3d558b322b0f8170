package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// blindShare is how many of its tokens, and of its cases, kl may fail to see.
	blindShare = 0.1
	// A kl as a guard is held to these, in nats. A percentage of the baseline's own would be one of nearly nothing.
	slightKL = 0.001
	grossKL  = 0.01
)

// divergence is what one block shows of a candidate's answers. All its launches had the same prompts, so the block is
// the unit of evidence, and not the pair.
type divergence struct {
	// own is between the baseline's two launches, and the others are those of the two pairs.
	own, first, second walk
}

func (d *divergence) figures(m *metric.Metric) twoFigures {
	return twoFigures{a: d.own.figure(m), b: (d.first.figure(m) + d.second.figure(m)) / 2}
}

// compareAnswers gives each arm's first run of a block the block's divergence, and lets the tokens go.
func (l *laneData) compareAnswers(runs []*laneRun) {
	if !l.Divergence {
		return
	}
	if a1, a2 := bothHalves(runs, 0); a2 != nil {
		own := walkRuns(a1, a2)
		a1.divergence = &divergence{own: own, first: own, second: own}
		for _, arm := range l.collector.candidates() {
			if b1, b2 := bothHalves(runs, arm); b2 != nil && arm > 0 {
				b1.divergence = &divergence{own: own, first: walkRuns(a1, b1), second: walkRuns(a2, b2)}
			}
		}
	}
	for _, run := range runs {
		run.tokens = nil
	}
}

// bothHalves returns an arm's two runs among those of a block, or nil.
func bothHalves(runs []*laneRun, arm uint32) (first, second *laneRun) {
	ofArm := slices.DeleteFunc(slices.Clone(runs), func(r *laneRun) bool { return r.launch.Arm != arm })
	if len(ofArm) != 2 {
		return nil, nil
	}
	return ofArm[0], ofArm[1]
}

func candidateRuns(pairs []*pair) []*laneRun {
	runs := make([]*laneRun, len(pairs))
	for i, p := range pairs {
		runs[i] = p.b
	}
	return runs
}

// estimateDivergence estimates a candidate's figure over blocks: less the baseline's own, or else as it is. kl is
// always the former.
func estimateDivergence(runs []*laneRun, m *metric.Metric, lessOwn bool) estimate {
	e := estimate{metric: m, unit: m.Unit, percent: metric.Null}
	e.Scale = 1
	var own, candidate stats.Share
	var klVariance float64
	for _, run := range runs {
		d := run.divergence
		if d == nil {
			continue
		}
		f := d.figures(m)
		if math.IsNaN(f.a + f.b) {
			e.countNull(pairFigures{twoFigures: f})
			continue
		}
		e.figures = append(e.figures, f)
		// The two pairs had the same cases, which count once.
		cases := float64(min(d.first.cases, d.second.cases))
		candidate.Add(stats.Share{Count: f.b * cases, Of: cases})
		own.Add(stats.Share{Count: f.a * float64(d.own.cases), Of: float64(d.own.cases)})
		klVariance += (d.first.klVariance + d.second.klVariance) / 2
		if lessOwn || m == metric.KL {
			f.b -= f.a
		}
		e.Values = append(e.Values, f.b)
	}
	e.means = meansOf(e.figures)
	switch {
	case m == metric.KL:
		// A few cases make most of it, so a few blocks can agree by missing them.
		centre := stats.Mean(e.Values)
		standardError := math.Sqrt(klVariance) / float64(len(e.Values))
		e.Floor = func(z float64) stats.Range {
			return stats.Range{Low: centre - z*standardError, High: centre + z*standardError}
		}
	case m.Share && lessOwn:
		e.Scale = 100
		e.chooseUnit()
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCaffo(own, candidate, z) }
	case m.Share:
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCoull(candidate, z) }
	case lessOwn:
		e.unit = document.UnitPercent
		e.chooseUnit()
	}
	return e
}

// blindness says why kl does not cover the candidate's answers, if it does not.
func (c claim) blindness() (finding.Code, string) {
	if c.estimate.metric != metric.KL {
		return finding.NoLogprobs, ""
	}
	var all walk
	for _, run := range c.runs {
		if d := run.divergence; d != nil {
			all.add(d.first)
			all.add(d.second)
		}
	}
	blind := all.positions - all.compared
	switch {
	case float64(blind) > blindShare*float64(all.positions):
		who := c.name()
		if all.lacking.a > all.lacking.b {
			who = c.lane.collector.armName(0)
		}
		return finding.NoLogprobs, fmt.Sprintf("kl of %s cannot be measured: %s sent no logprobs for %.0f of %s",
			c.name(), who, max(all.lacking.a, all.lacking.b), text.Count(all.positions, "token"))
	case float64(all.unseen) > blindShare*float64(all.cases):
		return finding.NoLogprobs, fmt.Sprintf("kl of %s misses too much: in %d of %s, its answer leaves the "+
			"baseline's where there are no logprobs, as when one of them ends",
			c.name(), all.unseen, text.Count(all.cases, "case"))
	}
	return finding.NoLogprobs, ""
}

// aboutTiming lists the notes that say nothing of an untimed lane.
var aboutTiming = []finding.Code{
	finding.Throttled, finding.ClientLimited, finding.CountersUnsettled, finding.CoarseChunks, finding.CacheHit,
}

func (l *laneData) ignores(note found) bool {
	return l.Divergence && slices.Contains(aboutTiming, note.Code)
}
