package stream

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/experiment/metric"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var errLongEvent = badStream("an event is past the limit of %d MiB", maxEventBytes>>20)

// readEvents reads server-sent events up to the end marker, or the end of the body.
func (r *reader) readEvents(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(r.lines[:], maxEventBytes)
	r.event = r.event[:0]
	r.textEnds = r.textEnds[:0]
	for !r.row.DoneMarker && lines.Scan() {
		if err := r.readLine(lines.Bytes()); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errLongEvent
	case err != nil && !r.row.DoneMarker:
		return err
	}
	// The last event may lack its blank line.
	if err := r.dispatch(false); err != nil {
		return err
	}
	r.reply.NoEvents = r.events == 0
	return r.checkEnd()
}

func (r *reader) readLine(line []byte) error {
	if r.events == 0 {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	if len(line) == 0 {
		return r.dispatch(r.inErrorEvent)
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	switch string(name) {
	case "data":
		return r.addToEvent(value)
	case "error":
		r.inErrorEvent = true
		return r.addToEvent(value)
	case "event":
		r.inErrorEvent = string(bytes.TrimSpace(value)) == "error"
	case "id", "retry", "":
	default:
		if r.strayLine == nil {
			r.strayLine = bytes.Clone(line[:min(len(line), maxErrorBytes)])
		}
	}
	return nil
}

func (r *reader) addToEvent(data []byte) error {
	r.event = append(r.event, data...)
	r.event = append(r.event, '\n')
	if len(r.event) > maxEventBytes {
		return errLongEvent
	}
	return nil
}

func (r *reader) dispatch(isError bool) error {
	data := bytes.TrimSpace(r.event)
	r.event = r.event[:0]
	if len(data) == 0 {
		return nil
	}
	if string(data) == "[DONE]" {
		r.row.DoneMarker = true
		return nil
	}
	parser := parsers.Get()
	defer parsers.Put(parser)
	chunk, err := parser.ParseBytes(data)
	switch {
	case isError && err != nil:
		return &failure{pb.Cause_CAUSE_SERVER_ERROR, "error in the stream: " + string(data)}
	case isError:
		return serverError(chunk)
	case err != nil || chunk.Type() != fastjson.TypeObject:
		return badStream("an event is not a JSON object: %.4000s", data)
	}
	r.events++
	return r.readEvent(chunk)
}

// checkEnd asks for a finish reason, since an end marker alone also follows errors and empty streams.
func (r *reader) checkEnd() error {
	switch reason := r.row.FinishReason; {
	case reason == "abort" || reason == "error":
		return &failure{pb.Cause_CAUSE_SERVER_ERROR, "the server gave up: the finish reason is " + reason}
	case r.events == 0 && r.strayLine != nil:
		return badStream("the response is not an event stream: %s", r.strayLine)
	case r.events == 0:
		return badStream("the stream ended with no output")
	case reason == "":
		message := "the stream ended early: no finish reason after " + text.Count(r.events, "event")
		if r.EarlyEndAdvice != "" {
			message += "; " + r.EarlyEndAdvice
		}
		return badStream("%s", message)
	case !metric.Completes(reason):
		return badStream("neither the model nor max_tokens ended the answer: the finish reason is %s", reason)
	}
	return nil
}
