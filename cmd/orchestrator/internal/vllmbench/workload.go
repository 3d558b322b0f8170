package vllmbench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
)

func (t *translation) workload() error {
	for _, name := range slices.Sorted(maps.Keys(t.lengths)) {
		if length := *t.lengths[name]; t.Given(name) && (length < 0 || length == 0 && name != "random-prefix-len") {
			return fmt.Errorf("--%s cannot be %d", name, length)
		}
	}
	b := t.bench
	b.Dataset = cmp.Or(b.Dataset, t.datasetPath)
	b.Settings = jsonobject.Object{"ignore_eos": jsonobject.Encode(t.ignoreEOS)}
	dataset := t.dataset
	if t.Given("dataset") && !t.Given("dataset-name") {
		dataset = "custom"
	}
	t.noteOtherDatasets(dataset)
	switch dataset {
	case "random":
		return errors.Join(t.synthetic(), t.random())
	case "prefix_repetition":
		t.repeatedPrefixes()
		return t.synthetic()
	case "sharegpt":
		t.shareGPT()
		return t.fromFile()
	case "custom":
		t.custom()
		return t.fromFile()
	}
	return fmt.Errorf("bench lacks the dataset %q; it has random, prefix_repetition, sharegpt and custom. "+
		"--dataset reads most files of prompts, and a plan's trace workload reads BurstGPT", dataset)
}

// noteOtherDatasets names the flags that vLLM would pass over in silence.
func (t *translation) noteOtherDatasets(dataset string) {
	own := "--" + strings.ReplaceAll(dataset, "_", "-")
	given := t.given(append(slices.Sorted(maps.Keys(t.lengths)), "random-range-ratio")...)
	unused := slices.DeleteFunc(given, func(flag string) bool {
		return strings.HasPrefix(flag, own) || flag == "--output-len" || flag == "--input-len" && dataset == "random"
	})
	if len(unused) > 0 {
		t.note("%s: no effect on the dataset %s", strings.Join(unused, ", "), dataset)
	}
}

func (t *translation) outputTokens(datasetsFlag string) int {
	if t.Given("output-tokens") {
		return t.bench.OutputTokens
	}
	return cmp.Or(*t.lengths["output-len"], *t.lengths[datasetsFlag])
}

func (t *translation) synthetic() error {
	if t.bench.Dataset != "" {
		return errors.New("a file of prompts needs --dataset-name sharegpt or custom")
	}
	if len(t.loraModules) > 0 {
		t.bench.Settings["models"] = jsonobject.Encode(t.loraModules)
	}
	if !t.ignoreEOS && t.bench.EndpointKind() != "embeddings" {
		t.note("without --ignore-eos an answer may end early, as with vLLM 0.10.2; later clients set it themselves")
	}
	return nil
}

func (t *translation) random() error {
	if !(t.rangeRatio >= 0 && t.rangeRatio < 1) {
		return errors.New("--random-range-ratio must be from 0 to less than 1")
	}
	b := t.bench
	if !t.Given("prompt-tokens") {
		b.PromptTokens = cmp.Or(*t.lengths["input-len"], *t.lengths["random-input-len"])
	}
	// vLLM's prefix comes on top of its input length.
	prefix := *t.lengths["random-prefix-len"]
	b.Settings["prompt_tokens"] = spread(prefix, b.PromptTokens, t.rangeRatio)
	b.Settings["output_tokens"] = spread(0, t.outputTokens("random-output-len"), t.rangeRatio)
	if prefix > 0 {
		b.Settings["shared_prefix_tokens"] = jsonobject.Encode(prefix)
	}
	return nil
}

// spread is the length fixed + [⌊middle × (1 − ratio)⌋, ⌈middle × (1 + ratio)⌉].
func spread(fixed, middle int, ratio float64) json.RawMessage {
	if ratio == 0 {
		return jsonobject.Encode(fixed + middle)
	}
	return jsonobject.Encode(map[string]int{
		"min": fixed + max(1, int(float64(middle)*(1-ratio))),
		"max": fixed + int(math.Ceil(float64(middle)*(1+ratio))),
	})
}

func (t *translation) repeatedPrefixes() {
	b := t.bench
	prefix := *t.lengths["prefix-repetition-prefix-len"]
	if !t.Given("prompt-tokens") {
		b.PromptTokens = prefix + *t.lengths["prefix-repetition-suffix-len"]
	}
	b.OutputTokens = t.outputTokens("prefix-repetition-output-len")
	b.Settings["shared_prefix_tokens"] = jsonobject.Encode(prefix)
	b.Settings["prefixes"] = jsonobject.Encode(*t.lengths["prefix-repetition-num-prefixes"])
}

func (t *translation) fromFile() error {
	if t.bench.Dataset == "" {
		return fmt.Errorf("--dataset-name %s needs --dataset-path", t.dataset)
	}
	if len(t.loraModules) > 0 {
		return errors.New("bench lacks --lora-modules for a file of prompts; give each record a model")
	}
	t.bench.Settings["renumber"] = jsonobject.Encode(true)
	return nil
}

func (t *translation) shareGPT() {
	b := t.bench
	b.OutputTokens = t.outputTokens("sharegpt-output-len")
	b.Settings["turns"] = jsonobject.Encode("first")
	t.note("sharegpt: each first question is sent, for up to %d tokens. vLLM's client drops those under 4 "+
		"or over 1024 tokens, and by default asks for the recorded answer's length, so its figures will differ",
		b.OutputTokens)
}

// custom leaves the chat template to the server, where vLLM's client applies it itself.
func (t *translation) custom() {
	b := t.bench
	b.OutputTokens = t.outputTokens("custom-output-len")
	if b.EndpointKind() == "completions" && !t.skipChatTemplate {
		base := strings.TrimSuffix(strings.TrimRight(b.Endpoint, "/"), "completions")
		b.Endpoint = "chat"
		if base != "" {
			b.Endpoint = base + "chat/completions"
		}
		t.note("the prompts go to the chat endpoint, for its template; --skip-chat-template sends them as they are")
	}
}

func (t *translation) request() error {
	extra, err := jsonobject.Parse(t.extraBody)
	if err != nil {
		return fmt.Errorf("--extra-body is %w", err)
	}
	fields := jsonobject.Object{}
	endpoint := t.bench.EndpointKind()
	if endpoint != "embeddings" {
		fields["temperature"] = jsonobject.Encode(0)
	}
	names := sampling
	if endpoint == "completions" {
		fields["repetition_penalty"] = jsonobject.Encode(1)
		names = slices.Concat(names, []string{"logprobs"})
	} else if t.Given("logprobs") {
		t.note("--logprobs: no effect on the endpoint %s", endpoint)
	}
	for _, name := range names {
		value := json.RawMessage(t.set.Lookup(name).Value.String())
		if !json.Valid(value) {
			return fmt.Errorf("--%s cannot be %s", name, value)
		}
		if t.Given(name) {
			fields[strings.ReplaceAll(name, "-", "_")] = value
		}
	}
	t.bench.Request = jsonobject.Merge(fields, extra)
	return nil
}
