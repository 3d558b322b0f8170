package estimate

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// Estimate is a statistic's change over pairs, or its value over launches.
type Estimate struct {
	stats.Estimate
	Metric  *metric.Metric
	Unit    string
	percent float64
	// Means are those of the figures, and figures holds them as they are. An absolute estimate has no baseline.
	Means   tally.Figures
	Figures []tally.Figures
	// Nulls counts the pairs or launches that have no figure, and CandidateNulls the pairs where the baseline has one.
	Nulls, CandidateNulls int
	// NullsAtOnce counts those of the nulls that are due to output which came at once.
	NullsAtOnce int
	Cases       int
	// OfBaseline and OfCandidate pool the cases behind a share.
	OfBaseline, OfCandidate stats.Share
	tally.OneArmNulls
}

// Change estimates what the candidate does to a statistic.
func Change(pairs []*tally.Pair, m *metric.Metric, stat string) Estimate {
	if m.Scope == metric.PerBlock {
		return divergence(candidateRuns(pairs), m, true)
	}
	e := Estimate{Estimate: stats.PercentChange(nil), Metric: m, Unit: document.UnitPercent}
	e.Logs = !m.CanBeZero || len(pairs) > 0 && !pairs[0].Lane.CanBeZero(m)
	var ofBaseline, ofCandidate stats.Share
	for _, p := range pairs {
		f := p.FiguresOf(m, stat)
		e.Add(f.OneArmNulls)
		e.Cases += f.Cases
		if !document.Number(f.A).Known() || !document.Number(f.B).Known() {
			e.countNull(f)
			continue
		}
		e.Figures = append(e.Figures, f.Figures)
		// A zero has no logarithm, and no pair is dropped for one.
		e.Logs = e.Logs && f.A > 0 && f.B > 0
		ofBaseline.Add(stats.Share{Count: f.A * float64(f.Cases), Of: float64(f.Cases)})
		ofCandidate.Add(stats.Share{Count: f.B * float64(f.Cases), Of: float64(f.Cases)})
	}
	e.Means = meansOf(e.Figures)
	for _, f := range e.Figures {
		if e.Logs {
			e.Values = append(e.Values, math.Log(f.B/f.A))
		} else {
			e.Values = append(e.Values, f.B-f.A)
		}
	}
	e.chooseUnit()
	if m.Share {
		e.setShares(ofBaseline, ofCandidate)
	}
	return e
}

// setShares keeps the interval as wide as the count of cases demands, since all values may agree by chance.
func (e *Estimate) setShares(ofBaseline, ofCandidate stats.Share) {
	e.OfBaseline = ofBaseline
	e.OfCandidate = ofCandidate
	e.Floor = func(z float64) stats.Range { return stats.Newcombe(ofBaseline, ofCandidate, z) }
}

func (e *Estimate) countNull(f tally.PairFigures) {
	e.Nulls++
	if f.AtOnce > 0 && f.InCandidate+f.InBaseline == 0 {
		e.NullsAtOnce++
	} else if document.Number(f.A).Known() || f.InCandidate > 0 && f.InBaseline == 0 {
		e.CandidateNulls++
	}
}

func (e *Estimate) chooseUnit() {
	e.percent = 100 * stats.Mean(e.Values) / math.Abs(e.Means.A)
	switch {
	case e.Logs:
		e.percent = e.Centre()
	case e.Metric.Unit == "share":
		e.Unit = document.UnitPoints
	case e.Means.A == 0:
		e.Unit = e.Metric.Unit
		e.Scale = 1
	default:
		e.Scale = 100 / math.Abs(e.Means.A)
	}
}

func meansOf(figures []tally.Figures) tally.Figures {
	var sums tally.Figures
	for _, f := range figures {
		sums.A += f.A
		sums.B += f.B
	}
	return tally.Figures{A: sums.A / float64(len(figures)), B: sums.B / float64(len(figures))}
}

