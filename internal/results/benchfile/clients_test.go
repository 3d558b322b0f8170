package benchfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/finding"
	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// recorded returns a file that a real client wrote, with each of some texts replaced by the next.
func recorded(t *testing.T, name string, pairs ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	Must(t, err)
	for i := 0; i < len(pairs); i += 2 {
		Says(t, string(content), pairs[i])
	}
	return strings.NewReplacer(pairs...).Replace(string(content))
}

// summary gives a line for each run, with its means in ms, and then the notes.
func summary(t *testing.T, content string) (lines string) {
	t.Helper()
	s, err := read(content)
	Must(t, err)
	for _, lane := range s.Lanes {
		launch := lane.Launches[0]
		lines += fmt.Sprintf("%s by %s: lost %d of %d", lane.Name, lane.PrimaryMetric, launch.Lost, launch.Requests)
		for _, m := range compare.Latencies {
			if value := launch.Figures[compare.MeanOf(m)]; value > 0 {
				lines += fmt.Sprintf(", %s %.1f", m.Name, 1000*value)
			}
		}
		lines += fmt.Sprintf(", %.1f+%.1f tokens at %.1f/s;\n", launch.Figures[compare.MeanOf(metric.PromptTokens)],
			launch.Figures[compare.MeanOf(metric.CompletionTokens)], launch.Figures[compare.MeanOf(metric.OutputTPS)])
	}
	return lines + fmt.Sprint(document.Lines(s.Findings))
}

func TestEachClientsFiguresGetOurNames(t *testing.T) {
	for file, want := range map[string][]string{
		"vllm.json": {"concurrency=4 by output_tps: lost 0 of 8, ttft 23.6, tpot 5.0, itl 5.0, e2e 58.7, " +
			"24.6+8.0 tokens at 495.9/s;"},
		"vllm-prefixes.json": {"lost 0 of 120,"},
		"sglang.jsonl": {
			"concurrency=1 by output_tps: lost 0 of 8, ttft 24.4, tpot 4.7, itl 4.7, e2e 57.3, " +
				"32.0+8.0 tokens at 136.7/s;",
			"concurrency=4 by output_tps: lost 0 of 8, ttft 51.2,",
		},
		"sglang-failures.jsonl": {"rate=20/concurrency=4 by ttft: lost 2 of 8, ttft 29.2,"},
		"sglang-native.jsonl":   {"rate=inf by output_tps: lost 0 of 4, ttft 1322.0, tpot 303.3, e2e 3445.0,"},
		// Its own count is of 31 tokens an answer, at 1199 a second.
		"aiperf.json": {
			"concurrency=4 by output_tps: lost 0 of 8, ttft 39.4, itl 5.1, e2e 74.9, 29.1+8.0 tokens at 305.8/s;",
			"tpot is left out",
		},
		"aiperf-failures.json": {"rate=2/concurrency=4 by ttft: lost 2 of 8, ttft 551.7, tpot 146.7, itl 146.7, " +
			"e2e 1578.6, 32.0+8.0 tokens at 12.9/s;"},
		"aiperf-duration.json": {"rate=1/burstiness=0.5 by e2e: lost 0 of 5, e2e 3565.9, 62.0+8.0 tokens at 6.3/s;"},
		"guidellm.json": {
			"concurrency=1 by output_tps: lost 0 of 8, ttft 24.8, tpot 4.9, e2e 59.4, 26.2+8.0 tokens at 125.9/s;",
			"concurrency=4 by output_tps: lost 0 of 8, ttft 26.6,",
		},
		"guidellm-failures.json": {"rate=20/concurrency=4 by ttft: lost 2 of 8, ttft 21.6,"},
		"guidellm-sweep.json": {
			"concurrency=1 by output_tps: lost 0 of 15,", "concurrency=8 by output_tps: lost 0 of 42,",
			"rate=41/burstiness=inf/concurrency=8 by ttft: lost 0 of 40,", "leave out 3 requests that had not ended",
		},
	} {
		Says(t, summary(t, recorded(t, file)), want...)
	}
}

