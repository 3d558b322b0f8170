package stats

import (
	"iter"
	"maps"
	"math"
	"slices"
)

const (
	pageSize = 256
	// pagedUs is about a second. Longer durations are too scattered for pages.
	pagedUs = 1 << 20
)

// Durations counts durations by the microsecond, which gives exact percentiles of more than memory could hold.
type Durations struct {
	pages []*[pageSize]uint32
	long  map[uint64]uint32
}

// Add counts a duration so many times.
func (d *Durations) Add(microseconds uint64, times uint32) {
	if microseconds >= pagedUs {
		if d.long == nil {
			d.long = map[uint64]uint32{}
		}
		d.long[microseconds] += times
		return
	}
	page := int(microseconds / pageSize)
	for page >= len(d.pages) {
		d.pages = append(d.pages, nil)
	}
	if d.pages[page] == nil {
		d.pages[page] = new([pageSize]uint32)
	}
	d.pages[page][microseconds%pageSize] += times
}

// Merge adds all that another has counted.
func (d *Durations) Merge(other *Durations) {
	for microseconds, times := range other.rising() {
		d.Add(microseconds, times)
	}
}

func (d *Durations) rising() iter.Seq2[uint64, uint32] {
	return func(yield func(uint64, uint32) bool) {
		for page, counts := range d.pages {
			for i := 0; counts != nil && i < pageSize; i++ {
				if counts[i] > 0 && !yield(uint64(page*pageSize+i), counts[i]) {
					return
				}
			}
		}
		for _, microseconds := range slices.Sorted(maps.Keys(d.long)) {
			if !yield(microseconds, d.long[microseconds]) {
				return
			}
		}
	}
}

// Describe summarises the durations in seconds.
func (d *Durations) Describe() Description {
	var seconds []float64
	var lastRanks []int
	var count int
	var sum, squares float64
	for microseconds, times := range d.rising() {
		value := float64(microseconds) / 1e6
		count += int(times)
		sum += value * float64(times)
		seconds = append(seconds, value)
		lastRanks = append(lastRanks, count)
	}
	centre := sum / float64(count)
	for microseconds, times := range d.rising() {
		distance := float64(microseconds)/1e6 - centre
		squares += float64(times) * distance * distance
	}
	variance := math.NaN()
	if count > 1 {
		variance = squares / float64(count-1)
	}
	return describe(count, centre, variance, func(rank int) float64 {
		at, _ := slices.BinarySearch(lastRanks, rank)
		return seconds[at]
	})
}
