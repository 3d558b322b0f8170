package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/metric"
	"github.com/orchestrator/orchestrator/internal/text"
)

// result adds wording to a document.
type result struct{ *analysis.Document }

func (r result) armName(letter string) string { return r.Arms[letter].Name }

// Headline is the result in one sentence.
func (r result) Headline() string {
	switch {
	case r.Verdict == analysis.Invalid:
		reason, _, _ := strings.Cut(r.Reasons[min(len(r.Reasons)-1, r.unfinishedReasons())], "; its output ends")
		return "invalid, so no verdict: " + text.Clip(reason, 300)
	case !r.Finished():
		return "no verdict: " + r.Reasons[0]
	case r.Verdict == analysis.None && len(r.Arms) == 1:
		name := r.LaneOrder[0]
		primary := r.Lanes[name].PrimaryMetric
		return fmt.Sprintf("%s has a mean %s of %s%s; the plan has no gates",
			r.armName("A"), primary, valueOf(r.Lanes[name].Arms["A"].Metrics[primary].Mean, primary), r.inLane(name))
	}
	return r.finding() + "; " + r.gateCount()
}

// unfinishedReasons counts the reasons that only say that the experiment has not finished. They come first.
func (r result) unfinishedReasons() int {
	if r.Finished() {
		return 0
	}
	return 1
}

func (r result) inLane(name string) string {
	if len(r.LaneOrder) == 1 {
		return ""
	}
	return " in " + name
}

func (r result) deciding() []*analysis.Gate {
	return slices.DeleteFunc(slices.Clone(r.Gates), func(g *analysis.Gate) bool { return g.Verdict != r.Verdict })
}

func (r result) gateCount() string {
	switch r.Verdict {
	case analysis.None:
		return "the plan has no gates"
	case analysis.Pass:
		return "all gates pass"
	}
	return fmt.Sprintf("%s in %d of %s", r.Verdict, len(r.deciding()), text.Count(len(r.Gates), "gate"))
}

// finding picks what matters most: a gate that did not pass, else a change that is beyond chance, else the first gate.
func (r result) finding() string {
	if r.Verdict == analysis.Pass || r.Verdict == analysis.None {
		for _, wanted := range []string{analysis.Better, analysis.Worse} {
			for _, j := range r.judgements() {
				if e := j.effect; e != nil && e.Change == wanted {
					return r.comparison(e.Candidate, e.Metric, e.Stat, r.inLane(j.lane), j.Interval, true)
				}
			}
		}
	}
	if r.Verdict == analysis.None {
		e := r.Lanes[r.LaneOrder[0]].Effects[0]
		return r.comparison(e.Candidate, e.Metric, e.Stat, r.inLane(r.LaneOrder[0]), e.Interval, false)
	}
	g := r.deciding()[0]
	where := r.inLane(g.Lane)
	if g.By != "" {
		where += " with " + g.By + "=" + g.Group
	}
	if !g.MaxRegression.Known() {
		return fmt.Sprintf("%s has %s at %s%s, against a limit of %s", r.armName(g.Candidate), statOf(g.Stat, g.Metric), estimate(g.Interval), where, limit(g))
	}
	return r.comparison(g.Candidate, g.Metric, g.Stat, where, g.Interval, g.Verdict == analysis.Regress)
}

func statOf(stat, metricName string) string { return strings.TrimPrefix(stat+" "+metricName, "mean ") }

// comparison says faster or better only of a change that the analysis has claimed.
func (r result) comparison(candidate, metricName, stat, where string, i analysis.Interval, claimed bool) string {
	baseline, what := r.armName("A"), statOf(stat, metricName)+where
	if !(i.Low > 0 || i.High < 0) {
		return fmt.Sprintf("%s shows no clear difference from %s on %s: %s", r.armName(candidate), baseline, what, estimate(i))
	}
	m, rose := metric.Find(metricName), i.Estimate > 0
	words := [2]string{"lower", "higher"}
	if isSpeed := m.Unit == "s" || m.Rate; claimed && isSpeed && m.Better == metric.Lower {
		words = [2]string{"faster", "slower"}
	} else if claimed && isSpeed {
		words = [2]string{"slower", "faster"}
	}
	word, near, far := words[0], -i.High, -i.Low
	if rose {
		word, near, far = words[1], i.Low, i.High
	}
	size := func(n analysis.Number) string { return strings.TrimPrefix(change(n, i.Unit), "+") }
	return fmt.Sprintf("%s is %s %s than %s on %s (%s to %s)",
		r.armName(candidate), size(analysis.Number(math.Abs(float64(i.Estimate)))), word, baseline, what, size(near), size(far))
}

