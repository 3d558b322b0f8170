package search

import (
	"cmp"
	"math"
)

// nextConcurrency doubles the streams in short probes until one fails, and then bisects in trials. Both ends of the
// last bracket must be trials, since a short probe passes or fails by luck.
func (s Search) nextConcurrency(history []Outcome) *Step {
	b := bracketOf(ofKinds(history, Scout, Trial), (*Outcome).Passed)
	parts := uint32(16)
	if b.fail != nil && math.IsInf(b.fail.Margin, 1) {
		// There is nothing to interpolate, so the bracket itself must be narrow.
		parts = 64
	}
	middle, wide := b.middle(parts)
	switch {
	case b.fail == nil && b.pass == nil:
		return s.scoutAt(1)
	case b.fail == nil && b.pass.Streams < MaxStreams:
		return s.scoutAt(2 * int(b.pass.Streams))
	case wide:
		return s.trialAt(middle)
	case b.fail != nil && b.fail.Kind == Scout:
		step := s.trialAt(int(b.fail.Streams))
		step.verdictOnly = b.pass == nil
		return step
	case b.pass != nil && b.pass.Kind == Scout:
		return s.trialAt(int(b.pass.Streams))
	}
	return nil
}

func (s Search) trialAt(streams int) *Step {
	requests := max(minTrial, trialPerStream*streams)
	if given := cmp.Or(s.requests, s.perStream*streams); given > 0 {
		requests = max(given, shortPerStream*streams)
	}
	return closedLoop(Trial, streams, requests)
}

func (s Search) scoutAt(streams int) *Step {
	if trial := s.trialAt(streams); trial.Requests <= shortPerStream*streams {
		return trial
	}
	return closedLoop(Scout, streams, shortPerStream*streams)
}
