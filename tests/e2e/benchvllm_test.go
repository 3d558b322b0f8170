package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

func (r *rig) resultLines(name string) (results []jsonobject.Object) {
	for line := range strings.Lines(r.read(name)) {
		result, err := jsonobject.Parse(line)
		Must(r, err)
		results = append(results, result)
	}
	return results
}

func (r *rig) numberIn(result jsonobject.Object, key string) (number float64) {
	Must(r, json.Unmarshal(result[key], &number))
	return number
}

func TestAPastedVLLMCommandRunsAndSavesItsResult(t *testing.T) {
	r := newRig(t)
	command := append([]string{"bench", "serve", "--base-url", r.simulator()}, strings.Fields(`
		--num-prompts 6 --random-input-len 40 --random-output-len 3 --ignore-eos --goodput ttft:60000 e2el:60000
		--metric-percentiles 25,99.9 --metadata tp=2 completed=0 --label night --label rev=1 --result-dir out`)...)
	Says(t, r.ok(append(command, "--request-rate", "200", "--save-result", "--save-detailed")...), "p99.9_ttft_ms")
	saved, err := filepath.Glob(r.path("out/night-200.0qps-*.json"))
	Must(t, err)
	Equal(t, "files", len(saved), 1)
	result := r.resultLines("out/" + filepath.Base(saved[0]))[0]
	for key, want := range map[string]string{
		"completed": "6", "total_input_tokens": "240", "output_lens": "[3,3,3,3,3,3]", "tp": `"2"`, "label": `"night"`,
		"request_goodput": string(result["request_throughput"]),
	} {
		Equal(t, key, string(result[key]), want)
	}
	AtMost(t, "p25_ttft_ms", r.numberIn(result, "p25_ttft_ms"), r.numberIn(result, "median_ttft_ms"))
	Says(t, r.ok("report", "--format", "junit"), `<testsuites tests="1" failures="0" errors="0"`)

	r.write("out/all.json", `{"earlier": 1}`)
	d := r.document(0, append(command,
		"--request-rate", "10000", "--max-concurrency", "1", "--append-result", "--result-filename", "all.json")...)
	lines := r.resultLines("out/all.json")
	Equal(t, "lines", len(lines), 2)
	queue := r.numberIn(lines[1], "mean_client_queue_time_ms")
	AtLeast(t, "the wait for the cap", queue, 1)
	Near(t, "the report's ttft, which includes it", 1000*d.Lanes["bench"].Arms["A"].Metrics["ttft"].Mean,
		r.numberIn(lines[1], "mean_ttft_ms")+queue, 1e-6)
}
