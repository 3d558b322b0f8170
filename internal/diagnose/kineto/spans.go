package kineto

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"iter"
	"slices"
)

// span is an event that is kept. Its times are in nanoseconds.
type span struct {
	start, duration int64
	// link is an operator's thread, or the correlation id that a kernel shares with the call that launched it.
	link uint64
	name uint32
}

func (s span) end() int64 { return s.start + s.duration }

// inOrder puts an operator before those that it calls.
func inOrder(a, b span) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Compare(b.duration, a.duration)
}

const runLength = 1 << 15

// spans keeps millions in little memory: as sorted runs of differences, which are merged when they are read.
type spans struct {
	count, bytes int
	pending      []span
	runs         [][]byte
	buffer       []byte
}

func (s *spans) add(next span) {
	s.count++
	s.pending = append(s.pending, next)
	if len(s.pending) == runLength {
		s.pack()
	}
}

func (s *spans) pack() {
	slices.SortStableFunc(s.pending, inOrder)
	run := s.buffer[:0]
	var last span
	for _, next := range s.pending {
		run = binary.AppendVarint(run, next.start-last.start)
		run = binary.AppendVarint(run, next.duration)
		run = binary.AppendVarint(run, int64(next.link-last.link))
		run = binary.AppendVarint(run, int64(next.name))
		last = next
	}
	s.runs = append(s.runs, slices.Clone(run))
	s.bytes += len(run)
	s.buffer = run
	s.pending = s.pending[:0]
}

// sorted yields them all in order.
func (s *spans) sorted() iter.Seq[span] {
	s.pack()
	return func(yield func(span) bool) {
		var heads cursors
		for index, run := range s.runs {
			if c := (&cursor{rest: run, run: index}); c.advance() {
				heap.Push(&heads, c)
			}
		}
		for len(heads) > 0 && yield(heads[0].span) {
			if heads[0].advance() {
				heap.Fix(&heads, 0)
			} else {
				heap.Pop(&heads)
			}
		}
	}
}

// cursor is at one span of a run.
type cursor struct {
	span
	run  int
	rest []byte
}

func (c *cursor) advance() bool {
	if len(c.rest) == 0 {
		return false
	}
	c.start += c.take()
	c.duration = c.take()
	c.link += uint64(c.take())
	c.name = uint32(c.take())
	return true
}

func (c *cursor) take() int64 {
	value, size := binary.Varint(c.rest)
	c.rest = c.rest[size:]
	return value
}

// cursors implements heap.Interface.
type cursors []*cursor

func (h *cursors) Len() int      { return len(*h) }
func (h *cursors) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *cursors) Push(c any)    { *h = append(*h, c.(*cursor)) }

func (h *cursors) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(inOrder(a.span, b.span), cmp.Compare(a.run, b.run)) < 0
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
