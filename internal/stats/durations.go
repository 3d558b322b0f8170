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
	// maxListed is how many durations are listed before they get pages, of which a few would fill almost none.
	maxListed = 1 << 14
)

// Durations counts durations by the microsecond, which gives exact percentiles of more than memory could hold.
type Durations struct {
	// Those under pagedUs are all in listed, or all in pages.
	listed []uint32
	pages  []*[pageSize]uint32
	long   map[uint64]uint32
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
	if d.pages == nil && len(d.listed)+int(times) <= maxListed {
		for range times {
			d.listed = append(d.listed, uint32(microseconds))
		}
		return
	}
	for _, listed := range d.listed {
		d.addToPage(uint64(listed), 1)
	}
	d.listed = nil
	d.addToPage(microseconds, times)
}

// AddEach counts each of the durations once.
func (d *Durations) AddEach(microseconds []uint64) {
	for _, each := range microseconds {
		if page := each / pageSize; page < uint64(len(d.pages)) && d.pages[page] != nil {
			d.pages[page][each%pageSize]++
		} else {
			d.Add(each, 1)
		}
	}
}

func (d *Durations) addToPage(microseconds uint64, times uint32) {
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

// rising yields each duration with how often it was counted.
func (d *Durations) rising() iter.Seq2[uint64, uint32] {
	return func(yield func(uint64, uint32) bool) {
		if !d.yieldListed(yield) || !d.yieldPaged(yield) {
			return
		}
		for _, microseconds := range slices.Sorted(maps.Keys(d.long)) {
			if !yield(microseconds, d.long[microseconds]) {
				return
			}
		}
	}
}

func (d *Durations) yieldListed(yield func(uint64, uint32) bool) bool {
	slices.Sort(d.listed)
	for rest := d.listed; len(rest) > 0; {
		times, _ := slices.BinarySearch(rest, rest[0]+1)
		if !yield(uint64(rest[0]), uint32(times)) {
			return false
		}
		rest = rest[times:]
	}
	return true
}

func (d *Durations) yieldPaged(yield func(uint64, uint32) bool) bool {
	for page, counts := range d.pages {
		for i := 0; counts != nil && i < pageSize; i++ {
			if counts[i] > 0 && !yield(uint64(page*pageSize+i), counts[i]) {
				return false
			}
		}
	}
	return true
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
