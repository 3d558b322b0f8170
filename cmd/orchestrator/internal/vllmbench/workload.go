package vllmbench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// fromRecords is the output length that leaves it to each record of a custom file.
const fromRecords = -1

func (t *translation) workload() error {
	dataset := t.dataset
	if t.Given("dataset") && !t.Given("dataset-name") {
		dataset = "custom"
	}
	if err := t.checkLengths(dataset); err != nil {
		return err
	}
	b := t.bench
	b.Dataset = cmp.Or(b.Dataset, t.datasetPath)
	b.Settings = jsonobject.Object{"ignore_eos": jsonobject.Encode(t.ignoreEOS || dataset == "random")}
	t.noteOtherDatasets(dataset)
	switch dataset {
	case "random":
		return errors.Join(t.synthetic(), t.random())
	case "prefix_repetition":
		return errors.Join(t.synthetic(), t.repeatedPrefixes())
	case "sharegpt":
		return cmp.Or(t.fromFile(), t.shareGPT())
	case "custom":
		t.custom()
		return cmp.Or(t.fromFile(), t.countRecords())
	}
	return fmt.Errorf("bench lacks the dataset %q; it has random, prefix_repetition, sharegpt and custom. "+
		"--dataset reads most files of prompts, and a plan's trace workload replays traces", dataset)
}

func (t *translation) checkLengths(dataset string) error {
	for _, name := range slices.Sorted(maps.Keys(t.lengths)) {
		switch length := *t.lengths[name]; {
		case !t.Given(name), length > 0:
		case length == 0 && (name == "random-prefix-len" || name == "prefix-repetition-prefix-len"):
		case length == fromRecords && (name == "custom-output-len" || name == "output-len" && dataset == "custom"):
		default:
			return fmt.Errorf("--%s cannot be %d", name, length)
		}
	}
	return nil
}

func (t *translation) noteOtherDatasets(dataset string) {
	own := strings.ReplaceAll(dataset, "_", "-")
	names := append(slices.Sorted(maps.Keys(t.lengths)), "random-range-ratio")
	t.noteUnused("on the dataset "+dataset, slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(name, own) || name == "output-len" || name == "input-len" && dataset == "random"
	})...)
}

func (t *translation) outputTokens(datasetsFlag string) int {
	if t.Given("output-tokens") {
		return t.bench.OutputTokens
	}
	return cmp.Or(*t.lengths["output-len"], *t.lengths[datasetsFlag])
}

func (t *translation) synthetic() error {
	b := t.bench
	if b.Dataset != "" {
		return errors.New("a file of prompts needs --dataset-name sharegpt or custom")
	}
	if len(t.loraModules) > 0 {
		b.Settings["models"] = jsonobject.Encode(t.loraModules)
	}
	// bench's own --prompt-tokens is the whole prompt.
	hasTemplate := slices.Contains([]string{"chat", "messages", "responses"}, b.EndpointKind())
	if hasTemplate && !t.Given("prompt-tokens") {
		b.Settings["template_on_top"] = jsonobject.Encode(true)
	}
	return nil
}

func (t *translation) random() error {
	input, output, err := parseRangeRatios(t.rangeRatio)
	if err != nil {
		return err
	}
	b := t.bench
	if !t.Given("prompt-tokens") {
		b.PromptTokens = cmp.Or(*t.lengths["input-len"], *t.lengths["random-input-len"])
	}
	// vLLM's prefix comes on top of its input length.
	prefix := *t.lengths["random-prefix-len"]
	b.Settings["prompt_tokens"] = spread(prefix, b.PromptTokens, input)
	b.Settings["output_tokens"] = spread(0, t.outputTokens("random-output-len"), output)
	if prefix > 0 {
		b.Settings["shared_prefix_tokens"] = jsonobject.Encode(prefix)
	}
	t.prefix = prefix
	t.shortest = lowest(b.PromptTokens, input)
	return nil
}

// parseRangeRatios takes one number for both, or {"input": 0.3, "output": 0.5}.
func parseRangeRatios(written string) (input, output float64, err error) {
	both, err := strconv.ParseFloat(strings.TrimSpace(written), 64)
	ratios := map[string]float64{"input": both, "output": both}
	if err != nil {
		ratios = map[string]float64{"input": math.NaN(), "output": math.NaN()}
		err = json.Unmarshal([]byte(written), &ratios)
	}
	input, output = ratios["input"], ratios["output"]
	if err != nil || len(ratios) != 2 || !(min(input, output) >= 0 && max(input, output) < 1) {
		return 0, 0, errors.New(`--random-range-ratio takes a number from 0 to less than 1, ` +
			`or two as {"input": 0.3, "output": 0.5}`)
	}
	return input, output, nil
}

