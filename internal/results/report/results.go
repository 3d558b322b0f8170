package report

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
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

// mainTables are those of both forms, besides the opening's.
type mainTables struct {
	failures, candidates, guards, measurements, figures, roles, answers, noise []*page.Table
}

func (t mainTables) all() []*page.Table {
	return slices.Concat(t.failures, t.candidates, t.guards, t.measurements, t.figures, t.roles, t.answers, t.noise)
}

// hasEnded holds where a failure ended the whole experiment, and not only one candidate's part in it.
func (r result) hasEnded() bool {
	return slices.ContainsFunc(r.Failures, func(f document.Failure) bool { return f.Dropped == "" })
}

func (r result) showsResults() bool { return !r.hasEnded() && !r.Smoke }

func (r result) mainTables() mainTables {
	t := mainTables{failures: page.Filled(r.errors())}
	switch {
	case r.hasEnded():
	case r.Smoke:
		t.measurements = page.Filled(r.figures())
		t.figures = page.Filled(r.startups())
	default:
		t.candidates = page.Filled(r.candidates())
		t.guards = page.Filled(r.guardLosses())
		t.measurements = page.Filled(r.figures())
		t.figures = page.Filled(r.costs(), r.breakdown(), r.figuresByAgent(), r.startups())
		t.roles = page.Filled(r.roleFigures(), r.replicaShares())
		t.answers = page.Filled(r.answerChecks(), r.divergence(), r.flips(), r.equality())
		t.noise = page.Filled(r.noise(), r.groups())
	}
	return t
}

// candidates is for an experiment that has several.
func (r result) candidates() *page.Table {
	t := newTable("Each candidate", page.Text("arm", "recommended"), page.Verdicts())
	for _, letter := range r.letters() {
		if candidate, judged := r.Candidates[letter]; judged && len(r.Candidates) > 1 && !r.bestDependsOnSpeedAlone() {
			recommended := "no"
			if candidate.Recommended {
				recommended = "yes"
			}
			verdict := string(candidate.Verdict)
			if candidate.Verdict == document.None {
				verdict = ""
			}
			t.Add(r.armName(letter), recommended, verdict)
		}
	}
	return t.Tidy()
}

// bestDependsOnSpeedAlone holds where the ranking is the whole answer, beside which "recommended" would mislead.
func (r result) bestDependsOnSpeedAlone() bool {
	return r.Verdict == document.None && r.bestDependsOnSpeed()
}

// figuresByAgent is for a lone arm. With several, the effects by agent say more.
func (r result) figuresByAgent() *page.Table {
	t := newTable("By host", page.Text("lane", "host"), figureColumns)
	for name, lane := range r.lanes() {
		byAgent := lane.Arms["A"].ByAgent
		for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
			if len(r.Arms) == 1 {
				addFigures(t, byAgent[agent], name, agent)
			}
		}
	}
	return t.Tidy()
}

func (r result) errors() *page.Table {
	t := newTable("Failed requests",
		page.Text("lane", "arm"), page.Figures("count"), page.Text("first request", "error"))
	for name, lane := range r.lanes() {
		for _, e := range lane.Errors {
			t.Add(name, r.armName(e.Arm), fmt.Sprint(e.Count), e.Case, e.Error)
		}
	}
	return t.Tidy()
}

var figureColumns = page.Figures(
	"TTFT", "p99 TTFT", "TPOT", "end-to-end", "output", "requests", "right answers", "met SLO", "capacity",
)

// addFigures adds a row of figures after the cells that say whose they are. One with no figure is left out.
func addFigures(t *page.Table, m document.Metrics, whose ...string) {
	stat := func(of *metric.Metric, stat string) string {
		if m[of.Name].Count == 0 {
			return figure.Unknown
		}
		return figure.Quantity(m[of.Name].Stat(stat), of.Unit)
	}
	passed := figure.Unknown
	if checks := m[metric.PassRate.Name]; checks.Count > 0 && checks.Passed != nil {
		passed = fmt.Sprintf("%d/%d", *checks.Passed, checks.Count)
	}
	// Where nothing is generated, as with embeddings, requests are the measure of throughput.
	requestRate := figure.Unknown
	if m[metric.TTFT.Name].Count == 0 {
		requestRate = stat(metric.Find("request_rate"), metric.Pooled)
	}
	cells := []string{
		stat(metric.TTFT, metric.Median),
		stat(metric.TTFT, "p99"),
		stat(metric.TPOT, metric.Median),
		stat(metric.E2E, metric.Median),
		stat(metric.OutputTPS, metric.Pooled),
		requestRate,
		passed,
		stat(metric.Attainment, metric.Mean),
		stat(metric.Capacity, metric.Mean),
	}
	if slices.ContainsFunc(cells, func(cell string) bool { return cell != figure.Unknown }) {
		t.Add(append(whose, cells...)...)
	}
}

