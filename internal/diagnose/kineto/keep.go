package kineto

import (
	"bytes"
	"cmp"
	"errors"
	"math"
)

// keep files the event that has been read, if it is one that matters.
func (r *reader) keep() (err error) {
	e := &r.event
	if !e.complete || e.category == ignored {
		return nil
	}
	if !(math.Abs(e.start) < maxMicroseconds && math.Abs(e.duration) < maxMicroseconds) {
		return errors.New("the ts or dur of that event is not a number of microseconds")
	}
	// An operator that was still running when the profiler stopped has a negative duration.
	s := span{start: nanoseconds(e.start), duration: max(0, nanoseconds(e.duration)), link: e.correlation}
	switch {
	case e.category == annotation, bytes.HasPrefix(r.name, []byte(profilerStep)):
		return r.keepMark(s)
	case e.category == gpuLaunch:
		r.launches.add(s)
	case e.category == gpuWork:
		s.name, err = r.internName()
		r.kernels.add(s)
		r.operators = spans{}
	case r.kernels.count == 0:
		err = r.keepOperator(s)
	}
	if r.operators.bytes+r.kernels.bytes+r.launches.bytes > maxSpanBytes {
		return pastLimit("about %d million operations", maxSpanBytes/10>>20)
	}
	return err
}

// nanoseconds takes the whole part apart, since a product with it would lose the fraction.
func nanoseconds(microseconds float64) int64 {
	whole, fraction := math.Modf(microseconds)
	return int64(whole)*1000 + int64(math.Round(fraction*1000))
}

func (r *reader) keepMark(s span) error {
	m, isStep := markOf(r.name)
	if !isStep {
		return nil
	}
	if len(r.marks) == maxSteps {
		return pastLimit("%d steps", maxSteps)
	}
	m.start = s.start
	m.end = s.end()
	m.process = r.event.thread.process
	r.marks = append(r.marks, m)
	return nil
}

func (r *reader) keepOperator(s span) (err error) {
	index, known := r.threadIndex[r.event.thread]
	if !known {
		if len(r.threadIndex) == maxThreads {
			return pastLimit("%d threads", maxThreads)
		}
		index = uint32(len(r.threadIndex))
		r.threadIndex[r.event.thread] = index
	}
	s.link = uint64(index)
	s.name, err = r.internName()
	r.operators.add(s)
	return err
}

func (r *reader) internName() (uint32, error) {
	if index, known := r.nameIndex[string(r.name)]; known {
		return index, nil
	}
	r.nameBytes += len(r.name)
	if len(r.names) == maxNames || r.nameBytes > maxAllNameBytes {
		return 0, pastLimit("%d names of operations, or %d MiB of them", maxNames, maxAllNameBytes>>20)
	}
	name := string(r.name)
	index := uint32(len(r.names))
	r.nameIndex[name] = index
	r.names = append(r.names, cmp.Or(name, "(unnamed)"))
	return index, nil
}
