package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// This file chooses the probes of a frontier: the highest throughput at which users get each of some speeds.

const (
	// MaxSpeeds keeps a frontier within MaxProbes.
	MaxSpeeds = 8
	// FrontierShare of the requests must get a speed, which makes it the p10 of user_tps.
	FrontierShare = 0.9
	// LeastPerStream is the fewest cases for each stream that leave a frontier's probe a steady part.
	LeastPerStream = 4

	// agreement is the factor within which two loads, or two throughputs, count as the same.
	agreement = 1.02
)

// Sharing lists the lanes that one search serves: those of the lane's frontier, or else the lane alone. The first of
// them sends the probes, and its name is in their records.
func Sharing(all []*pb.Lane, lane *pb.Lane) []*pb.Lane {
	if lane.Frontier == nil {
		return []*pb.Lane{lane}
	}
	return slices.DeleteFunc(slices.Clone(all), func(other *pb.Lane) bool { return !Share(lane, other) })
}

// Share reports whether two lanes are speeds of one frontier.
func Share(a, b *pb.Lane) bool { return a.Frontier != nil && b.Frontier != nil && a.Family == b.Family }

// Follows reports whether another lane sends this one's requests.
func Follows(all []*pb.Lane, lane *pb.Lane) bool { return Sharing(all, lane)[0] != lane }

// Rotated starts a frontier's cases at a place of the pair's own. Each load takes another part of them, and the luck
// of that would otherwise be the same in every pair, where no interval could show it.
func Rotated[Case any](cases []Case, pairSeed uint64) []Case {
	first := pairSeed % uint64(len(cases))
	return slices.Concat(cases[first:], cases[:first])
}

// nextOnFrontier doubles the streams once for all speeds, and then closes in on each.
func (s Search) nextOnFrontier(history []Outcome) *Step {
	loads := latestAtEachLoad(ofKinds(history, Scout, Trial))
	if streams := curveAt(loads, slices.Min(s.speeds)).nextDoubling(); streams > 0 {
		return s.frontierProbe(Scout, streams, history)
	}
	for _, speed := range s.speeds {
		if streams := curveAt(loads, speed).nextTrial(); streams > 0 {
			return s.frontierProbe(Trial, streams, history)
		}
	}
	return nil
}

// frontierProbe counts requests, so a conversation stands for all its turns. A scout as large as a trial is one.
func (s Search) frontierProbe(kind pb.ProbeKind, streams int, history []Outcome) *Step {
	turns := 1
	if len(history) > 0 {
		turns = max(1, history[0].requests/max(1, history[0].Cases))
	}
	least := LeastPerStream * streams
	scout := max(least, shortPerStream*streams/turns)
	trial := max(least, cmp.Or(s.requests, s.perStream*streams, max(scout, minTrial/turns)))
	if kind == Scout && scout < trial {
		return closedLoop(Scout, streams, scout)
	}
	return closedLoop(Trial, streams, trial)
}

// curve is a launch's probes, lightest first, as seen from one speed.
type curve struct {
	loads []*Outcome
	speed float64
	// pass is the heaviest load that gave the speed, and fail the next above it. A lighter one may have missed it, by
	// luck or on a GPU that was clocked down.
	bracket
	// best has the highest throughput of those that gave the speed.
	best *Outcome
}

func curveAt(loads []*Outcome, speed float64) curve {
	c := curve{loads: loads, speed: speed}
	for _, o := range loads {
		switch {
		case o.Pace*speed <= 1:
			c.bracket = bracket{pass: o}
			if c.best == nil || o.TokenRate > c.best.TokenRate {
				c.best = o
			}
		case c.fail == nil:
			c.fail = o
		}
	}
	return c
}

// nextDoubling returns zero once the speed is lost or the server is full. The first probe alone decides nothing, since
// it may have found the server cold.
func (c curve) nextDoubling() int {
	if len(c.loads) < 2 {
		return len(c.loads) + 1
	}
	if c.fail != nil || c.isFull() || c.pass.Streams >= MaxStreams {
		return 0
	}
	return min(MaxStreams, 2*int(c.pass.Streams))
}

