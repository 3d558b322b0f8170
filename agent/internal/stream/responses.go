package stream

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
)

const functionCall = "function_call"

// readResponsesEvent reads an event of OpenAI's Responses API.
func (r *reader) readResponsesEvent(kind []byte, event *fastjson.Value, out *output) error {
	switch string(kind) {
	case "response.output_text.delta", "response.refusal.delta":
		out.visible = event.GetStringBytes("delta")
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		out.reasoning = event.GetStringBytes("delta")
	case "response.function_call_arguments.delta":
		out.toolBytes = r.addArguments(event.GetInt("output_index"), event.GetStringBytes("delta"))
	case "response.output_item.added":
		if item := event.Get("item"); string(item.GetStringBytes("type")) == functionCall {
			out.toolBytes = r.readFunction(event.GetInt("output_index"), item.GetStringBytes("call_id"), item)
		}
	case "response.output_item.done":
		r.readUnstreamed(event.GetInt("output_index"), event.Get("item"), out)
	case "response.created":
		r.readIdentity(event.Get("response"))
	case "response.completed", "response.incomplete", "response.failed":
		return r.readFinalResponse(bytes.TrimPrefix(kind, []byte("response.")), event.Get("response"), out)
	default:
		r.noteUnread(kind, event.Get("delta"))
	}
	return nil
}

// readUnstreamed takes from a finished item only what came in no delta, since it repeats those.
func (r *reader) readUnstreamed(index int, item *fastjson.Value, out *output) {
	if !present(item) {
		return
	}
	answer := r.reply.Answer
	switch kind := item.GetStringBytes("type"); string(kind) {
	case "message":
		if len(answer.Text) == 0 {
			readParts(item.Get("content"), &out.visible, out)
		}
	case "reasoning":
		if len(answer.Reasoning) == 0 {
			readReasoningItem(item, out)
		}
	case functionCall:
		out.toolBytes += r.readUnstreamedCall(index, item)
	default:
		r.unread.noteBesideOutput("item", kind, item)
	}
}

// readReasoningItem prefers the reasoning itself to its summary.
func readReasoningItem(item *fastjson.Value, out *output) {
	parts := item.GetArray("content")
	if len(parts) == 0 {
		parts = item.GetArray("summary")
	}
	for _, part := range parts {
		extend(&out.reasoning, part.GetStringBytes("text"))
	}
}

func (r *reader) readUnstreamedCall(index int, item *fastjson.Value) (outputBytes int) {
	id := item.GetStringBytes("call_id")
	at := slices.IndexFunc(r.toolCalls, func(call toolCall) bool { return bytes.Equal(call.id, id) })
	switch {
	case at < 0:
		return r.readFunction(index, id, item)
	case len(r.toolCalls[at].arguments) == 0:
		return r.addArguments(r.toolCalls[at].index, item.GetStringBytes("arguments"))
	}
	return 0
}

func (r *reader) readFinalResponse(eventStatus []byte, response *fastjson.Value, out *output) error {
	r.row.DoneMarker = true
	r.readIdentity(response)
	r.readResponseUsage(response.Get("usage"))
	if present(response.Get("error")) {
		return serverError(response)
	}
	if r.row.FirstOutputUs == nil {
		items := response.GetArray("output")
		for index, item := range items[:min(len(items), maxToolCalls+1)] {
			r.readUnstreamed(index, item, out)
		}
	}
	status := string(eventStatus)
	if status == "completed" {
		// Some servers end every stream with this event, and tell the truth inside it.
		status = cmp.Or(string(response.GetStringBytes("status")), status)
	}
	r.finishWith(r.finishReasonOf(status, string(response.GetStringBytes("incomplete_details", "reason"))))
	return nil
}

func (r *reader) finishReasonOf(status, whyIncomplete string) string {
	reachedLimit := r.MaxTokens > 0 && r.row.GetCompletionTokens() >= r.MaxTokens
	switch {
	case status == "failed":
		return "error"
	case status == "incomplete" && whyIncomplete != "":
		return metric.UsualFinishReason(whyIncomplete)
	case reachedLimit && (status == "completed" || status == "incomplete"):
		// llama-server and Ollama call an answer completed when the limit has cut it off.
		return metric.FinishLength
	case status != "completed":
		return status
	case len(r.toolCalls) > 0:
		return finishToolCalls
	}
	return finishStop
}

// readResponseUsage takes 0 cached tokens as no count: the API requires the field, so Ollama sends 0 for every hit.
func (r *reader) readResponseUsage(usage *fastjson.Value) {
	if cached, ok := count(usage.Get("input_tokens_details", "cached_tokens")); ok && cached > 0 {
		r.row.CachedTokens = &cached
	}
	setCount(&r.row.ReasoningTokens, usage.Get("output_tokens_details", "reasoning_tokens"))
	r.readUsage(usage)
}
