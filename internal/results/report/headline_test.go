package report

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// judgedAs is one candidate's result on e2e in one lane, under a gate of 3%.
type judgedAs struct {
	lane, arm string
	percent   float64
}

// documentOf makes a finished document. A candidate that gains is recommended unless a finding says otherwise.
func documentOf(results []judgedAs, findings ...document.Finding) *document.Document {
	d := &document.Document{
		State: document.StateFinished, Verdict: document.None, Arms: map[string]*document.Arm{"A": {Name: "a"}},
		Lanes: map[string]*document.Lane{}, Candidates: map[string]document.Candidate{},
	}
	for _, r := range results {
		verdict := r.addTo(d)
		d.Verdict = document.Worst(d.Verdict, verdict)
		verdict = document.Worst(verdict, d.Candidates[r.arm].Verdict)
		withheld := slices.ContainsFunc(findings, func(f document.Finding) bool {
			return f.Arm == r.arm && f.Effect != finding.Note
		})
		d.Candidates[r.arm] = document.Candidate{Verdict: verdict, Recommended: verdict == document.Pass && !withheld}
	}
	d.RecommendCandidate = d.Verdict == document.Pass && len(findings) == 0
	d.SetFindings(findings)
	return d
}

func (r judgedAs) addTo(d *document.Document) document.Verdict {
	percent := document.Number(r.percent)
	interval := document.Interval{
		Percent: percent, Estimate: percent, Low: percent - 1, High: percent + 1, Unit: document.UnitPercent,
	}
	verdict, change := document.Pass, document.Better
	switch {
	case !percent.Known():
		verdict, change = document.Inconclusive, ""
	case percent > 0:
		verdict, change = document.Regress, document.Worse
	}
	if d.Lanes[r.lane] == nil {
		d.Lanes[r.lane] = &document.Lane{PrimaryMetric: "e2e"}
		d.LaneOrder = append(d.LaneOrder, r.lane)
	}
	d.Arms[r.arm] = &document.Arm{Name: strings.ToLower(r.arm)}
	d.Lanes[r.lane].Effects = append(d.Lanes[r.lane].Effects,
		&document.Effect{Candidate: r.arm, Metric: "e2e", Stat: "mean", Interval: interval, Change: change})
	d.Gates = append(d.Gates, &document.Gate{
		Lane: r.lane, Candidate: r.arm, Metric: "e2e", Stat: "mean", MaxRegression: 3,
		Interval: interval, Verdict: verdict,
	})
	return verdict
}

func TestTheHeadlineLeadsWithWhatMattersMost(t *testing.T) {
	for name, c := range map[string]struct {
		document *document.Document
		headline string
	}{
		"the larger regression": {
			documentOf([]judgedAs{{"x", "B", 14}, {"y", "B", 170}}),
			"b is 170.0% slower than a on end-to-end latency in lane y (confidence interval 169.0% to 171.0%). " +
				"2 of 2 gates fail.",
		},
		"the larger gain": {
			documentOf([]judgedAs{{"x", "B", -24}, {"x", "C", -64}}),
			"c is 64.0% faster than a on end-to-end latency (confidence interval 63.0% to 65.0%). " +
				"All gates pass. Also recommended: b.",
		},
		"a good candidate beside a bad one": {
			documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", 20}}),
			"c is 20.0% slower than a on end-to-end latency (confidence interval 19.0% to 21.0%). " +
				"1 of 2 gates fails. Recommended on its own results: b.",
		},
		"a loss in one lane and a gain in another": {
			documentOf([]judgedAs{{"x", "B", -20}, {"y", "B", 5.5}}),
			"b is 5.5% slower than a on end-to-end latency in lane y (confidence interval 4.5% to 6.5%). However, " +
				"b is 20.0% faster than a on end-to-end latency in lane x (confidence interval 19.0% to 21.0%). " +
				"1 of 2 gates fails.",
		},
		"a null": {
			documentOf([]judgedAs{{"x", "B", math.NaN()}}),
			"End-to-end latency of b could not be measured. The gate is undecided.",
		},
	} {
		Equal(t, name, result{c.document}.headline(), c.headline)
	}
}

func TestTheDecisionSaysWhatToDo(t *testing.T) {
	tradeOff := document.Finding{Code: finding.GuardWorse, Effect: finding.NoRecommendation, Arm: "B"}
	partial := documentOf([]judgedAs{{"x", "B", -50}}, document.Finding{Effect: finding.NoRecommendation})
	partial.DiagnosticOnly = true
	simulated := func(change judgedAs) *document.Document {
		d := documentOf([]judgedAs{change})
		d.Simulated = true
		return d
	}
	invalid := func(code finding.Code) *document.Document {
		d := documentOf([]judgedAs{{"x", "B", -50}}, document.Finding{Code: code, Effect: finding.Invalid})
		d.Verdict = document.Invalid
		return d
	}
	for want, d := range map[string]*document.Document{
		`Simulation only: "b" passes, and is better`: simulated(judgedAs{"x", "B", -50}),
		`Simulation only: a regression in "b"`:       simulated(judgedAs{"x", "B", 20}),
		"No verdict: requests failed":                invalid(finding.RequestsFailed),
		"No verdict: the comparison is not fair":     invalid(finding.LessInput),

		`Ship "b" or "c"`: documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", -20}}),
		`Do not ship "c"`: documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", 20}}),

		"Within the limits, but not recommended":               documentOf([]judgedAs{{"x", "B", -50}}, tradeOff),
		"Within the limits, but do not ship on this run alone": partial,
	} {
		Equal(t, "decision", result{d}.decision(), want)
	}
	ofNoArm := document.Finding{Code: finding.StoppingRuleLost, Effect: finding.NoRecommendation}
	Equal(t, "with a finding of no one arm", result{documentOf([]judgedAs{{"x", "B", -50}}, ofNoArm)}.decision(),
		"Within the limits, but not recommended")
}

func TestARecommendedArmWhoseTokensCostMoreSaysSo(t *testing.T) {
	costing := func(cost document.Number) *document.LaneArm {
		return &document.LaneArm{Metrics: document.Metrics{"cost_per_mtok": {Count: 1, Mean: cost}}}
	}
	d := documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", -20}, {"x", "D", 20}})
	d.Lanes["x"].Arms = map[string]*document.LaneArm{"A": costing(2), "B": costing(3), "C": costing(1), "D": costing(9)}
	Equal(t, "caveats", strings.Join(result{d}.caveats().grave, " "),
		"A million tokens cost more on b: 3, against 2 on a.")
}

func TestTheHeadlineOfACrashHasItsMessageAndNoLog(t *testing.T) {
	failure := document.Failure{Incarnation: "2-b", Message: "the plugin exited; its output ends badly", LogTail: "log"}
	d := &document.Document{State: document.StateFinished, Verdict: document.Invalid}
	d.Arms = map[string]*document.Arm{"B": {Name: "b"}}
	d.SetFindings([]document.Finding{failure.Finding()})
	Equal(t, "headline", result{d}.headline(), "Launch 2-b (arm b): "+failure.Message+".")
}
