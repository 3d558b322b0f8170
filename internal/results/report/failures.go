package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// This file words a failure: what failed, what to do about it, and which words are the failed program's own.

// whatFailed blames a server only if there was one. A failure between launches, such as a missing secret, names none.
func whatFailed(failure document.Finding) string {
	switch launch := failure.Detail.Incarnation; {
	case launch == "":
		return "a launch could not start"
	case experiment.IsBuild(launch):
		return "a build failed"
	}
	return "a server failed"
}

// hasLog holds where the logs command has something to print of a failure. The tail of a workload's failure, which has
// no arm, is the plugin's, and so does not tell whether the server wrote a log.
func hasLog(failure document.Finding) bool {
	return failure.Detail.LogName() != "" && (failure.Detail.LogTail != "" || failure.Arm == "")
}

func (r result) stepsAfterFailure(failure document.Failure) []page.Step {
	if f := failure.Finding(); hasLog(f) {
		return []page.Step{{
			Purpose: "read the whole log, fix the failure, and submit the plan again",
			Command: r.command("logs", f.Detail.LogName()),
		}, r.runAgain()}
	}
	const purpose = "if the fault is in the plan, fix it and submit the plan again. " +
		"If it is on host %s, fix it there and run the same plan again"
	return []page.Step{{Purpose: fmt.Sprintf(purpose, failure.Agent), Command: r.command("rerun")}}
}

func (r result) runAgain() page.Step {
	return page.Step{Purpose: "if the cause has gone, run the same plan again", Command: r.command("rerun")}
}

// quotes takes a failure's whole message, since nothing marks where the agent's words end and the server's begin.
func (r result) quotes() (quotes []string) {
	for _, f := range r.Failures {
		quotes = append(quotes, f.Message)
	}
	for _, lane := range r.Lanes {
		for _, e := range lane.Errors {
			quotes = append(quotes, e.Error)
		}
	}
	return quotes
}

func (r studyResult) quotes() (quotes []string) {
	findings := slices.Clone(r.Findings)
	if r.Bisection != nil {
		for _, v := range r.Values {
			if v.Failure != nil {
				findings = append(findings, *v.Failure)
			}
		}
	}
	for _, f := range findings {
		if f.Code == finding.LaunchFailed || f.Code == finding.RequestsFailed {
			quotes = append(quotes, f.Message, f.Detail.LogTail, f.Detail.LastWords(), describeRemoval(f))
		}
	}
	return quotes
}
