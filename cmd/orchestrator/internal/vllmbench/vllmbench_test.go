package vllmbench

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plans"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// translated gives the notes and the plan of a command line, or its error. Nothing is run.
func translated(t *testing.T, line string) string {
	t.Helper()
	bench := starter.Bench{PromptTokens: 512, OutputTokens: 128, Warmup: 2}
	all := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	all.StringArrayVar(&bench.URLs, "url", nil, "")
	all.StringArrayVar(&bench.Models, "model", nil, "")
	all.StringVar(&bench.Endpoint, "endpoint", "", "")
	all.IntSliceVar(&bench.Concurrency, "concurrency", nil, "")
	all.StringVar(&bench.Dataset, "dataset", "", "")
	all.DurationVar(&bench.Duration, "duration", 0, "")
	all.String("label", "", "")
	flags := Add(all)
	Must(t, all.Parse(Respell(all, strings.Fields(line))))
	Equal(t, "words left over in "+line, all.NArg(), 0)
	notes, err := flags.Apply(&bench, Context{
		Given: all.Changed, HasKey: strings.Contains(line, "keyed"),
		Inspect: func(*pb.Workload) *plugins.Shape { return &plugins.Shape{Cases: 7} },
	})
	if err != nil {
		return "error: " + err.Error()
	}
	plan, err := bench.Plan()
	if err != nil {
		return "error: " + err.Error()
	}
	if bench.Dataset == "" {
		_, err = plans.Expand(&pb.Plan{Text: plan}, plans.Options{})
		Must(t, err)
	}
	return strings.Join(notes, "\n") + "\n" + string(plan)
}

func TestOnlyAFlagOfVLLMsSelectsItsDefaults(t *testing.T) {
	own := translated(t, "--url http://h --model m --endpoint /v1/chat/completions")
	Says(t, own, "prompt_tokens: 512", `endpoint: "chat"`, "warmup: 2")
	Omits(t, own, "seed", "requests", "request:", "base_path", "ignore_eos")

	theirs := translated(t, "--disable-tqdm")
	Says(t, theirs, "seed: 0", `url: "http://127.0.0.1:8000"`, "connections: reuse", `endpoint: "completions"`,
		"{ignore_eos: true, output_tokens: 128, prompt_tokens: 1024}", "concurrency: [1000]", "requests: 1000",
		"request: {cache_salt: null, repetition_penalty: 1}", "sent at once", "--disable-tqdm: no effect")
	Omits(t, theirs, "warmup", "api_key", "as_is")
}

