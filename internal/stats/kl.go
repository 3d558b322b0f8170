package stats

import (
	"math"
	"slices"
)

// leastProbability keeps rounding in a list's total from looking like a difference.
const leastProbability = 1e-6

// TopList is the likeliest outcomes of a distribution, with their probabilities.
type TopList struct {
	Outcomes      []uint64
	Probabilities []float32
}

// outside is what a list holds of the outcomes that another lacks.
type outside struct {
	probability float64
	count       int
}

func (l TopList) outside(other TopList) (o outside) {
	for i, outcome := range l.Outcomes {
		if !slices.Contains(other.Outcomes, outcome) {
			o.probability += float64(l.Probabilities[i])
			o.count++
		}
	}
	return o
}

// roomFor is the most that so many outcomes can have together, given that the list left them out.
func (l TopList) roomFor(count int) float64 {
	unlisted := 1.0
	for _, probability := range l.Probabilities {
		unlisted -= float64(probability)
	}
	return max(0, min(unlisted, float64(count)*float64(slices.Min(l.Probabilities))))
}

// KL returns a lower bound on the divergence of q from p, in nats: Σ p·ln(p/q) over the outcomes in both lists, and
// one bucket for the rest. Neither list may be empty.
//
// That bucket alone would call two lists with nothing in common equal. So where one list has outcomes that the other
// has no room for, they get a bucket of their own.
func KL(p, q TopList) float64 {
	var shared buckets
	restOfP, restOfQ := 1.0, 1.0
	for i, outcome := range p.Outcomes {
		if at := slices.Index(q.Outcomes, outcome); at >= 0 {
			shared = append(shared, bucket{p: float64(p.Probabilities[i]), q: float64(q.Probabilities[at])})
			restOfP -= float64(p.Probabilities[i])
			restOfQ -= float64(q.Probabilities[at])
		}
	}
	rest := bucket{p: max(restOfP, leastProbability), q: max(restOfQ, leastProbability)}
	splitOff := func(part bucket) float64 {
		return append(slices.Clip(shared), part, bucket{p: rest.p - part.p, q: rest.q - part.q}).divergence()
	}
	// A part that has the same share of both rests adds nothing, so that is assumed wherever it fits.
	onlyP, onlyQ := p.outside(q), q.outside(p)
	return max(
		splitOff(bucket{p: onlyP.probability, q: min(onlyP.probability*rest.q/rest.p, q.roomFor(onlyP.count))}),
		splitOff(bucket{q: onlyQ.probability, p: min(onlyQ.probability*rest.p/rest.q, p.roomFor(onlyQ.count))}),
	)
}

// bucket is the probability of some outcomes under both distributions.
type bucket struct{ p, q float64 }

type buckets []bucket

// divergence sums p·ln(p/q) − p + q. The further terms cancel, and keep every bucket's part positive under rounding.
func (all buckets) divergence() (sum float64) {
	for _, b := range all {
		p, q := max(b.p, leastProbability), max(b.q, leastProbability)
		sum += p*math.Log(p/q) - p + q
	}
	return max(0, sum)
}