func lowest(middle int, ratio float64) int { return max(1, int(float64(middle)*(1-ratio))) }

// spread is the length fixed + [⌊middle × (1 − ratio)⌋, ⌈middle × (1 + ratio)⌉].
func spread(fixed, middle int, ratio float64) json.RawMessage {
	if ratio == 0 {
		return jsonobject.Encode(fixed + middle)
	}
	return jsonobject.Encode(map[string]int{
		"min": fixed + lowest(middle, ratio),
		"max": fixed + int(math.Ceil(float64(middle)*(1+ratio))),
	})
}

// repeatedPrefixes sends each prefix equally often, so 128 prompts over 10 prefixes are 120.
func (t *translation) repeatedPrefixes() error {
	b := t.bench
	prefix := *t.lengths["prefix-repetition-prefix-len"]
	prefixes := *t.lengths["prefix-repetition-num-prefixes"]
	if !t.Given("prompt-tokens") {
		b.PromptTokens = prefix + *t.lengths["prefix-repetition-suffix-len"]
	}
	b.OutputTokens = t.outputTokens("prefix-repetition-output-len")
	b.Settings["shared_prefix_tokens"] = jsonobject.Encode(prefix)
	b.Settings["prefixes"] = jsonobject.Encode(prefixes)
	t.prefix = prefix
	t.shortest = b.PromptTokens - prefix
	switch {
	case t.inOrder:
		return errors.New("bench lacks --disable-shuffle for prefix_repetition, whose prefixes it always mixes")
	case b.Requests > 0 || b.Duration > 0 || t.prompts < 1:
	case t.prompts < prefixes:
		return fmt.Errorf("--num-prompts must be at least the %d of --prefix-repetition-num-prefixes", prefixes)
	default:
		t.prompts -= t.prompts % prefixes
	}
	return nil
}

func (t *translation) fromFile() error {
	if t.bench.Dataset == "" {
		return fmt.Errorf("--dataset-name %s needs --dataset-path", t.dataset)
	}
	if len(t.loraModules) > 0 {
		return errors.New("bench lacks --lora-modules for a file of prompts; " +
			"give each record a model, and the file as --dataset")
	}
	if t.inOrder {
		t.bench.Settings["sample"] = jsonobject.Encode(false)
	}
	return nil
}

func (t *translation) shareGPT() error {
	t.bench.Use = "sharegpt"
	t.bench.OutputTokens = t.outputTokens("sharegpt-output-len")
	if t.noOversample {
		return errors.New("bench lacks --no-oversample for sharegpt, since the requests are counted before the " +
			"server's tokenizer says which records fit")
	}
	return nil
}

func (t *translation) custom() {
	b := t.bench
	b.Settings["renumber"] = jsonobject.Encode(true)
	b.OutputTokens = t.outputTokens("custom-output-len")
	if t.Given("dataset-name") {
		b.Settings["model"] = jsonobject.Encode("arm")
	}
	switch {
	case b.OutputTokens == fromRecords:
		b.OutputTokens = 0
		b.Settings["columns"] = jsonobject.Encode(map[string]string{"max_tokens": "output_tokens"})
	case len(t.given("dataset-name", "custom-output-len", "output-len")) > 0:
		t.fileLength = b.OutputTokens
	}
	if b.EndpointKind() == "completions" && !t.skipChatTemplate {
		t.leaveTemplateToServer()
	}
}

func (t *translation) leaveTemplateToServer() {
	b := t.bench
	base := strings.TrimSuffix(strings.TrimRight(b.Endpoint, "/"), "completions")
	b.Endpoint = "chat"
	if base != "" {
		b.Endpoint = base + "chat/completions"
	}
	t.serverTemplates = true
	t.note("the prompts go to the chat endpoint, for its template; --skip-chat-template sends them as they are")
}

// countRecords makes a --num-prompts below 1 the whole file, and that the most under --no-oversample.
func (t *translation) countRecords() error {
	b := t.bench
	if t.prompts > 0 && !t.noOversample || b.Dataset == "" {
		return nil
	}
	shape := t.Inspect(&pb.Workload{Use: b.WorkloadName(), SettingsJson: string(jsonobject.Encode(b.Workload()))})
	if records := max(1, int(shape.GetCases())); t.prompts < 1 || t.prompts > records {
		t.prompts = records
	}
	var problems []error
	for _, problem := range shape.GetProblems() {
		problems = append(problems, errors.New(problem.GetMessage()))
	}
	return errors.Join(problems...)
}
