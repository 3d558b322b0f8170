package benchfile

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/study/compare"
	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const sample = `{"date": "20260301-120000", "endpoint_type": "openai", "label": null, "model_id": "m",
"num_prompts": 10, "tp": "2", "request_rate": "inf", "burstiness": 1.0, "max_concurrency": 4, "duration": 2.0,
"completed": 8, "total_input_tokens": 800, "total_output_tokens": 160, "request_throughput": 4.0,
"request_goodput": null, "output_throughput": 80.0, "mean_ttft_ms": 30.0, "p99_ttft_ms": 50.0, "mean_tpot_ms": 0.0,
"median_e2el_ms": 250.0}`

// own are the keys by which our files are known.
const own = `"arm": "A", "arm_name": "main", `

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }

func read(content string) (compare.Source, error) { return Read("f", "", strings.NewReader(content)) }

func TestAResultIsOneLaunch(t *testing.T) {
	for _, content := range []string{sample, "\ufeff\n" + strings.ReplaceAll(sample, "\n", " \r\n") + "\n\n"} {
		s, err := read(content)
		Must(t, err)
		launch := s.Lanes[0].Launches[0]
		Equal(t, "lost", launch.Lost, 2)
		for figure, want := range map[compare.Figure]float64{
			compare.MeanOf(metric.TTFT): 0.03, {Metric: "ttft", Stat: "p99"}: 0.05,
			{Metric: "e2e", Stat: "median"}:  0.25,
			compare.MeanOf(metric.OutputTPS): 80, compare.MeanOf(requestRate): 4,
			compare.MeanOf(metric.PromptTokens): 100, compare.MeanOf(metric.CompletionTokens): 20,
		} {
			Near(t, fmt.Sprint(figure), launch.Figures[figure], want, 1e-12)
		}
		Equal(t, "a tpot of zero is none", math.IsNaN(launch.Figures[compare.MeanOf(metric.TPOT)]), true)
		Equal(t, "setup", fmt.Sprint(s.Setup),
			"map[backend:[openai] client:[an older vllm bench serve] date:[2026-03-01] metadata.tp:[2] model:[m]]")
	}
}

func TestEachLoadIsALane(t *testing.T) {
	const ramp = `"ramp_up_strategy": "linear", "ramp_up_start_rps": 1, "ramp_up_end_rps": 9, "tp"`
	for content, want := range map[string]string{
		sample:                                                "concurrency=4 output_tps;",
		edited(`"inf"`, "Infinity"):                           "concurrency=4 output_tps;",
		edited(": 4,", ": null,", "1.0", "0.5"):               "rate=inf output_tps;",
		edited(`"inf"`, "2.5", "1.0", "Infinity"):             "rate=2.5/burstiness=inf/concurrency=4 ttft;",
		edited(`"tp"`, ramp):                                  "linear=1..9/concurrency=4 ttft;",
		edited("80.0", "NaN"):                                 "concurrency=4 request_rate;",
		edited(`"tp"`, own+`"lane"`):                          "2 output_tps;",
		sample + "\n" + edited(": 4,", ": 16,", "2.0", "1.5"): "concurrency=4 output_tps;concurrency=16 output_tps;",
	} {
		s, err := read(content)
		Must(t, err)
		got := ""
		for _, lane := range s.Lanes {
			got += lane.Name + " " + lane.PrimaryMetric + ";"
		}
		Equal(t, "lanes", got, want)
	}
}

func TestAWrongFileNamesItsCause(t *testing.T) {
	for content, says := range map[string]string{
		" \n":                  "it is empty",
		"[" + sample + "]":     "a JSON array",
		"null":                 "neither a bundle nor a result",
		sample[:100]:           "cut short",
		edited("2.0,", "2,0,"): "line 2",
		sample + "{}":          "result 2: it is neither",
		`{"num_prompts": 1}`:   "it has no completed",
		sample + edited("2.0", "3.0", `"2"`, `"4"`):            `differ in metadata.tp, "2" and "4"`,
		sample + edited("2.0", "3.0", `l": null`, `l": "new"`): "name one, as in f:new",
		`{"schema": "other"}`:                                  "nor a result of vllm bench serve",
		edited("30.0", `"30.0"`):                               `its mean_ttft_ms is "30.0"`,
		edited("30.0", "-30.0"):                                "zero or more",
		edited("30.0", "1e400"):                                "from 1e-09 to 1e+15",
		edited(": 8,", ": 0,"):                                 "its completed is 0",
		edited(": 8,", ": 11,"):                                "at most the 10 that were sent",
		edited(": 10,", ": 1e9,"):                              "at most 10000000",
		sample + sample:                                        "its run 2 is a copy",
		strings.Repeat(sample, 257):                            "limit of 256",
	} {
		_, err := read(content)
		Says(t, fmt.Sprint(err), says)
	}
}

func TestOnlyRequestsThatWereSentCanBeLost(t *testing.T) {
	for keys, want := range map[string]string{
		`"num_prompts": 10,`:                                   "lost 2 of 10",
		`"num_prompts": 10, "failed": 0,`:                      "lost 0 of 8",
		`"num_prompts": 10, "failed": 1,`:                      "lost 1 of 9",
		`"num_prompts": -1, "failed": 3,`:                      "lost 3 of 11",
		`"num_prompts": -1,`:                                   "lost 0 of 8",
		`"num_prompts": 80, "latencies": [1,1,1,1,1,1,1,1,0],`: "lost 1 of 9",
		own + `"num_prompts": 10, "failed": 0,`:                "lost 2 of 10",
	} {
		s, err := read(edited(`"num_prompts": 10,`, keys))
		Must(t, err)
		launch := s.Lanes[0].Launches[0]
		Equal(t, keys, fmt.Sprintf("lost %d of %d", launch.Lost, launch.Requests), want)
	}
}

func TestALabelPicksRuns(t *testing.T) {
	content := sample + edited("2.0", "3.0", `l": null`, `l": "new"`) + edited("2.0", "4.0", `l": null`, `l": "new"`)
	s, err := Read("f", "new", strings.NewReader(content))
	Must(t, err)
	Equal(t, "launches", s.Lanes[0].Launches[0].Name+"; "+s.Lanes[1].Launches[0].Name, "f:new, run 1; f:new, run 2")
	_, err = Read("f", "nev", strings.NewReader(content))
	Says(t, fmt.Sprint(err), `no run in it has the label "nev"`, "new")
}
