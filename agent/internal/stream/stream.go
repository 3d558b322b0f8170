// Package stream sends one request and reads the response into a row. The reading asks a clock for every time, so
// its results can be tested exactly.
package stream

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// The limits on one response.
const (
	maxEventBytes  = 8 << 20
	maxOutputBytes = 16 << 20
	maxChunks      = 500_000
	maxToolCalls   = 1024
	maxErrorBytes  = 4096
)

// Options says how to read a response.
type Options struct {
	// Clock returns the microseconds from the send to the arrival of the latest bytes.
	Clock func() int64
	// Whole accepts one JSON document in place of a stream.
	Whole      bool
	ServerTTFT *pb.ResponseTime
}

// Reply is what a row does not keep of a response.
type Reply struct {
	Answer      *plugins.Answer
	Status      int
	Fingerprint string
}

// failure is an error whose cause is known.
type failure struct {
	cause   pb.Cause
	message string
}

func (f *failure) Error() string { return f.message }

func badStream(format string, args ...any) error {
	return &failure{pb.Cause_CAUSE_BAD_STREAM, fmt.Sprintf(format, args...)}
}

// Fail marks a row as failed.
func Fail(row *pb.Row, err error) {
	row.Ok, row.Cause, row.Error = false, pb.Cause_CAUSE_CONNECTION, text.Clip(err.Error(), maxErrorBytes)
	if known, ok := errors.AsType[*failure](err); ok {
		row.Cause = known.cause
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		row.Cause, row.Error = pb.Cause_CAUSE_TIMEOUT, "timed out: the response was not complete within request_timeout"
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		row.Error = "the connection closed before the response ended"
	}
}

// reader is the state of one response.
type reader struct {
	Options
	*buffers
	row        *pb.Row
	reply      Reply
	events     int
	lastOutput int64
	toolCalls  []toolCall
	toolBytes  int
	serverTime fieldDifference
}

// buffers are reused from one response to the next, so that a steady load makes little garbage.
type buffers struct {
	lines [4096]byte
	event []byte
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// parsers are held for one event, so that all streams share the few that are in the processor's cache.
var parsers fastjson.ParserPool

// Read fills in the row from a response. A failed row keeps what had arrived.
func Read(response *http.Response, row *pb.Row, options Options) Reply {
	r := &reader{
		Options: options, buffers: spareBuffers.Get().(*buffers), row: row,
		reply: Reply{Answer: &plugins.Answer{}, Status: response.StatusCode}, serverTime: newFieldDifference(options.ServerTTFT),
	}
	defer spareBuffers.Put(r.buffers)
	var err error
	switch {
	case response.StatusCode/100 != 2:
		err = r.refusal(response)
	case options.Whole && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		err = r.readWhole(response.Body)
	default:
		err = r.readEvents(response.Body)
	}
	row.Ok, row.EndUs, row.ServerTtftNs = true, options.Clock(), r.serverTime.nanoseconds()
	if row.RequestId == "" {
		row.RequestId = text.Clip(response.Header.Get("X-Request-Id"), 200)
	}
	if err != nil {
		Fail(row, err)
	}
	r.reply.Answer.FinishReason = row.FinishReason
	for _, call := range r.toolCalls {
		r.reply.Answer.ToolCalls = append(r.reply.Answer.ToolCalls, call.finish())
	}
	return r.reply
}

func (r *reader) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 2*maxErrorBytes))
	message := string(bytes.TrimSpace(body))
	if document, err := fastjson.ParseBytes(body); err == nil {
		message = errorMessage(document)
	}
	return &failure{causeOf(response.StatusCode), fmt.Sprintf("HTTP %d: %s", response.StatusCode, message)}
}

func causeOf(status int) pb.Cause {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		return pb.Cause_CAUSE_REJECTED
	}
	return pb.Cause_CAUSE_SERVER_ERROR
}

func (r *reader) readWhole(body io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(body, maxOutputBytes+1))
	if err != nil {
		return err
	} else if len(content) > maxOutputBytes {
		return badStream("the response is past the limit of %d MiB", maxOutputBytes>>20)
	}
	r.reply.Answer.Text = content
	document, err := fastjson.ParseBytes(content)
	if err != nil {
		return badStream("the response is not JSON: %.4000s", content)
	}
	if present(document.Get("error")) {
		return serverError(document)
	}
	r.readUsage(document.Get("usage"))
	r.serverTime.observe(document)
	return nil
}

func (r *reader) readEvents(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(r.lines[:], maxEventBytes)
	var stray []byte
	r.event = r.event[:0]
	for isError := false; !r.row.DoneMarker && lines.Scan(); {
		line := lines.Bytes()
		if r.events == 0 {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch string(name) {
		case "data", "error":
			isError = isError || name[0] == 'e'
			if r.event = append(append(r.event, value...), '\n'); len(r.event) > maxEventBytes {
				return badStream("an event is past the limit of %d MiB", maxEventBytes>>20)
			}
		case "event":
			isError = string(bytes.TrimSpace(value)) == "error"
		case "id", "retry":
		case "":
			if len(line) == 0 {
				if err := r.dispatch(isError); err != nil {
					return err
				}
			}
		default:
			if stray == nil {
				stray = bytes.Clone(line[:min(len(line), maxErrorBytes)])
			}
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return badStream("an event is past the limit of %d MiB", maxEventBytes>>20)
	} else if err != nil && !r.row.DoneMarker {
		return err
	}
	if err := r.dispatch(false); err != nil {
		return err
	}
	return r.checkEnd(stray)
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
	return r.readChunk(chunk)
}

// checkEnd asks for a finish reason, since an end marker alone also follows errors and empty streams.
func (r *reader) checkEnd(stray []byte) error {
	switch reason := r.row.FinishReason; {
	case reason == "abort" || reason == "error":
		return &failure{pb.Cause_CAUSE_SERVER_ERROR, "the server gave up: the finish reason is " + reason}
	case r.events == 0 && stray != nil:
		return badStream("the response is not an event stream: %s", stray)
	case r.events == 0:
		return badStream("the stream ended with no output")
	case reason == "":
		return badStream("the stream ended early: no finish reason after %s", text.Count(r.events, "event"))
	}
	return nil
}

// Summarize adds the answer's hashes and sizes to the row. It is apart from Read to keep it out of the load loop.
func Summarize(row *pb.Row, answer *plugins.Answer) {
	hash := func(content []byte) []byte {
		if len(content) == 0 {
			return nil
		}
		sum := sha256.Sum256(content)
		return sum[:]
	}
	row.AnswerSha256, row.ReasoningSha256 = hash(answer.Text), hash(answer.Reasoning)
	row.AnswerCharacters, row.ReasoningCharacters = uint32(utf8.RuneCount(answer.Text)), uint32(utf8.RuneCount(answer.Reasoning))
	// The ids of tool calls are random, so they are left out.
	output := slices.Concat([]byte("r"), row.ReasoningSha256, []byte("a"), row.AnswerSha256)
	for _, call := range answer.ToolCalls {
		output = fmt.Appendf(output, "%q%q", call.Name, call.Arguments)
	}
	row.OutputSha256 = hash(output)
}
