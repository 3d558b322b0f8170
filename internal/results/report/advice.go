package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/text"
)

const maxSteps = 10

// next lists what to do about the result, the best step first. There is always one.
func (r result) next() []page.Step {
	steps := r.stepsByVerdict()
	steps = steps[:min(len(steps), maxSteps)]
	for i, step := range steps {
		steps[i].Purpose = r.capitalised(step.Purpose)[0]
	}
	return steps
}

func (r result) stepsByVerdict() []page.Step {
	remedies := todo(r.remedies()...)
	switch {
	case len(r.Failures) > 0:
		return r.stepsAfterFailure(r.Failures[0])
	case r.Verdict == document.Invalid:
		return append(remedies, r.export("look at every request", "csv", ".csv"), r.runAgain())
	case r.State == "running" || r.State == "concluding":
		return []page.Step{{Purpose: "follow it to its end", Command: r.command("watch")}}
	case !r.Finished():
		return []page.Step{{Purpose: "run the remaining blocks", Command: r.command("resume")}}
	case r.Smoke:
		return todo("submit the plan without --smoke to measure it")
	}
	steps := r.stepsAfterMeasuring(remedies)
	if answers, found := r.decidingAnswers(); found {
		const purpose = "read the answers of %s, and check its weights, chat template and sampling"
		return slices.Insert(steps, 0, r.export(fmt.Sprintf(purpose, r.armName(answers.Arm)), "csv", ".csv"))
	}
	return steps
}

func (r result) stepsAfterMeasuring(remedies []page.Step) []page.Step {
	switch r.Verdict {
	case document.Regress:
		return append([]page.Step{r.investigate()}, remedies...)
	case document.Inconclusive:
		const otherwise = "allow a larger change in the gate, or measure on a quieter host, and submit the plan again"
		return slices.Concat(r.routes(), remedies, todo(r.forecasts()...), todo(otherwise))
	}
	return r.stepsWithoutAFault(remedies)
}

// stepsWithoutAFault is for a pass, and for a plan with no gates.
func (r result) stepsWithoutAFault(remedies []page.Step) (steps []page.Step) {
	if !r.RecommendCandidate {
		if slices.ContainsFunc(r.Findings, r.isPlainLoss) {
			steps = append(steps, r.investigate())
		}
		steps = append(steps, remedies...)
		remedies = nil
	}
	if r.Verdict == document.None {
		if r.bestDependsOnSpeed() && !r.Simulated {
			steps = append(todo("pick the speed that your users need, and take the arm in place 1 there"), steps...)
		}
		steps = append(steps, page.Step{Purpose: "add gates to the plan to get a pass or fail verdict"})
	}
	if r.Simulated {
		steps = append(todo("run the plan on a real server before you decide"), steps...)
	}
	keep := r.export("keep the data, from which anyone can recompute this report", "bundle", ".zip")
	if keep.Command == "" {
		keep.Purpose = "nothing more is needed"
	}
	return slices.Concat(steps, []page.Step{keep}, remedies)
}

func (r result) investigate() page.Step {
	if r.Diagnosis == nil {
		return r.export("look at every request", "csv", ".csv")
	}
	return page.Step{Purpose: "see where the time went and which settings differ", Command: r.command("explain")}
}

func (r result) export(purpose, format, extension string) page.Step {
	return page.Step{Purpose: purpose, Command: r.command("export", "--format", format, "--out", r.ID+extension)}
}

// todo makes steps that have no command.
func todo(purposes ...string) (steps []page.Step) {
	for _, purpose := range purposes {
		steps = append(steps, page.Step{Purpose: purpose})
	}
	return steps
}

func (r result) verdictOf(letter string) document.Verdict { return r.Candidates[letter].Verdict }

// remedies says what to do about each kind of finding that stands in the way, gravest first, and then how a plan can
// accept it.
func (r result) remedies() []string {
	var remedies, acceptances []string
	seen, failed := map[finding.Code]bool{}, r.failedGates()
	for _, f := range r.Findings {
		kind, known := finding.Lookup(f.Code)
		if !known || seen[f.Code] || !r.standsInTheWay(f, failed) {
			continue
		}
		seen[f.Code] = true
		remedies = append(remedies, strings.ReplaceAll(kind.Remedy, "`", ""))
		if !kind.Final {
			acceptances = append(acceptances, fmt.Sprintf(`if you expect that "%s", add accept: [%s] to the plan`,
				text.Clip(f.Message, 120), acceptance(f)))
		}
	}
	return append(remedies, acceptances...)
}

// standsInTheWay holds for a finding whose remedy could change the result.
func (r result) standsInTheWay(f document.Finding, failed failedGates) bool {
	// Only a loss of speed that comes with a gain is a trade-off. Any other has a step of its own.
	isNoTradeOff := isOfAnswers(f) || r.isPlainLoss(f)
	// Overruling anything else would not undo a regression.
	isMoot := len(failed[f.Arm]) > 0 || r.verdictOf(f.Arm) == document.Regress && !f.Detail.Regressed
	hasOwnStep := f.IsOfGate() || f.Code == finding.Unfinished || f.Code == finding.LaunchFailed
	return f.Effect != finding.Note && !isNoTradeOff && !isMoot && !hasOwnStep
}

// acceptance names a guard's metric, since the code alone would turn off every guard.
func acceptance(f document.Finding) string {
	if f.Code == finding.GuardWorse && f.Detail.Metric != "" {
		return fmt.Sprintf("{code: %s, metric: %s}", f.Code, f.Detail.Metric)
	}
	return string(f.Code)
}

// forecasts says what would decide each undecided gate.
func (r result) forecasts() (forecasts []string) {
	for _, g := range r.deciding() {
		if !g.MoreBlocks.Known() {
			continue
		}
		requests := "more requests would not help"
		if g.MoreRequestsHelp {
			requests = "more requests would help too"
		}
		if source, known := noiseSources[g.NoiseSource]; known {
			requests = fmt.Sprintf("most of the noise is from %s, and %s", source, requests)
		}
		forecasts = append(forecasts, fmt.Sprintf("about %s should decide %s of %s%s; %s",
			text.Count(int(g.MoreBlocks), "more block"), metric.StatLabel(g.Stat, g.Metric), r.armName(g.Candidate),
			r.placeOf(g), requests))
	}
	return forecasts
}
