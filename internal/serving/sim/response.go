package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// maxUnflushedBytes is how much may gather into one write when tokens have no gap between them.
const maxUnflushedBytes = 32 << 10

// response is an answer on its way to the client, as a stream or as one document.
type response interface {
	addToken(a *answer, i int)
	addUsage(o outcome, reasoningTokens int)
	// pause comes before the wait for a token. It reports whether the client is waiting too, and so may have left.
	pause(tokenGap time.Duration) bool
	finish()
}

func newResponse(w http.ResponseWriter, body *request, number int, began time.Time) response {
	if body.route != "" {
		return newTypedStream(w, body, number)
	}
	if body.Stream {
		return newEventStream(w, body.Model, number, began)
	}
	return &wholeDocument{w: w, request: body, number: number, began: began}
}

func usageFields(o outcome, reasoningTokens int) string {
	const usage = `,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,` +
		`"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens_details":{"reasoning_tokens":%d}},` +
		`"metrics":{"time_to_first_token_ms":%f}`
	return fmt.Sprintf(usage, o.promptTokens, o.generatedTokens, o.promptTokens+o.generatedTokens, o.cachedTokens,
		reasoningTokens, (o.queue+o.prefill).Seconds()*1000)
}

// eventStream writes an answer as server-sent events. Errors of writing are left to the request's context to tell.
type eventStream struct {
	w http.ResponseWriter
	// chunkStart is every chunk's text up to its choices.
	chunkStart string
	pending    []byte
}

func newEventStream(w http.ResponseWriter, model string, number int, began time.Time) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	const chunkStart = `data: {"id":"chatcmpl-%032d","object":"chat.completion.chunk","created":%d,"model":%s,` +
		`"system_fingerprint":%q,"choices":[`
	name := jsonobject.Encode(cmp.Or(model, "sim"))
	return &eventStream{w: w, chunkStart: fmt.Sprintf(chunkStart, number, began.Unix(), name, fingerprint)}
}

func (e *eventStream) addToken(a *answer, i int) {
	e.pending = append(e.pending, e.chunkStart...)
	e.pending = a.appendChoice(e.pending, i)
	e.pending = append(e.pending, "]}\n\n"...)
}

func (e *eventStream) addUsage(o outcome, reasoningTokens int) {
	e.pending = append(e.pending, e.chunkStart...)
	e.pending = fmt.Appendf(e.pending, "]%s}\n\n", usageFields(o, reasoningTokens))
}

func (e *eventStream) pause(tokenGap time.Duration) bool {
	if len(e.pending) > 0 && (tokenGap > 0 || len(e.pending) > maxUnflushedBytes) {
		_, _ = e.w.Write(e.pending)
		_ = http.NewResponseController(e.w).Flush()
		e.pending = e.pending[:0]
	}
	return len(e.pending) == 0
}

func (e *eventStream) finish() {
	_, _ = e.w.Write(append(e.pending, "data: [DONE]\n\n"...))
}
