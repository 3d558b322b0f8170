package report

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// analysed goes through JSON, as a document does on its way from the controller.
func analysed(t *testing.T, e resultstest.Experiment) *document.Document {
	t.Helper()
	var received document.Document
	Must(t, json.Unmarshal([]byte(written(t, "json", analysedInPlace(t, e))), &received))
	return &received
}

func analysedInPlace(t *testing.T, e resultstest.Experiment) *document.Document {
	t.Helper()
	b := e.Bundle(t)
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	Must(t, err)
	return d
}

func written(t *testing.T, format string, d *document.Document) string {
	t.Helper()
	var out bytes.Buffer
	Must(t, FormatNamed(format).Write(&out, OfExperiment(d)))
	return out.String()
}

func verbose(t *testing.T, d *document.Document) string {
	t.Helper()
	var out bytes.Buffer
	r := OfExperiment(d)
	r.Verbose = true
	Must(t, Text.Write(&out, r))
	return out.String()
}

const gated = "blocks: 2\ngates: [{max_regression: 5%}]"

func failsOneCase(message string) func(uint32, *pb.Row) {
	return func(arm uint32, row *pb.Row) {
		if arm == 1 && row.CaseId == "case-2" {
			row.Ok = false
			row.Error = message
		}
	}
}

func TestReportsMatchTheirGoldenFiles(t *testing.T) {
	for _, c := range []struct {
		name       string
		verdict    document.Verdict
		experiment resultstest.Experiment
	}{
		{"pass", document.Pass, resultstest.Experiment{Slowdowns: []float64{1, 0.8}, Noise: 0.01}},
		{"regress", document.Regress, resultstest.Experiment{Slowdowns: []float64{1, 1.3}, Noise: 0.01}},
		{"inconclusive", document.Inconclusive, resultstest.Experiment{Slowdowns: []float64{1, 1.02}, Noise: 0.05}},
		{"invalid", document.Invalid, resultstest.Experiment{Slowdowns: []float64{1, 1}, Change: failsOneCase("500")}},
		{"three-arms", document.Regress, resultstest.Experiment{Slowdowns: []float64{1, 0.5, 1.4}, Noise: 0.01}},
	} {
		c.experiment.Keys = gated
		d := analysed(t, c.experiment)
		Equal(t, c.name, d.Verdict, c.verdict)
		for _, format := range Formats {
			if format.Name != "json" && format.Name != "junit" {
				resultstest.MatchesGolden(t, resultstest.GoldenName(c.name, format.File), written(t, format.Name, d))
			}
		}
	}
}

func TestAUsersTextStaysText(t *testing.T) {
	const hostile = "<script>x</script>\x1b[2J|[a](http://b)@you"
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: gated, Change: failsOneCase(hostile)})
	d.Arms["B"].Name = hostile + strings.Repeat(" long", 40)
	page := written(t, "html", d)
	Omits(t, page, "<script>", "\x1b")
	Equal(t, "scripts", strings.Count(page, "<script"), 1)
	Omits(t, written(t, "markdown", d), "<script>", "\x1b", "[a]", "J|", "http://", "@you")
	Omits(t, written(t, "summary", d), "<script>", "\x1b", "[a]", "J|", "http://", "@you")
	plain := verbose(t, d)
	Omits(t, plain, "\x1b")
	Says(t, plain, "<script>")
	const columns = 100
	for line := range strings.Lines(plain) {
		if ansi.StringWidth(line) > columns {
			t.Errorf("this line is wider than %d columns: %s", columns, line)
		}
	}
}
