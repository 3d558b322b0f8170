package tally

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// tree totals rows of one case: its turns, and those of its sub-sessions.
type tree struct {
	rows, followUps int
	failed          bool
	e2eUs, delayUs  int64
	// firstUs is where the think time of its first row began, and lastUs where its last row ended.
	firstUs, lastUs int64
}

// trees holds each under the key of its case, without a turn.
type trees map[CaseKey]*tree

func (all trees) add(info CaseInfo, row *Row) {
	key := CaseKey{ID: cmp.Or(info.Root, info.ID), Phase: info.Phase}
	if all[key] == nil {
		all[key] = &tree{firstUs: math.MaxInt64}
	}
	t := all[key]
	t.rows++
	t.followUps += int(row.followUps)
	t.failed = t.failed || !row.Ok
	t.e2eUs += row.e2eUs
	t.delayUs += int64(row.delayUs)
	t.firstUs = min(t.firstUs, row.startUs-int64(row.delayUs))
	t.lastUs = max(t.lastUs, row.startUs+row.e2eUs)
}

// wasCut holds where the phase ended before a request that was due.
func (t *tree) wasCut() bool { return t.rows <= t.followUps }

// streamUs is how long its rows held a stream. Sub-sessions may overlap, and a scrape between rows is not its time.
func (t *tree) streamUs() int64 { return min(t.lastUs-t.firstUs, t.delayUs+t.e2eUs) }

func (r *Run) trees() trees {
	all := trees{}
	for i := range r.Rows {
		all.add(r.Lane.Cases[r.Rows[i].ID], &r.Rows[i])
	}
	return all
}

// sessions sums e2e over each tree. One with a failed request is null, and so is one that was cut.
func (r *Run) sessions() map[CaseKey]float64 {
	sums := map[CaseKey]float64{}
	for key, t := range r.trees() {
		sums[key] = float64(t.e2eUs) / 1e6
		if t.failed || t.wasCut() {
			sums[key] = metric.Null
		}
	}
	return sums
}

func (r *Run) hasCutTree() bool {
	return r.Lane.DurationUs > 0 && r.hasFollowUps &&
		slices.ContainsFunc(slices.Collect(maps.Values(r.trees())), (*tree).wasCut)
}

// comparesByRows holds where a metric of whole phases must be worked out again from the rows that both launches have.
// An open loop's throughput is that of its arrivals, however far each session got.
func (p *Pair) comparesByRows(m *metric.Metric) bool {
	isOpenLoop := slices.ContainsFunc(p.A.Phases, func(phase Phase) bool { return phase.Start.GetOpenLoop() })
	return p.ReachesOtherTurns &&
		(m.Scope == metric.PerWindow && !isOpenLoop || m.Scope == metric.PerPhase && m != metric.Failures)
}

// samples gives both launches' values of a metric that is not by case.
func (p *Pair) samples(m *metric.Metric) (a, b *Sample) {
	if !p.comparesByRows(m) {
		return p.A.Sample(m), p.B.Sample(m)
	}
	var ofA, ofB []int32
	for _, rows := range p.Both {
		ofA = append(ofA, rows.A)
		ofB = append(ofB, rows.B)
	}
	return p.A.sampleOver(ofA, m), p.B.sampleOver(ofB, m)
}

// sampleOver is what a metric would be in each phase, had that sent only some of its rows. A throughput is their work,
// over the time for which they held the streams. What only counters or GPUs give cannot be split by row, and is null.
func (r *Run) sampleOver(rows []int32, m *metric.Metric) *Sample {
	windows := slices.Repeat([]metric.Window{{Joules: metric.Null}}, len(r.Phases))
	held := trees{}
	attainment := slices.Index(r.Lane.Metrics, metric.Attainment)
	for _, at := range rows {
		row := &r.Rows[at]
		info := r.Lane.Cases[row.ID]
		held.add(info, row)
		if !row.Ok {
			continue
		}
		w := &windows[info.Phase]
		w.Requests++
		w.PromptTokens += valueOfCount(row.Prompt)
		w.CompletionTokens += valueOfCount(row.Completion)
		w.CachedTokens += valueOfCount(row.cached)
		w.WithinSLO += Cell(r.Columns, attainment, int(at))
	}
	heldUs := make([]int64, len(r.Phases))
	for key, t := range held {
		heldUs[key.Phase] += t.streamUs()
	}
	s := &Sample{}
	for i, w := range windows {
		w.Seconds = float64(heldUs[i]) / 1e6 / float64(max(1, r.Lane.Concurrency))
		s.Add(m.Source().OfWindow(&w), w.Seconds)
	}
	return r.restated(m, s)
}

func valueOfCount(count int32) float64 {
	if count == UnknownCount {
		return metric.Null
	}
	return float64(count)
}

func (c CaseInfo) opensCase() bool { return c.Turn <= 1 && c.Root == "" }
