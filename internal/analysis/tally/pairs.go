package tally

import (
	"iter"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

// NoRow stands for a case that a launch has no row of.
const NoRow = -1

// Pair is the baseline and a candidate from one half of a block, in one lane.
type Pair struct {
	Lane *Lane
	A, B *Run
	// Both holds the rows of the cases that both attempted.
	Both []rowPair
	// ReachesOtherTurns is set where a duration has cut sessions. The faster arm has then gone on to later turns, whose
	// prompts are longer, so no figure of a whole phase is of the same work in both launches.
	ReachesOtherTurns bool
	// Inequality says what the lane asks to be equal and is not.
	Inequality inequality
	figures    map[FigureKey]PairFigures
	// cacheByCounters says, by phase, how the servers differ in their counts of cached tokens.
	cacheByCounters map[int]string
	// ceilings pairs the probes that found them, in a search for a rate.
	ceilings *Pair
	document.Pair
}

// rowPair holds the baseline's and the candidate's row of one case. Either may be noRow.
type rowPair struct{ A, B int32 }

// Figures holds something of the baseline and of the candidate.
type Figures struct{ A, B float64 }

// difference is a case that is not the same in both launches.
type difference struct {
	id   int32
	rows rowPair
	// required is set if the difference makes the lane invalid, which puts it first.
	required bool
}

// pairUp pairs the runs of one block.
func (l *Lane) pairUp(runs []*Run) {
	for _, b := range runs {
		isItsBaseline := func(a *Run) bool { return a.Launch.Arm == 0 && a.Launch.Half == b.Launch.Half }
		if at := slices.IndexFunc(runs, isItsBaseline); b.Launch.Arm != 0 && at >= 0 {
			l.Pairs = append(l.Pairs, newPair(runs[at], b))
		}
	}
}

func newPair(a, b *Run) *Pair {
	p := &Pair{Lane: a.Lane, A: a, B: b, figures: map[FigureKey]PairFigures{}}
	p.Pair = document.Pair{
		Baseline: a.Launch.Name, Candidate: b.Launch.Name, CandidateArm: experiment.Letter(b.Launch.Arm),
		Mismatches: []document.Mismatch{},
	}
	p.ReachesOtherTurns = a.hasCutTree() || b.hasCutTree()
	p.cacheByCounters = p.compareCacheCounters()
	matched := RowsByCase(a, b)
	differences, turnsDiffer := p.compareCases(matched)
	phaseMismatches := p.phaseWork()
	p.Inequality = p.findInequality(turnsDiffer, len(phaseMismatches) > 0)
	p.MismatchCount = len(differences) + len(phaseMismatches)
	if p.Lane.Collector.purpose == ForDocument && p.Lane.CanaryKind == "" {
		p.Mismatches = append(p.Mismatches, phaseMismatches...)
		p.Mismatches = append(p.Mismatches, p.describe(differences, matched)...)
	}
	if a.Search != nil {
		p.pairProbes()
	}
	return p
}

// RowsByCase matches the rows of two runs of a lane.
func RowsByCase(a, b *Run) []rowPair {
	matched := slices.Repeat([]rowPair{{A: NoRow, B: NoRow}}, len(a.Lane.Cases))
	for row := range a.Rows {
		matched[a.Rows[row].ID].A = int32(row)
	}
	for row := range b.Rows {
		matched[b.Rows[row].ID].B = int32(row)
	}
	return matched
}

func (p *Pair) compareCases(rowsByCase []rowPair) (differences []difference, turnsDiffer bool) {
	p.Both = make([]rowPair, 0, min(len(p.A.Rows), len(p.B.Rows)))
	for id, rows := range rowsByCase {
		d := difference{id: int32(id), rows: rows, required: true}
		if rows.A == NoRow || rows.B == NoRow {
			if reason, isTurn := p.absence(d, rowsByCase); reason != "" {
				differences = append(differences, d)
				turnsDiffer = turnsDiffer || isTurn
			}
			continue
		}
		p.Both = append(p.Both, rows)
		if !p.A.Rows[rows.A].Ok || !p.B.Rows[rows.B].Ok {
			differences = append(differences, d)
			continue
		}
		if sameOutput, sameWork := p.countCompleted(rows); !sameOutput || !sameWork {
			d.required = p.Lane.EqualOutput && !sameOutput || p.Lane.EqualWork && !sameWork
			differences = append(differences, d)
		}
	}
	return differences, turnsDiffer
}

func (p *Pair) countCompleted(rows rowPair) (sameOutput, sameWork bool) {
	a, b := &p.A.Rows[rows.A], &p.B.Rows[rows.B]
	p.Cases++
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

// absence explains a case that one launch has no row of. Under a duration, not reaching a request needs no reason.
func (p *Pair) absence(d difference, rowsByCase []rowPair) (reason string, isTurn bool) {
	if d.rows.A == NoRow && d.rows.B == NoRow {
		return "", false
	}
	lacking, rowOf := p.A, func(rows rowPair) int32 { return rows.A }
	if d.rows.B == NoRow {
		lacking, rowOf = p.B, func(rows rowPair) int32 { return rows.B }
	}
	info := p.Lane.Cases[d.id]
	counts := lacking.Phases[info.Phase].Counts
	sendsAll := p.Lane.DurationUs == 0
	switch {
	case counts.Missing > 0 || info.opensCase() && sendsAll:
		return "missing in launch " + lacking.Launch.Name, false
	case info.Turn <= 1 && sendsAll && counts.Failed == 0:
		return "the sub-session was not started in launch " + lacking.Launch.Name, true
	case info.Turn <= 1:
		return "", false
	}
	before := info.CaseKey
	before.Turn--
	if id, seen := p.Lane.caseIDs[before]; seen && lacking.endsConversation(rowOf(rowsByCase[id])) {
		return "the conversation had ended in launch " + lacking.Launch.Name, true
	}
	return "", false
}

// endsConversation takes a conversation's last row, and holds unless a failure or the lane's duration made it the last.
func (r *Run) endsConversation(row int32) bool {
	return row != NoRow && r.Rows[row].Ok && (r.Lane.DurationUs == 0 || r.Rows[row].followUps == 0)
}

// Case is one case that the baseline and the candidate both completed.
type Case struct {
	A, B *Row
	// run and row say where the candidate's metrics are.
	run *Run
	row int

	SameModel, SameRequest bool
	// LengthsFixed is unset where ignore_eos had to be left out, which makes every length natural.
	LengthsFixed bool
	// MoreQuoted is by how many tokens the candidate's answers to the earlier turns were longer.
	MoreQuoted float64
	LaterTurn  bool
}

// Swapped puts the baseline in the candidate's place.
func (c Case) Swapped() Case {
	c.A, c.B = c.B, c.A
	return c
}

// Value is the candidate's figure of a per-request metric.
func (c Case) Value(m *metric.Metric) float64 {
	return Cell(c.run.Columns, c.run.Lane.Column(m.Name), c.row)
}

// completedCases yields the cases that both launches completed.
func (p *Pair) completedCases() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		c := Case{
			run: p.B, SameModel: p.sameModel(), LengthsFixed: p.A.sentIgnoreEOS() && p.B.sentIgnoreEOS(),
		}
		noncesDiffer := p.ShareServer() || p.Lane.Search != nil
		moreQuoted := map[CaseKey]float64{}
		for _, rows := range p.Both {
			c.A = &p.A.Rows[rows.A]
			c.B = &p.B.Rows[rows.B]
			c.row = int(rows.B)
			conversation := p.Lane.Cases[c.A.ID].CaseKey
			c.LaterTurn = !p.Lane.Cases[c.A.ID].opensCase()
			if p.Lane.MultiTurn {
				conversation.Turn = 0
				c.MoreQuoted = moreQuoted[conversation]
				moreQuoted[conversation] += c.B.quotedTokens() - c.A.quotedTokens()
			}
			// The nonces of two probes, or of arms that share a server, differ and have one length.
			c.SameRequest = c.A.request == c.B.request || noncesDiffer && !c.LaterTurn
			if c.A.Ok && c.B.Ok && !yield(c) {
				return
			}
		}
	}
}