func TestEachFlagReachesThePlan(t *testing.T) {
	const (
		sharegpt = "--dataset-name sharegpt --dataset-path s.json"
		custom   = "--dataset-name custom --dataset-path c.jsonl"
	)
	for _, c := range [][2]string{
		{"serve --host ::1 --port 9", `url: "http://[::1]:9"`},
		{"--num_prompts=5 --max-conc 8", "concurrency: [5] requests: 5"},
		{"--concurrency 1,8 --num-prompts 16", "concurrency: [1,8] requests: 16"},
		{"--max-concurrency 8 --duration 1m", "concurrency: [8] duration: 1m0s"},
		{"--request-rate inf --max-concurrency 8", "concurrency: [8]"},
		{"--request-rate 2.5 --max-concurrency 8", "rate: [2.5] exact_rate: true max_in_flight: 8"},
		{"--request-rate 2 --burstiness 0.5", "arrivals: gamma burstiness: 0.5"},
		{"--request-rate 2 --burstiness inf", "arrivals: constant"},
		{"--num-warmups 3", "warmup: 3"},
		{"--model hub/m --served-model-name m", `model: "m"`},
		{"--backend openai-chat", `endpoint: "chat"`},
		{"--backend vllm --endpoint-type openai-embeddings", `endpoint: "embeddings"`},
		{"--port 9 --endpoint /v3/chat/completions", `base_path: "/v3"`},
		{"--base-url http://h/v1 --endpoint /openai/completions", `base_path: "/v1/openai"`},
		{"--base-url http://h --endpoint /completions", `base_path: "/"`},
		{"--base-url http://keyed", `api_key: "${secret:OPENAI_API_KEY}"`},
		{"--base-url http://keyed --header authorization=x a=b=c", `headers: {"a":"b=c","authorization":"x"}`},
		{"--input-len 9 --output-len 7 --ignore-eos", "{ignore_eos: true, output_tokens: 7, prompt_tokens: 9}"},
		{"--random-input-len 10 --random-prefix-len 20", "prompt_tokens: 30, shared_prefix_tokens: 12"},
		{"--random-input-len 10 --random-range-ratio 0.25", `prompt_tokens: {"max":13,"min":7}`},
		{"--dataset-name prefix_repetition", "prefixes: 10, prompt_tokens: 512, shared_prefix_tokens: 248"},
		{sharegpt + " --sharegpt-output-len 9", `use: sharegpt, with: {ignore_eos: false, max_tokens: 9,`},
		{sharegpt + " --disable-shuffle", `max_tokens: 0, path: "s.json", sample: false`},
		{"--backend openai-chat --random-input-len 48", "prompt_tokens: 48, template_on_top: true"},
		{"--backend openai-embeddings --top-k 2", "request: {cache_salt: null, truncate_prompt_tokens: -1}"},
		{`--input-len 10 --output-len 10 --random-range-ratio {"input":0,"output":0.5}`,
			`output_tokens: {"max":15,"min":5}, prompt_tokens: 10`},
		{"--dataset-name prefix_repetition --num-prompts 128", "concurrency: [120] requests: 120"},
		{"--input-len 8", "cache: as_is"},
		{custom, "cache: as_is request: {max_tokens: 256, repetition_penalty: 1}"},
		{custom + " --num-warmups 1", "a nonce of 8 tokens leads each prompt"},
		{custom + " --concurrency 1,8", "requests: 1000 request: {cache_salt: null,"},
		{custom + " --custom-output-len 40", "request: {max_tokens: 40,"},
		{custom + " --output-len -1", `columns: {"max_tokens":"output_tokens"}, ignore_eos: false, max_tokens: 0`},
		{custom + " --custom-output-len -1", "request: {repetition_penalty: 1}"},
		{custom + " --num-prompts -1", "concurrency: [7] requests: 7"},
		{custom + " --no-oversample", "requests: 7"},
		{custom + " --no-oversample --num-prompts 5", "requests: 5"},
		{custom + " --chat-template-kwargs.a 1 --logprobs 2", `chat_template_kwargs: {"a":1}, logprobs: true,`},
		{`--chat-template-kwargs {}`, "--chat-template-kwargs: no effect"},
		{"--dataset c.jsonl --port 9", "request: {repetition_penalty: 1}"},
		{"--extra_body.a_b.c 1 --extra-body.a_b.d=x --extra-body.stop+ y,z",
			`a_b: {"c":1,"d":"x"}, cache_salt: null, repetition_penalty: 1, stop: ["y","z"]`},
		{sharegpt + " --random-input-len 9", "--random-input-len: no effect on the dataset sharegpt"},
		{custom + " --endpoint /v1/completions", `endpoint: "chat"`},
		{custom + " --skip-chat-template", `endpoint: "completions"`},
		{"--goodput ttft:200 e2el:1500.5 --seed 3", `slo: {"e2e":"1.5005s","ttft":"200ms"}`},
		{"--lora-modules a b", `models: ["a","b"]`},
		{"--top-k -1 --temperature 1 --logprobs 2", "logprobs: 2, repetition_penalty: 1, temperature: 1, top_k: -1"},
		{`--extra-body {"temperature":1,"stop":"${x}"}`, `stop: "$${x}", temperature: 1`},
		{"--metadata tp=2 --label plain", `metadata: {"tp":"2"}`},
	} {
		Says(t, translated(t, c[0]), c[1])
	}
}

func TestWhatCannotBeDoneIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"--profile --ramp-up-strategy linear":              "in a plan bench lacks vLLM's --profile",
		"--dataset-name hf":                                `lacks the dataset "hf"`,
		"--dataset-name sharegpt":                          "needs --dataset-path",
		"--dataset-path p.json":                            "needs --dataset-name",
		"--backend tgi":                                    `lacks the backend "tgi"`,
		"--port 9 --endpoint /generate":                    "lacks the endpoint /generate",
		"--url http://h --base-url http://i":               "--url or --base-url, not both",
		"--base-url=":                                      "--base-url is empty",
		"--url http://h --label plain":                     "NAME=VALUE",
		"--num-prompts -1":                                 "only with --dataset-name custom",
		"--output-len -1":                                  "cannot be -1",
		"--custom-output-len -2":                           "cannot be -2",
		"--dataset-name custom --num-prompts -1":           "needs --dataset-path",
		"--dataset-name prefix_repetition --num-prompts 9": "at least the 10",
		`--random-range-ratio {"input":0.5}`:               "or two as",
		"--random-range-ratio null":                        "or two as",
		"--no-reranker --bfcl-categories a":                "lacks vLLM's --bfcl-categories",
		"--num-prompts 0":                                  "at least 1",
		"--max-concurrency 0":                              "at least 1",
		"--request-rate nan":                               "above 0",
		"--random-output-len 0":                            "cannot be 0",
		"--random-range-ratio 1":                           "less than 1",
		"--temperature inf":                                "cannot be +Inf",
		"--goodput itl:5":                                  "not itl:5",
		"--extra-body [1]":                                 "not a JSON object",
		"--metric-percentiles 50,101":                      `not "101"`,
		"--percentile-metrics other":                       "lacks",
		"--seed 1 --duration 1m":                           "--duration needs",
	} {
		Says(t, translated(t, line), "error:", want)
	}
}

func TestPercentilesAreInterpolated(t *testing.T) {
	for percentile, want := range map[float64]float64{0: 1, 50: 3, 90: 8.2, 100: 10} {
		Near(t, "percentile", interpolated([]float64{1, 2, 4, 10}, percentile), want, 1e-9)
	}
	Equal(t, "known of no samples", interpolated(nil, 50).Known(), false)
}
