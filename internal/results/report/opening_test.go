package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func flowed(s string) string { return strings.Join(strings.Fields(s), " ") }

var markdownSyntax = regexp.MustCompile(`\]\([^)]*\)|\| ---|\||####|(?m)^- `)

func unfolded(markdown string) string {
	opening, _, _ := strings.Cut(markdown, "<details")
	return markdownSyntax.ReplaceAllString(opening, "")
}

// burdened gives a document a long connection, and more notes than any opening has room for.
func burdened(d *document.Document) *document.Document {
	d.Connection = []string{"--controller", "bench:7700", "--token-file", "/home/me/token"}
	d.OutFolder = "/results"
	findings := append(slices.Clone(d.Findings), document.Finding{
		Code: finding.Simulated, Effect: finding.Note,
		Message: "the server was simulated: these figures say nothing about a real one",
	})
	for i := range 20 {
		message := fmt.Sprint("note ", i, strings.Repeat(" word", 10))
		findings = append(findings, document.Finding{Code: finding.Throttled, Effect: finding.Note, Message: message})
	}
	d.SetFindings(findings)
	return d
}

func TestOneLaneTakesUnder200Words(t *testing.T) {
	const threeGates = "blocks: 2\ngates: [{max_regression: 5%}, {metric: ttft, stat: p99, max_regression: 5%}, " +
		"{metric: tpot, max_regression: 5%}]"
	documents := map[string]*document.Document{}
	for name, e := range map[string]resultstest.Experiment{
		"pass":         {Slowdowns: []float64{1, 0.8}, Noise: 0.01, Keys: threeGates},
		"regress":      {Slowdowns: []float64{1, 1.3}, Noise: 0.01, Keys: threeGates},
		"inconclusive": {Slowdowns: []float64{1, 1.02}, Noise: 0.05, Keys: threeGates},
		"invalid":      {Slowdowns: []float64{1, 1}, Keys: threeGates, Change: failsOneCase("HTTP 500: engine dead")},
		"none":         {Slowdowns: []float64{1, 1.1}, Noise: 0.01, Keys: "blocks: 2"},
		"much slower":  {Slowdowns: []float64{1, 2}, Noise: 0.01, Keys: "blocks: 2"},
		"junk":         {Slowdowns: []float64{1, 0.5}, Noise: 0.01, Keys: "blocks: 2", Change: junkFrom(1)},
		"many choices": {Slowdowns: []float64{1, 0.5, 0.5, 0.6, 0.7, 1.5, 2, 3}, Noise: 0.01, Keys: "blocks: 2"},
		"eight arms":   {Slowdowns: []float64{1, 2, 2, 2, 2, 2, 2, 2}, Noise: 0.01, Keys: threeGates},
		"one arm":      {Slowdowns: []float64{1}, Keys: "blocks: 1"},
		"four arms":    {Slowdowns: []float64{1, 0.5, 1.4, 1}, Noise: 0.01, Keys: gated},
	} {
		documents[name] = analysedInPlace(t, e)
	}
	crash := analysedInPlace(t, resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: gated})
	crash.Verdict = document.Invalid
	crash.Failures = []document.Failure{{
		Incarnation: "2-b", Message: "the server exited", LogTail: strings.Repeat("File x.py, line 3, in main\n", 150),
	}}
	documents["a crash"] = crash
	for name, d := range documents {
		burdened(d)
		for format, opening := range map[string]string{
			"text": written(t, "text", d), "markdown": unfolded(written(t, "markdown", d)),
		} {
			if words := len(strings.Fields(opening)); words >= 200 {
				t.Errorf("%s takes %d words as %s:\n%s", name, words, format, opening)
			}
			Says(t, flowed(opening), "The server was simulated", "in the details", page.NextHeading)
			Omits(t, opening, "launch noise", "Startup", "97.5%")
		}
		Says(t, verbose(t, d), "Note 19")
		Says(t, written(t, "markdown", d), "Note 19")
	}
}

func TestWhatBearsOnTheDecisionIsNeverFolded(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 0.8}, Noise: 0.01, Keys: gated,
		Change: func(arm uint32, row *pb.Row) { resultstest.Delay(row, int64(arm)*35_000) },
	})
	d.SetFindings(append(d.Findings, document.Finding{
		Code: finding.RunBefore, Effect: finding.Note, Message: "this plan had run 2 times before: regress, regress",
	}))
	burdened(d)
	for _, opening := range []string{written(t, "text", d), unfolded(written(t, "summary", d))} {
		Says(t, flowed(opening), "but not", "worse than the", "had run 2 times before")
	}
}

