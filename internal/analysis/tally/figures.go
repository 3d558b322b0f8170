package tally

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

// FigureKey names one statistic of one metric.
type FigureKey struct{ Metric, Stat string }

// PairFigures is one statistic of both launches, over what they have in common.
type PairFigures struct {
	Figures
	Cases int
	OneArmNulls
}

// OneArmNulls counts the cases that both launches completed, and for which one of them has no value.
type OneArmNulls struct {
	InBaseline, InCandidate int
	// AtOnce counts apart those that have no decode speed because their output came at once, in either arm or both.
	AtOnce int
}

// Add counts in those of another pair.
func (n *OneArmNulls) Add(more OneArmNulls) {
	n.InBaseline += more.InBaseline
	n.InCandidate += more.InCandidate
	n.AtOnce += more.AtOnce
}

// commonCases is a metric's values over the cases for which both launches have one, in the same order.
type commonCases struct {
	a, b Sample
	OneArmNulls
}

// IsByCase reports whether a metric has a value for each request or conversation.
func IsByCase(m *metric.Metric) bool {
	return m.Scope == metric.PerRequest || m.Scope == metric.PerConversation
}

func (p *Pair) common(m *metric.Metric) *commonCases {
	if m.Scope == metric.PerConversation {
		return p.commonSessions()
	}
	common := &commonCases{}
	column := p.Lane.Column(m.Name)
	room := min(p.A.Known(column), p.B.Known(column))
	common.a.Values = make([]float64, 0, room)
	common.b.Values = make([]float64, 0, room)
	for _, rows := range p.Both {
		a, b := Cell(p.A.Columns, column, int(rows.A)), Cell(p.B.Columns, column, int(rows.B))
		switch {
		case !math.IsNaN(a) && !math.IsNaN(b):
			common.a.Add(a, Cell(p.A.Seconds, column, int(rows.A)))
			common.b.Add(b, Cell(p.B.Seconds, column, int(rows.B)))
		case !p.A.Rows[rows.A].Ok || !p.B.Rows[rows.B].Ok:
		case m.Times&metric.DecodePace != 0 && (p.A.Rows[rows.A].AtOnce || p.B.Rows[rows.B].AtOnce):
			common.AtOnce++
		case !math.IsNaN(a):
			common.InCandidate++
		case !math.IsNaN(b):
			common.InBaseline++
		}
	}
	return common
}

// Thirds returns both launches' means over the third of their common cases that the candidate finished first, and over
// the third that it finished last. They are null where a third would have under two cases.
func (p *Pair) Thirds(m *metric.Metric) (first, last Figures) {
	column := p.Lane.Column(m.Name)
	inOrder := slices.SortedFunc(slices.Values(p.Both), func(x, y rowPair) int { return int(x.B - y.B) })
	if streams := int(p.Lane.Concurrency); streams > 1 && p.Lane.Rounds == 0 {
		// The first requests of a closed loop found no queue, which is no sign that the server slows.
		inOrder = inOrder[min(len(inOrder), streams):]
	}
	var a, b []float64
	for _, rows := range inOrder {
		ofA, ofB := Cell(p.A.Columns, column, int(rows.A)), Cell(p.B.Columns, column, int(rows.B))
		if !math.IsNaN(ofA + ofB) {
			a = append(a, ofA)
			b = append(b, ofB)
		}
	}
	third := len(a) / 3
	if third < 2 {
		third = 0
	}
	first = Figures{A: stats.Mean(a[:third]), B: stats.Mean(b[:third])}
	last = Figures{A: stats.Mean(a[len(a)-third:]), B: stats.Mean(b[len(b)-third:])}
	return first, last
}

func (p *Pair) commonSessions() *commonCases {
	common := &commonCases{}
	ofA, ofB := p.A.sessions(), p.B.sessions()
	for _, key := range slices.SortedFunc(maps.Keys(ofA), CompareCases) {
		if b, ok := ofB[key]; ok && !math.IsNaN(ofA[key]+b) {
			common.a.Add(ofA[key], metric.Null)
			common.b.Add(b, metric.Null)
		}
	}
	return common
}

// FiguresOf returns the pair's two figures of a statistic.
func (p *Pair) FiguresOf(m *metric.Metric, stat string) PairFigures {
	key := FigureKey{Metric: m.Name, Stat: stat}
	// Capacity also depends on other lanes, whose blocks may come later.
	if known, ok := p.figures[key]; ok && m != metric.Capacity {
		return known
	}
	var f PairFigures
	switch {
	case m == metric.Failures:
		f.Figures = Figures{A: lostShareOf(p.A.Measured).Value(), B: lostShareOf(p.B.Measured).Value()}
		f.Cases = min(p.A.Measured.Expected, p.B.Measured.Expected)
	case IsByCase(m):
		f = p.common(m).figures(stat)
	case m == metric.ITL && stat == metric.Mean:
		f.Figures = p.meanGaps()
	case m == metric.ITL:
		f.Figures = Figures{A: p.A.Figure(m, stat), B: p.B.Figure(m, stat)}
	default:
		a, b := p.samples(m)
		f.Figures = Figures{A: a.Figure(stat), B: b.Figure(stat)}
	}
	p.figures[key] = f
	return f
}

// ForgetFigures drops what figuresOf remembers, which over many arms and lanes is much.
func (l *Lane) ForgetFigures() {
	for _, p := range l.Pairs {
		p.figures = map[FigureKey]PairFigures{}
	}
}

func (c *commonCases) figures(stat string) PairFigures {
	f := PairFigures{Cases: len(c.a.Values), OneArmNulls: c.OneArmNulls}
	f.Figures = Figures{A: c.a.Figure(stat), B: c.b.Figure(stat)}
	return f
}

func (p *Pair) meanGaps() Figures {
	var seconds, gaps Figures
	for c := range p.completedCases() {
		seconds.A += c.A.OutputSeconds()
		seconds.B += c.B.OutputSeconds()
		gaps.A += float64(c.A.Gaps)
		gaps.B += float64(c.B.Gaps)
	}
	return Figures{A: seconds.A / gaps.A, B: seconds.B / gaps.B}
}

// Deltas summarises (B − A) / A for each case, or for each phase or round where the metric is not about cases.
func (p *Pair) Deltas(m *metric.Metric) (*document.Summary, string) {
	var a, b []float64
	switch {
	case m.Scope == metric.PerBlock:
		return nil, m.Name + " is a figure of a block, not of a pair"
	case IsByCase(m):
		common := p.common(m)
		a, b = common.a.Values, common.b.Values
	case m == metric.ITL:
		gaps := p.meanGaps()
		a, b = []float64{gaps.A}, []float64{gaps.B}
	default:
		ofA, ofB := p.samples(m)
		a, b = ofA.Values, ofB.Values
	}
	var deltas []float64
	for i := 0; i < len(a) && len(a) == len(b); i++ {
		if delta := 100 * (b[i] - a[i]) / math.Abs(a[i]); document.Number(delta).Known() {
			deltas = append(deltas, delta)
		}
	}
	if len(deltas) == 0 {
		return nil, m.Name + " is null, or zero in the baseline"
	}
	return new(document.Summarize(deltas)), ""
}
