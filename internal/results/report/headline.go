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

// headline is the result behind the decision: the worst regression or else the best candidate, what speaks the other
// way, and how the gates stand.
func (r result) headline() string {
	var sentences []string
	for _, s := range r.statements() {
		if s.text != "" {
			sentences = append(sentences, r.sentence(s.text))
		}
	}
	return strings.Join(sentences, " ")
}

// statements are the parts of the headline. Any may be empty.
func (r result) statements() []statement {
	switch {
	case r.Verdict == document.Invalid:
		cause, _ := r.CauseOfInvalid()
		return []statement{{text: r.whyInvalid(), finding: cause}, {text: r.othersThan("")}}
	case !r.Finished():
		return []statement{{text: r.Reasons[0]}}
	case r.Smoke:
		return []statement{{text: r.smokeHeadline()}}
	case r.Verdict == document.None && len(r.Arms) == 1:
		return []statement{{text: r.loneFigure(), finding: r.unmetSLO()}, {text: r.gateCount()}}
	}
	leaders, lead, gates := statement{text: r.frontierLeaders()}, r.lead(), statement{text: r.gateCount()}
	others := statement{text: r.othersThan(lead.candidate)}
	switch {
	case isOfAnswers(lead.finding):
		return []statement{lead, leaders, r.counterweight(lead), gates, others}
	case r.Verdict == document.None && leaders.text != "":
		return []statement{leaders, gates}
	}
	return []statement{leaders, lead, r.counterweight(lead), gates, others}
}

// anySays holds where a statement quotes a finding, or gives the loss of speed that it is about.
func anySays(statements []statement, f document.Finding) bool {
	return slices.ContainsFunc(statements, func(s statement) bool {
		givesItsFigure := isLossOfSpeed(f) && s.stat == metric.Mean && s.subject == subjectOfFinding(f)
		return givesItsFigure || saysTheSame(f, s.finding)
	})
}

// whyInvalid gives the first reason.
func (r result) whyInvalid() string {
	if cause, found := r.CauseOfInvalid(); found {
		return text.Clip(r.placed(cause).Line(), 400)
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
		return fmt.Sprintf("%s of %s could not be measured%s", metric.Label(primary), r.armName("A"), r.inLane(name))
	}
	return fmt.Sprintf("%s has a mean %s of %s%s",
		r.armName("A"), metric.Label(primary), figure.Of(mean, primary), r.inLane(name))
}

func (r result) inLane(name string) string {
	if len(r.LaneOrder) == 1 || name == "" || r.Lanes[name] == nil && canary.IsLane(name) {
		return ""
	}
	return " in lane " + name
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

// gateCount says how the gates stand, where the decision has not.
func (r result) gateCount() string {
	warnings := len(r.findingsOf("", finding.GateWarning))
	deciding, gates := len(r.deciding()), len(r.verdictGates())
	switch {
	case r.Verdict == document.None && warnings == 0:
		return ""
	case r.Verdict == document.None:
		return "the gates gave " + text.Count(warnings, "warning")
	case r.Verdict == document.Pass && warnings > 0:
		return "the deciding gates pass, with " + text.Count(warnings, "warning") + " from the others"
	case r.Verdict == document.Pass && len(r.Arms) > 1 && !r.anyGotWorse():
		return "all gates pass, and automatic checks of other latencies and of the answers found nothing worse"
	case r.Verdict == document.Pass:
		return "all gates pass"
	case deciding == 0:
		return "the verdict comes from an automatic check, not from a gate"
	}
	return countOfGates(r.Verdict, deciding, gates)
}

func countOfGates(verdict document.Verdict, deciding, gates int) string {
	one, several := "fails", "fail"
	if verdict == document.Inconclusive {
		one, several = "is undecided", "are undecided"
	}
	switch {
	case gates == 1:
		return "the gate " + one
	case deciding == 1:
		return fmt.Sprintf("1 of %d gates %s", gates, one)
	}
	return fmt.Sprintf("%d of %d gates %s", deciding, gates, several)
}

// anyGotWorse also holds where no automatic check ran, since nothing then shows the opposite.
func (r result) anyGotWorse() bool {
	_, found := r.largestChange(document.Worse, func(string) bool { return true })
	return found || len(r.Guards) == 0 || slices.ContainsFunc(r.Findings, func(f document.Finding) bool {
		return f.Code == finding.GuardWorse || f.Effect != finding.Note
	})
}

// counterweight gives the candidate's largest change that goes the other way than the lead's.
func (r result) counterweight(lead statement) statement {
	opposite := map[string]string{document.Better: document.Worse, document.Worse: document.Better}[lead.change]
	other, found := r.largestChange(opposite, func(letter string) bool { return letter == lead.candidate })
	// Without a verdict no list of reasons follows, so a gain would stand alone beside what an automatic check found.
	isOwn := func(f document.Finding) bool { return f.Arm == lead.candidate && isLossOfSpeed(f) }
	standsAlone := !found && r.Verdict == document.None && lead.change == document.Better
	if losses := r.losses(isOwn); standsAlone && len(losses) > 0 {
		other, found = r.quoting(losses[0]), true
	}
	if opposite == "" || !found {
		return statement{}
	}
	other.text = "however, " + other.text
	return other
}

// statement is something said of a candidate.
type statement struct {
	subject
	text string
	// stat and percent are set where the text gives a change.
	stat    string
	percent document.Number
	// finding is set where the text quotes one.
	finding document.Finding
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
	// Worse answers come before any figure of speed.
	if answers, found := r.decidingAnswers(); found {
		return r.quoting(answers)
	}
	return r.leadOnFigures()
}

func (r result) leadOnFigures() statement {
	if regressions := r.guardRegressions(); len(regressions) > 0 && len(r.deciding()) == 0 {
		return r.quoting(regressions[0])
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
	isAny := func(string) bool { return true }
	changes := []string{document.Worse, document.Better}
	if r.hasGain(isAny) {
		slices.Reverse(changes)
	}
	for _, change := range changes {
		if largest, found := r.largestChange(change, isAny); found {
			return largest
		}
	}
	if r.Verdict == document.Pass {
		return r.ofGate(r.deciding()[0])
	}
	e := r.Lanes[r.LaneOrder[0]].Effects[0]
	about := subject{candidate: e.Candidate, lane: r.LaneOrder[0], metric: e.Metric}
	return r.comparison(about, e.Stat, r.inLane(about.lane), e.Interval)
}

// quoting gives a finding's message, with its lane where the plan has several. One of the canary says so itself.
func (r result) quoting(f document.Finding) statement {
	message := text.Clip(f.Message, 300)
	if lane := r.inLane(f.Lane); lane != "" {
		message = strings.TrimSpace(lane) + ", " + message
	}
	return statement{subject: subjectOfFinding(f), text: message, finding: f}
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
				largest = r.comparison(about, e.Stat, r.inLane(name), r.shownInterval(name, e))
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
			return r.quoting(f)
		}
	}
	return r.ofGate(r.deciding()[0])
}

