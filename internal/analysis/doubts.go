package analysis

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// beyondChanceZ is a one-sided chance of 0.006.
	beyondChanceZ = 2.5
	// maxTalliedSize stands in for an infinite size: a factor of a thousand.
	maxTalliedSize = 6.9
	// materialSize is 5%.
	materialSize = 0.049
)

// unsized is the size of a doubt that no interval can allow for.
var unsized = math.Inf(1)

// A doubt is something other than the change under test that could account for some of a candidate's figure.
type doubt struct {
	code    finding.Code
	message string
	// size is the logarithm of the factor by which the figure may be worse than it looks.
	size float64
	// harm is the like factor by which a user gets less, if any.
	harm float64
	// compounded is set where another doubt is as material, so that their sizes cannot be added.
	compounded bool
}

// comparison is a candidate's evidence in one lane.
type comparison struct {
	lane  *laneData
	arm   uint32
	pairs []*pair
	runs  []*laneRun
}

func (l *laneData) comparison(arm uint32) comparison {
	pairs := slices.DeleteFunc(slices.Clone(l.pairs), func(p *pair) bool { return p.b.launch.Arm != arm })
	return comparison{lane: l, arm: arm, pairs: pairs, runs: l.runsOf(arm)}
}

// on keeps what ran in some launches.
func (c comparison) on(keep func(*launch) bool) comparison {
	c.pairs = slices.DeleteFunc(slices.Clone(c.pairs), func(p *pair) bool { return !keep(p.b.launch) })
	c.runs = slices.DeleteFunc(slices.Clone(c.runs), func(r *laneRun) bool { return !keep(r.launch) })
	return c
}

func (c comparison) name() string { return c.lane.collector.armName(c.arm) }

// cases yields all that both launches of a pair completed.
func (c comparison) cases() iter.Seq[casePair] {
	return concat(c.pairs, (*pair).completedCases)
}

