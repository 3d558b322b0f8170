package tally

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxShownReasons  = 8
	maxShownCounters = 5
	// clearHitShare is more of the prompts than a few chance hits make up.
	clearHitShare = 0.1
)

// inequality is a breach of a lane's equal. It has no code where there is none.
type inequality struct {
	Code    finding.Code
	Message string
}

func (p *Pair) findInequality(turnsDiffer, phaseWorkDiffers bool) inequality {
	inCases := func(equal int) string { return fmt.Sprintf("%d of %s", p.Cases-equal, text.Count(p.Cases, "case")) }
	const otherTurns = "conversations took different numbers of turns"
	switch lane := p.Lane; {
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

func (p *Pair) outputDifference(a, b *Row) string {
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

func (p *Pair) namesWorkCounters() bool {
	arms := p.Lane.Collector.Schedule.Arms
	return len(arms[p.A.Launch.Arm].WorkCounters)+len(arms[p.B.Launch.Arm].WorkCounters) > 0
}

// workDifferences returns up to limit ways in which two rows' work differs.
func (p *Pair) workDifferences(rows rowPair, limit int) (reasons []string) {
	a, b := &p.A.Rows[rows.A], &p.B.Rows[rows.B]
	if a.request != b.request && !p.ShareServer() {
		reasons = append(reasons, "the request differs")
	}
	compareCounts := func(name string, x, y int32) {
		if x != y && len(reasons) < limit {
			reasons = append(reasons, name+": "+spellCount(x)+" and "+spellCount(y))
		}
	}
	compareCounts("prompt tokens", a.Prompt, b.Prompt)
	compareCounts("completion tokens", a.Completion, b.Completion)
	if p.cacheIsRepeatable() && (p.sameEngine() || min(a.cached, b.cached) != UnknownCount) {
		compareCounts("cached tokens", a.cached, b.cached)
	}
	if reason := p.cacheByCounters[p.Lane.Cases[a.ID].Phase]; reason != "" && min(a.cached, b.cached) == UnknownCount {
		reasons = append(reasons, reason)
	}
	hasDetails := len(p.A.details)+len(p.B.details) > 0
	if len(reasons) < limit && hasDetails && (p.sameEngine() || p.namesWorkCounters()) {
		ofA, ofB := p.A.details[int(rows.A)], p.B.details[int(rows.B)]
		reasons = append(reasons, counterDifferences(ofA.counters, ofB.counters)...)
	}
	return reasons[:min(limit, len(reasons))]
}

func spellCount(count int32) string {
	if count == UnknownCount {
		return "unknown"
	}
	return fmt.Sprint(count)
}

// cacheIsRepeatable reports whether equal servers would find the same tokens cached. Among concurrent cold requests,
// which one finds a shared prefix cached is a matter of timing.
func (p *Pair) cacheIsRepeatable() bool {
	if p.Lane.Cache == pb.Cache_CACHE_WARM {
		return true
	}
	for i := range p.A.Phases {
		// Sub-sessions overlap even on one stream.
		if phase := &p.A.Phases[i]; phase.Start.GetOpenLoop() || phase.hasSubSessions {
			return false
		}
	}
	return p.Lane.Concurrency <= 1
}

// compareCacheCounters says, by phase, how the servers' counts of cached tokens differ. They speak for each case whose
// usage has no such count.
func (p *Pair) compareCacheCounters() map[int]string {
	reasons := map[int]string{}
	for i := range min(len(p.A.Phases), len(p.B.Phases)) {
		a, b := &p.A.Phases[i], &p.B.Phases[i]
		ofA, inA := a.roles()[metric.RoleCachedTokens]
		ofB, inB := b.roles()[metric.RoleCachedTokens]
		if !inA || !inB || ofA == ofB {
			continue
		}
		sameRequests := a.Counts == b.Counts && a.Counts.Failed == 0 && p.Lane.DurationUs == 0
		// Timing decides which of the first requests hit a shared prefix, but not that none of the later ones does.
		hasLaterRequests := a.Counts.Completed >= 2*int(max(a.End.PeakInFlight, b.End.PeakInFlight))
		onlyOneCaches := min(ofA, ofB) == 0 && hasLaterRequests && max(ofA, ofB) > clearHitShare*a.Whole.PromptTokens
		if sameRequests && p.cacheIsRepeatable() || onlyOneCaches {
			reasons[i] = fmt.Sprintf("cached tokens of the phase, by the server's counters: %.0f and %.0f", ofA, ofB)
		}
	}
	return reasons
}

func counterDifferences(a, b map[string]float64) (reasons []string) {
	if (a == nil) != (b == nil) {
		return []string{"counters were read in one launch only"}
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
func (p *Pair) phaseWork() (mismatches []document.Mismatch) {
	if !p.namesWorkCounters() || p.Lane.ScrapeEachRequest || p.Lane.DurationUs > 0 {
		return nil
	}
	for i := range p.A.Phases {
		a, b := &p.A.Phases[i], &p.B.Phases[i]
		if !IsMeasured(a.Phase) || a.Counts.Failed+b.Counts.Failed > 0 {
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
func (p *Phase) work() map[string]float64 {
	counters := p.End.GetCounters()
	if counters != nil && counters.Work == nil {
		return map[string]float64{}
	}
	return counters.GetWork()
}

func (p *Pair) describe(differences []difference, rowsByCase []rowPair) (mismatches []document.Mismatch) {
	rank := func(d difference) int {
		if d.required {
			return 0
		}
		return 1
	}
	slices.SortFunc(differences, func(x, y difference) int {
		return cmp.Or(rank(x)-rank(y), CompareCases(p.Lane.Cases[x.id].CaseKey, p.Lane.Cases[y.id].CaseKey))
	})
	for _, d := range differences[:min(len(differences), p.Lane.Collector.MismatchLimit)] {
		mismatches = append(mismatches, p.mismatch(d, rowsByCase))
	}
	return mismatches
}

func (p *Pair) mismatch(d difference, rowsByCase []rowPair) document.Mismatch {
	info := p.Lane.Cases[d.id]
	m := document.Mismatch{Case: info.ID, Phase: p.Lane.Phases[info.Phase].Name, Turn: info.Turn}
	m.Reasons = slices.Concat(p.A.failureOf(d.rows.A), p.B.failureOf(d.rows.B))
	if d.rows.A == NoRow || d.rows.B == NoRow {
		reason, _ := p.absence(d, rowsByCase)
		m.Reasons = append(m.Reasons, reason)
	}
	if len(m.Reasons) > 0 {
		return m
	}
	if reason := p.outputDifference(&p.A.Rows[d.rows.A], &p.B.Rows[d.rows.B]); reason != "" {
		m.Reasons = []string{reason}
		ofA, ofB := p.A.details[int(d.rows.A)], p.B.details[int(d.rows.B)]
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

func (r *Run) failureOf(row int32) []string {
	if row == NoRow || r.Rows[row].Ok {
		return nil
	}
	return []string{fmt.Sprintf("failed in launch %s: %s", r.Launch.Name, r.details[int(row)].err)}
}