// CompletedCases yields the cases that a run completed, each paired with itself.
func (r *Run) CompletedCases() iter.Seq[Case] {
	return func(yield func(Case) bool) {
		c := Case{run: r, SameModel: true, SameRequest: true, LengthsFixed: r.sentIgnoreEOS()}
		for row := range r.Rows {
			c.A = &r.Rows[row]
			c.B = &r.Rows[row]
			c.row = row
			if c.B.Ok && !yield(c) {
				return
			}
		}
	}
}

func (r *Run) sentIgnoreEOS() bool {
	return !slices.ContainsFunc(r.Launch.Ready.GetOmittedFeatures(), func(feature string) bool {
		return strings.HasPrefix(feature, "ignore_eos")
	})
}

func (p *Pair) sameEngine() bool { return p.A.Launch.Ready.GetEngine() == p.B.Launch.Ready.GetEngine() }

// sameModel goes by the names that the arms were asked for.
func (p *Pair) sameModel() bool { return p.A.Launch.Ready.GetModel() == p.B.Launch.Ready.GetModel() }

// ShareServer reports whether both arms attach to one server, and so must be sent different nonces.
func (p *Pair) ShareServer() bool {
	arms := p.Lane.Collector.Schedule.Arms
	address := arms[p.B.Launch.Arm].Url
	return address != "" && address == arms[0].Url && !p.Lane.Divergence
}
