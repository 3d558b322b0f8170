package stats

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

const (
	// ridge picks the smallest of the solutions that fit equally well, and is too small to shrink it.
	ridge = 1e-6
	// maxVariance is far above that of any difference that the observations determine, in units of one observation's.
	// The variance of any other is of the order of 1/ridge.
	maxVariance = 1e3
)

// Observation is a value, with the terms whose sizes add up to it.
type Observation[T comparable] struct {
	Terms []T
	Value float64
}

// Fit holds the sizes of terms. Only their differences have a meaning.
type Fit[T comparable] struct {
	columns    map[T]int
	sizes      mat.VecDense
	covariance mat.SymDense
}

// FitTerms finds each term's size by least squares, about the mean of the values, which must be finite:
//
//	(XᵀX + ridge·I)·sizes = Xᵀ(values − mean)
func FitTerms[T comparable](observations []Observation[T]) *Fit[T] {
	fit := &Fit[T]{columns: map[T]int{}}
	mean := 0.0
	for _, o := range observations {
		mean += o.Value / float64(len(observations))
		for _, term := range o.Terms {
			if _, seen := fit.columns[term]; !seen {
				fit.columns[term] = len(fit.columns)
			}
		}
	}
	if len(fit.columns) == 0 {
		return fit
	}
	normal := mat.NewSymDense(len(fit.columns), nil)
	sums := mat.NewVecDense(len(fit.columns), nil)
	for i := range len(fit.columns) {
		normal.SetSym(i, i, ridge)
	}
	for _, o := range observations {
		for at, term := range o.Terms {
			i := fit.columns[term]
			sums.SetVec(i, sums.AtVec(i)+o.Value-mean)
			for _, other := range o.Terms[at:] {
				normal.SetSym(i, fit.columns[other], normal.At(i, fit.columns[other])+1)
			}
		}
	}
	var factors mat.Cholesky
	if !factors.Factorize(normal) || factors.SolveVecTo(&fit.sizes, sums) != nil ||
		factors.InverseTo(&fit.covariance) != nil {
		panic("stats: a matrix with a ridge is always positive definite")
	}
	return fit
}

// Difference is the size of a less that of b. It is NaN where the observations do not determine it, as for two arms in
// batches that have no arm in common, or the values of two variables that only change together.
func (f *Fit[T]) Difference(a, b T) float64 {
	i, hasA := f.columns[a]
	j, hasB := f.columns[b]
	if !hasA || !hasB || f.covariance.At(i, i)+f.covariance.At(j, j)-2*f.covariance.At(i, j) > maxVariance {
		return math.NaN()
	}
	return f.sizes.AtVec(i) - f.sizes.AtVec(j)
}
