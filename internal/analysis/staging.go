package analysis

import (
	"math"
	"slices"
)

// These explanations are of a stream that is staged: its first output is moved, so that one figure gains what
// another loses.

const (
	// replaySpeedup is a gain in pace that is taken for a replay, when most of it was paid for by a later first output.
	replaySpeedup = 4
	// slowReplaySpeedup is enough when that output came later by all the time that the baseline's took.
	slowReplaySpeedup = 2
)

// catchingUp looks for decoding that was done before the first output. No more of it can hide there than the time by
// which that output came later; past that, the user has lost nothing.
func catchingUp(c casePair) float64 {
	if !c.a.paced || !c.b.paced {
		return 0
	}
	later := float64(c.b.ttft - c.a.ttft)
	// A start that is as much earlier counts the other way, so that the luck of a queue cancels.
	if c.couldBeReplayedAfter(math.Abs(later)) {
		return relative(later, float64(c.b.decode))
	}
	if later <= 0 {
		return 0
	}
	hidden := c.b.outputSeconds() * math.Log(float64(c.a.coveredByPace/c.b.coveredByPace))
	if hidden > 0 {
		hidden = c.b.outputSeconds() * float64(c.a.coveredByPace/c.b.coveredByPace-1)
	}
	return relative(max(-later, min(hidden, later)), float64(c.b.decode))
}

// couldBeReplayedAfter reports whether a delay had room for the decoding that the candidate's output shows no time for.
func (c casePair) couldBeReplayedAfter(delay float64) bool {
	atBaselinePace := c.a.outputSeconds() * float64(c.b.size) / float64(c.a.size)
	speedup := atBaselinePace / c.b.outputSeconds()
	saved := atBaselinePace - c.b.outputSeconds()
	return speedup > replaySpeedup && delay > saved/2 || speedup > slowReplaySpeedup && delay > atBaselinePace
}

// fillerSpeedup is how many times sooner a first output must come before it is suspected of being filler.
const fillerSpeedup = 2

// fillerAtStart sizes the wait behind an opening that needed no prefill, such as a stock phrase or a drip of dots.
func fillerAtStart(c casePair) float64 {
	if !(fillerSpeedup*c.b.ttft < c.a.ttft) {
		return 0
	}
	wait := float64(c.b.openingStall - c.a.openingStall)
	if c.b.size > c.a.size {
		wait += c.b.uncountedSeconds() - c.a.uncountedSeconds()
	}
	return relative(wait, ttftOf(c.b))
}

// uncountedSeconds is the time of the chunks that the count of tokens has no room for.
func (f *rowFacts) uncountedSeconds() float64 {
	if f.completion <= 0 {
		return 0
	}
	return f.outputSeconds() * max(0, 1-float64(f.completion)/float64(f.gaps+1))
}

// openingStall is the seconds by which the longest gap of the first half passes twice the mean of the second.
func openingStall(gapsUs []uint64) float32 {
	opening := len(gapsUs) / 2
	if opening == 0 {
		return 0
	}
	usualUs := float64(sum(gapsUs[opening:])) / float64(len(gapsUs)-opening)
	return float32(max(0, float64(slices.Max(gapsUs[:opening]))-2*usualUs) / 1e6)
}
