package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/canary"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/text"
)

// result adds wording to a document.
type result struct{ *document.Document }

func (r result) armName(letter string) string { return r.Arms[letter].Name }

// headline is the result in one sentence: the worst regression, or else the best candidate, and then its catches.
func (r result) headline() string {
	switch {
	case r.Verdict == document.Invalid:
		return "invalid, so no verdict: " + text.Clip(r.whyInvalid(), 300) + r.othersThan("")
	case !r.Finished():
		return "no verdict: " + r.Reasons[0]
	case r.Smoke:
		return r.smokeHeadline()
	case r.Verdict == document.None && len(r.Arms) == 1:
		return r.loneFigure() + "; " + r.gateCount()
	}
	lead := r.lead()
	return r.frontierLeaders() + lead.text + "; " + r.gateCount() + r.catches(lead.candidate) +
		r.othersThan(lead.candidate)
}

// whyInvalid gives the first reason. A crashed server's log has no room in a headline.
func (r result) whyInvalid() string {
	for _, cause := range r.Findings {
		if cause.Effect == finding.Invalid && cause.Code != finding.Unfinished {
			cause.Detail.LogTail = ""
			return cause.Line()
		}
	}
	return strings.Join(r.Reasons, "; ")
}

func (r result) loneFigure() string {
	name := r.LaneOrder[0]
	if r.Lanes[name].Frontier != nil {
		return r.loneFrontier(r.frontiers()[0])
	}
	primary := r.Lanes[name].PrimaryMetric
	if primary == metric.Capacity.Name && len(searchesOf(r.Lanes[name], "A")) > 0 {
		return r.loneCapacity(name)
	}
	mean := r.Lanes[name].Arms["A"].Metrics[primary].Mean
	if !mean.Known() {
		return fmt.Sprintf("%s of %s could not be measured%s", primary, r.armName("A"), r.inLane(name))
	}
	return fmt.Sprintf("%s has a mean %s of %s%s", r.armName("A"), primary, figure.Of(mean, primary), r.inLane(name))
}

func (r result) inLane(name string) string {
	if len(r.LaneOrder) == 1 || name == "" || r.Lanes[name] == nil && canary.IsLane(name) {
		return ""
	}
	return " in " + name
}

// deciding lists the gates that gave the experiment its verdict.
func (r result) deciding() []*document.Gate {
	return slices.DeleteFunc(r.verdictGates(), func(g *document.Gate) bool { return g.Verdict != r.Verdict })
}

func (r result) verdictGates() []*document.Gate {
	return slices.DeleteFunc(slices.Clone(r.Gates), func(g *document.Gate) bool {
		return g.Severity == document.SeverityWarn
	})
}

func (r result) gateCount() string {
	warnings := len(r.findingsOf("", finding.GateWarning))
	switch {
	case r.Verdict == document.None && len(r.Gates) == 0:
		return "the plan has no gates"
	case r.Verdict == document.None && warnings == 0:
		return "the plan's gates only warn, and none does"
	case r.Verdict == document.None:
		return "the plan's gates only warn, with " + text.Count(warnings, "warning")
	case r.Verdict == document.Pass && warnings > 0:
		return "the deciding gates pass, with " + text.Count(warnings, "warning") + " from the others"
	case r.Verdict == document.Pass:
		return "all gates pass"
	}
	if len(r.deciding()) == 0 {
		return string(r.Verdict) + " by an automatic check"
	}
	return fmt.Sprintf("%s in %d of %s", r.Verdict, len(r.deciding()), text.Count(len(r.verdictGates()), "gate"))
}

// statement is something said of a candidate.
type statement struct {
	subject
	text string
}

// subject is what a statement is about. Any of it but the candidate may be empty.
type subject struct {
	candidate, lane, metric string
	// change is better or worse, where the analysis has claimed one.
	change string
}

func subjectOfFinding(f document.Finding) subject {
	s := subject{candidate: f.Arm, lane: f.Lane, metric: f.Detail.Metric}
	if f.Code == finding.GuardWorse {
		s.change = document.Worse
	}
	return s
}

// lead picks what matters most.
func (r result) lead() statement {
	// Broken answers come before any figure of speed.
	regressions := r.guardRegressions()
	if len(regressions) > 0 && (len(r.deciding()) == 0 || regressions[0].Detail.Question == finding.SoundAnswers) {
		return statement{subjectOfFinding(regressions[0]), r.withLane(regressions[0])}
	}
	if r.Verdict == document.Regress {
		byBreach := func(a, b *document.Gate) int { return cmp.Compare(breach(a), breach(b)) }
		return r.ofGate(slices.MaxFunc(r.deciding(), byBreach))
	}
	if best, found := r.largestChange(document.Better, r.isRecommended); found {
		return best
	}
	if r.Verdict == document.Inconclusive {
		return r.ofUndecided()
	}
	for _, change := range []string{document.Better, document.Worse} {
		if largest, found := r.largestChange(change, func(string) bool { return true }); found {
			return largest
		}
	}
	if r.Verdict == document.Pass {
		return r.ofGate(r.deciding()[0])
	}
	e := r.Lanes[r.LaneOrder[0]].Effects[0]
	about := subject{candidate: e.Candidate, lane: r.LaneOrder[0], metric: e.Metric}
	return statement{about, r.comparison(about, e.Stat, r.inLane(about.lane), e.Interval)}
}

