package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// ChanceOfAtLeast is the chance of so many events or more, when each trial has one with the given probability.
func ChanceOfAtLeast(events Share, probability float64) float64 {
	if events.Count <= 0 {
		return 1
	}
	return distuv.Binomial{N: events.Of, P: probability}.Survival(events.Count - 1)
}

// ChanceOfExcess is Fisher's exact test: the chance that the second sample would hold this many of all the events or
// more, if both came from one source.
func ChanceOfExcess(first, second Share) float64 {
	events := first.Count + second.Count
	allWays := combin.LogGeneralizedBinomial(first.Of+second.Of, events)
	chance := 0.0
	for inSecond := second.Count; inSecond <= min(events, second.Of); inSecond++ {
		ways := combin.LogGeneralizedBinomial(second.Of, inSecond) +
			combin.LogGeneralizedBinomial(first.Of, events-inSecond)
		chance += math.Exp(ways - allWays)
	}
	return min(1, chance)
}

// Lean tallies differences that would fall either side of zero alike, if nothing were the matter.
type Lean struct {
	Count, Positive, Negative int
	sum, squares              float64
}

// Add counts one difference.
func (l *Lean) Add(difference float64) {
	l.Count++
	l.sum += difference
	l.squares += difference * difference
	switch {
	case difference > 0:
		l.Positive++
	case difference < 0:
		l.Negative++
	}
}

// Merge adds another tally.
func (l *Lean) Merge(more Lean) {
	l.Count += more.Count
	l.Positive += more.Positive
	l.Negative += more.Negative
	l.sum += more.sum
	l.squares += more.squares
}

// Mean is the mean difference.
func (l Lean) Mean() float64 { return l.sum / float64(l.Count) }

// Z is the sum in standard deviations of what random signs would make of the same differences.
func (l Lean) Z() float64 { return l.sum / math.Sqrt(l.squares) }
