package stream

import "github.com/valyala/fastjson"

// typedState is what the Messages and Responses APIs spread over several events.
type typedState struct{}

// readEvent reads an event in the form of the request's API.
func (r *reader) readEvent(event *fastjson.Value) error { return r.readChunk(event) }
