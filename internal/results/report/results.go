package report

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
)

func (r result) letters() []string { return slices.Sorted(maps.Keys(r.Arms)) }

func (r result) lanes() iter.Seq2[string, *document.Lane] {
	return func(yield func(string, *document.Lane) bool) {
		for _, name := range r.LaneOrder {
			if !yield(name, r.Lanes[name]) {
				return
			}
		}
	}
}

// candidate names an arm only where there are several to tell apart.
func (r result) candidate(letter string) string {
	if len(r.Arms) <= 2 {
		return ""
	}
	return r.armName(letter)
}

// MainTables are those of every report. Failures come first.
func (r result) MainTables() []*Table {
	if slices.ContainsFunc(r.Failures, func(f document.Failure) bool { return f.Dropped == "" }) {
		return filled(r.errors())
	}
	return filled(r.errors(), r.candidates(), r.effects(), r.figures(), r.breakdown(), r.figuresByAgent(),
		r.equality(), r.noise(), r.groups())
}

// candidates is for an experiment that has several.
func (r result) candidates() *Table {
	t := newTable("Each candidate", "arm", "recommended", verdictColumn)
	for _, letter := range r.letters() {
		if candidate, judged := r.Candidates[letter]; judged && len(r.Candidates) > 1 {
			recommended := map[bool]string{true: "yes", false: "no"}[candidate.Recommended]
			t.add(r.armName(letter), recommended, string(candidate.Verdict))
		}
	}
	return t.tidy()
}

// figuresByAgent is for a lone arm. With several, the effects by agent say more.
func (r result) figuresByAgent() *Table {
	t := newTable("By agent", append([]string{"lane", "agent"}, figureHeader...)...)
	for name, lane := range r.lanes() {
		byAgent := lane.Arms["A"].ByAgent
		for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
			if len(r.Arms) == 1 {
				t.add(append([]string{name, agent}, figureCells(byAgent[agent])...)...)
			}
		}
	}
	return t.tidy()
}

func (r result) errors() *Table {
	t := newTable("Failed requests", "lane", "arm", "count", "first case", "error")
	for name, lane := range r.lanes() {
		for _, e := range lane.Errors {
			t.add(name, r.armName(e.Arm), fmt.Sprint(e.Count), e.Case, e.Error)
		}
	}
	return t.tidy()
}

// judged is a gate, or the effect on a primary metric that has none.
type judged struct {
	lane, candidate, what, verdict string
	document.Interval
	gate   *document.Gate
	effect *document.Effect
}

func (r result) judgements() (all []judged) {
	for name, lane := range r.lanes() {
		gated := map[*document.Effect]bool{}
		for _, g := range r.Gates {
			if g.Lane != name {
				continue
			}
			j := judged{lane: name, candidate: g.Candidate, what: statOf(g.Stat, g.Metric), verdict: string(g.Verdict), Interval: g.Interval, gate: g}
			if at := slices.IndexFunc(lane.Effects, func(e *document.Effect) bool {
				return e.Candidate == g.Candidate && e.Metric == g.Metric && e.Stat == g.Stat
			}); g.By != "" {
				j.lane += " " + g.By + "=" + g.Group
			} else if at >= 0 && g.MaxRegression.Known() {
				j.effect, gated[lane.Effects[at]] = lane.Effects[at], true
			}
			all = append(all, j)
		}
		for _, e := range lane.Effects {
			if e.Metric == lane.PrimaryMetric && e.Stat == metric.Mean && !gated[e] {
				all = append(all, judged{lane: name, candidate: e.Candidate, what: e.Metric, verdict: e.Change, Interval: e.Interval, effect: e})
			}
		}
	}
	return all
}

const widenedNote = "An interval includes what else could explain its figure; the findings say what."

func (r result) effects() *Table {
	t := newTable("Effects", "lane", "arm", "metric", "baseline", "candidate", "estimate", "interval", "limit", verdictColumn)
	var notes []string
	for _, j := range r.judgements() {
		var baseline, value, threshold, note string
		if j.effect != nil && j.Estimate.Known() {
			baseline, value = valueOf(j.effect.Baseline, j.effect.Metric), valueOf(j.effect.Value, j.effect.Metric)
		}
		if j.gate != nil && j.gate.Severity != "" {
			j.what += " (" + j.gate.Severity + ")"
		}
		if j.gate != nil && j.gate.Explained > 0 && !slices.Contains(notes, widenedNote) {
			notes = append(notes, widenedNote)
		}
		if g := j.gate; g != nil {
			threshold, note = limit(g), fmt.Sprintf("A gate's bounds are one-sided: %s to pass, %s to regress.",
				level(min(g.LowLevel, g.HighLevel)), level(max(g.LowLevel, g.HighLevel)))
		} else {
			note = fmt.Sprintf("An interval without a limit is at %s.", level(j.effect.Level))
		}
		if !slices.Contains(notes, note) && j.Low.Known() {
			notes = append(notes, note)
		}
		t.add(j.lane, r.candidate(j.candidate), j.what, baseline, value, change(j.Estimate, j.Unit), bounds(j.Interval), threshold, j.verdict)
	}
	t.Note = strings.Join(notes, " ")
	return t.tidy()
}