// isFull reports whether the last two doublings gained nothing.
func (c curve) isFull() bool {
	var before, since float64
	for _, o := range c.loads {
		if 4*o.Streams <= c.loads[len(c.loads)-1].Streams {
			before = max(before, o.TokenRate)
		} else {
			since = max(since, o.TokenRate)
		}
	}
	return since < flatGain*before
}

// nextTrial returns zero once the throughput at the speed is known.
func (c curve) nextTrial() int {
	if c.pass == nil {
		isHopeless := !slices.ContainsFunc(c.loads, func(o *Outcome) bool { return o.bestPace*c.speed <= 1 })
		if isHopeless {
			return 0
		}
		return unconfirmed(c.fail)
	}
	streams := 0
	switch {
	case c.isPastPeak():
		streams = c.nextAroundPeak()
	case c.fail != nil && !c.endsOnPlateau():
		streams = c.nextInBracket()
	}
	return cmp.Or(streams, unconfirmed(c.source()))
}

// unconfirmed asks for a trial at a scout's load, since a short probe passes or fails by luck.
func unconfirmed(o *Outcome) int {
	if o.Kind == Scout {
		return int(o.Streams)
	}
	return 0
}

// isPastPeak reports whether the throughput had fallen by the time that the speed was lost.
func (c curve) isPastPeak() bool {
	edge := c.pass
	if c.fail != nil && c.fail.hasPace() {
		edge = c.fail
	}
	return flatGain*edge.TokenRate < c.best.TokenRate
}

// endsOnPlateau reports whether it makes no difference where in the bracket the speed is lost.
func (c curve) endsOnPlateau() bool {
	return c.fail.hasPace() && c.fail.TokenRate < agreement*c.pass.TokenRate && c.isPlateau(c.pass)
}

// isPlateau needs three loads that are well apart with no other level between them, since two may
// stand on either side of a peak.
func (c curve) isPlateau(at *Outcome) bool {
	const apart = 1.2
	count, last := 0, 0.0
	for _, o := range c.loads {
		switch isLevel := math.Abs(math.Log(o.TokenRate/at.TokenRate)) < math.Log(flatGain); {
		case !isLevel && o.Streams > at.Streams:
			return count >= 3
		case !isLevel:
			count = 0
			last = 0
		case o.Level() >= apart*last:
			count++
			last = o.Level()
		}
	}
	return count >= 3
}

// nextAroundPeak halves the wider of the gaps beside the best load.
func (c curve) nextAroundPeak() int {
	if c.isPlateau(c.best) {
		return 0
	}
	at := slices.Index(c.loads, c.best)
	below := bracket{pass: c.loads[max(0, at-1)], fail: c.best}
	wider := bracket{pass: c.best, fail: c.loads[at+1]}
	if below.gap() > wider.gap() {
		wider = below
	}
	if middle, wide := wider.middle(narrowParts); wide {
		return middle
	}
	return 0
}

// narrowParts makes a bracket so narrow that nothing inside it matters.
const narrowParts = 32

// nextInBracket works out where the speed is lost in two ways: from the bracket's ends, and from its lower end and a
// lighter load. A knee between the ends pulls the two apart, with the truth between them. Where they agree, and lie
// just above the lower end, that end is as good as a narrow bracket. The same holds where throughput hardly grows.
func (c curve) nextInBracket() int {
	low := c.pass.Level()
	inner, outer := c.crossing(c.pass, c.fail), math.Inf(1)
	if lighter := c.lighter(); lighter != nil {
		outer = c.crossing(lighter, c.pass)
		agree := max(inner, outer) <= agreement*min(inner, outer)
		if agree && inner-low <= max(1, low/16) || c.gainsLittleUpTo(max(inner, outer), lighter) {
			return 0
		}
	}
	middle, wide := c.middle(narrowParts)
	if !wide {
		return unconfirmed(c.fail)
	}
	missedBefore := func(o *Outcome) bool {
		return o.number == c.fail.number-1 && o.Streams > c.fail.Streams && o.Level() <= 1.125*c.fail.Level()
	}
	if slices.ContainsFunc(c.loads, missedBefore) {
		// Two near misses in a row: both lines aim too high, as they do past a step.
		return middle
	}
	// Just under the crossing, so that the trial passes.
	aim := int((inner + min(outer, c.fail.Level())) / 2 / agreement)
	return min(max(aim, int(low+max(1, low/narrowParts))), int(c.fail.Streams)-1)
}

