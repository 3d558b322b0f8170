package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"testing"

	"github.com/orchestrator/orchestrator/internal/analysis"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/resultstest"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func sample(t *testing.T, answer string) *bundle.Bundle {
	return resultstest.Experiment{
		Slowdowns: []float64{1, 2},
		Keys:      "blocks: 1",
		Change:    func(_ uint32, row *pb.Row) { row.Answer = []byte(answer) },
	}.Bundle(t)
}

func rowsOf(b *bundle.Bundle) iter.Seq2[Row, error] {
	return Rows(b.Snapshot, b.Snapshot.Attempts, b.Records)
}

func TestJSONLinesHoldEachRequest(t *testing.T) {
	b := sample(t, "a \"b\"\n\xff")
	var out bytes.Buffer
	Must(t, RowTable(inTable(b)).JSONLines(&out))
	lines := slices.Collect(bytes.Lines(out.Bytes()))
	Equal(t, "lines", len(lines), 4*7)
	at := slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte(`"arm":"B"`)) })
	var fields map[string]json.RawMessage
	Must(t, json.Unmarshal(lines[at], &fields))
	for name, want := range map[string]string{
		"arm_name": `"patched"`, "phase": `"warmup"`, "counted": "true", "ttft": "0.2", "tpot": "0.04", "e2e": "1",
		"chunks": "21", "cached_tokens": "null", "error": "null", "answer": `"a \"b\"\n` + "\uFFFD" + `"`,
		"user_tps": "21", "root_case_id": "null", "think_time": "0", "reusable_tokens": "null",
	} {
		Equal(t, name, string(fields[name]), want)
	}
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for answer, want := range map[string]string{
		"plain, \"quoted\"": "plain, \"quoted\"",
		"=1+1":              "'=1+1",
		" @SUM(A1)":         "' @SUM(A1)",
		"-2":                "'-2",
		"\x1b[31mred":       `\x1b[31mred`,
	} {
		b := sample(t, answer)
		var out bytes.Buffer
		Must(t, RowTable(inTable(b)).CSV(&out))
		table, err := csv.NewReader(&out).ReadAll()
		Must(t, err)
		Equal(t, answer, table[1][slices.Index(table[0], "answer")], want)
	}
}

func TestCurrentTakesEachBlocksLatestAttemptUntilTheEnd(t *testing.T) {
	attempt := func(block, number uint32, state pb.AttemptState) *pb.Attempt {
		return &pb.Attempt{Key: &pb.AttemptKey{Block: block, Attempt: number}, State: state}
	}
	snapshot := &pb.Snapshot{
		Schedule: &pb.Schedule{Blocks: []*pb.Block{{}, {}, {}}},
		Attempts: []*pb.Attempt{
			attempt(1, 1, experiment.AttemptCancelled), attempt(1, 2, experiment.AttemptComplete),
			attempt(2, 1, experiment.AttemptLost),
			attempt(3, 1, experiment.AttemptRunning),
		},
	}
	for state, want := range map[pb.ExperimentState]string{
		experiment.Running:  "1-2 3-1 ",
		experiment.Finished: "1-2 ",
	} {
		snapshot.Experiment = &pb.Experiment{State: state}
		got := ""
		for _, a := range Current(snapshot) {
			got += fmt.Sprintf("%d-%d ", a.Key.Block, a.Key.Attempt)
		}
		Equal(t, state.String(), got, want)
	}
}

func TestVLLMPoolsAnArmsMeasuredPhases(t *testing.T) {
	b := sample(t, "x")
	d, err := analysis.Analyze(b.Snapshot, b.Records)
	Must(t, err)
	results, err := VLLM(d, b.Snapshot.Schedule, rowsOf(b))
	Must(t, err)
	Equal(t, "results", len(results), 2)
	// Two launches of six requests, of one second each.
	slower := results[1]
	Equal(t, "completed", slower.Completed, 12)
	Near(t, "duration", slower.Duration, 12, 1e-9)
	Near(t, "input tokens", slower.TotalInputTokens, 12*resultstest.PromptTokens, 0)
	Near(t, "output throughput", slower.OutputThroughput, resultstest.OutputTokens, 1e-9)
	Near(t, "mean ttft", slower.MeanTTFT, 200, 1e-9)
	Near(t, "median tpot", slower.MedianTPOT, 40, 1e-9)
	encoded, err := json.Marshal(slower)
	Must(t, err)
	Says(t, string(encoded), `"request_rate":"inf"`, `"request_goodput":null`, `"model_id":"tiny"`)
}
