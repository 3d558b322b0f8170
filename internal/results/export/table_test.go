package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func inTable(b *bundle.Bundle) Experiment {
	analyze := func() (*document.Document, error) { return analysis.Analyze(b.Snapshot, b.Records) }
	return Experiment{Snapshot: b.Snapshot, Rows: rowsOf(b), Analysis: analyze}
}

// twoNights differ in their labels and variables. Each has 56 rows, and only the second's have scores.
func twoNights(t *testing.T) []Experiment {
	const keys = "blocks: 2\nvars: {model: small, batch: 1}"
	first := resultstest.Experiment{Slowdowns: []float64{1, 2}, Keys: keys}.Bundle(t)
	first.Snapshot.Experiment.Labels = map[string]string{"ci.example/branch": "main"}
	first.Snapshot.Plan.Set = map[string]string{"model": "large"}
	first.Snapshot.Schedule.Arms[1].Vars = map[string]string{"batch": "8"}
	score := func(_ uint32, row *pb.Row) { row.Scores = map[string]float64{"style": 0.5, "facts": 1} }
	second := resultstest.Experiment{Slowdowns: []float64{1, 3}, Keys: "blocks: 2", Change: score}.Bundle(t)
	second.Snapshot.Experiment.Id = "second"
	second.Snapshot.Experiment.Labels = map[string]string{"commit": "1a2b"}
	return []Experiment{inTable(first), inTable(second)}
}

// firstWith checks some fields of the first line that holds all the phrases.
func firstWith(t *testing.T, table Table, phrases []string, want map[string]string) {
	t.Helper()
	var out bytes.Buffer
	Must(t, table.JSONLines(&out))
	for line := range strings.Lines(out.String()) {
		if slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) }) {
			continue
		}
		var fields map[string]json.RawMessage
		Must(t, json.Unmarshal([]byte(line), &fields))
		for name, value := range want {
			Equal(t, name, string(fields[name]), value)
		}
		return
	}
	t.Fatalf("no line holds %q", phrases)
}

func TestRowsSayWhereTheyAreFrom(t *testing.T) {
	table := RowTable(twoNights(t)...)
	firstWith(t, table, []string{`"arm":"A"`}, map[string]string{
		"experiment": `"0123456789ab"`, "experiment_name": `"sample"`, "state": `"finished"`, "measured": "false",
		"submitted": `"2027-01-15T08:00:00.000000Z"`, "launched": `"2027-01-15T08:00:01.000000Z"`,
		"label_ci.example/branch": `"main"`, "label_commit": "null", "var_model": `"large"`, "var_batch": `"1"`,
	})
	firstWith(t, table, []string{`"arm":"B"`}, map[string]string{"var_model": `"large"`, "var_batch": `"8"`})
	firstWith(t, table, []string{`"second"`, `"measured":true`}, map[string]string{
		"label_ci.example/branch": "null", "label_commit": `"1a2b"`, "var_model": "null", "phase": `"measured"`,
	})
}

func TestEffectsAreThoseOfTheAnalysis(t *testing.T) {
	table := EffectTable(twoNights(t)...)
	firstWith(t, table, []string{`"metric":"e2e"`}, map[string]string{
		"lane": `"chat"`, "baseline_name": `"main"`, "candidate_name": `"patched"`, "pairs": "4", "percent": "100",
		"baseline_value": "0.5", "candidate_value": "1", "value_unit": `"s"`, "unit": `"percent"`, "var_batch": `"8"`,
	})
	firstWith(t, table, []string{`"metric":"e2e"`, `"second"`}, map[string]string{"candidate_value": "1.5"})
}

func TestParquetKeepsTypesAndNulls(t *testing.T) {
	var out bytes.Buffer
	Must(t, RowTable(twoNights(t)...).Parquet(&out))
	type row struct {
		Experiment string             `parquet:"experiment,optional"`
		Commit     *string            `parquet:"label_commit"`
		TTFT       *float64           `parquet:"ttft"`
		Prompt     *int64             `parquet:"prompt_tokens"`
		Cached     *int64             `parquet:"cached_tokens"`
		Passed     *bool              `parquet:"passed"`
		ITL        []float64          `parquet:"itl,optional,list"`
		Scores     map[string]float64 `parquet:"scores,optional"`
	}
	rows, err := parquet.Read[row](bytes.NewReader(out.Bytes()), int64(out.Len()))
	Must(t, err)
	Equal(t, "rows", len(rows), 2*56)
	first, last := rows[0], rows[len(rows)-1]
	Near(t, "ttft of arm B, which runs first", *first.TTFT, 0.2, 0)
	Equal(t, "prompt tokens", *first.Prompt, resultstest.PromptTokens)
	Equal(t, "nulls", first.Commit == nil && first.Cached == nil && first.Passed == nil && len(first.Scores) == 0, true)
	Equal(t, "gaps", slices.Equal(first.ITL, slices.Repeat([]float64{0.04}, resultstest.OutputTokens-1)), true)
	Equal(t, "the last row's origin", last.Experiment+" "+*last.Commit, "second 1a2b")
	Near(t, "a score", last.Scores["style"], 0.5, 0)

	file, err := parquet.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	Must(t, err)
	Equal(t, "the first column", file.Schema().Fields()[0].Name(), "lane")
	Says(t, file.Schema().String(), "int64 submitted (TIMESTAMP(isAdjustedToUTC=true,unit=MICROS))",
		"int64 completion_tokens", "double tpot", "boolean ok", "binary label_ci.example/branch (STRING)")
}

func TestAnExperimentThatCannotBeReadFailsTheTable(t *testing.T) {
	broken := errors.New("broken")
	experiments := twoNights(t)
	experiments[1].Rows = func(yield func(Row, error) bool) { yield(Row{}, broken) }
	experiments[1].Analysis = func() (*document.Document, error) { return nil, broken }
	for _, format := range Formats {
		for _, table := range []Table{RowTable(experiments...), EffectTable(experiments...)} {
			Equal(t, format.Name+" passes the error on", errors.Is(format.Write(table, io.Discard), broken), true)
		}
	}
}
