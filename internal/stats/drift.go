package stats

import "math"

// Drift describes a series as independent noise on top of a level that drifts and comes back, as an AR(1) process.
type Drift struct {
	// White is the variance of a value's own noise, and Slow that of the level.
	White, Slow float64
	// Memory is the number of values over which the level's correlation falls to 1/e.
	Memory float64
}

// SlowMean is the variance that the level gives to the mean of n consecutive values.
//
//	Slow · ((1 + ρ)/(1 − ρ) − 2ρ(1 − ρⁿ)/(n(1 − ρ)²)) / n
func (w Drift) SlowMean(n float64) float64 {
	if w.Slow == 0 {
		return 0
	}
	rho := math.Exp(-1 / w.Memory)
	ends := 2 * rho * -math.Expm1(-n/w.Memory) / (n * (1 - rho) * (1 - rho))
	return w.Slow * ((1+rho)/(1-rho) - ends) / n
}

// SlowStep is half the variance that the level gives to the difference between consecutive slices of n values.
func (w Drift) SlowStep(n float64) float64 { return max(0, 2*(w.SlowMean(n)-w.SlowMean(2*n))) }

// sliceStep is half the mean square of the differences between consecutive slices of one size: the Allan variance.
type sliceStep struct{ size, variance, freedom float64 }

// sliceSteps doubles the size for as long as some series holds two slices.
func sliceSteps(series [][]float64) (steps []sliceStep) {
	var totals [][]float64
	for _, values := range series {
		running := make([]float64, len(values)+1)
		for i, value := range values {
			running[i+1] = running[i] + value
		}
		totals = append(totals, running)
	}
	for size := 1; ; size *= 2 {
		var squares, count, freedom float64
		for _, running := range totals {
			for i := 0; i+2*size < len(running); i++ {
				difference := (running[i+2*size] - 2*running[i+size] + running[i]) / float64(size)
				squares += difference * difference
				count++
			}
			// Differences that overlap add little, so only those that do not are counted as evidence.
			freedom += float64((len(running) - 1) / (2 * size))
		}
		if count == 0 {
			return steps
		}
		steps = append(steps, sliceStep{size: float64(size), variance: squares / count / 2, freedom: freedom})
	}
}

// leastEvidence is how much better, in twice the log likelihood, a drifting level must fit than none.
const leastEvidence = 6

// FitDrift fits series that are alike but for their means. Independent noise makes consecutive slices differ less as
// they grow, and a drifting level does not. A level that changes more slowly than a series is long cannot be told from
// its mean, and is left out. Short series say little of its memory, so misfit adds what else is known against a fit, in
// twice the log likelihood. White is NaN where no series has two values.
func FitDrift(series [][]float64, misfit func(Drift) float64) Drift {
	steps := sliceSteps(series)
	if len(steps) == 0 {
		return Drift{White: math.NaN()}
	}
	best, withoutLevel := fitScale(Drift{White: 1}, steps)
	least := math.Inf(1)
	longest := 2 * steps[len(steps)-1].size
	for memory := 1.0; memory <= longest; memory *= 2 {
		for slow := 1.0 / 1024; slow <= 1024; slow *= math.Sqrt2 {
			fitted, deviance := fitScale(Drift{White: 1, Slow: slow, Memory: memory}, steps)
			if all := deviance + misfit(fitted); deviance < withoutLevel-leastEvidence && all < least {
				best = fitted
				least = all
			}
		}
	}
	return best
}

// VarianceMisfit is how much worse a variance accounts for a sample variance than the best would, in twice the log
// likelihood.
func VarianceMisfit(sampled, variance float64, freedom int) float64 {
	ratio := sampled / variance
	return float64(freedom) * (ratio - 1 - math.Log(ratio))
}

// fitScale scales a shape to the steps, each of which is taken to be χ². It returns −2 log likelihood, less a constant.
func fitScale(shape Drift, steps []sliceStep) (fitted Drift, deviance float64) {
	var scale, freedom float64
	for _, step := range steps {
		expected := shape.White/step.size + shape.SlowStep(step.size)
		scale += step.freedom * step.variance / expected
		deviance += step.freedom * math.Log(expected)
		freedom += step.freedom
	}
	scale /= freedom
	fitted = Drift{White: scale * shape.White, Slow: scale * shape.Slow, Memory: shape.Memory}
	return fitted, deviance + freedom*math.Log(scale)
}

// Unexplained estimates what a variance holds besides a known part, from a sample variance with so many degrees of
// freedom. Subtracting would often give zero, which few values cannot show. This is the median under a prior that is
// flat in the standard deviation.
func Unexplained(sampled, known float64, freedom int) float64 {
	if known == 0 || sampled == 0 {
		return sampled
	}
	const points = 400
	// Beyond this, even three degrees of freedom leave no weight to speak of.
	reach := math.Sqrt(max(sampled, known)) * (1 + 12/math.Sqrt(float64(freedom)))
	deviationAt := func(point int) float64 { return (float64(point) + 0.5) / points * reach }
	least := VarianceMisfit(sampled, max(sampled, known), freedom)
	var cumulative [points + 1]float64
	for point := range points {
		total := known + deviationAt(point)*deviationAt(point)
		cumulative[point+1] = cumulative[point] + math.Exp((least-VarianceMisfit(sampled, total, freedom))/2)
	}
	median := 0
	for cumulative[median+1] < cumulative[points]/2 {
		median++
	}
	return deviationAt(median) * deviationAt(median)
}
