package analysis

import (
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

type figureKey struct{ metric, stat string }

// pairFigures is one statistic of both launches, over what they have in common.
type pairFigures struct {
	twoFigures
	cases int
	oneArmNulls
}

// oneArmNulls counts the cases that both launches completed, and for which only one has a value.
type oneArmNulls struct {
	inBaseline, inCandidate int
	// ofBunched are those of either arm whose chunks came at once, as a busy client also makes them now and then.
	ofBunched int
	// readTogether are those of the candidate that were brief enough for that to explain them.
	readTogether int
}

func (n *oneArmNulls) add(more oneArmNulls) {
	n.inBaseline += more.inBaseline
	n.inCandidate += more.inCandidate
	n.ofBunched += more.ofBunched
	n.readTogether += more.readTogether
}

// commonCases is a metric's values over the cases for which both launches have one, in the same order.
type commonCases struct {
	a, b sample
	oneArmNulls
}

func isByCase(m *metric.Metric) bool {
	return m.Scope == metric.PerRequest || m.Scope == metric.PerConversation
}

func (p *pair) common(m *metric.Metric) *commonCases {
	if m.Scope == metric.PerConversation {
		return p.commonSessions()
	}
	common := &commonCases{}
	column := p.lane.column(m.Name)
	room := min(p.a.known(column), p.b.known(column))
	common.a.values = make([]float64, 0, room)
	common.b.values = make([]float64, 0, room)
	for _, rows := range p.both {
		a, b := cell(p.a.columns, column, int(rows.a)), cell(p.b.columns, column, int(rows.b))
		switch {
		case !math.IsNaN(a) && !math.IsNaN(b):
			common.a.add(a, cell(p.a.seconds, column, int(rows.a)))
			common.b.add(b, cell(p.b.seconds, column, int(rows.b)))
		case !p.a.rows[rows.a].ok || !p.b.rows[rows.b].ok:
		case !math.IsNaN(a):
			common.inCandidate++
			common.countBunched(m, &p.b.rows[rows.b])
			if m.Times&metric.DecodePace != 0 && p.b.rows[rows.b].readTogether(&p.a.rows[rows.a]) {
				common.readTogether++
			}
		case !math.IsNaN(b):
			common.inBaseline++
			common.countBunched(m, &p.a.rows[rows.a])
		}
	}
	return common
}

func (n *oneArmNulls) countBunched(m *metric.Metric, withNull *rowFacts) {
	if m.Times&metric.DecodePace != 0 && withNull.streamed && withNull.gaps > 0 && !withNull.paced {
		n.ofBunched++
	}
}

func (p *pair) commonSessions() *commonCases {
	common := &commonCases{}
	ofA, ofB := p.a.sessions(), p.b.sessions()
	for _, key := range slices.SortedFunc(maps.Keys(ofA), compareCases) {
		if b, ok := ofB[key]; ok && !math.IsNaN(ofA[key]+b) {
			common.a.add(ofA[key], metric.Null)
			common.b.add(b, metric.Null)
		}
	}
	return common
}

// figuresOf returns the pair's two figures of a statistic.
func (p *pair) figuresOf(m *metric.Metric, stat string) pairFigures {
	key := figureKey{metric: m.Name, stat: stat}
	// Capacity also depends on other lanes, whose blocks may come later.
	if known, ok := p.figures[key]; ok && m != metric.Capacity {
		return known
	}
	var f pairFigures
	switch {
	case isByCase(m):
		f = p.common(m).figures(stat)
	case m == metric.ITL && stat == metric.Mean:
		f.twoFigures = p.meanGaps()
	default:
		f.twoFigures = twoFigures{a: p.a.figure(m, stat), b: p.b.figure(m, stat)}
	}
	p.figures[key] = f
	return f
}

// forgetFigures drops what figuresOf remembers, which over many arms and lanes is much.
func (l *laneData) forgetFigures() {
	for _, p := range l.pairs {
		p.figures = map[figureKey]pairFigures{}
	}
}

func (c *commonCases) figures(stat string) pairFigures {
	f := pairFigures{cases: len(c.a.values), oneArmNulls: c.oneArmNulls}
	f.twoFigures = twoFigures{a: c.a.figure(stat), b: c.b.figure(stat)}
	return f
}

func (p *pair) meanGaps() twoFigures {
	var seconds, gaps twoFigures
	for c := range p.completedCases() {
		seconds.a += c.a.outputSeconds()
		seconds.b += c.b.outputSeconds()
		gaps.a += float64(c.a.gaps)
		gaps.b += float64(c.b.gaps)
	}
	return twoFigures{a: seconds.a / gaps.a, b: seconds.b / gaps.b}
}

// percentDelta summarises (B − A) / A for each case, or for each phase or round where the metric is not about cases.
func (p *pair) percentDelta(m *metric.Metric) (*document.Summary, string) {
	var a, b []float64
	switch {
	case m.Scope == metric.PerBlock:
		return nil, m.Name + " is a figure of a block, not of a pair"
	case isByCase(m):
		common := p.common(m)
		a, b = common.a.values, common.b.values
	case m == metric.ITL:
		gaps := p.meanGaps()
		a, b = []float64{gaps.a}, []float64{gaps.b}
	default:
		a, b = p.a.sample(m).values, p.b.sample(m).values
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
