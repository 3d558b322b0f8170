package stream

import (
	"math"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

// readMessagesEvent reads an event of Anthropic's Messages API.
func (r *reader) readMessagesEvent(kind []byte, event *fastjson.Value, out *output) {
	switch string(kind) {
	case "content_block_delta":
		r.readBlockDelta(event.GetInt("index"), event.Get("delta"), out)
	case "content_block_start":
		r.readBlockStart(event.GetInt("index"), event.Get("content_block"), out)
	case "message_start":
		r.readIdentity(event.Get("message"))
		r.typed.prompt.update(event.Get("message", "usage"))
	case "message_delta":
		r.readStopReason(event.GetStringBytes("delta", "stop_reason"))
		r.readMessageUsage(event.Get("usage"))
	case "message_stop":
		r.row.DoneMarker = true
	}
}

func (r *reader) readBlockDelta(index int, delta *fastjson.Value, out *output) {
	switch kind := delta.GetStringBytes("type"); string(kind) {
	case "text_delta":
		out.visible = delta.GetStringBytes("text")
	case "thinking_delta":
		out.reasoning = delta.GetStringBytes("thinking")
	case "input_json_delta":
		out.toolBytes = r.addArguments(index, delta.GetStringBytes("partial_json"))
	case "signature_delta", "citations_delta":
	default:
		r.noteUnread(kind, delta)
	}
}

// readBlockStart finds a tool's name, and the whole block where a gateway does not stream it.
func (r *reader) readBlockStart(index int, block *fastjson.Value, out *output) {
	kind := block.GetStringBytes("type")
	if string(kind) != "tool_use" {
		if !readParts(block, &out.visible, out) {
			r.unread.noteBesideOutput("content_block", kind, block)
		}
		return
	}
	out.toolBytes = r.readFunction(index, block.GetStringBytes("id"), block)
	if input := block.GetObject("input"); input != nil && input.Len() > 0 {
		out.toolBytes += r.addArguments(index, input.MarshalTo(nil))
	}
}

// readStopReason keeps a reason that is a failure, which no later one undoes.
func (r *reader) readStopReason(reason []byte) {
	if r.row.FinishReason != "" && !metric.Completes(r.row.FinishReason) {
		return
	}
	switch string(reason) {
	case "":
	case "end_turn", "stop_sequence":
		r.finishWith(finishStop)
	case "tool_use":
		r.finishWith(finishToolCalls)
		r.fillEmptyArguments()
	default:
		r.finishWith(metric.UsualFinishReason(string(reason)))
	}
}

// fillEmptyArguments is for a tool without parameters, whose input comes in no delta.
func (r *reader) fillEmptyArguments() {
	for i := range r.toolCalls {
		if len(r.toolCalls[i].arguments) == 0 {
			r.toolCalls[i].arguments = []byte("{}")
		}
	}
}

// promptUsage is a prompt's tokens in three parts, since input_tokens leaves out those that a cache gave or took.
type promptUsage struct {
	uncached, cacheWritten uint32
	cacheRead              *uint32
}

// update lets the latest count of each part win. Zeros throughout stand for no count.
func (p *promptUsage) update(usage *fastjson.Value) {
	uncached, hasUncached := count(usage.Get("input_tokens"))
	written, hasWritten := count(usage.Get("cache_creation_input_tokens"))
	read, hasRead := count(usage.Get("cache_read_input_tokens"))
	if max(uncached, written, read) == 0 {
		return
	}
	if hasUncached {
		p.uncached = uncached
	}
	if hasWritten {
		p.cacheWritten = written
	}
	if hasRead {
		p.cacheRead = &read
	}
}

// readMessageUsage is the first to put counts in the row, since those of message_start may be estimates.
func (r *reader) readMessageUsage(usage *fastjson.Value) {
	prompt := &r.typed.prompt
	prompt.update(usage)
	r.row.CachedTokens = prompt.cacheRead
	total := uint64(prompt.uncached) + uint64(prompt.cacheWritten) + uint64(r.row.GetCachedTokens())
	if total > 0 {
		r.row.PromptTokens = new(uint32(min(total, math.MaxInt32)))
	}
	// The API requires the field, so a server that has no count sends 0.
	if tokens, ok := count(usage.Get("output_tokens")); ok && tokens > 0 {
		r.row.CompletionTokens = &tokens
	}
}