func TestAFigureThatMeansSomethingElseIsLeftOut(t *testing.T) {
	for _, c := range []struct{ file, old, new, want string }{
		{"sglang.jsonl", `retokenized": 249`, `retokenized": 32`,
			"by request_rate: lost 0 of 8, ttft 24.4, itl 4.7, e2e 57.3, 32.0+4.0 tokens at NaN/s"},
		{"sglang.jsonl", `"accept_length": null`, `"accept_length": 2.5`, "tpot 4.7, e2e 57.3"},
		{"sglang.jsonl", `"mean_itl_ms": 4.699973035712901`, `"mean_itl_ms": 0`, "of 8, e2e 57.3"},
		{"aiperf-failures.json", `"streaming": true`, `"per_chunk_usage": true`, "ttft 551.7, itl 146.7"},
		{"guidellm.json", `"min": 8.0`, `"min": 7.0`, "ttft 24.8, e2e 59.4"},
		{"guidellm.json", `"stream": true`, `"stream": false`, "of 8, e2e 59.4"},
	} {
		Says(t, summary(t, recorded(t, c.file, c.old, c.new)), c.want)
	}
}

func TestAppendedRunsAreLaunchesOrLanes(t *testing.T) {
	first := recorded(t, "sglang-native.jsonl")
	again := recorded(t, "sglang-native.jsonl", `"duration": 3`, `"duration": 4`)
	Equal(t, "launches of one lane", strings.Count(summary(t, first+again), "rate=inf by"), 2)
	longer := strings.Replace(again, `"random_input_len": 32`, `"random_input_len": 64`, 1)
	Says(t, summary(t, first+longer), "rate=inf/random_input_len=32 by", "rate=inf/random_input_len=64 by")
	_, err := read(first + strings.Replace(again, `"tp_size": 1`, `"tp_size": 2`, 1))
	Says(t, fmt.Sprint(err), `differ in server.tp_size, "1" and "2"`)
}

func TestNoCredentialOrAddressIsKept(t *testing.T) {
	for file, pair := range map[string][]string{
		"sglang-native.jsonl": {`"api_key": null`, `"api_key": "hunter2"`},
		"aiperf.json":         {`"name": "main"`, `"path": "https://me:hunter2@host/file"`},
		"guidellm.json":       {`"extras": null`, `"extras": {"headers": {"a": "hunter2"}, "body": {"b": "hunter2"}}`},
	} {
		s, err := read(recorded(t, file, pair...))
		Must(t, err)
		Omits(t, fmt.Sprint(s), "hunter2", "127.0.0.1")
	}
}

func TestAFileThatCannotBeComparedSaysWhy(t *testing.T) {
	for _, c := range [][]string{
		{"give each run's profile_export_aiperf.json", "aiperf-aggregate.json"},
		{"single requests; give profile_export_aiperf.json", "aiperf-requests.jsonl"},
		{"--multi-turn", "vllm-rust.json", `"num_prompts"`, `"conversations_completed"`},
		{"was cancelled", "aiperf.json", `"was_cancelled": false`, `"was_cancelled": true`},
		{"is incomplete", "aiperf.json", `"is_complete": true`, `"is_complete": false`},
		{"of schema 1", "aiperf.json", `"1.4"`, `"2.0"`},
		{`its request_latency.unit is "us"`, "aiperf.json", `"unit": "ms"`, `"unit": "us"`},
		{"pools 2 measured phases", "aiperf.json", `"phases": [`, `"phases": [{},`},
		{"not the report of version 2", "guidellm.json", `"version": 2`, `"version": 1`},
		{"benchmarks[0].metrics.request_totals.successful is 0", "guidellm.json", `"successful": 8`, `"successful": 0`},
		{"no benchmarks[0].config.strategy.type_", "guidellm.json", `"strategy"`, `"other"`},
		{"result 1: its completed is 0", "sglang.jsonl", `"completed": 8`, `"completed": 0`},
	} {
		_, err := read(recorded(t, c[1], c[2:]...))
		Says(t, fmt.Sprint(err), c[0])
	}
	for file, line := range map[string]int{"sglang.jsonl": 2, "aiperf.json": 1, "guidellm.json": 1} {
		content := recorded(t, file)
		_, err := read(content[:len(content)-100])
		Says(t, fmt.Sprint(err), fmt.Sprint("cut short, at line ", line))
	}
}

