package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/session"
)

// maxRecordedGap keeps sums of times within a Duration.
const maxRecordedGap = 10 * 365 * 24 * time.Hour

// gap returns the time from one recorded moment to a later one.
func gap(fromUs, toUs int64) time.Duration {
	return time.Duration(min(max(0, toUs-fromUs), maxRecordedGap.Microseconds())) * time.Microsecond
}

// call is a recorded request of a session.
type call struct {
	turn       *session.Turn
	start, end time.Duration
	// speaker is what the trace says of who made it, such as the model. One agent's calls have one speaker.
	speaker string
	// marks has a hash of the prompt so far at the end of each block or message. It is empty with only a length.
	marks []uint64
	// previous and next are the calls of the same agent.
	previous, next *call
}

// marksOf chains the ids of a prompt's blocks or messages, so that equal marks mean equal starts.
func marksOf(ids []uint64) []uint64 {
	marks := make([]uint64, len(ids))
	var mixer rand.PCG
	var mark uint64
	for i, id := range ids {
		mixer.Seed(mark, id)
		mark = mixer.Uint64()
		marks[i] = mark
	}
	return marks
}

// common counts the marks with which both prompts start.
func (c *call) common(other *call) int {
	return sort.Search(min(len(c.marks), len(other.marks)), func(i int) bool { return c.marks[i] != other.marks[i] })
}

// extends reports whether a prompt keeps nearly all of an earlier one. Agents often rewrite the last block.
func (c *call) extends(earlier *call) bool {
	if len(c.marks) == 0 || len(earlier.marks) == 0 {
		return c.turn.PromptTokens > earlier.turn.PromptTokens
	}
	return 10*c.common(earlier) >= 9*len(earlier.marks)
}

func (c *call) follow(previous *call) {
	c.previous = previous
	c.turn.Previous = previous.turn
	previous.next = c
}

func sortByStart(calls []*call) {
	slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.start, b.start) })
}

// timeline is the calls of one level of a session, which may be those of several agents side by side.
type timeline struct {
	calls []*call
	// slack is how far the recorded times may be off.
	slack time.Duration
}

func (t timeline) isAfter(c, earlier *call) bool { return c.start+t.slack >= earlier.end }

// linkExtensions joins each call to the one whose prompt it extends.
func (t timeline) linkExtensions() {
	var open []*call
	for _, c := range t.calls {
		best := -1
		for i, earlier := range open {
			fits := earlier.speaker == c.speaker && t.isAfter(c, earlier) && c.extends(earlier)
			if fits && (best < 0 || c.common(earlier) >= c.common(open[best])) {
				best = i
			}
		}
		if best >= 0 {
			c.follow(open[best])
			open = slices.Delete(open, best, best+1)
		}
		// No more agents than this can run at once, and the search stays quick.
		open = append(open[max(0, len(open)-cases.MaxSubSessions):], c)
	}
}

// chains tells the agents apart, and returns each one's calls. The first is the main agent.
func (t timeline) chains() [][]*call {
	sortByStart(t.calls)
	t.linkExtensions()
	var chains [][]*call
	chainOf := map[*call]int{}
	var busyUntil time.Duration
	for i, c := range t.calls {
		isAlone := c.start+t.slack >= busyUntil && (i+1 == len(t.calls) || t.isAfter(t.calls[i+1], c))
		busyUntil = max(busyUntil, c.end)
		if c.previous == nil {
			t.linkRewrite(c, chains, isAlone)
		}
		chain, known := chainOf[c.previous]
		if !known {
			chain = len(chains)
			chains = append(chains, nil)
		}
		chainOf[c] = chain
		chains[chain] = append(chains[chain], c)
	}
	return chains
}

// linkRewrite joins a call that extends none to an agent whose last prompt is never extended, as after compaction.
// The main agent takes one that shares its start or runs alone; another must share half of its prompt.
func (t timeline) linkRewrite(c *call, chains [][]*call, isAlone bool) {
	var best *call
	for i, chain := range chains {
		last := chain[len(chain)-1]
		if last.next != nil || !t.isAfter(c, last) {
			continue
		}
		common := c.common(last)
		fits := common > 0 && 2*common >= len(last.marks) && last.speaker == c.speaker
		if i == 0 {
			fits = common > 0 || isAlone
		}
		if fits && (best == nil || common > c.common(best)) {
			best = last
		}
	}
	if best != nil {
		c.follow(best)
	}
}
