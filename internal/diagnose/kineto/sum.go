package kineto

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// place is the step that an operation belongs to. A step lasts until the next begins, since an engine samples after
// the forward pass that it annotates. What comes before the first belongs to none.
type place struct {
	step int
	// inForward is set within the annotation, where no time can have gone to waiting for requests.
	inForward bool
}

var nowhere = place{step: -1}

// summer adds operations to their steps, in the order of their starts.
type summer struct {
	steps []mark
	// shapes gives the index of each step's shape.
	shapes    []uint32
	sums      map[sumKey]*sum
	discarded sum
	// idle is the index of that name.
	idle uint32
	// last is the place of the latest operation, and busyUntil the end of all so far.
	last      place
	busyUntil int64
}

type sumKey struct{ shape, name uint32 }

type sum struct {
	calls       int
	nanoseconds float64
}

func (r *reader) sum() (*Trace, error) {
	if r.kernels.count+r.operators.count == 0 {
		return nil, fmt.Errorf("%w: it has no kernels and no operators", ErrForeign)
	}
	steps, processes := stepsAmong(r.marks)
	s := &summer{steps: steps, sums: map[sumKey]*sum{}, idle: uint32(len(r.names)), last: nowhere}
	t := &Trace{Device: GPU, Steps: map[Shape]*Steps{}}
	var byIndex []*Steps
	indices := map[Shape]uint32{}
	for _, step := range steps {
		if t.Steps[step.shape] == nil {
			indices[step.shape] = uint32(len(byIndex))
			byIndex = append(byIndex, t.stepsOf(step.shape))
		}
		t.Steps[step.shape].Count += processes
		s.shapes = append(s.shapes, indices[step.shape])
	}
	switch {
	case r.kernels.count == 0:
		t.Device = CPU
		s.addOperators(&r.operators, len(r.threadIndex))
	case processes > 1 || len(r.marks) == 0:
		// Each process has correlation ids of its own.
		s.addKernels(&r.kernels, nil)
	default:
		s.addKernels(&r.kernels, s.launchesByStep(&r.launches))
	}
	if len(s.sums) >= maxSums {
		return nil, pastLimit("%d distinct operations in distinct shapes of step", maxSums)
	}
	r.names = append(r.names, Idle)
	for key, total := range s.sums {
		byIndex[key.shape].add(r.names[key.name], Usage{Calls: total.calls, Seconds: total.nanoseconds / 1e9})
	}
	return t, nil
}

func (s *summer) placeAt(time int64) place {
	step := sort.Search(len(s.steps), func(i int) bool { return s.steps[i].start > time }) - 1
	return place{step: step, inForward: step >= 0 && time < s.steps[step].end}
}

// sumOf returns one that counts for nothing where there is no step, or no room.
func (s *summer) sumOf(at place, name uint32) *sum {
	if at.step < 0 || len(s.sums) >= maxSums {
		return &s.discarded
	}
	key := sumKey{shape: s.shapes[at.step], name: name}
	total := s.sums[key]
	if total == nil {
		total = &sum{}
		s.sums[key] = total
	}
	return total
}

// add counts a call, and any idle time before it. That of the first step is left out, since the profiler's own start
// can stall it for half a second.
func (s *summer) add(call span, at place) *sum {
	if at.step > 0 && at.inForward && at == s.last && call.start > s.busyUntil {
		s.sumOf(at, s.idle).nanoseconds += float64(call.start - s.busyUntil)
	}
	s.last = at
	s.busyUntil = max(s.busyUntil, call.end())
	total := s.sumOf(at, call.name)
	total.calls++
	total.nanoseconds += float64(call.duration)
	return total
}

// addOperators takes each operator's time from the one that called it, which leaves self times.
func (s *summer) addOperators(operators *spans, threads int) {
	type caller struct {
		end   int64
		total *sum
	}
	// Deeper than any model calls, the innermost operators count as siblings.
	const maxDepth = 256
	stacks := make([][]caller, threads)
	for call := range operators.sorted() {
		stack := stacks[call.link]
		for len(stack) > 0 && (stack[len(stack)-1].end <= call.start || len(stack) == maxDepth) {
			stack = stack[:len(stack)-1]
		}
		if len(stack) > 0 {
			parent := stack[len(stack)-1]
			// Rounding may let a call outlast its caller.
			call.duration = min(call.duration, parent.end-call.start)
			parent.total.nanoseconds -= float64(call.duration)
		}
		stacks[call.link] = append(stack, caller{end: call.end(), total: s.add(call, s.placeAt(call.start))})
	}
}

// launched holds the correlation ids of one step's calls to the GPU, which count up.
type launched struct {
	step                 int
	first, lastInForward uint64
}

func (s *summer) launchesByStep(launches *spans) []launched {
	var all []launched
	for call := range launches.sorted() {
		if call.link == 0 {
			continue
		}
		at := s.placeAt(call.start)
		if len(all) == 0 || all[len(all)-1].step != at.step {
			all = append(all, launched{step: at.step, first: math.MaxUint64})
		}
		current := &all[len(all)-1]
		current.first = min(current.first, call.link)
		if at.inForward {
			current.lastInForward = max(current.lastInForward, call.link)
		}
	}
	slices.SortFunc(all, func(a, b launched) int { return cmp.Compare(a.first, b.first) })
	return all
}

// addKernels gives each to the step that launched it, since a GPU may run a step or two behind the CPU. Without a
// record of launches it goes by time.
func (s *summer) addKernels(kernels *spans, launches []launched) {
	for kernel := range kernels.sorted() {
		at := nowhere
		index := sort.Search(len(launches), func(i int) bool { return launches[i].first > kernel.link }) - 1
		switch {
		case len(launches) == 0 || kernel.link == 0:
			at = s.placeAt(kernel.start)
		case index >= 0:
			at = place{step: launches[index].step, inForward: kernel.link <= launches[index].lastInForward}
		}
		s.add(kernel, at)
	}
}