// Basis says what the result rests on.
func (r result) Basis() string {
	basis := fmt.Sprintf("%s (%s): verdict %s, from %s", r.Name, r.ID, r.Verdict, text.Count(r.Blocks.Analyzed, "block"))
	if r.Blocks.Analyzed < r.Blocks.Max {
		basis += fmt.Sprintf(" of at most %d", r.Blocks.Max)
	}
	if r.Simulated {
		basis += " on a simulated server"
	}
	return basis + "."
}

// Causes lists the reasons that no table shows.
func (r result) Causes() []string {
	if r.Verdict == analysis.Invalid && len(r.Failures) == 0 && len(r.Reasons) > 1 {
		return r.Reasons
	}
	return nil
}

// Doubts lists what to distrust.
func (r result) Doubts() []string {
	doubts := slices.Clone(r.Warnings)
	if r.DiagnosticOnly {
		doubts = append(doubts, "the run is diagnostic only, and never recommends a candidate")
	}
	if r.MissableShare.Known() {
		doubts = append(doubts, fmt.Sprintf("this many launches could have missed a fault that strikes up to %.0f%% of them", 100*r.MissableShare))
	}
	if r.Verdict != analysis.Invalid && (len(r.Arms) > 1 || len(r.Gates) > 0) {
		doubts = append(doubts, "a verdict speaks for the agents and cases used, and assumes roughly symmetric noise")
	}
	return doubts
}

// Next lists what to do about the result.
func (r result) Next() (steps []string) {
	switch {
	case len(r.Failures) > 0:
		return []string{strings.TrimSpace("fix the failure and submit again; the whole log: orchestrator logs " + r.ID + " " + r.Failures[0].Incarnation)}
	case r.Verdict == analysis.Invalid:
		return []string{"find out why requests failed, are missing or differ; the JSON and HTML reports list the cases"}
	case r.State == "running" || r.State == "concluding":
		return []string{"follow it: orchestrator watch " + r.ID}
	case !r.Finished():
		return []string{"run the remaining blocks: orchestrator resume " + r.ID}
	case r.Verdict == analysis.Regress:
		return []string{"do not ship the change as it is: a gate's whole interval is beyond its limit"}
	case r.Verdict == analysis.Inconclusive:
		for _, g := range r.deciding() {
			steps = append(steps, fmt.Sprintf("%s of %s%s: %s", statOf(g.Stat, g.Metric), r.armName(g.Candidate), r.inLane(g.Lane), advice(g)))
		}
		return steps[:min(len(steps), 10)]
	}
	for _, letter := range r.Recommended {
		steps = append(steps, r.armName(letter)+" is recommended: the data are valid, no gate objects, and a primary metric improved beyond chance")
	}
	if r.Verdict == analysis.None {
		steps = append(steps, "add gates to the plan to get a verdict")
	} else if len(steps) == 0 && len(r.Arms) > 1 && r.PerformanceEligible && !r.GatesChosenAfterwards {
		steps = append(steps, "the change is within its limits, though it is not shown to be an improvement")
	}
	return steps
}

func advice(g *analysis.Gate) string {
	if !g.MoreBlocks.Known() {
		return g.Reason
	}
	requests := "more requests would not help"
	if g.MoreRequestsHelp {
		requests = "more requests would help too"
	}
	return fmt.Sprintf("if the estimate and the noise hold, a run with about %s would decide it; %s", text.Count(int(g.MoreBlocks), "more block"), requests)
}

func limit(g *analysis.Gate) string {
	upper := g.Max.Known() || g.MaxRegression.Known() && metric.Find(g.Metric).Better == metric.Lower
	if upper {
		return "≤ " + change(g.Threshold, g.Unit)
	}
	return "≥ " + change(g.Threshold, g.Unit)
}
