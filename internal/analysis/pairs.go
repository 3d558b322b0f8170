package analysis

import (
	"iter"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/stats"
)

const noRow = -1

// pair is the baseline and a candidate from one half of a block, in one lane.
type pair struct {
	lane *laneData
	a, b *laneRun
	// both holds the rows of the cases that both attempted.
	both []rowPair
	// inequality says what the lane asks to be equal and is not.
	inequality inequality
	// tokens and sizes total the output of the cases that both completed.
	tokens, sizes twoFigures
	// leans tallies each of pairExplanations over those cases.
	leans   []stats.Lean
	figures map[figureKey]pairFigures
	// ceilings pairs the probes that found them, in a search for a rate.
	ceilings *pair
	document.Pair
}

// rowPair holds the baseline's and the candidate's row of one case. Either may be noRow.
type rowPair struct{ a, b int32 }

// twoFigures holds something of the baseline and of the candidate.
type twoFigures struct{ a, b float64 }

// difference is a case that is not the same in both launches.
type difference struct {
	id   int32
	rows rowPair
	// required is set if the difference makes the lane invalid, which puts it first.
	required bool
}

// pairUp pairs the runs of one block.
func (l *laneData) pairUp(runs []*laneRun) {
	for _, b := range runs {
		isItsBaseline := func(a *laneRun) bool { return a.launch.Arm == 0 && a.launch.Half == b.launch.Half }
		if at := slices.IndexFunc(runs, isItsBaseline); b.launch.Arm != 0 && at >= 0 {
			l.pairs = append(l.pairs, newPair(runs[at], b))
		}
	}
}

func newPair(a, b *laneRun) *pair {
	p := &pair{lane: a.lane, a: a, b: b, figures: map[figureKey]pairFigures{}}
	p.Pair = document.Pair{
		Baseline: a.launch.Name, Candidate: b.launch.Name, CandidateArm: experiment.Letter(b.launch.Arm),
		Mismatches: []document.Mismatch{},
	}
	rowsByCase := p.rowsByCase()
	differences, turnsDiffer := p.compareCases(rowsByCase)
	phaseMismatches := p.phaseWork()
	p.inequality = p.findInequality(turnsDiffer, len(phaseMismatches) > 0)
	p.MismatchCount = len(differences) + len(phaseMismatches)
	if p.lane.collector.purpose == forDocument {
		p.Mismatches = append(p.Mismatches, phaseMismatches...)
		p.Mismatches = append(p.Mismatches, p.describe(differences, rowsByCase)...)
	}
	p.leans = tally(pairExplanations, p.completedCases())
	if a.search != nil {
		p.pairProbes()
	}
	return p
}

func (p *pair) rowsByCase() []rowPair {
	rowsByCase := slices.Repeat([]rowPair{{a: noRow, b: noRow}}, len(p.lane.cases))
	for row := range p.a.rows {
		rowsByCase[p.a.rows[row].id].a = int32(row)
	}
	for row := range p.b.rows {
		rowsByCase[p.b.rows[row].id].b = int32(row)
	}
	return rowsByCase
}

func (p *pair) compareCases(rowsByCase []rowPair) (differences []difference, turnsDiffer bool) {
	p.both = make([]rowPair, 0, min(len(p.a.rows), len(p.b.rows)))
	for id, rows := range rowsByCase {
		d := difference{id: int32(id), rows: rows, required: true}
		if rows.a == noRow || rows.b == noRow {
			if reason, isTurn := p.absence(d, rowsByCase); reason != "" {
				differences = append(differences, d)
				turnsDiffer = turnsDiffer || isTurn
			}
			continue
		}
		p.both = append(p.both, rows)
		if !p.a.rows[rows.a].ok || !p.b.rows[rows.b].ok {
			differences = append(differences, d)
			continue
		}
		if sameOutput, sameWork := p.countCompleted(rows); !sameOutput || !sameWork {
			d.required = p.lane.EqualOutput && !sameOutput || p.lane.EqualWork && !sameWork
			differences = append(differences, d)
		}
	}
	return differences, turnsDiffer
}

