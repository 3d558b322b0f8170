package report

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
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
	tradeOff := document.Finding{
		Code: finding.GuardWorse, Effect: finding.NoRecommendation, Lane: "y", Arm: "B",
		Message: "tpot of b is 200.0% worse",
	}
	changed := document.Finding{
		Code: finding.AnswersChanged, Effect: finding.Note, Lane: "x", Arm: "B", Detail: document.Detail{Size: 25},
	}
	for name, c := range map[string]struct {
		document *document.Document
		headline string
	}{
		"the larger regression": {
			documentOf([]judgedAs{{"x", "B", 14}, {"y", "B", 170}}),
			"b is 170.0% slower than a on e2e in y (169.0% to 171.0%); regress in 2 of 2 gates",
		},
		"the larger gain": {
			documentOf([]judgedAs{{"x", "B", -24}, {"x", "C", -64}}),
			"c is 64.0% faster than a on e2e (63.0% to 65.0%); all gates pass; also recommended: b",
		},
		"a good candidate beside a bad one": {
			documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", 20}}),
			"c is 20.0% slower than a on e2e (19.0% to 21.0%); regress in 1 of 2 gates; " +
				"recommended when judged apart: b",
		},
		"a trade-off": {
			documentOf([]judgedAs{{"x", "B", -48}, {"y", "B", -2}}, tradeOff),
			"b is 48.0% faster than a on e2e in x (47.0% to 49.0%); all gates pass, " +
				"but it is not recommended: tpot of b is 200.0% worse in y",
		},
		"a null": {
			documentOf([]judgedAs{{"x", "B", math.NaN()}}),
			"e2e of b could not be measured; inconclusive in 1 of 1 gate",
		},
		"changed answers": {
			documentOf([]judgedAs{{"x", "B", 10}}, changed),
			"b is 10.0% slower than a on e2e (9.0% to 11.0%); regress in 1 of 1 gate; answers changed in 25% of cases",
		},
	} {
		Equal(t, name, result{c.document}.headline(), c.headline)
	}
}

func TestAdviceNamesEachCandidate(t *testing.T) {
	next := result{documentOf([]judgedAs{{"x", "B", -50}, {"x", "C", 20}})}.next()
	Says(t, page.Sentences(next), "b is recommended", "do not ship c")
}

func TestTheHeadlineOfACrashHasItsMessageAndNoLog(t *testing.T) {
	failure := document.Failure{Incarnation: "2-b", Message: "the plugin exited; its output ends badly", LogTail: "log"}
	d := &document.Document{State: document.StateFinished, Verdict: document.Invalid}
	d.SetFindings([]document.Finding{failure.Finding()})
	Equal(t, "headline", result{d}.headline(), "invalid, so no verdict: 2-b: "+failure.Message)
}
