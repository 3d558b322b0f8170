package stats

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"
)

// Alpha is the one-sided error that may be spent on each of so many analyses of growing data.
func Alpha(analyses int) float64 {
	if analyses > 1 {
		return 0.02 / math.Sqrt(float64(analyses))
	}
	return 0.025
}

// ExtendedAlpha is the one-sided error of the analysis after a block past the plan's last. It shrinks as more are
// added, so that no amount of extending buys a verdict.
func ExtendedAlpha(planned, blocks int) float64 { return 0.0025 * float64(planned) / float64(blocks) }

// PrecisionAlpha gives an interval that covers 95% although its own width said when to stop.
const PrecisionAlpha = 0.015

// ConditionalPower is the probability that a t statistic ends above critical, if its trend holds. fraction is how much
// of the data it has had.
//
//	Φ((t/√f − c) / √(1/f − 1))
func ConditionalPower(t, critical, fraction float64) float64 {
	return distuv.UnitNormal.CDF((t/math.Sqrt(fraction) - critical) / math.Sqrt(1/fraction-1))
}

type quantileKey struct {
	alpha   float64
	freedom int
}

// criticalValues remembers quantiles, which are found by iteration.
var criticalValues sync.Map

// CriticalT is how many standard errors a one-sided bound lies from the estimate.
func CriticalT(alpha float64, freedom int) float64 {
	if freedom < 1 {
		return math.NaN()
	}
	key := quantileKey{alpha: alpha, freedom: freedom}
	if known, ok := criticalValues.Load(key); ok {
		return known.(float64)
	}
	value := distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(1 - alpha)
	criticalValues.Store(key, value)
	return value
}

// Range is a pair of bounds.
type Range struct{ Low, High float64 }

// Alphas holds the one-sided error of each bound.
type Alphas struct{ Low, High float64 }

// BothSides spends the same error on each bound.
func BothSides(alpha float64) Alphas { return Alphas{Low: alpha, High: alpha} }

// Estimate is a mean of independent values, on a scale on which their noise is taken to be symmetric.
type Estimate struct {
	Values []float64
	// With Logs, the values are logarithms. Scale takes a value, or its exponential less Offset, to the unit shown.
	Logs          bool
	Scale, Offset float64
	// Floor, if set, is the least that the interval may cover, given how many standard errors wide it is.
	Floor func(z float64) Range
	// Skewed is set for an excess that cannot truly be negative, and of which a few values make most. Level is then the
	// mean before anything was taken off, and the bounds lie at factors above and below that.
	Skewed bool
	Level  float64
}

// PercentChange estimates a change in percent from the logarithms of ratios.
func PercentChange(logRatios []float64) Estimate {
	return Estimate{Values: logRatios, Logs: true, Scale: 100, Offset: 1}
}

// Shown takes a value to the estimate's unit.
func (e Estimate) Shown(value float64) float64 {
	if e.Logs {
		return e.Scale * (math.Exp(value) - e.Offset)
	}
	if e.Skewed {
		return e.Scale * max(0, value)
	}
	return e.Scale * value
}

// Unshown is the inverse of Shown.
func (e Estimate) Unshown(shown float64) float64 {
	if e.Logs {
		return math.Log(shown/e.Scale + e.Offset)
	}
	return shown / e.Scale
}

// Centre is the estimate itself.
func (e Estimate) Centre() float64 { return e.Shown(Mean(e.Values)) }

// Bounds returns the Student t bounds.
func (e Estimate) Bounds(alphas Alphas) Range {
	return e.Forecast(alphas, len(e.Values), Variance(e.Values), 1)
}

// Forecast returns the bounds of count values with the present mean and a given variance, each of which rests on
// longer times as many cases.
func (e Estimate) Forecast(alphas Alphas, count int, variance, longer float64) Range {
	centre := Mean(e.Values)
	standardError := math.Sqrt(variance / float64(count))
	low := centre - CriticalT(alphas.Low, count-1)*standardError
	high := centre + CriticalT(alphas.High, count-1)*standardError
	if e.Skewed && e.Level > 0 {
		low = centre + e.Level*math.Expm1((low-centre)/e.Level)
		// A sample that has missed the rare large values understates its spread too, hence the square.
		relative := (high - centre) / e.Level
		high = centre + e.Level*math.Expm1(relative+min(1, relative)*relative)
	}
	if e.Floor != nil {
		shrink := math.Sqrt(float64(len(e.Values)) / float64(count) / longer)
		low = min(low, e.Floor(distuv.UnitNormal.Quantile(1-alphas.Low)*shrink).Low)
		high = max(high, e.Floor(distuv.UnitNormal.Quantile(1-alphas.High)*shrink).High)
	}
	return Range{Low: e.Shown(low), High: e.Shown(high)}
}

// FloorBounds returns what Floor alone gives, for a lone value that has no spread to go by.
func (e Estimate) FloorBounds(alpha float64) Range {
	bounds := e.Floor(distuv.UnitNormal.Quantile(1 - alpha))
	return Range{Low: e.Shown(bounds.Low), High: e.Shown(bounds.High)}
}

// Share is so many of so many.
type Share struct{ Count, Of float64 }

// Add pools another share with this one.
func (s *Share) Add(more Share) {
	s.Count += more.Count
	s.Of += more.Of
}

// Value is the share as a number from 0 to 1.
func (s Share) Value() float64 { return s.Count / s.Of }

// Newcombe bounds the second share less the first, at z standard errors. It combines the Wilson bounds of the two, and
// so leans away from 0 and 1, where an interval of even width is too narrow on one side.
func Newcombe(first, second Share, z float64) Range {
	if first.Of == 0 || second.Of == 0 {
		return Range{Low: -1, High: 1}
	}
	a, b := first.Value(), second.Value()
	ofA, ofB := wilson(first, z), wilson(second, z)
	return Range{
		Low:  b - a - math.Hypot(b-ofB.Low, ofA.High-a),
		High: b - a + math.Hypot(ofB.High-b, a-ofA.Low),
	}
}

func wilson(share Share, z float64) Range {
	centre := (share.Count + z*z/2) / (share.Of + z*z)
	margin := z * math.Sqrt(share.Count*(1-share.Value())+z*z/4) / (share.Of + z*z)
	return Range{Low: centre - margin, High: centre + margin}
}

// AgrestiCoull bounds a share, at z standard errors.
func AgrestiCoull(share Share, z float64) Range {
	// The sample gains z²/2 successes and as many failures.
	centre := (share.Count + z*z/2) / (share.Of + z*z)
	margin := z * math.Sqrt(centre*(1-centre)/(share.Of+z*z))
	return Range{Low: max(0, centre-margin), High: min(1, centre+margin)}
}
