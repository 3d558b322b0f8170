package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
	"github.com/orchestrator/orchestrator/internal/workload/cases"
	"github.com/orchestrator/orchestrator/internal/workload/session"
	"github.com/orchestrator/orchestrator/plugins"
)

// bytesPerRecordedToken estimates the tokens of text whose span gives no count.
const bytesPerRecordedToken = 4

// readCall returns nil for a span that is not a request for generated text.
func (r *sessionReader) readCall(at place, a attributes) (*call, error) {
	switch a.text("gen_ai.operation.name", "llm.request.type") {
	case "", "chat", "completion", "text_completion", "generate_content":
	case "embeddings", "embedding":
		r.skipped.add("an embeddings span", at)
		return nil, nil
	default:
		return nil, nil
	}
	prompt, promptErr := a.count("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
	output, outputErr := a.count("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
	allowed, allowedErr := a.count("gen_ai.request.max_tokens")
	if err := cmp.Or(promptErr, outputErr, allowedErr); err != nil {
		return nil, err
	}
	leaveOut := func(what string) { r.leftOut.add(what, at) }
	messages, err := a.messages(leaveOut)
	model := a.text("gen_ai.request.model")
	switch {
	case len(messages) == 0 && prompt == 0:
		if model != "" || err != nil {
			r.skipped.add("a call with neither readable messages nor input tokens", at)
		}
		return nil, nil
	case err != nil:
		r.assumed.add("messages that are cut or malformed are replaced with random words", at)
	case len(messages) == 0:
		r.assumed.add("with no messages, a longer prompt is taken to extend its agent's last", at)
	}
	turn := &session.Turn{PromptTokens: prompt, OutputTokens: output, Fields: a.fields(len(messages) > 0, leaveOut)}
	if output == 0 {
		r.assumed.add("with no output tokens, an answer's length is estimated from its text", at)
		turn.OutputTokens = min(a.answerBytes()/bytesPerRecordedToken+1, cmp.Or(allowed, cases.MaxTokens))
	}
	var ids []uint64
	bytes := 0
	for _, message := range messages {
		pooled, id := r.spans.messages.add(message)
		turn.Messages = append(turn.Messages, pooled)
		ids = append(ids, id)
		bytes += sizeOf(message)
	}
	turn.PromptTokens = cmp.Or(prompt, bytes/bytesPerRecordedToken+1)
	return &call{turn: turn, speaker: model, marks: marksOf(ids)}, nil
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
	spelled := a.text(names...)
	number, err := strconv.ParseFloat(cmp.Or(spelled, "0"), 64)
	if err != nil || number != math.Trunc(number) || number < 0 || number > cases.MaxTokens {
		const message = "%s is %q; expected plain digits, up to %d"
		return 0, fmt.Errorf(message, names[0], text.Clip(spelled, 40), cases.MaxTokens)
	}
	return int(number), nil
}

// fields returns the recorded sampling settings, and the tools where the messages are sent too. Otherwise the length
// of the prompt has them.
func (a attributes) fields(withTools bool, leaveOut func(string)) *plugins.Request {
	body := jsonobject.Object{}
	for _, name := range []string{"temperature", "top_p", "frequency_penalty", "presence_penalty"} {
		number, err := strconv.ParseFloat(a.text("gen_ai.request."+name), 64)
		if err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
			body[name] = jsonobject.Encode(number)
		}
	}
	if defined := a.text("gen_ai.tool.definitions"); withTools && defined != "" {
		if tools, err := parseTools(defined); err != nil {
			leaveOut("gen_ai.tool.definitions that are cut or malformed")
		} else if len(tools) > 0 {
			body["tools"] = jsonobject.Encode(tools)
		}
	}
	if len(body) == 0 {
		return nil
	}
	return &plugins.Request{BodyJson: string(jsonobject.Encode(body))}
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

type tool struct {
	Type     string    `json:"type"`
	Function *function `json:"function"`
}

// parseTools takes definitions as the conventions, OpenAI or Anthropic write them, and gives OpenAI's.
func parseTools(defined string) ([]tool, error) {
	var listed []struct {
		function
		Nested      *function       `json:"function"`
		InputSchema json.RawMessage `json:"input_schema"`
	}
	if err := json.Unmarshal([]byte(defined), &listed); err != nil {
		return nil, err
	}
	var tools []tool
	for _, t := range listed {
		if t.InputSchema != nil {
			t.Parameters = t.InputSchema
		}
		tools = append(tools, tool{Type: "function", Function: cmp.Or(t.Nested, &t.function)})
	}
	return tools, nil
}
