package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// section is a run of tokens of one kind: a block of the Messages API, or an item of the Responses API.
type section int

const (
	noSection section = iota
	reasoningSection
	textSection
	toolSection
)

// typedEvents writes the events of one of those APIs.
type typedEvents interface {
	open(s *typedStream)
	delta(s *typedStream, piece []byte)
	close(s *typedStream)
	end(s *typedStream)
}

// typedStream writes an answer as typed events, in sections.
type typedStream struct {
	eventStream
	events typedEvents
	// identity holds the fields that name the answer and its model.
	identity string
	answer   *answer
	section  section
	index    int
	// text is the section's so far, in JSON without its quotes.
	text            []byte
	usage           outcome
	reasoningTokens int
}

func newTypedStream(w http.ResponseWriter, body *request, number int) *typedStream {
	w.Header().Set("Content-Type", "text/event-stream")
	s := &typedStream{eventStream: eventStream{w: w}}
	s.identity = fmt.Sprintf(`"id":"sim-%032d","model":%s,"system_fingerprint":%q`,
		number, jsonobject.Encode(cmp.Or(body.Model, "sim")), fingerprint)
	if body.route == messagesRoute {
		s.events = messagesEvents{}
		s.emit("message_start", `,"message":{%s,"type":"message","role":"assistant","content":[],`+
			`"usage":{"input_tokens":0,"output_tokens":0}}`, s.identity)
	} else {
		s.events = &responsesEvents{}
		s.emit("response.created", `,"response":{%s,"object":"response","status":"in_progress"}`, s.identity)
	}
	return s
}

func (s *typedStream) emit(kind, fields string, values ...any) {
	s.pending = fmt.Appendf(s.pending, "event: %s\ndata: {\"type\":\"%[1]s\"", kind)
	s.pending = fmt.Appendf(s.pending, fields, values...)
	s.pending = append(s.pending, "}\n\n"...)
}

func (s *typedStream) addToken(a *answer, i int) {
	s.answer = a
	if due := a.sectionOf(i); due != s.section {
		s.closeSection()
		s.section = due
		s.events.open(s)
	}
	_, piece := a.nextToken(i)
	s.text = append(s.text, piece[1:len(piece)-1]...)
	s.events.delta(s, piece)
}

func (a *answer) sectionOf(i int) section {
	switch {
	case i < a.reasoningTokens:
		return reasoningSection
	case a.toolName != "":
		return toolSection
	}
	return textSection
}

func (s *typedStream) closeSection() {
	if s.section != noSection {
		s.events.close(s)
		s.index++
		s.text = nil
	}
}

func (s *typedStream) addUsage(o outcome, reasoningTokens int) {
	s.usage = o
	s.reasoningTokens = reasoningTokens
}

func (s *typedStream) finish() {
	s.closeSection()
	s.events.end(s)
	_, _ = s.w.Write(s.pending)
}

func (s *typedStream) toolName() json.RawMessage { return jsonobject.Encode(s.answer.toolName) }

type messagesEvents struct{}

func (messagesEvents) open(s *typedStream) {
	block := `"type":"text","text":""`
	switch s.section {
	case reasoningSection:
		block = `"type":"thinking","thinking":""`
	case toolSection:
		block = fmt.Sprintf(`"type":"tool_use","id":"call-1","name":%s,"input":{}`, s.toolName())
	default:
	}
	s.emit("content_block_start", `,"index":%d,"content_block":{%s}`, s.index, block)
}

var blockDeltas = map[section]string{
	reasoningSection: `"thinking_delta","thinking"`, textSection: `"text_delta","text"`,
	toolSection: `"input_json_delta","partial_json"`,
}

func (messagesEvents) delta(s *typedStream, piece []byte) {
	s.emit("content_block_delta", `,"index":%d,"delta":{"type":%s:%s}`, s.index, blockDeltas[s.section], piece)
}

func (messagesEvents) close(s *typedStream) { s.emit("content_block_stop", `,"index":%d`, s.index) }

var stopReasons = map[string]string{"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}

func (messagesEvents) end(s *typedStream) {
	const fields = `,"delta":{"stop_reason":%q},` +
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}`
	s.emit("message_delta", fields, stopReasons[s.answer.finishReason],
		s.usage.promptTokens-s.usage.cachedTokens, s.usage.cachedTokens, s.usage.generatedTokens)
	s.emit("message_stop", "")
}

// responsesEvents keeps the finished items, which the last event repeats.
type responsesEvents struct{ items []string }

// item is the section so far.
func (*responsesEvents) item(s *typedStream) string {
	switch s.section {
	case reasoningSection:
		return fmt.Sprintf(`{"type":"reasoning","content":[{"type":"reasoning_text","text":"%s"}]}`, s.text)
	case toolSection:
		const call = `{"type":"function_call","call_id":"call-1","name":%s,"arguments":"%s"}`
		return fmt.Sprintf(call, s.toolName(), s.text)
	default:
		const message = `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"%s"}]}`
		return fmt.Sprintf(message, s.text)
	}
}

func (e *responsesEvents) open(s *typedStream) {
	s.emit("response.output_item.added", `,"output_index":%d,"item":%s`, s.index, e.item(s))
}

var itemDeltas = map[section]string{
	reasoningSection: "response.reasoning_text.delta", textSection: "response.output_text.delta",
	toolSection: "response.function_call_arguments.delta",
}

func (*responsesEvents) delta(s *typedStream, piece []byte) {
	s.emit(itemDeltas[s.section], `,"output_index":%d,"delta":%s`, s.index, piece)
}

func (e *responsesEvents) close(s *typedStream) {
	item := e.item(s)
	e.items = append(e.items, item)
	s.emit("response.output_item.done", `,"output_index":%d,"item":%s`, s.index, item)
}

func (e *responsesEvents) end(s *typedStream) {
	status, details := "completed", "null"
	if s.answer.finishReason == "length" {
		status, details = "incomplete", `{"reason":"max_output_tokens"}`
	}
	const fields = `,"response":{%s,"object":"response","status":%q,"incomplete_details":%s,"output":[%s],` +
		`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,` +
		`"input_tokens_details":{"cached_tokens":%d},"output_tokens_details":{"reasoning_tokens":%d}}}`
	u := s.usage
	s.emit("response."+status, fields, s.identity, status, details, strings.Join(e.items, ","),
		u.promptTokens, u.generatedTokens, u.promptTokens+u.generatedTokens, u.cachedTokens, s.reasoningTokens)
}
