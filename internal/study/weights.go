package study

import (
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/stats"
)

const (
	// clearAlpha is the one-sided chance under which a difference is taken for more than noise.
	clearAlpha = 0.01
	// leastResidual is the share of Q left to noise however well a step fits, so that exact figures have weights.
	leastResidual = 1e-9
	// worthProbing is how much weight a probe must be expected to split off, as a share of the most that any is.
	worthProbing = 0.25
)

// span is a run of values, with both ends.
type span struct{ first, last int }

func (s span) size() int { return s.last - s.first + 1 }

// weigh gives each value c the chance that it is the first bad one, with the size of the step and of the noise unknown.
// There are n harms d in all, Q = Σd², and k and S are the count and the sum of those from c on:
//
//	ln weight = −½·ln k − (n − 1)/2·ln(Q − max(S, 0)²/k)
func weigh(revisions []revision) []float64 {
	var n, q float64
	for _, r := range revisions {
		for _, d := range r.harms {
			n++
			q += d * d
		}
	}
	weights := make([]float64, len(revisions))
	weights[0] = math.Inf(-1)
	var k, sum float64
	for c := len(revisions) - 1; c > 0; c-- {
		for _, d := range revisions[c].harms {
			k++
			sum += d
		}
		fitted := max(sum, 0) * max(sum, 0) / k
		weights[c] = -math.Log(k)/2 - (n-1)/2*math.Log(max(q-fitted, leastResidual*q))
	}
	heaviest, total := slices.Max(weights), 0.0
	for c, logarithm := range weights {
		weights[c] = math.Exp(logarithm - heaviest)
		total += weights[c]
	}
	for c := range weights {
		weights[c] /= total
	}
	return weights
}

// cumulative holds, for each value, the chance that it is bad.
func (b *bisecting) cumulative() []float64 {
	sums := slices.Clone(b.weights)
	for i := 1; i < len(sums); i++ {
		sums[i] += sums[i-1]
	}
	return sums
}

// heaviestGroup takes skipped values together with the next one, since no probe can tell them from it.
func (b *bisecting) heaviestGroup() (heaviest span, weight float64) {
	group, sum := span{first: 1}, 0.0
	for at := 1; at <= b.bad(); at++ {
		group.last = at
		sum += b.weights[at]
		if b.revisions[at].skipped() {
			continue
		}
		if sum > weight {
			heaviest = group
			weight = sum
		}
		group.first = at + 1
		sum = 0
	}
	return heaviest, weight
}

// likelyRange runs from the 1% to the 99% quantile, and splits no group.
func (b *bisecting) likelyRange() span {
	sums := b.cumulative()
	likely := span{
		first: slices.IndexFunc(sums, func(sum float64) bool { return sum > rangeTail }),
		last:  slices.IndexFunc(sums, func(sum float64) bool { return sum >= 1-rangeTail }),
	}
	for likely.first > 1 && b.revisions[likely.first-1].skipped() {
		likely.first--
	}
	for likely.last < b.bad() && b.revisions[likely.last].skipped() {
		likely.last++
	}
	return likely
}

// provenRange is for suspects that were not confirmed, which discredits the weights and the probes at both their edges.
// It widens them to the nearest values whose own probes put them clearly on one side of half the regression.
func (b *bisecting) provenRange(suspects span) span {
	var squares float64
	freedom := 0
	for _, r := range b.revisions {
		if len(r.harms) > 1 {
			squares += float64(len(r.harms)-1) * stats.Variance(r.harms)
			freedom += len(r.harms) - 1
		}
	}
	chance := stats.CriticalT(clearAlpha, freedom) * math.Sqrt(squares/float64(freedom))
	half := stats.Mean(b.reproduction.harms) / 2
	isClearly := func(at int, side float64) bool {
		harms := b.revisions[at].harms
		return len(harms) > 0 && side*(stats.Mean(harms)-half) > chance/math.Sqrt(float64(len(harms)))
	}
	proven := span{first: max(1, suspects.first-1), last: min(b.bad(), suspects.last+1)}
	for proven.first > 1 && !isClearly(proven.first-1, -1) {
		proven.first--
	}
	for proven.last < b.bad() && !isClearly(proven.last, +1) {
		proven.last++
	}
	return proven
}

// chooseProbes gives probe j of W the value whose cumulative weight is nearest j/(W + 1), among those that split the
// weight well. It leans away from skipped values, so that a long stretch of them costs few builds.
func (b *bisecting) chooseProbes(count int) (chosen []int) {
	sums := b.cumulative()
	chances := b.chancesToRun()
	splits := make([]float64, b.bad())
	for at := 1; at < b.bad(); at++ {
		splits[at] = min(sums[at], 1-sums[at]) * chances[at]
	}
	least := worthProbing * slices.Max(splits)
	for j := range count {
		target := float64(j+1) / float64(count+1)
		best, bestWorth := 0, 0.0
		for at := 1; at < b.bad(); at++ {
			nearness := min(sums[at]/target, (1-sums[at])/(1-target))
			worth := nearness * math.Sqrt(chances[at])
			if splits[at] >= least && worth > bestWorth {
				best = at
				bestWorth = worth
			}
		}
		// One probe may settle a new value, and each host that repeats it must build it.
		if b.revisions[best].ran > 0 || !slices.Contains(chosen, best) {
			chosen = append(chosen, best)
		}
	}
	return chosen
}

// chancesToRun guesses whether each value will build and run. Values fail in stretches, so one is doubted between two
// that were skipped, the more so the more there were, and beside them for as far as they reach.
func (b *bisecting) chancesToRun() []float64 {
	chances := slices.Repeat([]float64{1}, len(b.revisions))
	for _, skipped := range b.skippedStretches() {
		stretch := span{first: skipped[0], last: skipped[len(skipped)-1]}
		for at := stretch.first; at <= stretch.last; at++ {
			chances[at] = math.Pow(float64(len(skipped)), -2)
		}
		for _, at := range skipped {
			chances[at] = 0
		}
		b.doubtBeside(chances, stretch.first, -1, stretch.size())
		b.doubtBeside(chances, stretch.last, +1, stretch.size())
	}
	return chances
}

// doubtBeside lets the chances rise in a line from the edge of a stretch, up to its reach or a value that has run.
func (b *bisecting) doubtBeside(chances []float64, edge, direction, reach int) {
	distance := 1
	for distance <= reach && b.revisions[edge+direction*distance].ran == 0 {
		distance++
	}
	for step := 1; step < distance; step++ {
		chances[edge+direction*step] *= float64(step) / float64(distance)
	}
}

// skippedStretches lists the skipped values, with those together that have none between them which has run.
func (b *bisecting) skippedStretches() (stretches [][]int) {
	var stretch []int
	for at := range b.revisions {
		switch r := &b.revisions[at]; {
		case r.skipped():
			stretch = append(stretch, at)
		case r.ran > 0 && stretch != nil:
			stretches = append(stretches, stretch)
			stretch = nil
		}
	}
	return stretches
}
