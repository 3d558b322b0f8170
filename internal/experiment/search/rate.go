package search

import (
	"cmp"
	"math"
	"slices"
)

const (
	// flatGain is the gain from twice the streams under which the server is taken to be full.
	flatGain = 1.05
	// soundRequests is the size from which the luck of its cases' lengths does not decide a probe's throughput.
	soundRequests = 128
	bisections    = 4
	// lowestShare of the ceiling is the lightest rate that is tried.
	lowestShare = 1.0 / 32
)

// nextRate finds the ceiling first. Above it a queue grows without end, and yet a probe may be over before it shows.
func (s Search) nextRate(history []Outcome) *Step {
	loops := ofKinds(history, Ceiling)
	if step := s.nextCeiling(loops); step != nil {
		return step
	}
	top := s.ceilingOf(loops)
	if top == nil {
		return nil
	}
	rate, verdictOnly := nextTrialRate(ofKinds(history, Trial), top.Throughput)
	if rate == 0 {
		return nil
	}
	step := closedLoop(Trial, 0, cmp.Or(s.requests, max(minRateTrial, trialPerStream*filledAt(loops, top))))
	step.Rate = rate
	step.verdictOnly = verdictOnly
	return step
}

func (s Search) soundSize() int { return min(soundRequests, cmp.Or(s.requests, soundRequests)) }

func (s Search) isSound(o *Outcome) bool { return o.Cases >= s.soundSize() }

// nextCeiling doubles the streams until that gains nothing. Where the server loses requests first, it looks for the
// most streams that it takes.
func (s Search) nextCeiling(loops []*Outcome) *Step {
	sound := func(streams int) *Step {
		return closedLoop(Ceiling, streams, max(s.soundSize(), shortPerStream*streams))
	}
	b := bracketOf(loops, (*Outcome).served)
	middle, wide := b.middle(8)
	switch {
	case len(loops) == 0:
		return closedLoop(Ceiling, 1, shortPerStream)
	case b.fail == nil && (s.isFlat(loops) || b.pass.Streams >= MaxStreams):
		return nil
	case b.fail == nil:
		streams := 2 * int(b.pass.Streams)
		return closedLoop(Ceiling, streams, shortPerStream*streams)
	case b.fail.Planned < s.soundSize():
		// One stray error fails a short probe.
		return sound(int(b.fail.Streams))
	case wide && !s.isFlat(loops):
		return sound(middle)
	case b.pass != nil && !s.isSound(b.pass):
		return sound(int(b.pass.Streams))
	}
	return nil
}

// isFlat reports whether some sound probe gained little over one of half its streams.
func (s Search) isFlat(loops []*Outcome) bool {
	return slices.ContainsFunc(loops, func(more *Outcome) bool {
		return more.served() && s.isSound(more) && slices.ContainsFunc(loops, func(half *Outcome) bool {
			return half.served() && 2*half.Streams == more.Streams && more.Throughput < flatGain*half.Throughput
		})
	})
}

// ceilingOf returns the probe with the highest throughput, or nil if the server took none. A short probe must stand
// out by more than its luck, which is about 1/√cases.
func (s Search) ceilingOf(loops []*Outcome) (top *Outcome) {
	highest := 0.0
	for _, o := range loops {
		sure := o.Throughput
		if !s.isSound(o) {
			sure *= 1 - 2/math.Sqrt(float64(o.Cases))
		}
		if o.served() && sure > highest {
			top = o
			highest = sure
		}
	}
	return top
}

// filledAt returns the fewest streams that came near the ceiling.
func filledAt(loops []*Outcome, top *Outcome) int {
	const near = 0.85
	streams := top.Streams
	for _, o := range loops {
		if o.served() && o.Throughput >= near*top.Throughput {
			streams = min(streams, o.Streams)
		}
	}
	return int(streams)
}

// nextTrialRate bisects between half the ceiling and all of it. If nothing passes there, it halves the rate until
// something does, and bisects again. It returns zero at the end.
func nextTrialRate(trials []*Outcome, ceiling float64) (rate float64, verdictOnly bool) {
	b := bracketOf(trials, (*Outcome).Passed)
	low, high := ceiling/2, ceiling
	if b.pass != nil {
		low = b.pass.Rate
	}
	if b.fail != nil {
		high = b.fail.Rate
	}
	firstPass := slices.IndexFunc(trials, (*Outcome).Passed)
	switch {
	case len(trials) < bisections, firstPass >= bisections && len(trials) <= firstPass+bisections:
		return (low + high) / 2, false
	case firstPass >= 0:
		return 0, false
	}
	share := math.Ldexp(0.25, bisections-len(trials))
	if share < lowestShare {
		return 0, false
	}
	return share * ceiling, true
}
