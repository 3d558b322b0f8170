package estimate

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// At temperature 0 a launch has little luck in what it answers, and a prompt has much. So the prompt is the unit of
// evidence for kl and for the canary.

func candidateRuns(pairs []*tally.Pair) []*tally.Run {
	runs := make([]*tally.Run, len(pairs))
	for i, p := range pairs {
		runs[i] = p.B
	}
	return runs
}

// divergence estimates a candidate's figure over blocks: less the baseline's own, or else as it is. kl is
// always the former, and over prompts.
func divergence(runs []*tally.Run, m *metric.Metric, lessOwn bool) Estimate {
	e := Estimate{Metric: m, Unit: m.Unit, percent: metric.Null}
	e.Scale = 1
	var own, candidate stats.Share
	for _, run := range runs {
		d := run.Divergence
		if d == nil {
			continue
		}
		f := d.Figures(m)
		if math.IsNaN(f.A + f.B) {
			e.countNull(tally.PairFigures{Figures: f})
			continue
		}
		e.Figures = append(e.Figures, f)
		// The two pairs had the same cases, which count once.
		cases := float64(min(d.First.Cases, d.Second.Cases))
		candidate.Add(stats.Share{Count: f.B * cases, Of: cases})
		own.Add(stats.Share{Count: f.A * float64(d.Own.Cases), Of: float64(d.Own.Cases)})
		if lessOwn {
			f.B -= f.A
		}
		e.Values = append(e.Values, f.B)
	}
	e.Means = meansOf(e.Figures)
	switch {
	case m == metric.KL:
		e.setKL(tally.WalksByPrompt(runs))
	case m.Share && lessOwn:
		e.Scale = 100
		e.chooseUnit()
		e.Floor = func(z float64) stats.Range { return stats.Newcombe(own, candidate, z) }
	case m.Share:
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCoull(candidate, z) }
	case lessOwn:
		e.Unit = document.UnitPercent
		e.chooseUnit()
	}
	return e
}

// setKL gives each prompt the value that it adds to a ratio of sums, so that their mean is that ratio and their
// variance is the ratio's.
func (e *Estimate) setKL(prompts []tally.PromptWalks) {
	var total tally.PromptWalks
	for _, p := range prompts {
		total.Own.Add(p.Own)
		total.Candidate.Add(p.Candidate)
	}
	e.Values = nil
	if total.Own.Compared == 0 {
		return
	}
	e.Means = tally.Figures{A: total.Own.Figure(metric.KL), B: total.Candidate.Figure(metric.KL)}
	for _, p := range prompts {
		ofCandidate := (p.Candidate.Kl - e.Means.B*float64(p.Candidate.Compared)) / float64(total.Candidate.Compared)
		ofBaseline := (p.Own.Kl - e.Means.A*float64(p.Own.Compared)) / float64(total.Own.Compared)
		e.Values = append(e.Values, e.Means.B-e.Means.A+float64(len(prompts))*(ofCandidate-ofBaseline))
	}
	e.Skewed = true
	e.Level = e.Means.B
}

// Scores estimates the change in the share of right answers to one kind of the canary's questions.
func Scores(c tally.Comparison) Estimate {
	e := Estimate{Metric: metric.PassRate, Figures: c.ScoresByPrompt()}
	e.Scale = 100
	for _, score := range e.Figures {
		e.Values = append(e.Values, score.B-score.A)
	}
	e.Cases = len(e.Figures)
	e.Means = meansOf(e.Figures)
	e.chooseUnit()
	count := float64(e.Cases)
	e.setShares(stats.Share{Count: e.Means.A * count, Of: count}, stats.Share{Count: e.Means.B * count, Of: count})
	return e
}
