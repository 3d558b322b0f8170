package stats

import "slices"

// mostSorted is the size up to which sorting costs little more than selecting.
const mostSorted = 1024

// selection finds a few ranks among many values in linear time, by sorting only the parts that hold them.
type selection struct {
	values []float64
	// cuts are positions, in order, before which no value is greater than any from there on.
	cuts []int
}

func newSelection(values []float64) *selection {
	return &selection{values: slices.Clone(values), cuts: []int{0, len(values)}}
}

func (s *selection) atRank(rank int) float64 {
	// An order that defeats the choice of pivots ends in sorting.
	const mostCuts = 256
	for {
		next, _ := slices.BinarySearch(s.cuts, rank)
		from := s.cuts[next-1]
		part := s.values[from:s.cuts[next]]
		if len(part) <= mostSorted || len(s.cuts) > mostCuts {
			slices.Sort(part)
			return s.values[rank-1]
		}
		s.cuts = slices.Insert(s.cuts, next, from+partition(part))
	}
}

// partition is Hoare's, which halves a run of equal values. Neither side of the cut that it returns is empty.
func partition(values []float64) (cut int) {
	pivot := values[(len(values)-1)/2]
	low, high := 0, len(values)-1
	for {
		for values[low] < pivot {
			low++
		}
		for values[high] > pivot {
			high--
		}
		if low >= high {
			return high + 1
		}
		values[low], values[high] = values[high], values[low]
		low++
		high--
	}
}