func compared(t *testing.T, baseline, candidate string) (*document.Comparison, error) {
	t.Helper()
	a, err := Read("a", "", strings.NewReader(baseline))
	Must(t, err)
	b, err := Read("b", "", strings.NewReader(candidate))
	Must(t, err)
	return compare.Compare([]compare.Source{a}, []compare.Source{b}, compare.Options{Lanes: []string{"concurrency=4"}})
}

func TestFilesOfDifferentClientsSaySo(t *testing.T) {
	const firstKey = `"date": "20270102-19`
	theirs := recorded(t, "vllm.json")
	for client, other := range map[string]string{
		"orchestrator": recorded(t, "vllm.json", firstKey, own+`"date": "20270102-20`, "HuggingFaceTB/", ""),
		"an older vllm bench serve": recorded(t, "vllm.json", firstKey, `"date": "20270102-20`,
			`"failed"`, `"a"`, `"latencies"`, `"b"`),
		"vllm bench serve in Rust": recorded(t, "vllm-rust.json"),
		"AIPerf":                   recorded(t, "aiperf.json"),
		"GuideLLM":                 recorded(t, "guidellm.json"),
	} {
		d, err := compared(t, theirs, other)
		Must(t, err)
		Equal(t, "the first finding", d.Findings[0].Code, finding.DifferentClients)
		Says(t, d.Findings[0].Message, "a is from vllm bench serve, b is from "+client)
		Equal(t, "it withholds a change", d.Findings[0].WithholdsChange(), true)
		Equal(t, "tokenizers", fmt.Sprint(d.Candidate.Setup["tokenizer"]), fmt.Sprint(d.Baseline.Setup["tokenizer"]))
	}
	_, err := compared(t, theirs, recorded(t, "sglang.jsonl"))
	Says(t, fmt.Sprint(err), "25 prompt_tokens in a and 32 in b; and the clients differ")
}

func TestAnExportMeetsAnotherClientAtItsLoad(t *testing.T) {
	export := func(lane, hour string) string {
		return recorded(t, "vllm.json", `"date": "20270102-19`, own+`"lane": "`+lane+`", "date": "20270102-`+hour)
	}
	d, err := compared(t, recorded(t, "vllm.json"), export("chat", "20"))
	Must(t, err)
	Equal(t, "the first finding", d.Findings[0].Code, finding.DifferentClients)
	_, err = compared(t, recorded(t, "vllm.json"), export("chat", "20")+export("code", "21"))
	Says(t, fmt.Sprint(err), "for lane, b has chat and b has code")
	_, err = compared(t, export("chat", "20"), export("chat", "21"))
	Says(t, fmt.Sprint(err), `no lane is named "concurrency=4"`)
}

func TestADateInAnotherLayoutStaysAsWritten(t *testing.T) {
	s, err := read(edited("20260301-120000", "01/03/2026"))
	Must(t, err)
	Equal(t, "date", s.Setup[compare.Date][0], "01/03/2026")
}

func TestOneClientsFilesMustBeOfOneJob(t *testing.T) {
	for _, c := range [][]string{
		{"for dataset_name, a has random-ids", "sglang.jsonl",
			`"duration": 0.`, `"duration": 1.`, "random-ids", "custom"},
		{"a has nothing and b has 9", "aiperf.json", "2027-", "2028-", `"entries"`, `"prefix_length": 9, "entries"`},
		{"for length, a has 8 requests and b has an end by max_errors", "guidellm.json",
			`"id_": "`, `"id_": "x`, `{"max_requests": {"request_q`, `{"max_errors": {"request_q`},
	} {
		_, err := compared(t, recorded(t, c[1]), recorded(t, c[1], c[2:]...))
		Says(t, fmt.Sprint(err), c[0])
	}
	fewer := recorded(t, "sglang.jsonl", `"duration": 0.`, `"duration": 1.`, `"completed": 8`, `"completed": 7`)
	d, err := compared(t, recorded(t, "sglang.jsonl"), fewer)
	Must(t, err)
	Says(t, document.Lines(d.Findings), "b, run 2 has 7 requests and a, run 2 has 8", "either fewer were sent")
}
