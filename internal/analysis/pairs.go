package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
)

const (
	maxMismatches = 50
	excerptBefore = 120
	excerptBytes  = 400
)

// pair is the baseline and a candidate from one half of a block.
type pair struct {
	a, b *pass
	// both holds the rows of the cases that both attempted.
	both [][2]int32
	// unequal says what the lane asks to be equal and is not.
	unequal string
	// The sums are over the cases that both completed.
	tokens, characters [2]float64
	figures            map[[2]string]pairFigures
	Pair
}

// pairFigures is one statistic of both incarnations, over what they have in common.
type pairFigures struct {
	a, b  float64
	count int
	// lopsided counts the cases that have a value in one incarnation only, though both completed them.
	lopsided int
	// requestVariance is the variance of the logarithm of b/a that comes of the requests, and perRequest of one request.
	requestVariance, perRequest float64
}

// pairUp pairs the lane's latest passes, which are those of one block.
func (l *laneData) pairUp(count int) {
	block := l.passes[len(l.passes)-count:]
	for _, b := range block {
		at := slices.IndexFunc(block, func(a *pass) bool { return a.run.Arm == 0 && a.run.Half == b.run.Half })
		if b.run.Arm != 0 && at >= 0 {
			p := &pair{a: block[at], b: b, figures: map[[2]string]pairFigures{}}
			p.Pair = Pair{Baseline: p.a.run.Name, Candidate: b.run.Name, CandidateArm: Letter(b.run.Arm), Mismatches: []Mismatch{}}
			p.compare()
			l.pairs = append(l.pairs, p)
		}
	}
}

// difference is a case that is not the same in both incarnations. A row is -1 where there is none.
type difference struct {
	id   int32
	rows [2]int32
	// required is set if the difference makes the lane invalid, which puts it first.
	required bool
}

func (p *pair) compare() {
	lane := p.a.lane
	rowsOf := slices.Repeat([][2]int32{{-1, -1}}, len(lane.cases))
	for side, pass := range []*pass{p.a, p.b} {
		for row, facts := range pass.rows {
			rowsOf[facts.id][side] = int32(row)
		}
	}
	var differences []difference
	otherTurns := false
	p.both = make([][2]int32, 0, min(len(p.a.rows), len(p.b.rows)))
	for id, rows := range rowsOf {
		d := difference{int32(id), rows, true}
		if rows[0] < 0 || rows[1] < 0 {
			if reason, isTurn := p.absence(d, rowsOf); reason != "" {
				differences, otherTurns = append(differences, d), otherTurns || isTurn
			}
			continue
		}
		p.both = append(p.both, rows)
		a, b := &p.a.rows[rows[0]], &p.b.rows[rows[1]]
		if !a.ok || !b.ok {
			differences = append(differences, d)
			continue
		}
		p.Cases++
		for side, facts := range [2]*rowFacts{a, b} {
			if p.characters[side] += float64(facts.characters); facts.completion < 0 {
				p.tokens[side] = metric.Null
			}
			p.tokens[side] += float64(facts.completion)
		}
		sameOutput, sameWork := p.outputDifference(a, b) == "", len(p.workDifferences(rows, 1)) == 0
		if sameOutput {
			p.OutputEqual++
		}
		if sameWork {
			p.WorkEqual++
		}
		if d.required = lane.EqualOutput && !sameOutput || lane.EqualWork && !sameWork; !sameOutput || !sameWork {
			differences = append(differences, d)
		}
	}
	phaseMismatches := p.phaseWork()
	switch {
	case lane.EqualOutput && p.OutputEqual < p.Cases:
		p.unequal = fmt.Sprintf("output differs in %d of %s", p.Cases-p.OutputEqual, text.Count(p.Cases, "case"))
	case lane.EqualWork && p.WorkEqual < p.Cases:
		p.unequal = fmt.Sprintf("work differs in %d of %s", p.Cases-p.WorkEqual, text.Count(p.Cases, "case"))
	case (lane.EqualOutput || lane.EqualWork) && otherTurns:
		p.unequal = "conversations took different numbers of turns"
	case lane.EqualWork && len(phaseMismatches) > 0:
		p.unequal = "work differs in the counters of a phase"
	}
	if p.MismatchCount = len(differences) + len(phaseMismatches); !lane.c.gatesOnly {
		p.Mismatches = append(append(p.Mismatches, phaseMismatches...), p.describe(differences, rowsOf)...)
	}
}

// absence explains a case that one incarnation has no row of. Under a duration, not reaching a case needs no reason.
func (p *pair) absence(d difference, rowsOf [][2]int32) (reason string, isTurn bool) {
	side, lacking := 0, p.a
	if d.rows[0] >= 0 {
		side, lacking = 1, p.b
	} else if d.rows[1] < 0 {
		return "", false
	}
	key := lacking.lane.cases[d.id].caseKey
	if lacking.phases[key.phase].counts.Missing > 0 {
		return "missing in " + lacking.run.Name, false
	}
	if key.turn <= 1 {
		if lacking.lane.DurationUs == 0 {
			return "missing in " + lacking.run.Name, false
		}
		return "", false
	}
	key.turn--
	if before, ok := lacking.lane.caseIDs[key]; ok && rowsOf[before][side] >= 0 && lacking.rows[rowsOf[before][side]].ok {
		return "the conversation had ended in " + lacking.run.Name, true
	}
	return "", false
}

func (p *pair) outputDifference(a, b *rowFacts) string {
	// Engines may differ in giving ids at all; imported rows have nothing else.
	if a.tokenIDs != b.tokenIDs && (a.tokenIDs != 0 && b.tokenIDs != 0 || p.sameEngine()) {
		return "output token ids differ"
	} else if a.output != b.output {
		return "output differs"
	}
	return ""
}

