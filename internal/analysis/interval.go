package analysis

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/orchestrator/orchestrator/internal/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// alpha is the one-sided error that an experiment may spend on each of its looks.
func alpha(schedule *pb.Schedule) float64 {
	if looks := schedule.MaxRepeats - schedule.MinRepeats + 1; looks > 1 {
		return 0.02 / math.Sqrt(float64(looks))
	}
	return 0.025
}

// criticalValues remembers quantiles, which are found by iteration.
var criticalValues sync.Map

// criticalT is how many standard errors a one-sided bound lies from the estimate.
func criticalT(alpha float64, freedom int) float64 {
	if freedom < 1 {
		return math.NaN()
	}
	key := [2]float64{alpha, float64(freedom)}
	if known, ok := criticalValues.Load(key); ok {
		value, _ := known.(float64)
		return value
	}
	value := distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(1 - alpha)
	criticalValues.Store(key, value)
	return value
}

// estimate is a mean over pairs or launches, on the scale on which its noise is taken to be symmetric.
type estimate struct {
	values []float64
	// With logs, the values are logarithms. scale then takes a value, or its exponential less offset, to the unit.
	logs          bool
	scale, offset float64
	unit          string
	percent       float64
	// baseline and candidate are the means of the figures.
	baseline, candidate float64
	// floor is the least that a share's interval may cover, given how many standard errors wide it is.
	floor func(z float64) (low, high float64)
	// nulls counts the figures that are unknown, and lopsided the cases with a value in one arm only.
	nulls, lopsided int
}

// compare estimates what the candidate does to a statistic.
func compare(pairs []*pair, m *metric.Metric, stat string) estimate {
	e := estimate{logs: !m.CanBeZero, scale: 100, offset: 1, unit: UnitPercent}
	var as, bs []float64
	var passes, counts [2]float64
	for _, p := range pairs {
		f := p.figuresOf(m, stat)
		if e.lopsided += f.lopsided; !Number(f.a).Known() || !Number(f.b).Known() {
			e.nulls++
			continue
		}
		// A zero has no logarithm, and no pair is dropped for one.
		as, bs, e.logs = append(as, f.a), append(bs, f.b), e.logs && f.a > 0 && f.b > 0
		for side, share := range [2]float64{f.a, f.b} {
			passes[side], counts[side] = passes[side]+share*float64(f.count), counts[side]+float64(f.count)
		}
	}
	e.baseline, e.candidate = mean(as), mean(bs)
	for i := range as {
		if e.logs {
			e.values = append(e.values, math.Log(bs[i]/as[i]))
		} else {
			e.values = append(e.values, bs[i]-as[i])
		}
	}
	e.percent = 100 * mean(e.values) / math.Abs(e.baseline)
	switch {
	case e.logs:
		e.percent = e.shown(mean(e.values))
	case m.Unit == "share":
		e.unit = UnitPoints
	case e.baseline == 0:
		e.unit, e.scale = m.Unit, 1
	default:
		e.scale = 100 / math.Abs(e.baseline)
	}
	if m.Share {
		e.floor = func(z float64) (float64, float64) { return agrestiCaffo(passes, counts, z) }
	}
	return e
}

// level estimates a statistic of one arm, over its launches.
func level(passes []*pass, m *metric.Metric, stat string) estimate {
	e := estimate{scale: 1, unit: m.Unit, percent: metric.Null, baseline: metric.Null}
	var passed, count float64
	for _, p := range passes {
		figure := p.figure(m, stat)
		if !Number(figure).Known() {
			e.nulls++
			continue
		}
		if e.values = append(e.values, figure); m.Share {
			n := float64(len(p.sample(m).values))
			passed, count = passed+figure*n, count+n
		}
	}
	e.candidate = mean(e.values)
	if e.logs = !m.CanBeZero && !slices.ContainsFunc(e.values, func(v float64) bool { return v <= 0 }); e.logs {
		for i, value := range e.values {
			e.values[i] = math.Log(value)
		}
	}
	if m.Share {
		e.floor = func(z float64) (float64, float64) { return agrestiCoull(passed, count, z) }
	}
	return e
}

func agrestiCaffo(passes, counts [2]float64, z float64) (low, high float64) {
	a, b := (passes[0]+1)/(counts[0]+2), (passes[1]+1)/(counts[1]+2)
	margin := z * math.Sqrt(a*(1-a)/(counts[0]+2)+b*(1-b)/(counts[1]+2))
	return b - a - margin, b - a + margin
}

func agrestiCoull(passed, count, z float64) (low, high float64) {
	share := (passed + z*z/2) / (count + z*z)
	margin := z * math.Sqrt(share*(1-share)/(count+z*z))
	return max(0, share-margin), min(1, share+margin)
}

func (e estimate) shown(value float64) float64 {
	if e.logs {
		return e.scale * (math.Exp(value) - e.offset)
	}
	return e.scale * value
}

// bounds returns the one-sided bounds that count values with the present mean and spread would give.
func (e estimate) bounds(lowAlpha, highAlpha float64, count int) (low, high float64) {
	centre, standardError := mean(e.values), math.Sqrt(variance(e.values)/float64(count))
	low, high = centre-criticalT(lowAlpha, count-1)*standardError, centre+criticalT(highAlpha, count-1)*standardError
	if e.floor != nil {
		shrink := math.Sqrt(float64(len(e.values)) / float64(count))
		floorLow, _ := e.floor(distuv.UnitNormal.Quantile(1-lowAlpha) * shrink)
		_, floorHigh := e.floor(distuv.UnitNormal.Quantile(1-highAlpha) * shrink)
		low, high = min(low, floorLow), max(high, floorHigh)
	}
	return e.shown(low), e.shown(high)
}

func (e estimate) interval(lowAlpha, highAlpha float64) Interval {
	low, high := e.bounds(lowAlpha, highAlpha, len(e.values))
	return Interval{Percent: Number(e.percent), Estimate: Number(e.shown(mean(e.values))), Low: Number(low), High: Number(high), Unit: e.unit}
}

// unknown is the interval of data that support none.
func unknown(unit string) Interval {
	return Interval{Percent: null, Estimate: null, Low: null, High: null, Unit: unit}
}

// SmallestThreshold returns the smallest max_regression, in percent, that equal arms would pass four times in five
// with all of a schedule's blocks. noise is the standard deviation of a launch's figure, in percent.
func SmallestThreshold(schedule *pb.Schedule, noise float64) float64 {
	pairs, candidates := 2*int(schedule.MaxRepeats), max(1, len(schedule.Arms)-1)
	errors := criticalT(alpha(schedule)/float64(candidates), pairs-1) + criticalT(0.2, pairs-1)
	return 100 * math.Expm1(errors*math.Log1p(noise/100)*math.Sqrt(2/float64(pairs)))
}
