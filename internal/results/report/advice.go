package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxSteps = 10

// causes lists the reasons that no table shows.
func (r result) causes() []string {
	if r.Verdict == document.Invalid && len(r.Failures) == 0 && len(r.Reasons) > 1 {
		return r.Reasons
	}
	if r.Verdict != document.Inconclusive && r.Verdict != document.Regress {
		return nil
	}
	return document.Lines(slices.DeleteFunc(slices.Clone(r.Findings), func(f document.Finding) bool {
		return !r.IsReason(f) || f.IsOfGate() || f.Code == finding.Unfinished
	}))
}

// caveats lists what to distrust.
func (r result) caveats() []string {
	caveats := slices.Clone(r.Warnings)
	if r.MissableShare.Known() {
		caveats = append(caveats, fmt.Sprintf(
			"this many launches could have missed a fault that strikes up to %.0f%% of them", 100*r.MissableShare))
	}
	if r.Verdict != document.Invalid && !r.Smoke && (len(r.Arms) > 1 || len(r.Gates) > 0) {
		caveats = append(caveats, "a verdict speaks for the agents and cases used, and assumes roughly symmetric noise")
	}
	return caveats
}

// next lists what to do about the result.
func (r result) next() (steps []page.Step) {
	switch {
	case len(r.Failures) > 0:
		logs := strings.TrimSpace("orchestrator logs " + r.ID + " " + r.Failures[0].Finding().Detail.LogName())
		steps = []page.Step{{Purpose: "fix the failure and submit again; the whole log", Command: logs}}
	case r.Verdict == document.Invalid:
		steps = todo("find out why requests failed, are missing or differ; the JSON and HTML reports list the cases")
	case r.State == "running" || r.State == "concluding":
		return []page.Step{{Purpose: "follow it", Command: "orchestrator watch " + r.ID}}
	case !r.Finished():
		return []page.Step{{Purpose: "run the remaining blocks", Command: "orchestrator resume " + r.ID}}
	case r.Smoke:
		return todo("submit the plan without --smoke to measure it")
	}
	for _, letter := range r.lettersByUrgency() {
		if r.Finished() && (letter != "A" || len(r.Arms) == 1) {
			steps = append(steps, todo(r.nextFor(letter)...)...)
		}
	}
	if r.Verdict == document.Regress && r.causeLine() != "" {
		steps = append(steps, page.Step{Purpose: "see all that differs", Command: "orchestrator explain " + r.ID})
	}
	if r.Verdict == document.None {
		steps = append(steps, page.Step{Purpose: "add gates to the plan to get a verdict"})
	}
	return slices.Concat(steps[:min(len(steps), maxSteps)], r.routes(), todo(r.remedies()...))
}

// todo makes steps that have no command.
func todo(purposes ...string) (steps []page.Step) {
	for _, purpose := range purposes {
		steps = append(steps, page.Step{Purpose: purpose})
	}
	return steps
}

// mainStep is the first of the steps that has a command, or else an export.
func (r result) mainStep(steps []page.Step) page.Step {
	at := slices.IndexFunc(steps, func(step page.Step) bool { return step.Command != "" })
	switch {
	case r.ID == "":
		return page.Step{}
	case at >= 0:
		return steps[at]
	case r.Smoke && r.Verdict != document.Invalid:
		return page.Step{}
	case r.Verdict == document.Pass || r.Verdict == document.None:
		return page.Step{
			Purpose: "keep the evidence, from which anyone can recompute this page",
			Command: fmt.Sprintf("orchestrator export %s --format bundle --out %[1]s.zip", r.ID),
		}
	}
	return page.Step{
		Purpose: "look at every request",
		Command: fmt.Sprintf("orchestrator export %s --format csv --out %[1]s.csv", r.ID),
	}
}

// lettersByUrgency puts first the arms that there is most to say about, since a long list of steps is cut.
func (r result) lettersByUrgency() []string {
	urgency := func(letter string) int {
		if r.isRecommended(letter) {
			return gravity(document.Better)
		}
		return gravity(string(r.verdictOf(letter)))
	}
	return slices.SortedStableFunc(slices.Values(r.letters()), func(a, b string) int { return urgency(b) - urgency(a) })
}

