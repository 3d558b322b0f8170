// Package stream sends one request and reads the response into a row. The reading asks a clock for every time, so
// its results can be tested exactly.
package stream

import (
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
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"github.com/orchestrator/orchestrator/agent/internal/defect"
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
	// Endpoint says which API's events a stream holds.
	Endpoint pb.Endpoint
	// MaxTokens is the limit that the request set, or zero.
	MaxTokens uint32
	// Whole accepts one JSON document in place of a stream.
	Whole bool
	// Tokens keeps the tokens of a stream, with their logprobs.
	Tokens bool
	// Vectors is how many embeddings that document must hold, if it is set.
	Vectors int
	// Model is the one that the request named.
	Model      string
	ServerTTFT *pb.ResponseTime
	// EarlyEndAdvice says why this server may end a stream with no finish reason.
	EarlyEndAdvice string
	// Recording may be nil.
	Recording *Recording
}

// Reply is what a row does not keep of a response.
type Reply struct {
	Answer      *plugins.Answer
	Status      int
	Fingerprint string
	// NoEvents is set where a stream was due, and the response ended without one event.
	NoEvents bool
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
	row.Ok = false
	row.Cause = pb.Cause_CAUSE_CONNECTION
	row.Error = text.Clip(err.Error(), maxErrorBytes)
	known, isKnown := errors.AsType[*failure](err)
	switch {
	case isKnown:
		row.Cause = known.cause
	case errors.Is(err, os.ErrDeadlineExceeded):
		row.Cause = pb.Cause_CAUSE_TIMEOUT
		row.Error = "timed out: the response was not complete within request_timeout"
	case errors.Is(err, io.ErrUnexpectedEOF):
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
	unread     unreadFields
	typed      typedState
	// standIns holds the places, among the row's tokens, of output that came without logprobs.
	standIns []int

	inErrorEvent bool
	modelNamed   bool
	// strayLine is the first that belongs to no event stream.
	strayLine []byte
}

// buffers are reused from one response to the next, so that a steady load makes little garbage.
type buffers struct {
	lines [4096]byte
	event []byte
	path  [maxPathBytes]byte
	// textEnds holds the length of the answer's text after each chunk with output.
	textEnds []int32
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

// parsers are held for one event, so that all streams share the few that are in the processor's cache.
var parsers fastjson.ParserPool

// Read fills in the row from a response. A failed row keeps what had arrived.
func Read(response *http.Response, row *pb.Row, options Options) Reply {
	r := &reader{
		Options: options, buffers: spareBuffers.Get().(*buffers), row: row,
		reply:      Reply{Answer: &plugins.Answer{}, Status: response.StatusCode},
		serverTime: newFieldDifference(options.ServerTTFT),
	}
	defer spareBuffers.Put(r.buffers)
	var err error
	switch {
	case isCompressed(response):
		err = compressed(response)
	case response.StatusCode/100 != 2:
		err = r.refusal(response)
	case options.Whole && !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		err = r.readWhole(response.Body)
	default:
		err = r.readEvents(response.Body)
		r.reconcile()
	}
	row.Ok = true
	row.EndUs = options.Clock()
	r.recordHeaders(response.Header)
	row.ServerTtftNs = r.serverTime.nanoseconds()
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

// reconcile settles what only a whole stream shows.
func (r *reader) reconcile() {
	r.separateThinking()
	r.dropUncountedReasoning()
	r.dropNeedlessStandIns()
	r.row.UnreadField = r.unread.field()
}

func isCompressed(response *http.Response) bool {
	encoding := response.Header.Get("Content-Encoding")
	return slices.Contains([]string{"gzip", "x-gzip", "deflate", "br", "zstd", "compress"}, strings.ToLower(encoding))
}

// compressed refuses a response whose timing would be that of a compressor's buffer.
func compressed(response *http.Response) error {
	message := fmt.Sprintf("the response is compressed with %s, though the request asked for identity; "+
		"turn that off in the gateway", response.Header.Get("Content-Encoding"))
	if response.StatusCode/100 != 2 {
		return &failure{causeOf(response.StatusCode), fmt.Sprintf("HTTP %d: %s", response.StatusCode, message)}
	}
	return badStream("%s", message)
}

func (r *reader) refusal(response *http.Response) error {
	// The status is the failure, however much of its body came.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 2*maxErrorBytes))
	message := text.Gist(body)
	if document, err := fastjson.ParseBytes(body); err == nil {
		message = errorMessage(document)
	}
	return &failure{causeOf(response.StatusCode), fmt.Sprintf("HTTP %d: %s", response.StatusCode, message)}
}

func causeOf(status int) pb.Cause {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == statusOverloaded {
		return pb.Cause_CAUSE_REJECTED
	}
	return pb.Cause_CAUSE_SERVER_ERROR
}

func (r *reader) readWhole(body io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(body, maxOutputBytes+1))
	if err != nil {
		return err
	}
	if len(content) > maxOutputBytes {
		return badStream("the response is past the limit of %d MiB", maxOutputBytes>>20)
	}
	r.reply.Answer.Text = content
	document, err := fastjson.ParseBytes(content)
	if err != nil {
		return badStream("the response is not JSON: %.4000s", content)
	}
	r.recordFields(document)
	if present(document.Get("error")) {
		return serverError(document)
	}
	r.readModel(document)
	r.readUsage(document.Get("usage"))
	r.serverTime.observe(document)
	if r.Vectors > 0 {
		return r.readVectors(document)
	}
	return nil
}

// Summarize adds the answer's hashes, sizes and defect to the row. It is apart from Read to keep it out of the load
// loop.
func Summarize(row *pb.Row, answer *plugins.Answer) {
	hash := func(content []byte) []byte {
		if len(content) == 0 {
			return nil
		}
		sum := sha256.Sum256(content)
		return sum[:]
	}
	row.AnswerSha256 = hash(answer.Text)
	row.ReasoningSha256 = hash(answer.Reasoning)
	row.AnswerCharacters = uint32(utf8.RuneCount(answer.Text))
	row.ReasoningCharacters = uint32(utf8.RuneCount(answer.Reasoning))
	if row.Ok && row.FinishReason != "" {
		row.Defect = defect.Of(answer)
	}
	output := slices.Concat([]byte("r"), row.ReasoningSha256, []byte("a"), row.AnswerSha256)
	if len(answer.Reasoning) > 0 {
		// Parsers differ in whether they keep the white space around the thinking.
		reasoning, visible := bytes.TrimSpace(answer.Reasoning), bytes.TrimLeftFunc(answer.Text, unicode.IsSpace)
		output = slices.Concat([]byte("r"), hash(reasoning), []byte("a"), hash(visible))
	}
	// The ids of tool calls are random, so they are left out.
	for _, call := range answer.ToolCalls {
		output = fmt.Appendf(output, "%q%q", call.Name, call.Arguments)
	}
	// Vectors have been hashed already.
	if row.OutputSha256 == nil {
		row.OutputSha256 = hash(output)
	}
}
