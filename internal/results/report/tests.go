package report

import (
	"fmt"
	"slices"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/figure"
	"github.com/orchestrator/orchestrator/internal/results/page"
)

// A CI system shows a skipped test as fine. So whatever makes the exit code other than 0 is a failure or an error, and
// only what lies outside the verdict is skipped.

func judgedTest(class, name string, verdict document.Verdict, message string, details []string) page.Test {
	test := page.Test{Class: class, Name: name, Verdict: string(verdict), Message: message, Details: details}
	switch verdict {
	case document.Pass, document.None:
		test.Outcome = page.Passed
	case document.Regress:
		test.Outcome = page.Failed
	default:
		test.Outcome = page.Undecided
	}
	return test
}

func skippedTest(class, name, why string) page.Test {
	return page.Test{Class: class, Name: name, Outcome: page.Skipped, Message: why}
}

// verdictTest stands for the whole page, and so says all that the page's lists do.
func verdictTest(p *page.Page, name string, finished bool) page.Test {
	details := slices.Concat([]string{p.Basis}, listedUnder(page.WhyHeading, p.Why))
	if p.Cause != "" {
		details = slices.Insert(details, 0, p.Cause)
	}
	for _, failure := range p.Details.Failures {
		details = append(details, "", failure.Title, failure.Text)
	}
	details = slices.Concat(details,
		listedUnder(page.CaveatsHeading, slices.Concat(p.Caveats, p.Details.Caveats)),
		listedUnder(page.NextHeading, page.Sentences(p.Next)))
	verdict := document.Verdict(p.Verdict)
	if !finished {
		verdict = "unfinished"
	}
	return judgedTest(p.Title, name, verdict, p.Decision+". "+p.Headline, details)
}

func listedUnder(heading string, items []string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", heading}
	for _, item := range items {
		lines = append(lines, "- "+item)
	}
	return lines
}

func (r result) gateTest(g *document.Gate) page.Test {
	class := r.Name + "." + g.Lane
	name := fmt.Sprintf("%s: %s %s", r.armName(g.Candidate), figure.Name(g.Stat, g.Metric), limit(g))
	if g.By != "" {
		name += " with " + g.By + "=" + g.Group
	}
	warnsOnly := g.Severity == document.SeverityWarn
	if warnsOnly {
		name += " (warn)"
	}
	message := r.ofGate(g).text
	switch {
	case !r.Finished():
		return skippedTest(class, name, "the experiment has not finished")
	case r.verdictOf(g.Candidate) == document.Invalid:
		return skippedTest(class, name, "the data are invalid")
	case warnsOnly && g.Verdict != document.Pass:
		return skippedTest(class, name, string(g.Verdict)+", but the gate only warns: "+message)
	}
	return judgedTest(class, name, g.Verdict, message, []string{g.Reason})
}
