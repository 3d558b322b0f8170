package timeline

const (
	// maxSteps bounds a series, whose step doubles whenever it would have more.
	maxSteps = 64
	// The finest steps, in microseconds, of what rows give and of what is sampled.
	rowStep    = 62_500
	sampleStep = 1_000_000
)

type cell struct{ sum, count float64 }

func (c *cell) add(other cell) {
	c.sum += other.sum
	c.count += other.count
}

// series totals values by the step.
type series struct {
	stepUs int64
	cells  []cell
}

func (s *series) double() {
	merged := make([]cell, (len(s.cells)+1)/2)
	for i, c := range s.cells {
		merged[i/2].add(c)
	}
	s.cells = merged
	s.stepUs *= 2
}

// reach makes room for a time.
func (s *series) reach(us int64) {
	for us/s.stepUs >= maxSteps {
		s.double()
	}
	if missing := int(us/s.stepUs) + 1 - len(s.cells); missing > 0 {
		s.cells = append(s.cells, make([]cell, missing)...)
	}
}

func (s *series) add(us int64, value float64) {
	s.reach(us)
	s.cells[us/s.stepUs].add(cell{sum: value, count: 1})
}

// addSpan gives each step the seconds of the span that lie in it.
func (s *series) addSpan(fromUs, toUs int64) {
	if toUs <= fromUs {
		return
	}
	s.reach(toUs - 1)
	for i := fromUs / s.stepUs; i*s.stepUs < toUs; i++ {
		s.cells[i].sum += float64(min(toUs, (i+1)*s.stepUs)-max(fromUs, i*s.stepUs)) / 1e6
	}
}

// merge takes in a series that began with the same step.
func (s *series) merge(other *series) {
	for s.stepUs < other.stepUs {
		s.double()
	}
	for i, c := range other.cells {
		us := int64(i) * other.stepUs
		s.reach(us)
		s.cells[us/s.stepUs].add(c)
	}
}

// inSteps returns a copy whose step is at least as long as the given one.
func (s *series) inSteps(stepUs int64) *series {
	copied := &series{stepUs: stepUs}
	copied.merge(s)
	return copied
}

// foldLast adds the last step to the one before.
func (s *series) foldLast() {
	last := len(s.cells) - 1
	s.cells[last-1].add(s.cells[last])
	s.cells = s.cells[:last]
}

func (s *series) total() (all cell) {
	for _, c := range s.cells {
		all.add(c)
	}
	return all
}