// lighter is the nearest probe under the bracket that is far enough from it to give a slope, or nil.
func (c curve) lighter() (nearest *Outcome) {
	for _, o := range c.loads {
		if o.Level() <= 0.8*c.pass.Level() && o.Pace < c.pass.Pace {
			nearest = o
		}
	}
	return nearest
}

// gainsLittleUpTo reports whether the throughput stays near that of the bracket's lower end, by the steeper of its
// slopes on either side of that.
func (c curve) gainsLittleUpTo(streams float64, lighter *Outcome) bool {
	const little = 1.03
	slope := func(a, b *Outcome) float64 { return math.Log(b.TokenRate/a.TokenRate) / math.Log(b.Level()/a.Level()) }
	steeper := max(slope(lighter, c.pass), slope(c.pass, c.fail))
	return c.fail.hasPace() && math.Pow(min(streams, c.fail.Level())/c.pass.Level(), steeper) <= little
}

// crossing is the load at which the time for a token reaches its limit, on the line through two probes.
func (c curve) crossing(a, b *Outcome) float64 {
	return a.Level() + (b.Level()-a.Level())*(1/c.speed-a.Pace)/(b.Pace-a.Pace)
}

// source is the probe that the figure rests on. A lighter one must stand out, or the luckiest of a plateau would win.
func (c curve) source() *Outcome {
	if c.best.TokenRate > agreement*c.pass.TokenRate {
		return c.best
	}
	return c.pass
}

// concludeFrontier gives the throughput at the search's first speed.
func (s Search) concludeFrontier(history []Outcome) Result {
	c := curveAt(latestAtEachLoad(ofKinds(history, Scout, Trial)), s.speeds[0])
	r := Result{Capacity: metric.Null, Seconds: metric.Null, Fail: c.fail}
	switch {
	case isHung(history):
		r.LimitedBy = Hang
	case c.nextDoubling() > 0 || c.nextTrial() > 0:
		r.LimitedBy = Unsettled
	case c.pass == nil:
		r.LimitedBy = c.fail.Worst
	default:
		r.Pass = c.source()
		r.Heaviest = cmp.Or(c.fail, c.pass)
		r.LimitedBy = c.limitedBy()
		var tokenRate float64
		r.Capacity, tokenRate = c.figure()
		r.Seconds = r.Pass.tokens / tokenRate
	}
	return r
}

// LossIfSlower is the logarithm of the factor by which the throughput would fall, were all times longer by a factor
// whose logarithm is given. That is the larger of the two, since fewer users would then get the speed. It is infinite
// where none would.
func (s Search) LossIfSlower(history []Outcome, logFactor float64) float64 {
	loads := latestAtEachLoad(ofKinds(history, Scout, Trial))
	measured, slower := curveAt(loads, s.speeds[0]), curveAt(loads, s.speeds[0]*math.Exp(logFactor))
	if slower.pass == nil {
		return math.Inf(1)
	}
	_, before := measured.figure()
	_, after := slower.figure()
	return logFactor + max(0, math.Log(before/after))
}

func (c curve) limitedBy() string {
	switch {
	case c.fail == nil && !c.isFull():
		return Range
	case c.fail == nil, c.isPastPeak(), c.endsOnPlateau():
		return Throughput
	}
	return c.fail.Worst
}

// figure lies between the bracket's ends, unless more streams yield no more. The time that a stream takes for a token
// grows evenly with their number, both in a batch and behind a queue, so that is what is interpolated.
func (c curve) figure() (streams, tokenRate float64) {
	from := c.source()
	if c.fail == nil || !c.fail.hasPace() || c.isPastPeak() {
		return from.Level(), from.TokenRate
	}
	streams = c.crossing(c.pass, c.fail)
	part := (streams - c.pass.Level()) / float64(c.gap())
	secondsAt := func(o *Outcome) float64 { return o.Level() / o.TokenRate }
	tokenRate = streams / (secondsAt(c.pass) + part*(secondsAt(c.fail)-secondsAt(c.pass)))
	if tokenRate < from.TokenRate {
		return from.Level(), from.TokenRate
	}
	return streams, tokenRate
}
