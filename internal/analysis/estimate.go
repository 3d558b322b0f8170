package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// estimate is a statistic's change over pairs, or its value over launches.
type estimate struct {
	stats.Estimate
	metric  *metric.Metric
	unit    string
	percent float64
	// means are those of the figures, and figures holds them as they are. An absolute estimate has no baseline.
	means   twoFigures
	figures []twoFigures
	// nulls counts the pairs or launches that have no figure, and candidateNulls the pairs where the baseline has one.
	nulls, candidateNulls int
	cases                 int
	oneArmNulls
}

// estimateChange estimates what the candidate does to a statistic.
func estimateChange(pairs []*pair, m *metric.Metric, stat string) estimate {
	if m.Scope == metric.PerBlock {
		return estimateDivergence(candidateRuns(pairs), m, true)
	}
	e := estimate{Estimate: stats.PercentChange(nil), metric: m, unit: document.UnitPercent}
	e.Logs = !m.CanBeZero || len(pairs) > 0 && !pairs[0].lane.canBeZero(m)
	var ofBaseline, ofCandidate stats.Share
	for _, p := range pairs {
		f := p.figuresOf(m, stat)
		e.add(f.oneArmNulls)
		e.cases += f.cases
		if !document.Number(f.a).Known() || !document.Number(f.b).Known() {
			e.countNull(f)
			continue
		}
		e.figures = append(e.figures, f.twoFigures)
		// A zero has no logarithm, and no pair is dropped for one.
		e.Logs = e.Logs && f.a > 0 && f.b > 0
		ofBaseline.Add(stats.Share{Count: f.a * float64(f.cases), Of: float64(f.cases)})
		ofCandidate.Add(stats.Share{Count: f.b * float64(f.cases), Of: float64(f.cases)})
	}
	e.means = meansOf(e.figures)
	for _, f := range e.figures {
		if e.Logs {
			e.Values = append(e.Values, math.Log(f.b/f.a))
		} else {
			e.Values = append(e.Values, f.b-f.a)
		}
	}
	e.chooseUnit()
	if m.Share {
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCaffo(ofBaseline, ofCandidate, z) }
	}
	return e
}

func (e *estimate) countNull(f pairFigures) {
	e.nulls++
	if document.Number(f.a).Known() || f.inCandidate > 0 && f.inBaseline == 0 {
		e.candidateNulls++
	}
}

func (e *estimate) chooseUnit() {
	e.percent = 100 * stats.Mean(e.Values) / math.Abs(e.means.a)
	switch {
	case e.Logs:
		e.percent = e.Centre()
	case e.metric.Unit == "share":
		e.unit = document.UnitPoints
	case e.means.a == 0:
		e.unit = e.metric.Unit
		e.Scale = 1
	default:
		e.Scale = 100 / math.Abs(e.means.a)
	}
}

func meansOf(figures []twoFigures) twoFigures {
	var sums twoFigures
	for _, f := range figures {
		sums.a += f.a
		sums.b += f.b
	}
	return twoFigures{a: sums.a / float64(len(figures)), b: sums.b / float64(len(figures))}
}

// estimateValue estimates a statistic of one arm, over its launches.
func estimateValue(runs []*laneRun, m *metric.Metric, stat string) estimate {
	if m.Scope == metric.PerBlock {
		return estimateDivergence(runs, m, false)
	}
	e := estimate{metric: m, unit: m.Unit, percent: metric.Null}
	e.Scale = 1
	e.Logs = !m.CanBeZero || len(runs) > 0 && !runs[0].lane.canBeZero(m)
	var pooled stats.Share
	for _, run := range runs {
		figure := run.figure(m, stat)
		if !document.Number(figure).Known() {
			e.nulls++
			continue
		}
		e.figures = append(e.figures, twoFigures{a: metric.Null, b: figure})
		e.Logs = e.Logs && figure > 0
		if m.Share {
			cases := float64(len(run.sample(m).values))
			pooled.Add(stats.Share{Count: figure * cases, Of: cases})
		}
	}
	e.means = meansOf(e.figures)
	for _, f := range e.figures {
		if e.Logs {
			f.b = math.Log(f.b)
		}
		e.Values = append(e.Values, f.b)
	}
	if m.Share {
		e.Floor = func(z float64) stats.Range { return stats.AgrestiCoull(pooled, z) }
	}
	return e
}

// worsened is what a number in the estimate's unit would be, were the candidate's figure worse by a factor whose
// logarithm is given.
func (e estimate) worsened(shown, logFactor float64) float64 {
	if logFactor == 0 {
		return shown
	}
	if e.metric.Better == metric.Higher {
		logFactor = -logFactor
	}
	if e.Logs {
		return e.Scale * ((shown/e.Scale+e.Offset)*math.Exp(logFactor) - e.Offset)
	}
	return shown + e.Scale*math.Abs(e.means.b)*math.Expm1(logFactor)
}

// widened moves the bound on the worse side by such a factor.
func (e estimate) widened(bounds stats.Range, logFactor float64) stats.Range {
	if e.metric.Better == metric.Higher {
		bounds.Low = e.worsened(bounds.Low, logFactor)
	} else {
		bounds.High = e.worsened(bounds.High, logFactor)
	}
	return bounds
}

// harm turns a change into how much worse the candidate is.
func (e estimate) harm(change float64) float64 {
	if e.metric.Better == metric.Higher {
		return -change
	}
	return change
}

// harmRange is harm for both bounds.
func (e estimate) harmRange(bounds stats.Range) stats.Range {
	if e.metric.Better == metric.Higher {
		return stats.Range{Low: -bounds.High, High: -bounds.Low}
	}
	return bounds
}

func (e estimate) isRelative() bool {
	return e.unit == document.UnitPercent || e.unit == document.UnitPoints
}

func (e estimate) interval(bounds stats.Range) document.Interval {
	// A figure that cannot be negative cannot lose more than all of itself.
	isNegative := func(f twoFigures) bool { return min(f.a, f.b) < 0 }
	if e.isRelative() && !slices.ContainsFunc(e.figures, isNegative) {
		bounds.Low = max(bounds.Low, -100)
	}
	switch e.unit {
	case document.UnitPoints:
		bounds.High = min(bounds.High, 100)
	case metric.Attainment.Unit:
		bounds = stats.Range{Low: max(bounds.Low, 0), High: min(bounds.High, 1)}
	}
	return document.Interval{
		Percent: document.Number(e.percent), Estimate: document.Number(e.Centre()),
		Low: document.Number(bounds.Low), High: document.Number(bounds.High), Unit: e.unit,
	}
}

// spell writes a size in the estimate's unit.
func (e estimate) spell(size float64) string {
	switch e.unit {
	case document.UnitPercent:
		return fmt.Sprintf("%.1f%%", size)
	case document.UnitPoints:
		return fmt.Sprintf("%.1f points", size)
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g %s", size, e.unit))
}
