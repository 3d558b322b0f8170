package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
)

const maxNamedArms = 2

// decision is what to do, in a few words.
func (r result) decision() string {
	switch {
	case r.Verdict == document.Invalid:
		return r.decisionOnInvalid()
	case !r.Finished():
		return "Not finished, so there is no verdict yet"
	case r.Smoke:
		return "The plan runs"
	case r.Simulated:
		return simulationOnly + r.outcomeOfSimulation()
	case r.Verdict == document.Regress:
		return "Do not ship " + r.named(r.hasRegressed, " or ")
	case r.Verdict == document.Inconclusive:
		return "Do not ship yet: a regression is neither shown nor ruled out"
	case r.Verdict == document.None:
		return r.decisionWithoutGates()
	}
	return r.decisionOnPass()
}

// decisionOnInvalid does not blame the comparison for a server that failed.
func (r result) decisionOnInvalid() string {
	cause, _ := r.CauseOfInvalid()
	switch {
	case cause.Code == finding.RequestsFailed:
		return "No verdict: requests failed"
	case cause.Code == finding.LaunchFailed:
		return "No verdict: " + whatFailed(cause)
	case len(r.Arms) == 1:
		return "No verdict: the run is not valid"
	}
	return "No verdict: the comparison is not fair"
}

const simulationOnly = "Simulation only: "

// outcomeOfSimulation never says to ship, since no real server was measured.
func (r result) outcomeOfSimulation() string {
	switch {
	case r.Verdict == document.Regress:
		return "a regression in " + r.named(r.hasRegressed, " and ")
	case r.Verdict == document.Inconclusive:
		return "a regression is neither shown nor ruled out"
	case r.Verdict == document.Pass && r.RecommendCandidate:
		return r.named(r.isRecommended, " or ") + " passes, and is better"
	case r.Verdict == document.Pass:
		return "within the limits" + r.reservation()
	case r.bestDependsOnSpeed():
		return "the best arm depends on the speed that each user needs"
	case r.RecommendCandidate:
		return r.named(r.isChosen, " or ") + " would be the choice"
	}
	return "measured, with no gate (limit) to give a verdict"
}

func (r result) decisionWithoutGates() string {
	switch {
	case !r.RecommendCandidate && slices.ContainsFunc(r.letters(), r.hasBrokenAnswers):
		return "Do not choose " + r.named(r.hasBrokenAnswers, " or ") + ": a check of the answers fails"
	case r.bestDependsOnSpeed():
		return "The best arm depends on the speed that each user needs"
	case r.RecommendCandidate:
		return "Choose " + r.named(r.isChosen, " or ")
	case len(r.Gates) > 0:
		return "Measured only: the plan's gates warn, and give no verdict"
	}
	return "Measured only: the plan sets no gates (limits), so there is no verdict"
}

func (r result) decisionOnPass() string {
	switch {
	case r.RecommendCandidate:
		return "Ship " + r.named(r.isRecommended, " or ")
	case r.reservation() != "":
		return "Within the limits" + r.reservation()
	case len(r.Arms) == 1:
		return "OK to ship " + quoted(r.armName("A")) + ": it is within the limits"
	}
	return "OK to ship " + r.named(r.passesClear, " or ") + ": within the limits, though not shown to be better"
}

// reservation is what, if anything, keeps a pass from being enough to ship on.
func (r result) reservation() string {
	switch {
	case r.GatesChosenAfterwards, r.DiagnosticOnly:
		return ", but do not ship on this run alone"
	case !slices.ContainsFunc(r.letters(), r.passesClear):
		return ", but not recommended"
	}
	return ""
}

func (r result) passesClear(letter string) bool {
	return r.verdictOf(letter) == document.Pass && len(r.tradeOffs(letter)) == 0
}

func (r result) hasRegressed(letter string) bool {
	return r.Candidates[letter].Verdict == document.Regress ||
		slices.ContainsFunc(r.deciding(), func(g *document.Gate) bool { return g.Candidate == letter })
}

// quoted keeps a name such as after from reading as a word of the decision.
func quoted(name string) string { return `"` + name + `"` }

// named names a few arms, and counts many.
func (r result) named(among func(letter string) bool, conjunction string) string {
	var names []string
	for _, letter := range r.letters() {
		if among(letter) {
			names = append(names, quoted(r.armName(letter)))
		}
	}
	if len(names) > maxNamedArms {
		return fmt.Sprintf("%d of the %d candidates", len(names), len(r.Arms)-1)
	}
	return strings.Join(names, conjunction)
}

// explainsDecision holds for a reason for the verdict, and for what keeps a passing candidate from being recommended.
// Where there is no verdict it holds for worse answers, without which a figure of speed would mislead.
func (r result) explainsDecision(f document.Finding) bool {
	if r.Verdict == document.None && isOfAnswers(f) {
		return true
	}
	if r.Verdict == document.Pass && !r.RecommendCandidate {
		return f.Effect.AtLeast(finding.NoRecommendation)
	}
	return r.IsReason(f)
}

func saysTheSame(a, b document.Finding) bool { return a.Message == b.Message && a.Lane == b.Lane }

// why lists the reasons that neither the headline nor the gates' table gives.
func (r result) why() []string {
	said, failed := r.statements(), r.failedGates()
	why := r.lines(slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return !r.explainsDecision(f) || f.IsOfGate() || f.Code == finding.Unfinished ||
			failed.areRepeatedBy(f) || anySays(said, f)
	}))
	if r.Verdict != document.Inconclusive || !r.Finished() {
		return why
	}
	seen := map[string]bool{}
	for _, g := range r.deciding() {
		if line := r.whyUndecided(g); line != "" && !seen[line] {
			seen[line] = true
			why = append(why, line)
		}
	}
	return why
}

// whyUndecided is empty for a gate that a finding holds back, since that speaks for itself.
func (r result) whyUndecided(g *document.Gate) string {
	what := metric.StatLabel(g.Stat, g.Metric)
	if len(r.Arms) > 2 {
		what += " of " + r.armName(g.Candidate)
	}
	what += r.placeOf(g)
	switch {
	case !g.Estimate.Known():
		return ""
	case !g.Low.Known() || !g.High.Known() || figure.IsTooWide(g.Interval):
		return fmt.Sprintf("Too few pairs of launches to judge %s.", what)
	case g.Low <= g.Threshold && g.Threshold <= g.High:
		return "The confidence interval of " + what + " includes the limit, so the truth may be on either side of it."
	}
	return ""
}

// placeOf names a gate's lane and its group of hosts, where there are several.
func (r result) placeOf(g *document.Gate) string {
	if g.By != "" {
		return r.inLane(g.Lane) + " on hosts with " + g.By + "=" + g.Group
	}
	return r.inLane(g.Lane)
}
