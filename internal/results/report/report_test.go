package report

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var update = flag.Bool("update", false, "write the golden files again; read their diff before committing it")

func matchesGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		Must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	Must(t, err)
	gotLines := strings.Split(got+"(the end)", "\n")
	wantLines := strings.Split(string(want)+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Errorf("%s:%d differs; if that is meant, run this package's tests with -update\n got: %s\nwant: %s",
				path, i+1, gotLines[i], wantLines[i])
			return
		}
	}
}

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
	Must(t, FormatNamed(format).Write(&out, d))
	return out.String()
}

var assets = regexp.MustCompile(`(?s)<style>.*</style>|<script type="module">.*</script>|sha256-[^"]*`)

// withoutAssets leaves out of a page what is the same in every one.
func withoutAssets(page string) string { return assets.ReplaceAllString(page, "") }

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
				matchesGolden(t, c.name+filepath.Ext(format.File), withoutAssets(written(t, format.Name, d)))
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
	plain := written(t, "text", d)
	Omits(t, plain, "\x1b")
	Says(t, plain, "<script>")
	for line := range strings.Lines(plain) {
		if ansi.StringWidth(line) > columns {
			t.Errorf("this line is wider than %d columns: %s", columns, line)
		}
	}
}

func TestQuantities(t *testing.T) {
	for _, c := range []struct {
		value      document.Number
		unit, want string
	}{
		{0.012345, "s", "12.3 ms"},
		{61.25, "s", "61.2 s"},
		{0.995, "share", "99.5%"},
		{1852.4, "tokens/s", "1852/s"},
		{3e9, "", "3000000000"},
		{0.0000123, "J", "0.0000123 J"},
		{document.Optional[float64](nil), "s", unknown},
	} {
		Equal(t, c.want, quantity(c.value, c.unit), c.want)
	}
}

func TestAScheduleMatchesItsGoldenFile(t *testing.T) {
	keys := `
blocks: {min: 2, max: 3}
on_arm_failure: drop
accept: [{code: guard_worse, lane: chat, metric: tpot}]
gates: [{max_regression: 5%, by: host}, {metric: ttft, stat: p99, max: 500ms, severity: warn}]`
	s := resultstest.Experiment{Slowdowns: []float64{1, 1, 1}, Keys: keys}.Bundle(t).Snapshot.Schedule
	var out strings.Builder
	requests := func(_ *pb.Lane, phase *pb.Phase) int { return int(phase.Requests) }
	Must(t, Schedule(&out, s, requests, func(*pb.Lane) *Arrivals { return nil }, nil))
	matchesGolden(t, "schedule.txt", out.String())
}
