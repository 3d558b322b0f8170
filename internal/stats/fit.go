package stats

import "gonum.org/v1/gonum/mat"

// ridge picks the smallest of the solutions that fit equally well, and barely shrinks it.
const ridge = 0.01

// Observation is a value, with the terms whose sizes add up to it.
type Observation[T comparable] struct {
	Terms []T
	Value float64
}

// FitTerms finds each term's size by least squares, about the mean of the values, which must be finite:
//
//	(XᵀX + ridge·I)·sizes = Xᵀ(values − mean)
func FitTerms[T comparable](observations []Observation[T]) map[T]float64 {
	columns := map[T]int{}
	mean := 0.0
	for _, o := range observations {
		mean += o.Value / float64(len(observations))
		for _, term := range o.Terms {
			if _, seen := columns[term]; !seen {
				columns[term] = len(columns)
			}
		}
	}
	if len(columns) == 0 {
		return nil
	}
	normal := mat.NewSymDense(len(columns), nil)
	sums := mat.NewVecDense(len(columns), nil)
	for i := range len(columns) {
		normal.SetSym(i, i, ridge)
	}
	for _, o := range observations {
		for at, term := range o.Terms {
			i := columns[term]
			sums.SetVec(i, sums.AtVec(i)+o.Value-mean)
			for _, other := range o.Terms[at:] {
				normal.SetSym(i, columns[other], normal.At(i, columns[other])+1)
			}
		}
	}
	var factors mat.Cholesky
	var solution mat.VecDense
	if !factors.Factorize(normal) || factors.SolveVecTo(&solution, sums) != nil {
		panic("stats: a matrix with a ridge is always positive definite")
	}
	sizes := map[T]float64{}
	for term, i := range columns {
		sizes[term] = solution.AtVec(i)
	}
	return sizes
}