func TestASummaryTakesAtMost15Lines(t *testing.T) {
	var lanes []string
	for i := range 12 {
		lanes = append(lanes, fmt.Sprintf("{name: l%d, workload: {use: synthetic}, requests: 1, warmup: 0}", i))
	}
	d := burdened(analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1, 1, 1}, Keys: "blocks: 1\ngates: [{max_regression: 5%}]",
		Lanes: "[" + strings.Join(lanes, ",") + "]",
		Change: func(arm uint32, row *pb.Row) {
			if arm == 3 && row.Lane == "l11" {
				resultstest.Delay(row, 500_000)
			}
		},
	}))
	d.Arms["B"].Name = "two\nlines"
	summary := written(t, "summary", d)
	Equal(t, "at most 15 lines", strings.Count(summary, "\n") <= 15, true)
	Says(t, summary, `**Do not ship "variant-3".**`, "| l11 | variant-3 |", "`orchestrator explain 0123456789ab")
}

func TestAPlainRegressionIsSaidOnce(t *testing.T) {
	d := analysed(t, resultstest.Experiment{Slowdowns: []float64{1, 1.3}, Noise: 0.01, Keys: gated})
	p := result{d}.page(short)
	Equal(t, "reasons and caveats", len(p.Why)+len(p.Caveats), 0)
	Omits(t, flowed(verbose(t, d)), "guard_worse", "trade-off", "worse than the baseline's")
}

func TestAGainDoesNotHideALossInAnotherLane(t *testing.T) {
	d := analysed(t, resultstest.Experiment{
		Slowdowns: []float64{1, 0.8}, Noise: 0.002, Keys: "blocks: 2\ngates: [{max_regression: 10%}]",
		Lanes: "[{name: x, workload: {use: synthetic}, requests: 2}, " +
			"{name: y, workload: {use: synthetic}, requests: 2}]",
		Change: func(arm uint32, row *pb.Row) {
			if arm == 1 && row.Lane == "y" {
				row.EndUs += 127_500
			}
		},
	})
	Equal(t, "verdict", d.Verdict, document.Pass)
	Says(t, result{d}.headline(), "faster than main on end-to-end latency in lane x",
		"However, patched is 5.", "slower than main on end-to-end latency in lane y")
}

func TestOneBlockHasTooFewPairs(t *testing.T) {
	d := analysed(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1}, Noise: 0.9, Keys: "blocks: 1\ngates: [{max_regression: 5%}]",
	})
	said := flowed(verbose(t, d))
	Says(t, said, "too few pairs", "Too few pairs of launches", "Run 1 more block", "--blocks 1 ")
	Omits(t, said, "-100.0%", "probably not", "would not decide")
}

func TestANoteOfEveryArmIsSaidOnce(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{
		Slowdowns: []float64{1, 1, 1, 1}, Keys: "blocks: 1",
		Change: func(_ uint32, row *pb.Row) { row.PromptTokens, row.CompletionTokens = nil, nil },
	})
	Equal(t, "times said", strings.Count(flowed(verbose(t, d)), "server sent no usage"), 1)
}

func TestNoRowOfTheBreakdownIsEmpty(t *testing.T) {
	d := analysedInPlace(t, resultstest.Experiment{Slowdowns: []float64{1, 1}, Keys: "blocks: 1"})
	for _, arm := range d.Lanes["chat"].Arms {
		arm.Categories = map[string]document.Metrics{"code": arm.Metrics, "untimed": {}}
	}
	Equal(t, "rows", len(result{d}.breakdown().Rows), 2)
	d.Lanes["chat"].Divergence = true
	Equal(t, "rows of a divergence lane", len(result{d}.breakdown().Rows), 0)
}

func TestACommandWorksWhereTheReadersDid(t *testing.T) {
	stored := document.Origin{Connection: []string{"--data", "/my data"}, OutFolder: "/out"}
	file := document.Origin{SourceFile: "/b.zip"}
	for _, c := range []struct {
		origin     document.Origin
		name, want string
	}{
		{stored, "extend", "orchestrator extend id --data '/my data' --out /out"},
		{stored, "explain", "orchestrator explain id --data '/my data'"},
		{stored, "delete", ""},
		{file, "explain", "orchestrator explain /b.zip"},
		{file, "extend", ""},
	} {
		Equal(t, c.name, commandFrom(c.origin, c.name, "id"), c.want)
	}
}

func TestTheGlossaryIsMadeFromTheTerms(t *testing.T) {
	var out strings.Builder
	out.WriteString("# Glossary\n\nThe words that reports use. A report links here, and `--verbose` prints the " +
		"definitions that it needs.\nThe tests write this page from `internal/results/report/terms.go` and the " +
		"table of metrics.\n\n## Experiments\n")
	anchors := map[string]bool{}
	for at, term := range allTerms() {
		if at == len(basicTerms) {
			out.WriteString("\n## Metrics\n\nA plan and the JSON report name a metric by its key. " +
				"[Metrics](metrics.md) has their units.\n")
		}
		Equal(t, "another term has the anchor of "+term.Name, anchors[term.Anchor()], false)
		anchors[term.Anchor()] = true
		fmt.Fprintf(&out, "\n### %s\n\n%s\n", term.Name, term.Meaning)
	}
	resultstest.MatchesGolden(t, "../../../../docs/glossary.md", out.String())
}