// Value estimates a statistic of one arm, over its launches.
func Value(runs []*tally.Run, m *metric.Metric, stat string) Estimate {
	if m.Scope == metric.PerBlock {
		return divergence(runs, m, false)
	}
	e := Estimate{Metric: m, Unit: m.Unit, percent: metric.Null}
	e.Scale = 1
	e.Logs = !m.CanBeZero || len(runs) > 0 && !runs[0].Lane.CanBeZero(m)
	var pooled stats.Share
	for _, run := range runs {
		figure := run.Figure(m, stat)
		if !document.Number(figure).Known() {
			e.Nulls++
			continue
		}
		e.Figures = append(e.Figures, tally.Figures{A: metric.Null, B: figure})
		e.Logs = e.Logs && figure > 0
		if m.Share {
			cases := float64(len(run.Sample(m).Values))
			pooled.Add(stats.Share{Count: figure * cases, Of: cases})
		}
	}
	e.Means = meansOf(e.Figures)
	for _, f := range e.Figures {
		if e.Logs {
			f.B = math.Log(f.B)
		}
		e.Values = append(e.Values, f.B)
	}
	if m.Share {
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCoull(pooled, z) }
	}
	return e
}

// Worsened is what a number in the estimate's unit would be, were the candidate's figure worse by a factor whose
// logarithm is given.
func (e Estimate) Worsened(shown, logFactor float64) float64 {
	if logFactor == 0 {
		return shown
	}
	if e.Metric.Better == metric.Higher {
		logFactor = -logFactor
	}
	if e.Logs {
		return e.Scale * ((shown/e.Scale+e.Offset)*math.Exp(logFactor) - e.Offset)
	}
	return shown + e.Scale*math.Abs(e.Means.B)*math.Expm1(logFactor)
}

// Widened moves the bound on the worse side by such a factor.
func (e Estimate) Widened(bounds stats.Range, logFactor float64) stats.Range {
	if e.Metric.Better == metric.Higher {
		bounds.Low = e.Worsened(bounds.Low, logFactor)
	} else {
		bounds.High = e.Worsened(bounds.High, logFactor)
	}
	return bounds
}

// Harm turns a change into how much worse the candidate is.
func (e Estimate) Harm(change float64) float64 {
	if e.Metric.Better == metric.Higher {
		return -change
	}
	return change
}

// HarmRange is harm for both bounds.
func (e Estimate) HarmRange(bounds stats.Range) stats.Range {
	if e.Metric.Better == metric.Higher {
		return stats.Range{Low: -bounds.High, High: -bounds.Low}
	}
	return bounds
}

// IsRelative reports whether the unit is percent or points.
func (e Estimate) IsRelative() bool {
	return e.Unit == document.UnitPercent || e.Unit == document.UnitPoints
}

// Interval puts bounds in the form of the document.
func (e Estimate) Interval(bounds stats.Range) document.Interval {
	// A figure that cannot be negative cannot lose more than all of itself.
	isNegative := func(f tally.Figures) bool { return min(f.A, f.B) < 0 }
	if e.IsRelative() && !slices.ContainsFunc(e.Figures, isNegative) {
		bounds.Low = max(bounds.Low, -100)
	}
	switch e.Unit {
	case document.UnitPoints:
		bounds.High = min(bounds.High, 100)
	case metric.Attainment.Unit:
		bounds = stats.Range{Low: max(bounds.Low, 0), High: min(bounds.High, 1)}
	}
	return document.Interval{
		Percent: document.Number(e.percent), Estimate: document.Number(e.Centre()),
		Low: document.Number(bounds.Low), High: document.Number(bounds.High), Unit: e.Unit,
	}
}

// Spell writes a size in the estimate's unit.
func (e Estimate) Spell(size float64) string {
	switch e.Unit {
	case document.UnitPercent:
		return fmt.Sprintf("%.1f%%", size)
	case document.UnitPoints:
		return fmt.Sprintf("%.1f points", size)
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g %s", size, e.Unit))
}

// InPercent takes a width in the estimate's unit to percent, or to points for a share.
func (e Estimate) InPercent(width float64) float64 {
	switch {
	case e.IsRelative() || width == 0:
		return width
	case e.Metric.Unit == "share":
		return 100 * width
	}
	return 100 * width / math.Abs(e.Centre())
}
