package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// BinomialP is the p-value of so many events or more, when each trial has one with the given probability.
func BinomialP(events Share, probability float64) float64 {
	if events.Count <= 0 {
		return 1
	}
	return distuv.Binomial{N: events.Of, P: probability}.Survival(events.Count - 1)
}

// FisherP is Fisher's exact test: the probability that the second sample would hold this many of all the events or
// more, if both came from one source.
func FisherP(first, second Share) float64 {
	events := first.Count + second.Count
	allWays := combin.LogGeneralizedBinomial(first.Of+second.Of, events)
	p := 0.0
	for inSecond := second.Count; inSecond <= min(events, second.Of); inSecond++ {
		ways := combin.LogGeneralizedBinomial(second.Of, inSecond) +
			combin.LogGeneralizedBinomial(first.Of, events-inSecond)
		p += math.Exp(ways - allWays)
	}
	return min(1, p)
}

// Differences totals some that would fall either side of zero alike, if nothing were the matter.
type Differences struct {
	Count, Positive int
	sum, squares    float64
}

// Add counts one difference.
func (d *Differences) Add(difference float64) {
	d.Count++
	d.sum += difference
	d.squares += difference * difference
	if difference > 0 {
		d.Positive++
	}
}

// Merge adds another total.
func (d *Differences) Merge(more Differences) {
	d.Count += more.Count
	d.Positive += more.Positive
	d.sum += more.sum
	d.squares += more.squares
}

// Mean is the mean difference.
func (d Differences) Mean() float64 { return d.sum / float64(d.Count) }

// Z is the test statistic: the sum, in standard deviations of what random signs would make of the same differences.
func (d Differences) Z() float64 { return d.sum / math.Sqrt(d.squares) }
