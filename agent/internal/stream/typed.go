package stream

import (
	"net/http"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The Messages and Responses APIs stream typed events, of which only a few carry output. They are read into the same
// row as chat's chunks, under chat's finish reasons.

const (
	finishStop      = "stop"
	finishToolCalls = "tool_calls"
	// statusOverloaded is what the Messages API answers in place of 503.
	statusOverloaded = 529
)

// typedState is what those APIs spread over several events.
type typedState struct{ prompt promptUsage }

// readEvent reads an event in the form of the request's API.
func (r *reader) readEvent(event *fastjson.Value) error {
	if r.Endpoint != pb.Endpoint_ENDPOINT_MESSAGES && r.Endpoint != pb.Endpoint_ENDPOINT_RESPONSES {
		return r.readChunk(event)
	}
	r.recordFields(event)
	r.serverTime.observe(event)
	kind := event.GetStringBytes("type")
	if string(kind) == "error" || present(event.Get("error")) {
		return serverError(event)
	}
	var out output
	if r.Endpoint == pb.Endpoint_ENDPOINT_MESSAGES {
		r.readMessagesEvent(kind, event, &out)
	} else if err := r.readResponsesEvent(kind, event, &out); err != nil {
		return err
	}
	if r.Tokens {
		r.readTokens(nil, out)
	}
	return r.add(out)
}

// readIdentity takes the id and the model from a message or a response.
func (r *reader) readIdentity(document *fastjson.Value) {
	if r.row.RequestId == "" {
		r.row.RequestId = text.Clip(string(document.GetStringBytes("id")), 200)
		r.reply.Fingerprint = text.Clip(string(document.GetStringBytes("system_fingerprint")), 200)
	}
	if !r.modelNamed {
		r.readModel(document)
	}
}

func (r *reader) finishWith(reason string) {
	r.row.FinishReason = text.Clip(reason, 100)
	r.row.FinishUs = new(r.Clock())
}

// addArguments continues the latest tool call at an index, and returns how much output that was.
func (r *reader) addArguments(index int, arguments []byte) (outputBytes int) {
	if len(arguments) == 0 {
		return 0
	}
	call := r.toolCallFor(index, nil, nil)
	call.arguments = append(call.arguments, arguments...)
	r.toolBytes += len(arguments)
	return printedBytes(arguments)
}

// noteUnread takes a delta of an unknown type, whose text may be output that goes untimed.
func (r *reader) noteUnread(kind []byte, delta *fastjson.Value) {
	if present(delta) {
		r.unread.noteBesideOutput(string(kind), nil, delta)
		r.unread.observeSilent(delta, append(append(r.path[:0], '.'), kind[:min(len(kind), maxPathBytes)]...))
	}
}

// statusIn gives the HTTP status that an error in a stream stands for. The newer APIs name it, where chat numbers it.
func statusIn(document *fastjson.Value) int {
	for _, path := range [][]string{{"error", "type"}, {"error", "code"}, {"code"}} {
		switch string(document.GetStringBytes(path...)) {
		case "overloaded_error":
			return statusOverloaded
		case "rate_limit_error", "rate_limit_exceeded":
			return http.StatusTooManyRequests
		}
	}
	return document.GetInt("error", "code")
}
