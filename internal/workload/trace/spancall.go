package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/plugins"
)

// bytesPerRecordedToken estimates the tokens of text whose span gives no count.
const bytesPerRecordedToken = 4

// spanCall is what a span says of a request for generated text. A count that it does not give is zero.
type spanCall struct {
	model, responseID         string
	inputTokens, outputTokens int
	// cachedTokens were read from or written to the provider's cache. Some counters leave them out of inputTokens.
	cachedTokens int
	counter      counter
	// estimatedOutput comes from the answer's text, where outputTokens is zero.
	estimatedOutput int
	sampling        jsonobject.Object
	prompt          recordedPrompt
}

// counter is who counted a call's tokens. One file may have several, each with its own convention.
type counter struct{ instrumentation, provider string }

type spanKind int

const (
	otherSpan spanKind = iota
	generationSpan
	// wrapperSpan is an agent, a tool or a workflow. Its model and usage are those of the calls inside it.
	wrapperSpan
)

// operation also reads OpenLLMetry's and OpenInference's attributes.
func (a attributes) operation() string {
	return strings.ToLower(a.text("gen_ai.operation.name", "llm.request.type", "openinference.span.kind"))
}

func kindOf(operation string) spanKind {
	switch operation {
	case "", "chat", "completion", "text_completion", "generate_content", "responses", "llm":
		return generationSpan
	case "invoke_agent", "create_agent", "execute_tool", "invoke_workflow", "agent", "tool", "chain":
		return wrapperSpan
	}
	return otherSpan
}

func (a attributes) model() string {
	return a.text("gen_ai.request.model", "llm.model_name", "gen_ai.response.model", "embedding.model_name")
}

// usesModel reports whether a span stands for work by a model, so that skipping it needs a note.
func (a attributes) usesModel() bool {
	for name := range a {
		for _, prefix := range []string{"gen_ai.usage.", "llm.usage.", "llm.token_count."} {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		}
	}
	return a.model() != "" || strings.HasPrefix(a.operation(), "embedding")
}

// readCall returns nil for a span that is not a request for generated text.
func (r *sessionReader) readCall(at place, a attributes, instrumentation string) (*spanCall, error) {
	if kind := kindOf(a.operation()); kind != generationSpan {
		if kind == otherSpan && a.usesModel() {
			r.skipped.add(fmt.Sprintf("a span with the operation %q", text.Clip(a.operation(), 40)), at)
		}
		return nil, nil
	}
	provider := a.text("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
	c := &spanCall{
		model: a.model(), responseID: a.text("gen_ai.response.id"), sampling: a.sampling(),
		counter: counter{instrumentation: instrumentation, provider: cmp.Or(provider, a.model())},
		prompt:  a.prompt(r.spans.messages, func(what string) { r.leftOut.add(what, at) }),
	}
	if err := c.readCounts(a); err != nil {
		return nil, err
	}
	if len(c.prompt.messages) == 0 && c.inputTokens+c.cachedTokens == 0 {
		if a.usesModel() || c.prompt.malformed {
			r.skipped.add("a call with neither readable messages nor input tokens", at)
		}
		return nil, nil
	}
	return c, nil
}

func (c *spanCall) readCounts(a attributes) error {
	input, inputErr := a.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
	output, outputErr := a.count(
		"gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
	read, readErr := a.count("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
		"llm.token_count.prompt_details.cache_read")
	written, writtenErr := a.count("gen_ai.usage.cache_creation.input_tokens",
		"gen_ai.usage.cache_creation_input_tokens", "llm.token_count.prompt_details.cache_write")
	allowed, allowedErr := a.count("gen_ai.request.max_tokens")
	c.inputTokens = input
	c.outputTokens = output
	c.cachedTokens = read + written
	if output == 0 {
		c.estimatedOutput = min(a.answerBytes()/bytesPerRecordedToken+1, cmp.Or(allowed, cases.MaxTokens))
	}
	return cmp.Or(inputErr, outputErr, readErr, writtenErr, allowedErr)
}

// addCachedTokens makes every call's input tokens its whole prompt. One call with more cached tokens than input
// tokens shows that its counter keeps them apart, in its other calls too.
func (r *sessionReader) addCachedTokens() {
	keepsApart := map[counter]bool{}
	for _, s := range r.spans.calls() {
		if s.call.cachedTokens > s.call.inputTokens {
			keepsApart[s.call.counter] = true
		}
	}
	for _, s := range r.spans.calls() {
		if s.call.cachedTokens > 0 && keepsApart[s.call.counter] {
			r.assumed.add("the input tokens leave out cached tokens, so those are added", s.at)
			s.call.inputTokens += s.call.cachedTokens
		}
	}
}

func sizeOf(message *plugins.Message) int {
	size := len(message.Content)
	for _, c := range message.ToolCalls {
		size += len(c.Name) + len(c.Arguments)
	}
	return size
}

func (a attributes) answerBytes() int {
	size := len(a.text("gen_ai.output.text", "gen_ai.completion.0.content"))
	if answers, _ := parseMessages(a.text("gen_ai.output.messages"), func(string) {}); len(answers) > 0 {
		size = max(size, sizeOf(answers[0]))
	}
	return size
}

// count is zero for an attribute that is absent.
func (a attributes) count(names ...string) (int, error) {
	name := names[max(0, slices.IndexFunc(names, func(name string) bool { return a.text(name) != "" }))]
	spelled := a.text(name)
	number, err := strconv.ParseFloat(cmp.Or(spelled, "0"), 64)
	if err != nil || number != math.Trunc(number) || number < 0 || number > cases.MaxTokens {
		const message = "%s is %q; expected plain digits, up to %d"
		return 0, fmt.Errorf(message, name, text.Clip(spelled, 40), cases.MaxTokens)
	}
	return int(number), nil
}

func (a attributes) sampling() jsonobject.Object {
	body := jsonobject.Object{}
	for _, name := range []string{"temperature", "top_p", "frequency_penalty", "presence_penalty"} {
		number, err := strconv.ParseFloat(a.text("gen_ai.request."+name), 64)
		if err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			body[name] = jsonobject.Encode(number)
		}
	}
	return body
}