// guardRegressions lists those that gave the verdict: of answers first, and then the largest.
func (r result) guardRegressions() []document.Finding {
	if r.Verdict != document.Regress {
		return nil
	}
	regressions := slices.DeleteFunc(r.findingsOf("", finding.GuardWorse), func(f document.Finding) bool {
		return !f.IsRegression()
	})
	slices.SortStableFunc(regressions, func(a, b document.Finding) int {
		ofAnswers := func(f document.Finding) int {
			return slices.Index([]finding.Question{finding.SoundAnswers}, f.Detail.Question)
		}
		return cmp.Or(ofAnswers(b)-ofAnswers(a), cmp.Compare(b.Detail.Size, a.Detail.Size))
	})
	return regressions
}

// withLane is a finding's message, with its lane where the plan has several. One of the canary says so itself.
func (r result) withLane(f document.Finding) string {
	return text.Clip(f.Message, 300) + r.inLane(f.Lane)
}

// magnitude ranks changes as factors, so that a halving and a doubling are alike.
func magnitude(percent document.Number) float64 {
	if !percent.Known() {
		// It is a change from zero.
		return math.Inf(1)
	}
	return math.Abs(math.Log1p(max(-1, float64(percent)/100)))
}

func breach(g *document.Gate) float64 {
	if g.MaxRegression.Known() {
		return magnitude(g.Percent)
	}
	return magnitude(100 * (g.Estimate/g.Threshold - 1))
}

func (r result) isRecommended(letter string) bool {
	return r.Candidates[letter].Recommended || slices.Contains(r.Recommended, letter)
}

// largestChange finds the largest change in a primary or gated metric that the analysis has claimed of some candidates.
func (r result) largestChange(change string, among func(letter string) bool) (largest statement, found bool) {
	size := math.Inf(-1)
	for name, lane := range r.lanes() {
		for _, e := range lane.Effects {
			if e.Change == change && among(e.Candidate) && magnitude(e.Percent) > size {
				size = magnitude(e.Percent)
				about := subject{candidate: e.Candidate, lane: name, metric: e.Metric, change: change}
				largest = statement{about, r.comparison(about, e.Stat, r.inLane(name), r.shownInterval(name, e))}
				found = true
			}
		}
	}
	return largest, found
}

// shownInterval is that of the effect's gate if it has one, so that a report gives one figure for it.
func (r result) shownInterval(lane string, e *document.Effect) document.Interval {
	for _, g := range r.Gates {
		isIts := g.Lane == lane && g.Candidate == e.Candidate && g.Metric == e.Metric && g.Stat == e.Stat
		if isIts && g.By == "" && g.MaxRegression.Known() {
			return g.Interval
		}
	}
	return e.Interval
}

// ofUndecided prefers what keeps a figure from being trusted to the figure itself.
func (r result) ofUndecided() statement {
	for _, f := range r.Findings {
		if f.Effect == finding.NoPass && f.Code != finding.GateUndecided {
			return statement{subjectOfFinding(f), "no pass" + r.inLane(f.Lane) + ": " + text.Clip(f.Message, 300)}
		}
	}
	return r.ofGate(r.deciding()[0])
}

func (r result) ofGate(g *document.Gate) statement {
	where := r.inLane(g.Lane)
	if g.By != "" {
		where += " with " + g.By + "=" + g.Group
	}
	about := subject{candidate: g.Candidate, lane: g.Lane, metric: g.Metric}
	if g.Verdict == document.Regress {
		about.change = document.Worse
	}
	if g.MaxRegression.Known() || !g.Estimate.Known() {
		return statement{about, r.comparison(about, g.Stat, where, g.Interval)}
	}
	return statement{about, fmt.Sprintf("%s has %s at %s%s, against a limit of %s",
		r.armName(g.Candidate), figure.Name(g.Stat, g.Metric), figure.Estimate(g.Interval), where, limit(g))}
}

// findingsOf lists the findings with a code, about one candidate or, given none, about any.
func (r result) findingsOf(letter string, code finding.Code) []document.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return f.Code != code || letter != "" && f.Arm != letter
	})
}

// tradeOffs lists why a candidate that no gate stops is not recommended, the largest first.
func (r result) tradeOffs(letter string) []document.Finding {
	if verdict := r.Candidates[letter].Verdict; verdict != document.Pass && verdict != document.None {
		return nil
	}
	tradeOffs := slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return !f.Effect.AtLeast(finding.NoRecommendation) || f.Arm != letter && f.Code != finding.TeardownFailed
	})
	slices.SortStableFunc(tradeOffs, func(a, b document.Finding) int {
		return cmp.Compare(b.Detail.Size, a.Detail.Size)
	})
	return tradeOffs
}

