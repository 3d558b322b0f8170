package stream

import (
	"github.com/valyala/fastjson"
)

// output is what one chunk generated.
type output struct {
	visible, reasoning []byte
	// toolBytes counts the names and arguments of tool calls.
	toolBytes int
}

func (o *output) size() int { return len(o.visible) + len(o.reasoning) + o.toolBytes }

// readDelta goes through every field, so that one which it does not know is noticed.
func (r *reader) readDelta(delta *fastjson.Value, out *output) {
	// Servers in transition, and gateways, send the same reasoning under several names. The first counts.
	var named output
	delta.GetObject().Visit(func(name []byte, value *fastjson.Value) {
		read := true
		switch string(name) {
		case "content", "refusal":
			read = readParts(value, &out.visible, out)
		case "reasoning_content", "reasoning", "reasoning_text", "thinking", "reasoning_details", "thinking_blocks":
			if len(named.reasoning) == 0 {
				read = readParts(value, &named.reasoning, &named)
			}
		case "tool_calls":
			out.toolBytes += r.readToolCalls(value.GetArray())
		case "function_call":
			out.toolBytes += r.readFunction(0, nil, value)
		default:
			read = isMetadata(name)
		}
		if !read {
			r.unread.noteBesideOutput(deltaPath, name, value)
		}
	})
	if len(out.reasoning) == 0 {
		out.reasoning = named.reasoning
	}
}

// readParts adds a text, a typed part or a list of them to a channel of out. It reports whether it knew them all.
func readParts(value *fastjson.Value, channel *[]byte, out *output) bool {
	switch {
	case !present(value):
		return true
	case value.Type() == fastjson.TypeString:
		extend(channel, value.GetStringBytes())
		return true
	case value.Type() == fastjson.TypeArray:
		known := true
		for _, part := range value.GetArray() {
			known = readParts(part, channel, out) && known
		}
		return known
	}
	switch string(value.GetStringBytes("type")) {
	case "text", "output_text", "refusal", "":
	case "thinking", "reasoning", "reasoning.text", "reasoning.summary", "summary_text":
		channel = &out.reasoning
	case "reasoning.encrypted", "redacted_thinking":
		return true
	default:
		return false
	}
	for _, name := range []string{"text", "thinking", "reasoning", "summary", "content", "refusal"} {
		if inner := value.Get(name); inner != nil {
			return readParts(inner, channel, out)
		}
	}
	return false
}

// extend copies only for a second piece, and never writes into the parser's buffer.
func extend(channel *[]byte, piece []byte) {
	if len(*channel) == 0 {
		*channel = piece[:len(piece):len(piece)]
		return
	}
	*channel = append(*channel, piece...)
}
