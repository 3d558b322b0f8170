package report

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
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
	if r.Smoke {
		return filled(r.errors(), r.figures(), r.startups())
	}
	return filled(slices.Concat(
		[]*Table{r.errors()},
		about(ofEffects, r.candidates(), r.effects()),
		about(ofGuards, r.guardLosses()),
		about(ofFigures, r.capacities(), r.figures(), r.costs(), r.breakdown(), r.figuresByAgent(), r.startups()),
		about(ofAnswers, r.answerChecks(), r.divergence(), r.flips(), r.equality()),
		about(ofNoise, r.noise(), r.groups()),
	)...)
}

// candidates is for an experiment that has several.
func (r result) candidates() *Table {
	t := newTable("Each candidate", "arm", "recommended", verdictColumn)
	for _, letter := range r.letters() {
		if candidate, judged := r.Candidates[letter]; judged && len(r.Candidates) > 1 {
			recommended := "no"
			if candidate.Recommended {
				recommended = "yes"
			}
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
				t.addFigures(byAgent[agent], name, agent)
			}
		}
	}
	return t.tidy()
}

func (r result) errors() *Table {
	t := newTable("Failed requests", "lane", "arm", "count", "first case", "error")
	t.topic = ofFailures
	for name, lane := range r.lanes() {
		for _, e := range lane.Errors {
			t.add(name, r.armName(e.Arm), fmt.Sprint(e.Count), e.Case, e.Error)
		}
	}
	return t.tidy()
}

var figureHeader = []string{
	"ttft", "ttft p99", "tpot", "e2e", "output_tps", "request_rate", "passed", "in slo", "capacity",
}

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
	// Where nothing is generated, as with embeddings, requests are the measure of throughput.
	requestRate := unknown
	if m[metric.TTFT.Name].Count == 0 {
		requestRate = stat(metric.Find("request_rate"), metric.Pooled)
	}
	return []string{
		stat(metric.TTFT, metric.Median),
		stat(metric.TTFT, "p99"),
		stat(metric.TPOT, metric.Median),
		stat(metric.E2E, metric.Median),
		stat(metric.OutputTPS, metric.Pooled),
		requestRate,
		passed,
		stat(metric.Attainment, metric.Mean),
		stat(metric.Capacity, metric.Median),
	}
}

// addFigures adds a row of figures after the cells that say whose they are.
func (t *Table) addFigures(m document.Metrics, whose ...string) {
	t.add(append(whose, figureCells(m)...)...)
}

func (r result) figures() *Table {
	t := newTable("Figures (times are medians)", append([]string{"lane", "arm", "ok"}, figureHeader...)...)
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			if arm := lane.Arms[letter]; arm.Requests.Expected > 0 {
				ok := fmt.Sprintf("%d/%d", arm.Requests.Completed, arm.Requests.Expected)
				t.addFigures(arm.Metrics, name, r.armName(letter), ok)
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
					t.addFigures(lane.Arms[letter].Categories[category], name, category, r.armName(letter))
				}
			}
		}
		for _, turn := range slices.Sorted(maps.Keys(baseline.Turns)) {
			for _, letter := range r.letters() {
				t.addFigures(lane.Arms[letter].Turns[turn], name, fmt.Sprint("turn ", turn), r.armName(letter))
			}
		}
	}
	return t.tidy()
}

func (r result) equality() *Table {
	t := newTable("Same work", "lane", "arm", "pairs", "equal output", "equal work", "required", "first difference")
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			sum := sumPairs(lane, letter)
			if sum.pairs == 0 {
				continue
			}
			t.add(name, r.candidate(letter), fmt.Sprint(sum.pairs),
				fmt.Sprintf("%d/%d", sum.equalOutput, sum.cases), fmt.Sprintf("%d/%d", sum.equalWork, sum.cases),
				strings.Join(lane.Equal, ", "), sum.firstDifference)
		}
	}
	return t.tidy()
}

type pairSums struct {
	pairs, cases, equalOutput, equalWork int
	firstDifference                      string
}

func sumPairs(lane *document.Lane, candidate string) (sum pairSums) {
	for _, p := range lane.Pairs {
		if p.CandidateArm != candidate {
			continue
		}
		sum.pairs++
		sum.cases += p.Cases
		sum.equalOutput += p.OutputEqual
		sum.equalWork += p.WorkEqual
		if sum.firstDifference == "" && len(p.Mismatches) > 0 {
			first := p.Mismatches[0]
			sum.firstDifference = strings.TrimPrefix(first.Case+": "+first.Reasons[0], ": ")
		}
	}
	return sum
}

func (r result) noise() *Table {
	t := newTable("Noise in the primary metric",
		"lane", "arm", "launch", "host", "request", "drift", "running second", "resolves")
	t.explainsInText = true
	for name, lane := range r.lanes() {
		for _, n := range lane.Noise {
			if n.Resolvable.Known() {
				t.add(name, r.candidate(n.Candidate), percent(n.Launch), percent(hostNoise(n)), percent(n.Request),
					estimate(n.Drift), estimate(n.Order), "±"+percent(n.Resolvable))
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