// catches says what a reader must know before acting on a candidate's figure.
func (r result) catches(letter string) (catches string) {
	tradeOffs := r.tradeOffs(letter)
	if len(tradeOffs) > 0 {
		catches = ", but it is not recommended: " + r.listed(tradeOffs)
	}
	for _, models := range r.findingsOf(letter, finding.DifferentModels) {
		catches += "; " + models.Message
	}
	said := tradeOffs[:min(len(tradeOffs), maxListedTradeOffs)]
	for _, running := range r.findingsOf(letter, finding.RunningServer) {
		saysIt := func(f document.Finding) bool { return f.Message == running.Message }
		if running.Effect != finding.Note && !slices.ContainsFunc(said, saysIt) {
			said = append(said, running)
			catches += "; " + running.Message
		}
	}
	changed := r.findingsOf(letter, finding.AnswersChanged)
	switch {
	case len(changed) == 1:
		share := figure.Quantity(document.Number(changed[0].Detail.Size/100), "share")
		catches += fmt.Sprintf("; answers changed in %s of cases%s", share, r.inLane(changed[0].Lane))
	case len(changed) > 1:
		catches += "; answers changed in " + text.Count(len(changed), "lane")
	}
	return catches
}

const maxListedTradeOffs = 3

func (r result) listed(tradeOffs []document.Finding) string {
	var parts []string
	for _, f := range tradeOffs[:min(len(tradeOffs), maxListedTradeOffs)] {
		parts = append(parts, r.withLane(f))
	}
	if more := len(tradeOffs) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}

// othersThan names the candidates that are recommended on their own, which a worse one would otherwise hide.
func (r result) othersThan(leading string) string {
	var names []string
	for _, letter := range r.letters() {
		if r.Candidates[letter].Recommended && (letter != leading || !r.RecommendCandidate) {
			names = append(names, r.armName(letter))
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case r.RecommendCandidate:
		return "; also recommended: " + strings.Join(names, ", ")
	}
	return "; recommended when judged apart: " + strings.Join(names, ", ")
}

// comparison says how a candidate differs from the baseline.
func (r result) comparison(about subject, stat, where string, i document.Interval) string {
	name := r.armName(about.candidate)
	baseline := r.armName("A")
	what := figure.Name(stat, about.metric) + where
	if !i.Estimate.Known() {
		return fmt.Sprintf("%s of %s could not be measured", what, name)
	}
	if excludesZero := i.Low > 0 || i.High < 0; !excludesZero {
		return fmt.Sprintf("%s shows no clear difference from %s on %s: %s", name, baseline, what, figure.Estimate(i))
	}
	rose := i.Estimate > 0
	near, middle, far := i.Low, i.Estimate, i.High
	if !rose {
		near, middle, far = -i.High, -i.Estimate, -i.Low
	}
	size := func(n document.Number) string { return strings.TrimPrefix(figure.Change(n, i.Unit), "+") }
	word := comparative(metric.Find(about.metric), rose, about.change != "")
	return fmt.Sprintf("%s is %s %s than %s on %s (%s to %s)",
		name, size(middle), word, baseline, what, size(near), size(far))
}

// comparative says faster or slower only of a change that the analysis has claimed.
func comparative(m *metric.Metric, rose, claimed bool) string {
	ofSpeed := claimed && (m.Unit == "s" || m.Rate) && m.OfThroughput == nil
	improved := rose != (m.Better == metric.Lower)
	switch {
	case ofSpeed && improved:
		return "faster"
	case ofSpeed:
		return "slower"
	case rose:
		return "higher"
	}
	return "lower"
}

// basis says what the result rests on.
func (r result) basis() string {
	blocks := text.Count(r.Blocks.Analyzed, "block")
	basis := fmt.Sprintf("%s (%s): verdict %s, from %s", r.Name, r.ID, r.Verdict, blocks)
	if r.Blocks.Analyzed < r.Blocks.Max {
		basis += fmt.Sprintf(" of at most %d", r.Blocks.Max)
	}
	if r.Simulated {
		basis += " on a simulated server"
	}
	if r.Blocks.Stopped == document.GaveUp {
		basis += "; it gave up, since a decision was out of reach"
	}
	if r.Blocks.Stopped == document.CannotPass {
		basis += "; it stopped, since no further block could make it pass"
	}
	if p := r.Precision; p != nil && p.Reached {
		basis += fmt.Sprintf("; every primary interval is within ±%g%%, the widest ±%.2g%%", p.Target, p.Widest)
	}
	return basis + "."
}

func isUpper(g *document.Gate) bool {
	return g.Max.Known() || g.MaxRegression.Known() && metric.Find(g.Metric).Better == metric.Lower
}

func limit(g *document.Gate) string {
	if isUpper(g) {
		return "≤ " + figure.Change(g.Threshold, g.Unit)
	}
	return "≥ " + figure.Change(g.Threshold, g.Unit)
}
