package stream

import (
	"net/http"

	"github.com/valyala/fastjson"
)

// statusOverloaded is what the Messages API answers in place of 503.
const statusOverloaded = 529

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

// typedState is what the Messages and Responses APIs spread over several events.
type typedState struct{}

// readEvent reads an event in the form of the request's API.
func (r *reader) readEvent(event *fastjson.Value) error { return r.readChunk(event) }
