package report

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

// outcomesIn reads a JUnit file back, as the outcome of each test and then the counts.
func outcomesIn(t *testing.T, content string) string {
	t.Helper()
	type outcome struct {
		Type string `xml:"type,attr"`
	}
	var file struct {
		junitCounts
		Suite struct {
			junitCounts
			Cases []struct {
				Failure *outcome `xml:"failure"`
				Error   *outcome `xml:"error"`
				Skipped *outcome `xml:"skipped"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	Must(t, xml.Unmarshal([]byte(content), &file))
	Equal(t, "the suite's counts", file.Suite.junitCounts, file.junitCounts)
	var outcomes []string
	for _, c := range file.Suite.Cases {
		switch {
		case c.Failure != nil:
			outcomes = append(outcomes, "failure:"+c.Failure.Type)
		case c.Error != nil:
			outcomes = append(outcomes, "error:"+c.Error.Type)
		case c.Skipped != nil:
			outcomes = append(outcomes, "skipped")
		default:
			outcomes = append(outcomes, "ok")
		}
	}
	return fmt.Sprint(outcomes, file.junitCounts)
}

func TestJUnitIsGreenOnlyWhereTheExitCodeIsZero(t *testing.T) {
	const warns = "blocks: 2\ngates: [{max_regression: 5%, severity: warn}]"
	for want, e := range map[string]resultstest.Experiment{
		"[ok] {1 0 0 0}":         {Slowdowns: []float64{1, 1.3}, Noise: 0.01, Keys: "blocks: 2"},
		"[ok ok] {2 0 0 0}":      {Slowdowns: []float64{1, 0.8}, Noise: 0.01, Keys: gated},
		"[ok skipped] {2 0 0 1}": {Slowdowns: []float64{1, 1.3}, Noise: 0.01, Keys: warns},

		"[failure:regress ok failure:regress] {3 2 0 0}": {Slowdowns: []float64{1, 0.5, 1.4}, Noise: 0.01, Keys: gated},

		"[error:inconclusive error:inconclusive] {2 0 2 0}": {Slowdowns: []float64{1, 1.02}, Noise: 0.05, Keys: gated},

		"[error:invalid skipped] {2 0 1 1}": {Slowdowns: []float64{1, 1}, Keys: gated, Change: failsOneCase("500")},
	} {
		Equal(t, "outcomes", outcomesIn(t, written(t, "junit", analysed(t, e))), want)
	}
}

func TestJUnitNamesItsGatesAndKeepsTextAsText(t *testing.T) {
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1, 0.8}, Noise: 0.01, Keys: gated})
	Says(t, written(t, "junit", d), `classname="sample.chat" name="patched: e2e ≤ +5.0%"`, "faster than main")
	d.Arms["B"].Name = "]]></testcase>\x00\x1b[2J\xff"
	d.State = "cancelled"
	d.Reasons = []string{"it was cancelled"}
	content := written(t, "junit", d)
	Equal(t, "outcomes", outcomesIn(t, content), "[error:unfinished skipped] {2 0 1 1}")
	Omits(t, content, "\x1b", "]]>")
}

func TestAStudyIsOneJUnitTest(t *testing.T) {
	for verdict, want := range map[document.Verdict]string{
		document.Pass:         "[ok] {1 0 0 0}",
		document.Regress:      "[failure:regress] {1 1 0 0}",
		document.Inconclusive: "[error:inconclusive] {1 0 1 0}",
	} {
		var out strings.Builder
		d := &document.Study{Kind: "other", State: document.StateFinished, Verdict: verdict}
		Must(t, FormatNamed("junit").Write(&out, OfStudy(d)))
		Equal(t, "outcomes", outcomesIn(t, out.String()), want)
	}
}
