package stats

import (
	"math"
	"slices"
)

// Oddness says what it takes to stand out.
type Oddness struct {
	// Alpha is the one-sided probability of flagging any of a set of ordinary ones.
	Alpha float64
	// Least is the smallest distance that is worth a flag.
	Least float64
}

// pooledSpread is the standard deviation within groups.
func pooledSpread(groups [][]float64) (spread float64, freedom int) {
	squares := 0.0
	for _, values := range groups {
		if len(values) > 1 {
			squares += Variance(values) * float64(len(values)-1)
			freedom += len(values) - 1
		}
	}
	return math.Sqrt(squares / float64(freedom)), freedom
}

// Groups marks the groups whose mean is further from the median group's than the noise within groups explains.
func (o Oddness) Groups(groups [][]float64) []bool {
	means := make([]float64, len(groups))
	for i, values := range groups {
		means[i] = Mean(values)
	}
	spread, freedom := pooledSpread(groups)
	critical := CriticalT(o.Alpha/float64(len(groups)), freedom)
	median := Describe(slices.DeleteFunc(slices.Clone(means), math.IsNaN)).Median
	odd := make([]bool, len(groups))
	for i, values := range groups {
		typical := median
		// The median of two would be drawn towards the one under test.
		if len(groups) == 2 {
			typical = means[1-i]
		}
		limit := critical * spread * math.Sqrt(2/float64(len(values)))
		odd[i] = math.Abs(means[i]-typical) > max(limit, o.Least)
	}
	return odd
}

// First finds a series whose first value stands out from its later ones. It returns -1 if there is none.
func (o Oddness) First(series [][]float64) (index int, distance float64) {
	later := make([][]float64, len(series))
	for i, values := range series {
		later[i] = values[1:]
	}
	spread, freedom := pooledSpread(later)
	critical := CriticalT(o.Alpha/float64(len(series)), freedom)
	for i, values := range series {
		distance := values[0] - Mean(later[i])
		limit := critical * spread * math.Sqrt(1+1/float64(len(later[i])))
		if math.Abs(distance) > max(limit, o.Least) {
			return i, distance
		}
	}
	return -1, 0
}
