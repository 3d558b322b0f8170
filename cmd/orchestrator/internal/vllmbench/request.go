package vllmbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// request gives every body the fields that vLLM's client would.
func (t *translation) request() error {
	extra, err := jsonobject.Parse(t.extraBody)
	if err != nil {
		return fmt.Errorf("--extra-body is %w", err)
	}
	fields := jsonobject.Object{}
	endpoint := t.bench.EndpointKind()
	if endpoint == "embeddings" {
		fields["truncate_prompt_tokens"] = jsonobject.Encode(-1)
		t.noteUnused("on embeddings", sampling...)
	} else {
		err = t.addGeneration(fields)
	}
	if endpoint != "completions" && !t.serverTemplates {
		t.noteUnused("on the endpoint "+endpoint, "logprobs")
	}
	err = errors.Join(err, t.addTemplateArguments(fields))
	t.bench.Request = jsonobject.Merge(fields, extra)
	return err
}

func (t *translation) addGeneration(fields jsonobject.Object) error {
	if t.fileLength > 0 {
		fields["max_tokens"] = jsonobject.Encode(t.fileLength)
	}
	if t.bench.EndpointKind() == "completions" || t.serverTemplates {
		fields["repetition_penalty"] = jsonobject.Encode(1)
		t.addLogprobs(fields)
	}
	for _, name := range sampling {
		value := json.RawMessage(t.set.Lookup(name).Value.String())
		if !json.Valid(value) {
			return fmt.Errorf("--%s cannot be %s", name, value)
		}
		if t.Given(name) {
			fields[strings.ReplaceAll(name, "-", "_")] = value
		}
	}
	return nil
}

func (t *translation) addLogprobs(fields jsonobject.Object) {
	count := json.RawMessage(t.set.Lookup("logprobs").Value.String())
	switch {
	case !t.Given("logprobs"):
	case t.serverTemplates:
		fields["logprobs"] = jsonobject.Encode(true)
		fields["top_logprobs"] = count
	default:
		fields["logprobs"] = count
	}
}

// addTemplateArguments hands the server what vLLM's client gives only to the template that it applies itself.
func (t *translation) addTemplateArguments(fields jsonobject.Object) error {
	arguments, err := jsonobject.Parse(t.templateArguments)
	switch {
	case err != nil:
		return fmt.Errorf("--chat-template-kwargs is %w", err)
	case !t.serverTemplates:
		t.noteUnused("on these requests, as in vLLM's client; put chat_template_kwargs in --extra-body",
			"chat-template-kwargs")
	case len(arguments) > 0:
		fields["chat_template_kwargs"] = jsonobject.Encode(arguments)
	}
	return nil
}

// nonceTokens is the length of the nonce that leads a prompt in a cold lane.
const nonceTokens = 8

// cache keeps the nonce where it is only part of a random prompt, or where the command would otherwise send one
// phase's prompts again in another, and so time the prefix cache.
func (t *translation) cache() {
	b := t.bench
	changesPrompts := b.Dataset != "" || t.shortest <= nonceTokens
	hasOnePhase := len(b.URLs) == 1 && len(b.Concurrency)+len(b.FiniteRates()) == 1 && b.Warmup == 0
	switch {
	case changesPrompts && hasOnePhase:
		b.Cache = "as_is"
		t.note("the prompts are sent as they are, as by vLLM's client, so a server that has seen them may have " +
			"them cached")
		return
	case changesPrompts:
		t.note("a nonce of %d tokens leads each prompt, so that a warm-up or another level leaves none cached",
			nonceTokens)
	}
	if t.prefix > 0 {
		// All prompts share the nonce, so it is the prefix's start.
		b.Settings["shared_prefix_tokens"] = jsonobject.Encode(max(0, t.prefix-nonceTokens))
	}
	// The nonce is enough to keep the cache cold, and vLLM's client sends no salt.
	b.Request = jsonobject.Merge(jsonobject.Object{"cache_salt": json.RawMessage("null")}, b.Request)
}