func (r result) ofGate(g *document.Gate) statement {
	where := r.placeOf(g)
	about := subject{candidate: g.Candidate, lane: g.Lane, metric: g.Metric}
	if g.Verdict == document.Regress {
		about.change = document.Worse
	}
	if g.Verdict == document.Inconclusive && g.MaxRegression.Known() && g.Low <= 0 && g.High >= 0 {
		// "No clear difference" would sound like a pass.
		return statement{subject: about, text: fmt.Sprintf("%s may be better or worse than %s on %s%s: %s",
			r.armName(g.Candidate), r.armName("A"), metric.StatLabel(g.Stat, g.Metric), where,
			figure.InWords(g.Interval))}
	}
	if g.MaxRegression.Known() || !g.Estimate.Known() {
		return r.comparison(about, g.Stat, where, g.Interval)
	}
	return statement{subject: about, text: fmt.Sprintf("the %s of %s%s is %s, and must be %s",
		metric.StatLabel(g.Stat, g.Metric), r.armName(g.Candidate), where, figure.InWords(g.Interval), limitInWords(g))}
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
		return "also recommended: " + strings.Join(names, ", ")
	}
	return "recommended on its own results: " + strings.Join(names, ", ")
}

// comparison says how a candidate differs from the baseline.
func (r result) comparison(about subject, stat, where string, i document.Interval) statement {
	return statement{subject: about, stat: stat, percent: i.Percent, text: r.compared(about, stat, where, i)}
}

func (r result) compared(about subject, stat, where string, i document.Interval) string {
	name := r.armName(about.candidate)
	baseline := r.armName("A")
	what := metric.StatLabel(stat, about.metric) + where
	if !i.Estimate.Known() {
		return fmt.Sprintf("%s of %s could not be measured", what, name)
	}
	if excludesZero := i.Low > 0 || i.High < 0; !excludesZero {
		return fmt.Sprintf("%s shows no clear difference from %s on %s: %s", name, baseline, what, figure.InWords(i))
	}
	rose := i.Estimate > 0
	near, middle, far := i.Low, i.Estimate, i.High
	if !rose {
		near, middle, far = -i.High, -i.Estimate, -i.Low
	}
	size := func(n document.Number) string { return strings.TrimPrefix(figure.Change(n, i.Unit), "+") }
	word := comparative(metric.Find(about.metric), rose, about.change != "")
	return fmt.Sprintf("%s is %s %s than %s on %s (confidence interval %s to %s)",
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
