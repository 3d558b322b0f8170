package search

import (
	"math"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// This file measures a frontier's probe.

// hasPace is false where lost requests decide a probe.
func (o *Outcome) hasPace() bool { return !math.IsInf(o.Pace, 1) }

// paceOf is the seconds that a user waits for each token, which stands for a request's strain on a frontier.
func paceOf(request metric.Request) (seconds float64, worst string) {
	speed := metric.UserTPS.Of(request)
	if !(speed > 0) {
		return math.Inf(1), metric.UserTPS.Name + UnknownSuffix
	}
	return 1 / speed, metric.UserTPS.Name
}

// measureSteadyPart goes by the time in which every stream has a case: from when the start, which comes all at once,
// has worn off, until just before the cases run out. Think time is in that time, and in no request's speed. arrivals
// holds the start of each case, in order.
func (t *Tally) measureSteadyPart(o *Outcome, arrivals []float64) {
	streams := int(o.Streams)
	last := len(arrivals) - 1
	from := arrivals[min(last, max(len(arrivals)/5, 3*streams/2))]
	to := arrivals[max(0, last-streams/2)]
	var steady []observation
	tokens := 0.0
	for _, request := range t.requests {
		o.tokens += request.tokens
		if request.due >= from && request.due < to {
			steady = append(steady, request)
		}
		// Streams move in waves, which an even spread of each answer's tokens smooths out.
		if inside := min(to, request.end) - max(from, request.due); inside > 0 {
			tokens += request.tokens * inside / (request.end - request.due)
		}
	}
	if len(steady) == 0 {
		return
	}
	o.TokenRate = tokens / (to - from)
	o.Pace = t.judge(o, steady)
}