func concat[T any](sources []T, casesOf func(T) iter.Seq[casePair]) iter.Seq[casePair] {
	return func(yield func(casePair) bool) {
		for _, source := range sources {
			for c := range casesOf(source) {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func tally(explanations []explanation, cases iter.Seq[casePair]) []stats.Lean {
	leans := make([]stats.Lean, len(explanations))
	for c := range cases {
		for i := range explanations {
			leans[i].Add(max(-maxTalliedSize, min(explanations[i].sizeIn(c), maxTalliedSize)))
		}
	}
	return leans
}

func (e *explanation) sizeIn(c casePair) float64 {
	if size := e.size(c); !math.IsNaN(size) {
		return size
	}
	return 0
}

// holds reports whether the cases lean the candidate's way by enough to matter, and by more than chance: over all
// cases, or materially in every launch. It takes the tally of each launch, and returns their sum.
func (e *explanation) holds(byLaunch []stats.Lean) (all stats.Lean, holds bool) {
	least := math.Log1p(e.least)
	inEveryLaunch := true
	for _, lean := range byLaunch {
		all.Merge(lean)
		inEveryLaunch = inEveryLaunch && lean.Mean() > max(least, materialSize)
	}
	neverReversed := e.exact && all.Negative == 0
	return all, all.Mean() > least && (all.Z() > beyondChanceZ || inEveryLaunch || neverReversed)
}

// suspicion is an explanation that holds, with the cases that it holds over.
type suspicion struct {
	*explanation
	lane  *laneData
	lean  stats.Lean
	cases iter.Seq[casePair]
}

// suspicions returns the explanations that hold against the baseline. For an absolute figure, it adds those that
// hold of the candidate alone.
func (c comparison) suspicions(absolute bool) []suspicion {
	var tallies [][]stats.Lean
	for _, p := range c.pairs {
		tallies = append(tallies, p.leans)
	}
	held := c.thoseThatHold(pairExplanations, tallies, c.cases())
	if !absolute {
		return held
	}
	held = slices.DeleteFunc(held, func(s suspicion) bool { return s.natural })
	tallies = nil
	for _, run := range c.runs {
		tallies = append(tallies, tally(ownExplanations, run.completedCases()))
	}
	return append(held, c.thoseThatHold(ownExplanations, tallies, concat(c.runs, (*laneRun).completedCases))...)
}

// thoseThatHold takes a tally of all the explanations for each launch.
func (c comparison) thoseThatHold(all []explanation, tallies [][]stats.Lean, cases iter.Seq[casePair]) []suspicion {
	var held []suspicion
	byLaunch := make([]stats.Lean, len(tallies))
	for i := range all {
		for launch := range tallies {
			byLaunch[launch] = tallies[launch][i]
		}
		if lean, holds := all[i].holds(byLaunch); holds {
			held = append(held, suspicion{explanation: &all[i], lane: c.lane, lean: lean, cases: cases})
		}
	}
	return held
}

// bearsOn reports whether the explanation can flatter a metric. Those of an slo depend on the figures that it limits.
func (e *explanation) bearsOn(m *metric.Metric) bool {
	if m.Quality || m.Better == metric.Neither || m.Scope == metric.PerLaunch {
		return false
	}
	return e.flatters == 0 || e.flatters&m.Times != 0
}

// sizeFor is the logarithm of the factor by which a statistic would be worse with each case set right.
func (s suspicion) sizeFor(m *metric.Metric, stat string) float64 {
	switch {
	case s.only != nil && s.only != m:
		return 0
	case s.lane.restsOnSearch(m):
		return s.sizeUnderSLO(metric.Capacity)
	case m.NeedsSLO:
		return s.sizeUnderSLO(m)
	case !s.bearsOn(m):
		return 0
	case m == metric.ITL && stat != metric.Mean:
		// No factor restores a percentile of gaps that were not there.
		return unsized
	case m.Scope == metric.PerRequest && stat != metric.Pooled:
		return s.sizeByCase(m, stat)
	}
	return s.sizeOfAllWork()
}

func (s suspicion) sizeByCase(m *metric.Metric, stat string) float64 {
	column := s.lane.column(m.Name)
	var plain, fair sample
	for c := range s.cases {
		size := s.sizeIn(c)
		if size == unsized {
			return unsized
		}
		if m.Better == metric.Higher {
			size = -size
		}
		if value := cell(c.run.columns, column, c.row); !math.IsInf(size, 0) {
			plain.add(value, metric.Null)
			fair.add(value*math.Exp(size), metric.Null)
		}
	}
	if m.Better == metric.Higher {
		plain, fair = fair, plain
	}
	return max(0, logRatio(fair.figure(stat), plain.figure(stat)))
}

// sizeOfAllWork weighs each case by its time, for a figure of a whole phase.
func (s suspicion) sizeOfAllWork() float64 {
	var plain, fair float64
	for c := range s.cases {
		size := s.sizeIn(c)
		if size == unsized {
			return unsized
		}
		if !math.IsInf(size, 0) {
			plain += c.b.e2e()
			fair += c.b.e2e() * math.Exp(size)
		}
	}
	return max(0, logRatio(fair, plain))
}

// sizeUnderSLO counts the cases that would have missed their objective.
func (s suspicion) sizeUnderSLO(m *metric.Metric) float64 {
	attainment := s.lane.column(metric.Attainment.Name)
	var within, stillWithin float64
	for c := range s.cases {
		if cell(c.run.columns, attainment, c.row) != 1 {
			continue
		}
		within++
		if !s.wouldMiss(c) {
			stillWithin++
		}
	}
	// Less work leaves room for more requests, whether or not it helps any to meet the objective.
	throughput := 0.0
	if m != metric.Attainment && s.flatters == 0 {
		throughput = s.sizeOfAllWork()
	}
	if stillWithin < within && (stillWithin == 0 || m == metric.Capacity) {
		return unsized
	}
	return logRatio(within, stillWithin) + throughput
}

func (s suspicion) wouldMiss(c casePair) bool {
	size := s.sizeIn(c)
	if size == unsized && s.flatters == 0 {
		return true
	}
	for name, limit := range s.lane.Slo.GetLimits() {
		value := cell(c.run.columns, s.lane.column(name), c.row)
		if size > 0 && s.bearsOn(metric.Find(name)) && value*math.Exp(size) > limit {
			return true
		}
	}
	return false
}

func (s suspicion) doubt(c comparison, m *metric.Metric, stat string) doubt {
	d := doubt{code: s.code, size: s.sizeFor(m, stat)}
	if s.harms {
		d.harm = max(s.sizeOfAllWork(), s.lean.Mean())
	}
	d.message = fmt.Sprintf("%s %s, in %d of %s", c.name(), s.did, s.lean.Positive, text.Count(s.lean.Count, "case"))
	switch {
	case d.size == unsized:
		d.message += fmt.Sprintf(", so its %s does not mean the same", m.Name)
	case d.size > 0:
		d.message += fmt.Sprintf(", which may flatter %s by %.1f%%", m.Name, 100*math.Expm1(d.size))
	}
	return d
}

// explainedDoubts sizes each explanation that holds for a statistic. Those of one code are ways of seeing one thing,
// so only the largest counts.
func (c comparison) explainedDoubts(m *metric.Metric, stat string, absolute bool) (doubts []doubt) {
	comparisons := []comparison{c}
	if m == metric.Capacity {
		comparisons = nil
		for _, lane := range c.lane.family() {
			comparisons = append(comparisons, lane.comparison(c.arm))
		}
	}
	suspicions := c.ceilingSuspicions(m, absolute)
	for _, each := range comparisons {
		suspicions = append(suspicions, each.suspicions(absolute)...)
	}
	material := map[finding.Code]bool{}
	for _, s := range suspicions {
		d := s.doubt(c, m, stat)
		doubts = keepLargest(doubts, d)
		if d.size > 0 && s.lean.Mean() > materialSize {
			material[d.code] = true
		}
	}
	// Each was sized as if the others did not hold, and one can mask another.
	for i, d := range doubts {
		if len(material) > 1 && material[d.code] {
			doubts[i].compounded = true
		}
	}
	return doubts
}

func keepLargest(doubts []doubt, d doubt) []doubt {
	at := slices.IndexFunc(doubts, func(other doubt) bool { return other.code == d.code })
	if at < 0 {
		return append(doubts, d)
	}
	harm := max(d.harm, doubts[at].harm)
	if d.size > doubts[at].size || d.size == doubts[at].size && d.harm > doubts[at].harm {
		doubts[at] = d
	}
	doubts[at].harm = harm
	return doubts
}

func totalSize(doubts []doubt) (size float64) {
	for _, d := range doubts {
		if d.compounded && len(doubts) > 1 {
			return unsized
		}
		size += d.size
	}
	return size
}