var figureHeader = []string{"ttft", "ttft p99", "tpot", "e2e", "output_tps", "passed", "in slo", "capacity"}

func figureCells(m document.Metrics) []string {
	stat := func(of *metric.Metric, stat string) string {
		if m[of.Name].Count == 0 {
			return unknown
		}
		return quantity(m[of.Name].Stat(stat), of.Unit)
	}
	passed := unknown
	if checks := m[metric.PassRate.Name]; checks.Count > 0 && checks.Passed != nil {
		passed = fmt.Sprintf("%d/%d", *checks.Passed, checks.Count)
	}
	return []string{
		stat(metric.TTFT, metric.Median), stat(metric.TTFT, "p99"), stat(metric.TPOT, metric.Median), stat(metric.E2E, metric.Median),
		stat(metric.OutputTPS, metric.Pooled), passed, stat(metric.Attainment, metric.Mean), stat(metric.Capacity, metric.Median),
	}
}

func (r result) figures() *Table {
	t := newTable("Figures (times are medians)", append([]string{"lane", "arm", "ok"}, figureHeader...)...)
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			if arm := lane.Arms[letter]; arm.Requests.Expected > 0 {
				ok := fmt.Sprintf("%d/%d", arm.Requests.Completed, arm.Requests.Expected)
				t.add(append([]string{name, r.armName(letter), ok}, figureCells(arm.Metrics)...)...)
			}
		}
	}
	return t.tidy()
}

func (r result) breakdown() *Table {
	t := newTable("By category and turn", append([]string{"lane", "part", "arm"}, figureHeader...)...)
	for name, lane := range r.lanes() {
		baseline := lane.Arms["A"]
		for _, category := range slices.Sorted(maps.Keys(baseline.Categories)) {
			for _, letter := range r.letters() {
				if len(baseline.Categories) > 1 {
					t.add(append([]string{name, category, r.armName(letter)}, figureCells(lane.Arms[letter].Categories[category])...)...)
				}
			}
		}
		for _, turn := range slices.Sorted(maps.Keys(baseline.Turns)) {
			for _, letter := range r.letters() {
				t.add(append([]string{name, fmt.Sprint("turn ", turn), r.armName(letter)}, figureCells(lane.Arms[letter].Turns[turn])...)...)
			}
		}
	}
	return t.tidy()
}

func (r result) equality() *Table {
	t := newTable("Same work", "lane", "arm", "pairs", "equal output", "equal work", "required", "first difference")
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			var pairs, cases, output, work int
			first := ""
			for _, p := range lane.Pairs {
				if p.CandidateArm != letter {
					continue
				}
				pairs, cases, output, work = pairs+1, cases+p.Cases, output+p.OutputEqual, work+p.WorkEqual
				if first == "" && len(p.Mismatches) > 0 {
					first = strings.TrimPrefix(p.Mismatches[0].Case+": "+p.Mismatches[0].Reasons[0], ": ")
				}
			}
			if pairs > 0 {
				t.add(name, r.candidate(letter), fmt.Sprint(pairs), fmt.Sprintf("%d/%d", output, cases), fmt.Sprintf("%d/%d", work, cases),
					strings.Join(lane.Equal, ", "), first)
			}
		}
	}
	return t.tidy()
}

func (r result) noise() *Table {
	t := newTable("Noise in the primary metric", "lane", "arm", "launch", "request", "drift", "running second", "resolves")
	for name, lane := range r.lanes() {
		for _, n := range lane.Noise {
			if n.Resolvable.Known() {
				t.add(name, r.candidate(n.Candidate), percent(n.Launch), percent(n.Request), estimate(n.Drift), estimate(n.Order), "±"+percent(n.Resolvable))
			}
		}
	}
	return t.tidy()
}

func (r result) groups() *Table {
	t := newTable("By agent and GPU model", "lane", "arm", "on", "pairs", "effect", "note")
	for name, lane := range r.lanes() {
		for _, groups := range [][]*document.GroupEffect{lane.ByGPUModel, lane.ByAgent} {
			if len(groups) < len(r.Arms) {
				continue
			}
			for _, g := range groups {
				note := ""
				if g.Odd {
					note = "unlike the others"
				}
				t.add(name, r.candidate(g.Candidate), g.Group, fmt.Sprint(g.Pairs), estimate(g.Interval), note)
			}
		}
	}
	return t.tidy()
}
