package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
)

// common returns a metric's values over the cases for which both incarnations have one, in the same order. It is
// false for a metric that is not about cases.
func (p *pair) common(m *metric.Metric) (a, b sample, lopsided int, byCase bool) {
	add := func(x, y, xSeconds, ySeconds float64, bothCompleted bool) {
		if !math.IsNaN(x) && !math.IsNaN(y) {
			a.add(x, xSeconds)
			b.add(y, ySeconds)
		} else if bothCompleted && math.IsNaN(x) != math.IsNaN(y) {
			lopsided++
		}
	}
	switch m.Scope {
	case metric.PerRequest:
		column := p.a.lane.column(m.Name)
		if column < min(len(p.a.columns), len(p.b.columns)) && p.a.columns[column] != nil {
			a.values, b.values = make([]float64, 0, len(p.both)), make([]float64, 0, len(p.both))
		}
		for _, rows := range p.both {
			x, y := int(rows[0]), int(rows[1])
			add(cell(p.a.columns, column, x), cell(p.b.columns, column, y), cell(p.a.seconds, column, x), cell(p.b.seconds, column, y),
				p.a.rows[x].ok && p.b.rows[y].ok)
		}
	case metric.PerConversation:
		first, second := p.a.sessions(), p.b.sessions()
		for _, key := range slices.SortedFunc(maps.Keys(first), compareCases) {
			if other, ok := second[key]; ok {
				add(first[key], other, metric.Null, metric.Null, false)
			}
		}
	default:
		return a, b, 0, false
	}
	return a, b, lopsided, true
}

// figuresOf returns the pair's two figures of a statistic.
func (p *pair) figuresOf(m *metric.Metric, stat string) pairFigures {
	key := [2]string{m.Name, stat}
	// Capacity also depends on other lanes, whose blocks may come later.
	if known, ok := p.figures[key]; ok && m != metric.Capacity {
		return known
	}
	f := pairFigures{requestVariance: metric.Null, perRequest: metric.Null}
	switch a, b, lopsided, byCase := p.common(m); {
	case byCase:
		f.a, f.b, f.count, f.lopsided = a.figure(stat), b.figure(stat), len(a.values), lopsided
		// The delta method: the logarithm of a ratio of means varies as the mean of these.
		meanA, meanB := mean(a.values), mean(b.values)
		for i := range a.values {
			a.values[i] = b.values[i]/meanB - a.values[i]/meanA
		}
		spread := variance(a.values)
		f.requestVariance, f.perRequest = spread/float64(f.count), spread/2
	case m == metric.ITL && stat == metric.Mean:
		f.a, f.b = p.meanGap(0), p.meanGap(1)
	default:
		f.a, f.b = p.a.figure(m, stat), p.b.figure(m, stat)
	}
	p.figures[key] = f
	return f
}

func (p *pair) meanGap(side int) float64 {
	var microseconds, gaps float64
	for _, rows := range p.both {
		if facts := [2]*rowFacts{&p.a.rows[rows[0]], &p.b.rows[rows[1]]}; facts[0].ok && facts[1].ok {
			microseconds, gaps = microseconds+float64(facts[side].decodeUs), gaps+float64(facts[side].gaps)
		}
	}
	return microseconds / 1e6 / gaps
}

// percentDelta summarises (B − A) / A for each case, or for each phase or round where the metric is not about cases.
func (p *pair) percentDelta(m *metric.Metric) (*Summary, string) {
	a, b, _, byCase := p.common(m)
	if m == metric.ITL {
		a.add(p.meanGap(0), metric.Null)
		b.add(p.meanGap(1), metric.Null)
	} else if !byCase {
		a, b = p.a.sample(m), p.b.sample(m)
	}
	var deltas []float64
	for i := 0; i < len(a.values) && len(a.values) == len(b.values); i++ {
		if a.values[i] != 0 {
			deltas = append(deltas, 100*(b.values[i]-a.values[i])/math.Abs(a.values[i]))
		}
	}
	if len(deltas) == 0 {
		return nil, m.Name + " is null, or zero in the baseline"
	}
	return new(Summarize(deltas)), ""
}

// lengthChange is how much longer the candidates' output is than the baselines', in percent, over common cases.
func lengthChange(pairs []*pair) float64 {
	var tokens, characters [2]float64
	for _, p := range pairs {
		for side := range 2 {
			tokens[side], characters[side] = tokens[side]+p.tokens[side], characters[side]+p.characters[side]
		}
	}
	if math.IsNaN(tokens[0] + tokens[1]) {
		tokens = characters
	}
	if tokens[0] == 0 {
		return 0
	}
	return 100 * (tokens[1] - tokens[0]) / tokens[0]
}

// flattery is the change in output length that works in the candidate's favour, in percent, or zero.
func flattery(m *metric.Metric, pairs []*pair) float64 {
	switch change := lengthChange(pairs); m.Length {
	case metric.ShorterFlatters:
		return max(0, -change)
	case metric.EitherFlatters:
		return math.Abs(change)
	}
	return 0
}
