package stream

import (
	"strings"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/plugins"
)

type toolCall struct {
	index               int
	id, name, arguments []byte
}

func (c toolCall) finish() *plugins.ToolCall {
	valid := func(part []byte) string { return strings.ToValidUTF8(string(part), "\uFFFD") }
	return &plugins.ToolCall{Id: valid(c.id), Name: valid(c.name), Arguments: valid(c.arguments)}
}

// readToolCalls joins the fragments of each call, and returns how much output they held.
func (r *reader) readToolCalls(fragments []*fastjson.Value) (outputBytes int) {
	for _, fragment := range fragments[:min(len(fragments), maxToolCalls+1)] {
		outputBytes += r.readFunction(fragment.GetInt("index"), fragment.GetStringBytes("id"), fragment.Get("function"))
	}
	return outputBytes
}

func (r *reader) readFunction(index int, id []byte, function *fastjson.Value) (outputBytes int) {
	name := function.GetStringBytes("name")
	arguments := function.GetStringBytes("arguments")
	if parsed := function.GetObject("arguments"); parsed != nil {
		arguments = parsed.MarshalTo(nil)
	}
	if len(id)+len(name)+len(arguments) == 0 {
		return 0
	}
	call := r.toolCallFor(index, id, name)
	if len(call.id) == 0 {
		call.id = append(call.id, id...)
	}
	call.name = append(call.name, name...)
	call.arguments = append(call.arguments, arguments...)
	r.toolBytes += len(id) + len(name) + len(arguments)
	return len(name) + printedBytes(arguments)
}

// toolCallFor returns the call that a fragment continues, or a new one.
func (r *reader) toolCallFor(index int, id, name []byte) *toolCall {
	at := len(r.toolCalls) - 1
	for at >= 0 && r.toolCalls[at].index != index {
		at--
	}
	if at >= 0 && !r.toolCalls[at].isSucceededBy(id, name) {
		return &r.toolCalls[at]
	}
	r.toolCalls = append(r.toolCalls, toolCall{index: index})
	return &r.toolCalls[len(r.toolCalls)-1]
}

// isSucceededBy: some servers give every call index 0, and tell them apart by id.
func (c toolCall) isSucceededBy(id, name []byte) bool {
	bothNamed := len(name) > 0 && len(c.name) > 0
	return bothNamed && len(id) > 0 && string(id) != string(c.id)
}