func (p *pair) sameEngine() bool { return p.a.run.ready.GetEngine() == p.b.run.ready.GetEngine() }

func (p *pair) namesWorkCounters() bool {
	arms := p.a.lane.c.schedule.Arms
	return len(arms[p.a.run.Arm].WorkCounters)+len(arms[p.b.run.Arm].WorkCounters) > 0
}

// workDifferences returns up to limit ways in which two rows' work differs.
func (p *pair) workDifferences(rows [2]int32, limit int) (reasons []string) {
	a, b, lane := &p.a.rows[rows[0]], &p.b.rows[rows[1]], p.a.lane
	if a.request != b.request && !p.shareServer() {
		reasons = append(reasons, "the request differs")
	}
	counts := func(name string, x, y int32) {
		if x != y && len(reasons) < limit {
			reasons = append(reasons, strings.ReplaceAll(fmt.Sprintf("%s: %d and %d", name, x, y), "-1", "unknown"))
		}
	}
	counts("prompt tokens", a.prompt, b.prompt)
	counts("completion tokens", a.completion, b.completion)
	// Among concurrent cold requests, which one finds a shared prefix cached is a matter of timing.
	if lane.cacheIsRepeatable() && (p.sameEngine() || min(a.cached, b.cached) >= 0) {
		counts("cached tokens", a.cached, b.cached)
	}
	if len(reasons) < limit && len(p.a.details)+len(p.b.details) > 0 && (p.sameEngine() || p.namesWorkCounters()) {
		reasons = append(reasons, counterDifferences(p.a.details[int(rows[0])].counters, p.b.details[int(rows[1])].counters)...)
	}
	return reasons[:min(limit, len(reasons))]
}

// shareServer reports whether both arms attach to one server, and so must be sent different nonces.
func (p *pair) shareServer() bool {
	arms := p.a.lane.c.schedule.Arms
	address := arms[p.b.run.Arm].Url
	return address != "" && address == arms[0].Url
}

func counterDifferences(a, b map[string]float64) (reasons []string) {
	if (a == nil) != (b == nil) {
		return []string{"counters were read in one incarnation only"}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))))) {
		if math.Abs(a[name]-b[name]) > 1e-9*math.Abs(a[name]) {
			reasons = append(reasons, fmt.Sprintf("counter %s: %v and %v", name, a[name], b[name]))
		}
	}
	return reasons
}

// phaseWork compares the counters that a plan names as work, where they were read by the phase.
func (p *pair) phaseWork() (mismatches []Mismatch) {
	if lane := p.a.lane; !p.namesWorkCounters() || lane.ScrapeEachRequest || lane.DurationUs > 0 {
		return nil
	}
	for i := range p.a.phases {
		a, b := &p.a.phases[i], &p.b.phases[i]
		work := func(phase *phaseData) map[string]float64 {
			if counters := phase.end.GetCounters(); counters != nil && counters.Work == nil {
				return map[string]float64{}
			}
			return phase.end.GetCounters().GetWork()
		}
		if reasons := counterDifferences(work(a), work(b)); a.isMeasured() && a.counts.Failed+b.counts.Failed == 0 && reasons != nil {
			mismatches = append(mismatches, Mismatch{Phase: a.Name, Reasons: reasons[:min(len(reasons), 5)]})
		}
	}
	return mismatches
}

func (p *pair) describe(differences []difference, rowsOf [][2]int32) (mismatches []Mismatch) {
	lane := p.a.lane
	rank := func(d difference) int {
		if d.required {
			return 0
		}
		return 1
	}
	slices.SortFunc(differences, func(x, y difference) int {
		return cmp.Or(rank(x)-rank(y), compareCases(lane.cases[x.id].caseKey, lane.cases[y.id].caseKey))
	})
	for _, d := range differences[:min(len(differences), lane.c.mismatchLimit)] {
		info := lane.cases[d.id]
		m := Mismatch{Case: info.id, Phase: lane.Phases[info.phase].Name, Turn: info.turn}
		for side, pass := range []*pass{p.a, p.b} {
			if row := int(d.rows[side]); row >= 0 && !pass.rows[row].ok {
				m.Reasons = append(m.Reasons, fmt.Sprintf("failed in %s: %s", pass.run.Name, pass.details[row].err))
			}
		}
		if min(d.rows[0], d.rows[1]) < 0 {
			reason, _ := p.absence(d, rowsOf)
			m.Reasons = append(m.Reasons, reason)
		} else if m.Reasons == nil {
			if reason := p.outputDifference(&p.a.rows[d.rows[0]], &p.b.rows[d.rows[1]]); reason != "" {
				m.Reasons = []string{reason}
				m.BaselineAnswer, m.CandidateAnswer = excerpts(p.a.details[int(d.rows[0])].answer, p.b.details[int(d.rows[1])].answer)
			}
			work := p.workDifferences(d.rows, 8)
			m.OutputEqual, m.WorkEqual, m.Reasons = m.Reasons == nil, len(work) == 0, append(m.Reasons, work...)
		}
		mismatches = append(mismatches, m)
	}
	return mismatches
}

func excerpts(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	cut := func(answer string) string {
		if same <= excerptBefore {
			return text.Clip(answer, excerptBytes)
		}
		return "…" + text.Clip(strings.ToValidUTF8(answer[same-excerptBefore:], ""), excerptBytes)
	}
	return cut(a), cut(b)
}