// extension gives the command that adds blocks, with its cost.
func (r result) extension(time string) page.Step {
	extend := r.Extend
	cost := text.Count(extend.Blocks, "more block")
	if time != "" {
		cost += ", " + time
	}
	purpose := fmt.Sprintf("keep these launches and add to them (up to %s)", cost)
	if !extend.Likely {
		purpose = fmt.Sprintf("the most that may be added (%s) is unlikely to decide it; to try", cost)
	}
	return page.Step{Purpose: purpose, Command: extend.Command}
}

func minutes(count float64) string {
	if count < 0.95 {
		return fmt.Sprintf("%.1f minutes", max(0.1, count))
	}
	return text.Count(int(math.Round(count)), "minute")
}

func (r result) verdictOf(letter string) document.Verdict { return r.Candidates[letter].Verdict }

func (r result) nextFor(letter string) []string {
	name := r.armName(letter)
	gates := slices.DeleteFunc(r.verdictGates(), func(g *document.Gate) bool {
		return g.Candidate != letter || g.Verdict != r.verdictOf(letter)
	})
	switch verdict := r.verdictOf(letter); {
	case verdict == document.Regress && len(gates) > 0:
		return []string{"do not ship " + name + " as it is: a gate's whole interval is beyond its limit"}
	case verdict == document.Regress:
		return []string{"do not ship " + name + " as it is: an automatic check is beyond its limit"}
	case verdict == document.Inconclusive:
		return r.adviceOn(gates, name)
	case r.isRecommended(letter):
		return []string{name + " is recommended: its data are valid, no gate or guard objects, " +
			"and a primary or gated metric improved beyond chance"}
	case len(r.tradeOffs(letter)) > 0:
		return []string{name + " is not recommended: " + r.listed(r.tradeOffs(letter))}
	case verdict == document.Pass && letter != "A" && !r.DiagnosticOnly && !r.GatesChosenAfterwards:
		return []string{name + " is within its limits, though it is not shown to be an improvement"}
	}
	return nil
}

// adviceOn says what would decide each of an arm's undecided gates.
func (r result) adviceOn(gates []*document.Gate, arm string) (steps []string) {
	for _, g := range gates {
		if g.MoreBlocks.Known() || len(r.causes()) == 0 {
			what := figure.Name(g.Stat, g.Metric)
			steps = append(steps, fmt.Sprintf("%s of %s%s: %s", what, arm, r.inLane(g.Lane), advice(g)))
		}
	}
	return steps
}

// remedies gives the remedy of each kind of finding that a plan could also accept.
func (r result) remedies() (remedies []string) {
	for _, kind := range finding.Kinds() {
		stands := func(f document.Finding) bool {
			// Broken answers are no trade-off, and overruling anything else would not undo a regression.
			isBroken := f.Code == finding.GuardWorse && f.Detail.Question == finding.SoundAnswers
			isMoot := r.Candidates[f.Arm].Verdict == document.Regress && !f.Detail.Regressed
			return f.Code == kind.Code && f.Effect != finding.Note && !isBroken && !isMoot
		}
		if !kind.Final && slices.ContainsFunc(r.Findings, stands) {
			remedy := strings.ReplaceAll(kind.Remedy, "`", "")
			remedies = append(remedies, fmt.Sprintf("%s: %s To overrule it, add accept: [%s] to the plan.",
				kind.Code, remedy, acceptance(r.Findings[slices.IndexFunc(r.Findings, stands)])))
		}
	}
	return remedies
}

// acceptance names a guard's metric, since the code alone would turn off every guard.
func acceptance(f document.Finding) string {
	if f.Code == finding.GuardWorse && f.Detail.Metric != "" {
		return fmt.Sprintf("{code: %s, metric: %s}", f.Code, f.Detail.Metric)
	}
	return string(f.Code)
}

func advice(g *document.Gate) string {
	if !g.MoreBlocks.Known() {
		return g.Reason
	}
	requests := "more requests would not help"
	if g.MoreRequestsHelp {
		requests = "more requests would help too"
	}
	if source, known := noiseSources[g.NoiseSource]; known {
		requests = fmt.Sprintf("most of the noise is from %s, and %s", source, requests)
	}
	return fmt.Sprintf("if the estimate and the noise hold, about %s would decide it; %s",
		text.Count(int(g.MoreBlocks), "more block"), requests)
}
