package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxShownReasons  = 8
	maxShownCounters = 5
)

// inequality is a breach of a lane's equal. It has no code where there is none.
type inequality struct {
	code    finding.Code
	message string
}

func (p *pair) findInequality(turnsDiffer, phaseWorkDiffers bool) inequality {
	inCases := func(equal int) string { return fmt.Sprintf("%d of %s", p.Cases-equal, text.Count(p.Cases, "case")) }
	const otherTurns = "conversations took different numbers of turns"
	switch lane := p.lane; {
	case lane.EqualOutput && p.OutputEqual < p.Cases:
		return inequality{finding.OutputDiffers, "output differs in " + inCases(p.OutputEqual)}
	case lane.EqualWork && p.WorkEqual < p.Cases:
		return inequality{finding.WorkDiffers, "work differs in " + inCases(p.WorkEqual)}
	case lane.EqualOutput && turnsDiffer:
		return inequality{finding.OutputDiffers, otherTurns}
	case lane.EqualWork && turnsDiffer:
		return inequality{finding.WorkDiffers, otherTurns}
	case lane.EqualWork && phaseWorkDiffers:
		return inequality{finding.WorkDiffers, "work differs in the counters of a phase"}
	}
	return inequality{}
}

func (p *pair) outputDifference(a, b *rowFacts) string {
	// Engines may differ in giving ids at all; imported rows have nothing else.
	idsCompare := a.tokenIDs != 0 && b.tokenIDs != 0 || p.sameEngine()
	switch {
	case idsCompare && a.tokenIDs != b.tokenIDs:
		return "output token ids differ"
	case a.output != b.output:
		return "output differs"
	}
	return ""
}

func (p *pair) namesWorkCounters() bool {
	arms := p.lane.collector.schedule.Arms
	return len(arms[p.a.launch.Arm].WorkCounters)+len(arms[p.b.launch.Arm].WorkCounters) > 0
}

// workDifferences returns up to limit ways in which two rows' work differs.
func (p *pair) workDifferences(rows rowPair, limit int) (reasons []string) {
	a, b := &p.a.rows[rows.a], &p.b.rows[rows.b]
	if a.request != b.request && !p.shareServer() {
		reasons = append(reasons, "the request differs")
	}
	compareCounts := func(name string, x, y int32) {
		if x != y && len(reasons) < limit {
			reasons = append(reasons, name+": "+spellCount(x)+" and "+spellCount(y))
		}
	}
	compareCounts("prompt tokens", a.prompt, b.prompt)
	compareCounts("completion tokens", a.completion, b.completion)
	if p.cacheIsRepeatable() && (p.sameEngine() || min(a.cached, b.cached) != unknownCount) {
		compareCounts("cached tokens", a.cached, b.cached)
	}
	hasDetails := len(p.a.details)+len(p.b.details) > 0
	if len(reasons) < limit && hasDetails && (p.sameEngine() || p.namesWorkCounters()) {
		ofA, ofB := p.a.details[int(rows.a)], p.b.details[int(rows.b)]
		reasons = append(reasons, counterDifferences(ofA.counters, ofB.counters)...)
	}
	return reasons[:min(limit, len(reasons))]
}

func spellCount(count int32) string {
	if count == unknownCount {
		return "unknown"
	}
	return fmt.Sprint(count)
}

// cacheIsRepeatable reports whether equal servers would find the same tokens cached. Among concurrent cold requests,
// which one finds a shared prefix cached is a matter of timing.
func (p *pair) cacheIsRepeatable() bool {
	if p.lane.Cache == pb.Cache_CACHE_WARM {
		return true
	}
	for i := range p.a.phases {
		if p.a.phases[i].start.GetOpenLoop() {
			return false
		}
	}
	return p.lane.Concurrency <= 1
}

func counterDifferences(a, b map[string]float64) (reasons []string) {
	if (a == nil) != (b == nil) {
		return []string{"counters were read in one incarnation only"}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if math.Abs(a[name]-b[name]) > 1e-9*math.Abs(a[name]) {
			reasons = append(reasons, fmt.Sprintf("counter %s: %v and %v", name, a[name], b[name]))
		}
	}
	return reasons
}

// phaseWork compares the counters that a plan names as work, where they were read by the phase.
func (p *pair) phaseWork() (mismatches []document.Mismatch) {
	if !p.namesWorkCounters() || p.lane.ScrapeEachRequest || p.lane.DurationUs > 0 {
		return nil
	}
	for i := range p.a.phases {
		a, b := &p.a.phases[i], &p.b.phases[i]
		if !isMeasured(a.Phase) || a.counts.Failed+b.counts.Failed > 0 {
			continue
		}
		if reasons := counterDifferences(a.work(), b.work()); reasons != nil {
			shown := reasons[:min(len(reasons), maxShownCounters)]
			mismatches = append(mismatches, document.Mismatch{Phase: a.Name, Reasons: shown})
		}
	}
	return mismatches
}

// work is nil where the counters were not read, and empty where they stood still.
func (p *phaseData) work() map[string]float64 {
	counters := p.end.GetCounters()
	if counters != nil && counters.Work == nil {
		return map[string]float64{}
	}
	return counters.GetWork()
}

func (p *pair) describe(differences []difference, rowsByCase []rowPair) (mismatches []document.Mismatch) {
	rank := func(d difference) int {
		if d.required {
			return 0
		}
		return 1
	}
	slices.SortFunc(differences, func(x, y difference) int {
		return cmp.Or(rank(x)-rank(y), compareCases(p.lane.cases[x.id].caseKey, p.lane.cases[y.id].caseKey))
	})
	for _, d := range differences[:min(len(differences), p.lane.collector.mismatchLimit)] {
		mismatches = append(mismatches, p.mismatch(d, rowsByCase))
	}
	return mismatches
}

func (p *pair) mismatch(d difference, rowsByCase []rowPair) document.Mismatch {
	info := p.lane.cases[d.id]
	m := document.Mismatch{Case: info.id, Phase: p.lane.Phases[info.phase].Name, Turn: info.turn}
	m.Reasons = slices.Concat(p.a.failureOf(d.rows.a), p.b.failureOf(d.rows.b))
	if d.rows.a == noRow || d.rows.b == noRow {
		reason, _ := p.absence(d, rowsByCase)
		m.Reasons = append(m.Reasons, reason)
	}
	if len(m.Reasons) > 0 {
		return m
	}
	if reason := p.outputDifference(&p.a.rows[d.rows.a], &p.b.rows[d.rows.b]); reason != "" {
		m.Reasons = []string{reason}
		ofA, ofB := p.a.details[int(d.rows.a)], p.b.details[int(d.rows.b)]
		if ofA.output != nil && ofB.output != nil {
			m.BaselineAnswer, m.CandidateAnswer = excerpts(ofA.output.answer, ofB.output.answer)
			m.Difference = locate(ofA.output, ofB.output)
		}
	}
	work := p.workDifferences(d.rows, maxShownReasons)
	m.OutputEqual = len(m.Reasons) == 0
	m.WorkEqual = len(work) == 0
	m.Reasons = append(m.Reasons, work...)
	return m
}

func (r *laneRun) failureOf(row int32) []string {
	if row == noRow || r.rows[row].ok {
		return nil
	}
	return []string{fmt.Sprintf("failed in %s: %s", r.launch.Name, r.details[int(row)].err)}
}
