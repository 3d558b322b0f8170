package report

import (
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func failedWith(t *testing.T, failure document.Failure) *document.Document {
	d := analysedInPlace(t, resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: gated})
	d.Verdict = document.Invalid
	d.Failures = []document.Failure{failure}
	return d
}

func TestOnlyAFailureWithALogSuggestsReadingIt(t *testing.T) {
	for _, c := range []struct{ launch, log, decision, command string }{
		{"", "", "a launch could not start", "orchestrator rerun"},
		{"", "a plugin's output", "a launch could not start", "orchestrator rerun"},
		{"2-b", "", "a server failed", "orchestrator rerun"},
		{"2-b", "no weights", "a server failed", "orchestrator logs"},
		{experiment.BuildName(1), "no compiler", "a build failed", "orchestrator logs"},
	} {
		failure := document.Failure{Incarnation: c.launch, LogTail: c.log, Arm: "B", Agent: "h"}
		p := result{failedWith(t, failure)}.page(short)
		Equal(t, "decision", p.Decision, "No verdict: "+c.decision)
		Says(t, p.Main.Command, c.command)
	}
}

func TestAServersErrorLinksNoTerm(t *testing.T) {
	const said = "GPU 0 has a total capacity of 79 GiB"
	for _, d := range []*document.Document{
		failedWith(t, document.Failure{Incarnation: "2-b", Message: "the server exited, after it logged: " + said}),
		analysedInPlace(t, resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: gated, Change: failsOneCase(said)}),
	} {
		for _, format := range []string{"summary", "markdown", "html"} {
			Says(t, written(t, format, d), said)
			Omits(t, written(t, format, d), "#capacity", "#term-capacity")
		}
		Says(t, written(t, "summary", d), "glossary.md#arm")
	}
}