func (p *pair) countCompleted(rows rowPair) (sameOutput, sameWork bool) {
	a, b := &p.a.rows[rows.a], &p.b.rows[rows.b]
	p.Cases++
	p.sizes.a += float64(a.size)
	p.sizes.b += float64(b.size)
	p.tokens.a += float64(a.completion)
	p.tokens.b += float64(b.completion)
	if a.completion == unknownCount || b.completion == unknownCount {
		p.tokens = twoFigures{a: metric.Null, b: metric.Null}
	}
	sameOutput = p.outputDifference(a, b) == ""
	if sameOutput {
		p.OutputEqual++
	}
	sameWork = len(p.workDifferences(rows, 1)) == 0
	if sameWork {
		p.WorkEqual++
	}
	return sameOutput, sameWork
}

// absence explains a case that one launch has no row of. Under a duration, not reaching a case needs no reason.
func (p *pair) absence(d difference, rowsByCase []rowPair) (reason string, isTurn bool) {
	if d.rows.a == noRow && d.rows.b == noRow {
		return "", false
	}
	lacking, rowOf := p.a, func(rows rowPair) int32 { return rows.a }
	if d.rows.b == noRow {
		lacking, rowOf = p.b, func(rows rowPair) int32 { return rows.b }
	}
	key := p.lane.cases[d.id].caseKey
	if lacking.phases[key.phase].counts.Missing > 0 || key.turn <= 1 && p.lane.DurationUs == 0 {
		return "missing in " + lacking.launch.Name, false
	}
	if key.turn <= 1 {
		return "", false
	}
	key.turn--
	turnBefore, seen := p.lane.caseIDs[key]
	if seen && rowOf(rowsByCase[turnBefore]) != noRow && lacking.rows[rowOf(rowsByCase[turnBefore])].ok {
		return "the conversation had ended in " + lacking.launch.Name, true
	}
	return "", false
}

// completedCases yields the cases that both launches completed.
func (p *pair) completedCases() iter.Seq[casePair] {
	return func(yield func(casePair) bool) {
		c := casePair{
			run: p.b, sameModel: p.sameModel(), lengthsFixed: p.a.sentIgnoreEOS() && p.b.sentIgnoreEOS(),
		}
		noncesDiffer := p.shareServer() || p.lane.Search != nil
		moreQuoted := map[caseKey]float64{}
		for _, rows := range p.both {
			c.a = &p.a.rows[rows.a]
			c.b = &p.b.rows[rows.b]
			c.row = int(rows.b)
			conversation := p.lane.cases[c.a.id].caseKey
			c.laterTurn = conversation.turn > 1
			if p.lane.multiTurn {
				conversation.turn = 0
				c.moreQuoted = moreQuoted[conversation]
				moreQuoted[conversation] += c.b.quotedTokens() - c.a.quotedTokens()
			}
			// The nonces of two probes, or of arms that share a server, differ and have one length.
			c.sameRequest = c.a.request == c.b.request || noncesDiffer && !c.laterTurn
			if c.a.ok && c.b.ok && !yield(c) {
				return
			}
		}
	}
}

// completedCases yields the cases that a run completed, each paired with itself.
func (r *laneRun) completedCases() iter.Seq[casePair] {
	return func(yield func(casePair) bool) {
		c := casePair{run: r, sameModel: true, sameRequest: true, lengthsFixed: r.sentIgnoreEOS()}
		for row := range r.rows {
			c.a = &r.rows[row]
			c.b = &r.rows[row]
			c.row = row
			if c.b.ok && !yield(c) {
				return
			}
		}
	}
}

func (r *laneRun) sentIgnoreEOS() bool {
	return !slices.ContainsFunc(r.launch.ready.GetOmittedFeatures(), func(feature string) bool {
		return strings.HasPrefix(feature, "ignore_eos")
	})
}

func (p *pair) sameEngine() bool { return p.a.launch.ready.GetEngine() == p.b.launch.ready.GetEngine() }

func (p *pair) sameModel() bool { return p.a.launch.ready.GetModel() == p.b.launch.ready.GetModel() }

// shareServer reports whether both arms attach to one server, and so must be sent different nonces.
func (p *pair) shareServer() bool {
	arms := p.lane.collector.schedule.Arms
	address := arms[p.b.launch.Arm].Url
	return address != "" && address == arms[0].Url && !p.lane.Divergence
}
