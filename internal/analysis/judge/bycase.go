package judge

import (
	"fmt"
	"iter"
	"math"

	"github.com/orchestrator/orchestrator/internal/analysis/tally"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/stats"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	// significantZ is a one-sided p-value of 0.006.
	significantZ = 2.5
	// largestSize stands in for unsized in a mean: a factor of a thousand.
	largestSize = 6.9
)

// A caseRule measures one way in which a case can differ between the arms.
type caseRule struct {
	code   finding.Code
	weight weight
	// did completes "the candidate …".
	did string
	// size is the logarithm of the factor by which the case's figures look better for it. It is negative where the
	// baseline's do.
	size func(tally.Case) float64
	// biases says which figures. The empty set stands for every figure of speed.
	biases metric.Parts
	// tolerance is the mean size, as a share, that is too small to matter.
	tolerance float64
	// noisy is set where equal servers differ too, so that the difference must be beyond chance.
	noisy bool
	felt  bool
}

// againstBaseline applies a rule to the cases that both arms completed. In a search, it also looks at the probes
// that found the ceiling: a server that does less only when its queue is long is tried at rates that it cannot keep up.
func (x *examination) againstBaseline(rule caseRule) confounder {
	found := x.apply(rule, x.PairedCases())
	if found.weight == remark && rule.weight == blocksAll {
		return gravest(found, x.apply(rule, x.Ceilings().PairedCases()))
	}
	return found
}

// byItself applies a rule to the candidate's own cases, where the figure is absolute.
func (x *examination) byItself(rule caseRule) confounder {
	if !x.Absolute {
		return confounder{}
	}
	return gravest(x.apply(rule, x.OwnCases()), x.apply(rule, x.Ceilings().OwnCases()))
}

// gravest returns the first of those that weigh most.
func gravest(all ...confounder) (found confounder) {
	for _, c := range all {
		if c.code != "" && (found.code == "" || c.weight > found.weight) {
			found = c
		}
	}
	return found
}

func (x *examination) apply(rule caseRule, byLaunch []iter.Seq[tally.Case]) confounder {
	var all stats.Differences
	inEveryLaunch := true
	for _, cases := range byLaunch {
		var ofLaunch stats.Differences
		for c := range cases {
			ofLaunch.Add(max(-largestSize, min(rule.sizeIn(c), largestSize)))
		}
		all.Merge(ofLaunch)
		inEveryLaunch = inEveryLaunch && ofLaunch.Mean() > max(math.Log1p(rule.tolerance), materialBias)
	}
	matters := all.Mean() > math.Log1p(rule.tolerance)
	if !(all.Mean() > 0) || rule.noisy && !(matters && (all.Z() > significantZ || inEveryLaunch)) {
		return confounder{}
	}
	found := confounder{
		code: rule.code, felt: rule.felt, bias: caseBias{caseRule: rule, lane: x.Lane, byLaunch: byLaunch}.of,
		message: fmt.Sprintf("%s %s, in %d of %s", x.Name(), rule.did, all.Positive, text.Count(all.Count, "case")),
	}
	if matters {
		found.weight = rule.weight
	}
	return found
}

func (r caseRule) sizeIn(c tally.Case) float64 {
	if size := r.size(c); !math.IsNaN(size) {
		return size
	}
	return 0
}

// net sets what the candidate did against the same in the baseline.
func net(size func(tally.Case) float64) func(tally.Case) float64 {
	return func(c tally.Case) float64 { return size(c) - size(c.Swapped()) }
}

func logRatio[N int32 | float64](x, y N) float64 {
	if x > 0 && y > 0 && x != y {
		return math.Log(float64(x) / float64(y))
	}
	return 0
}

// missingFrom sizes some seconds against the figure that leaves them out.
func missingFrom(figure, seconds float64) float64 {
	if seconds == 0 || !(figure > 0) {
		return 0
	}
	return math.Log(max(figure+seconds, figure/2) / figure)
}

// caseBias works a figure out again with each case set right.
type caseBias struct {
	caseRule
	lane     *tally.Lane
	byLaunch []iter.Seq[tally.Case]
}

func (b caseBias) cases(yield func(tally.Case) bool) {
	for _, cases := range b.byLaunch {
		for c := range cases {
			if !yield(c) {
				return
			}
		}
	}
}

func (b caseBias) bearsOn(m *metric.Metric) bool {
	return isOfSpeed(m) && (b.biases == 0 || b.biases&m.Times != 0)
}

func (b caseBias) of(m *metric.Metric, stat string) float64 {
	switch {
	case restsOnSearch(b.lane, m) && b.lane.Frontier != nil:
		return b.onFrontier()
	case restsOnSearch(b.lane, m):
		return b.underSLO(metric.Capacity)
	case m.NeedsSLO:
		return b.underSLO(m)
	case !b.bearsOn(m):
		return 0
	case m.Scope == metric.PerRequest && stat != metric.Pooled:
		return b.byCase(m, stat)
	}
	return max(0, b.ofAllWork())
}

func (b caseBias) byCase(m *metric.Metric, stat string) float64 {
	var measured, fair tally.Sample
	for c := range b.cases {
		size := b.sizeIn(c)
		if size == unsized {
			return unsized
		}
		if m.Better == metric.Higher {
			size = -size
		}
		if !math.IsInf(size, 0) {
			measured.Add(c.Value(m), metric.Null)
			fair.Add(c.Value(m)*math.Exp(size), metric.Null)
		}
	}
	if m.Better == metric.Higher {
		measured, fair = fair, measured
	}
	return max(0, logRatio(fair.Figure(stat), measured.Figure(stat)))
}

// ofAllWork weighs each case by its time, for a figure of a whole phase.
func (b caseBias) ofAllWork() float64 {
	var measured, fair float64
	for c := range b.cases {
		size := b.sizeIn(c)
		if size == unsized {
			return unsized
		}
		if !math.IsInf(size, 0) {
			measured += c.B.E2e()
			fair += c.B.E2e() * math.Exp(size)
		}
	}
	return logRatio(fair, measured)
}

// underSLO counts the cases that would have missed their objective.
func (b caseBias) underSLO(m *metric.Metric) float64 {
	var within, stillWithin float64
	for c := range b.cases {
		if c.Value(metric.Attainment) != 1 {
			continue
		}
		within++
		if !b.wouldMiss(c) {
			stillWithin++
		}
	}
	// Less work leaves room for more requests, whether or not it helps any to meet the objective.
	throughput := 0.0
	if m != metric.Attainment && (b.biases == 0 || b.code == finding.OutputLength) {
		throughput = max(0, b.ofAllWork())
	}
	if stillWithin < within && (stillWithin == 0 || m == metric.Capacity) {
		return unsized
	}
	return logRatio(within, stillWithin) + throughput
}

func (b caseBias) wouldMiss(c tally.Case) bool {
	size := b.sizeIn(c)
	if size == unsized && b.biases == 0 {
		return true
	}
	for name, limit := range b.lane.Slo.GetLimits() {
		if m := metric.Find(name); size > 0 && b.bearsOn(m) && c.Value(m)*math.Exp(size) > limit {
			return true
		}
	}
	return false
}