func (r result) figures() *page.Table {
	t := newTable("Measurements (times are medians)",
		page.Text("lane", "arm"), page.Figures("completed"), figureColumns)
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			if arm := lane.Arms[letter]; arm.Requests.Expected > 0 {
				ok := fmt.Sprintf("%d/%d", arm.Requests.Completed, arm.Requests.Expected)
				metrics := maps.Clone(arm.Metrics)
				if lane.Search != "" {
					// The table of capacities has it, with its unit.
					delete(metrics, metric.Capacity.Name)
					t.Note = "A search's figures are at each launch's own capacity, so its times do not compare."
				}
				addFigures(t, metrics, name, r.armName(letter), ok)
			}
		}
	}
	t.Note = strings.TrimSpace(r.sloNote() + " " + t.Note)
	return t.Tidy()
}

func (r result) breakdown() *page.Table {
	t := newTable("By category and turn", page.Text("lane", "part", "arm"), figureColumns)
	for name, lane := range r.lanes() {
		baseline := lane.Arms["A"]
		if lane.Divergence {
			// It is not timed, and has a table of its own.
			continue
		}
		for _, category := range slices.Sorted(maps.Keys(baseline.Categories)) {
			for _, letter := range r.letters() {
				if len(baseline.Categories) > 1 {
					addFigures(t, lane.Arms[letter].Categories[category], name, category, r.armName(letter))
				}
			}
		}
		for _, turn := range slices.Sorted(maps.Keys(baseline.Turns)) {
			for _, letter := range r.letters() {
				addFigures(t, lane.Arms[letter].Turns[turn], name, fmt.Sprint("turn ", turn), r.armName(letter))
			}
		}
	}
	return t.Tidy()
}

func (r result) equality() *page.Table {
	t := newTable("Same work",
		page.Text("lane", "arm"), page.Figures("pairs", "equal output", "equal work"),
		page.Text("required", "first difference"))
	for name, lane := range r.lanes() {
		for _, letter := range r.letters() {
			sum := sumPairs(lane, letter)
			if sum.pairs == 0 {
				continue
			}
			t.Add(name, r.candidate(letter), fmt.Sprint(sum.pairs),
				fmt.Sprintf("%d/%d", sum.equalOutput, sum.cases), fmt.Sprintf("%d/%d", sum.equalWork, sum.cases),
				strings.Join(lane.Equal, ", "), sum.firstDifference)
		}
	}
	return t.Tidy()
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

func (r result) noise() *page.Table {
	t := newTable("Noise in the primary metric",
		page.Text("lane", "arm"),
		page.Figures("launch noise", "host noise", "request noise", "drift", "order effect", "detectable"))
	for name, lane := range r.lanes() {
		for _, n := range lane.Noise {
			if n.Resolvable.Known() {
				t.Add(name, r.candidate(n.Candidate),
					figure.Percent(n.Launch), figure.Percent(hostNoise(n)), figure.Percent(n.Request),
					figure.Estimate(n.Drift), figure.Estimate(n.Order), resolvable(n))
			}
		}
	}
	return t.Tidy()
}

func resolvable(n *document.Noise) string {
	if figure.IsTooWide(document.Interval{Low: -n.Resolvable, High: n.Resolvable, Unit: document.UnitPercent}) {
		return figure.TooFewPairs
	}
	return "±" + figure.Percent(n.Resolvable)
}

func (r result) groups() *page.Table {
	t := newTable("By host and GPU model",
		page.Text("lane", "arm", "on"), page.Figures("pairs", "effect"), page.Text("note"))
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
				t.Add(name, r.candidate(g.Candidate), g.Group, fmt.Sprint(g.Pairs), figure.Estimate(g.Interval), note)
			}
		}
	}
	return t.Tidy()
}
