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
		id, index := fragment.GetStringBytes("id"), fragment.GetInt("index")
		name, arguments := fragment.GetStringBytes("function", "name"), fragment.GetStringBytes("function", "arguments")
		at := len(r.toolCalls) - 1
		for at >= 0 && r.toolCalls[at].index != index {
			at--
		}
		// Some servers give every call index 0, and tell them apart by id.
		if at < 0 || len(name) > 0 && len(r.toolCalls[at].name) > 0 && len(id) > 0 && string(id) != string(r.toolCalls[at].id) {
			at, r.toolCalls = len(r.toolCalls), append(r.toolCalls, toolCall{index: index})
		}
		call := &r.toolCalls[at]
		if len(call.id) == 0 {
			call.id = append(call.id, id...)
		}
		call.name, call.arguments = append(call.name, name...), append(call.arguments, arguments...)
		r.toolBytes += len(id) + len(name) + len(arguments)
		outputBytes += len(name) + printedBytes(arguments)
	}
	return outputBytes
}
