package vllmbench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results"
	"github.com/orchestrator/orchestrator/internal/results/bundle"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/results/export"
	"github.com/orchestrator/orchestrator/internal/results/page"
	"github.com/orchestrator/orchestrator/internal/results/render"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

func (t *translation) results() (err error) {
	for _, name := range t.latencies {
		if !slices.Contains(latencyNames, strings.TrimSpace(name)) {
			return fmt.Errorf("bench lacks %q of --percentile-metrics; it has %s",
				name, strings.Join(latencyNames, ", "))
		}
	}
	if !t.saves() {
		t.noteUnused("without --save-result", "result-dir", "result-filename", "save-detailed")
	} else if t.details {
		t.note("--save-detailed leaves out generated_texts, since only the start of an answer is kept")
	}
	t.bench.Metadata, err = pairs("--metadata", t.metadata, "=")
	_, badPercentile := parsePercentiles(t.percentile)
	return errors.Join(err, badPercentile)
}

func (f *Flags) saves() bool { return f.save || f.appendResult }

func (f *Flags) pathOf(name string) string { return workdir.Resolve(f.resultDir, name) }

// PrepareResult finds a wrong place for the result file before the experiment, not after it.
func (f *Flags) PrepareResult() error {
	if !f.saves() {
		return nil
	}
	file := f.pathOf(cmp.Or(f.resultFile, "result.json"))
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return fmt.Errorf("--result-filename names the folder %s", file)
	}
	return os.MkdirAll(filepath.Dir(file), 0o755)
}

// Results holds an experiment's figures under vLLM's names.
type Results struct {
	flags       *Flags
	percentiles []float64
	runs        []*run
}

// Results works out the figures of an experiment.
func (f *Flags) Results(d *document.Document, b *bundle.Bundle) (*Results, error) {
	rows := export.Rows(b.Snapshot, experiment.Counted(b.Snapshot), b.Records)
	pooled, err := export.VLLM(d, b.Snapshot.Schedule, allWithoutQueue(rows))
	if err != nil {
		return nil, err
	}
	runs, err := withRows(pooled, rows)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if !f.hasLimit {
			run.MaxConcurrency = nil
		} else if f.maxConcurrency > 0 {
			// The lane has no more streams than requests.
			run.MaxConcurrency = new(uint32(f.maxConcurrency))
		}
		run.metrics = d.Lanes[run.Lane].Arms[run.Arm].Metrics
		run.ModelID = cmp.Or(f.hubModel, run.ModelID)
		run.TokenizerID = cmp.Or(f.tokenizer, run.ModelID)
	}
	percentiles, err := parsePercentiles(f.percentile)
	return &Results{flags: f, percentiles: percentiles, runs: runs}, err
}

// Print shows what vLLM's client would.
func (r *Results) Print(to io.Writer) error {
	if _, err := fmt.Fprintln(to); err != nil || len(r.runs) == 0 {
		return err
	}
	terminal := render.NewTerminal(to)
	for _, run := range r.runs {
		terminal.Table(r.table(run))
	}
	return terminal.Flush()
}

func (r *Results) table(run *run) *page.Table {
	t := page.NewTable(fmt.Sprintf("By the names of vllm bench serve: %s in %s", run.ArmName, run.Lane),
		page.Text("figure"), page.Figures("value"))
	add := func(name string, value document.Number, decimals int) {
		if value.Known() {
			t.Add(name, strconv.FormatFloat(float64(value), 'f', decimals, 64))
		}
	}
	add("completed", document.Number(run.Completed), 0)
	add("failed", document.Number(run.Failed), 0)
	add("duration", run.Duration, 2)
	add("total_input_tokens", run.TotalInputTokens, 0)
	add("total_output_tokens", run.TotalOutputTokens, 0)
	add("request_throughput", run.RequestThroughput, 2)
	add("request_goodput", run.RequestGoodput, 2)
	add("output_throughput", run.OutputThroughput, 2)
	add("total_token_throughput", run.TotalTokenThroughput, 2)
	further := run.further()
	for _, key := range slices.Sorted(maps.Keys(further)) {
		add(key, further[key], 2)
	}
	for _, latency := range latencyNames {
		if !r.prints(latency, run) {
			continue
		}
		for _, f := range run.figures(latency, r.percentiles) {
			add(f.key, f.milliseconds, 2)
		}
	}
	return t
}

// prints always shows the queue under a rate, which explains why the report's latencies are longer.
func (r *Results) prints(latency string, run *run) bool {
	switch asked := r.flags.latencies; {
	case latency == clientQueue && run.RequestRate > 0:
		return true
	case len(asked) == 0:
		return latency != clientQueue && latency != withClientQueue
	default:
		return slices.ContainsFunc(asked, func(name string) bool { return strings.TrimSpace(name) == latency })
	}
}

// Save writes a line for each lane and arm, if the flags ask for that, and returns what to tell of it.
func (r *Results) Save(now time.Time) (note string, err error) {
	f := r.flags
	if !f.saves() {
		return "", nil
	}
	if len(r.runs) == 0 {
		return "no result file was written, since nothing was measured", nil
	}
	lines, err := r.lines()
	if err != nil {
		return "", err
	}
	file := f.pathOf(cmp.Or(f.resultFile, r.fileName(now)))
	if f.appendResult {
		err = appendLines(file, lines)
	} else {
		err = results.WriteFile(file, results.Public, func(to io.Writer) error {
			_, err := to.Write(lines)
			return err
		})
	}
	if err != nil {
		return "", err
	}
	return "saved " + file, nil
}

func (r *Results) lines() ([]byte, error) {
	metadata, err := pairs("--metadata", r.flags.metadata, "=")
	if err != nil {
		return nil, err
	}
	var lines []byte
	for _, run := range r.runs {
		run.Label = cmp.Or(r.flags.label, run.Label)
		fields, err := run.fields(r.percentiles)
		if err != nil {
			return nil, err
		}
		if r.flags.details {
			maps.Copy(fields, run.details())
		}
		for key, value := range metadata {
			if _, taken := fields[key]; !taken {
				fields[key] = jsonobject.Encode(value)
			}
		}
		lines = append(append(lines, jsonobject.Encode(fields)...), '\n')
	}
	return lines, nil
}

// fileName is the one that vLLM's client would choose, so that scripts find it.
func (r *Results) fileName(now time.Time) string {
	f := r.flags
	first := r.runs[0]
	rate := "inf"
	if first.RequestRate > 0 {
		rate = strconv.FormatFloat(float64(first.RequestRate), 'f', -1, 64)
		if !strings.Contains(rate, ".") {
			rate += ".0"
		}
	}
	parts := []string{cmp.Or(f.label, f.endpointType, f.backend), rate + "qps"}
	if f.maxConcurrency > 0 {
		parts = append(parts, fmt.Sprint("concurrency", f.maxConcurrency))
	}
	parts = append(parts, path.Base(first.ModelID), now.Format("20060102-150405"))
	return strings.ReplaceAll(strings.Join(parts, "-"), "/", "_") + ".json"
}

// appendLines starts a new line, which vLLM's client leaves to the next writer.
func appendLines(name string, lines []byte) error {
	earlier, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if len(earlier) > 0 && !bytes.HasSuffix(earlier, []byte("\n")) {
		lines = append([]byte("\n"), lines...)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, results.Public)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
