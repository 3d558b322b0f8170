package sim

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/orchestrator/orchestrator/internal/jsonobject"
)

// maxUnflushedBytes is how much may gather into one write when tokens have no gap between them.
const maxUnflushedBytes = 32 << 10

func (s *Server) generate(w http.ResponseWriter, r *http.Request, body *request) {
	arrived := time.Now()
	prompt := body.tokens()
	if !body.Stream || len(prompt) == 0 {
		refuse(w, http.StatusBadRequest, "the simulator needs a prompt, and only streams")
		return
	}
	answer := compose(s.config, body, prompt)
	result := outcome{promptTokens: len(prompt), generatedTokens: answer.tokens}
	if s.config.PrefixCache {
		result.cachedTokens = s.cache.admit(body.CacheSalt, prompt)
	}
	if answer.untimed {
		s.answerAtOnce(w, answer, result)
		return
	}
	began, served := s.slots.take(r.Context(), arrived)
	if !served {
		return
	}
	result.queue = began.Sub(arrived)
	ticket := s.traffic.enter()
	events := newEventStream(w, body.Model, ticket.number, began)

	// Times are offsets from the start, so that late wake-ups do not add up.
	due := began.Add(s.traffic.stretch(s.prefillTime(result), ticket))
	for i := range answer.tokens {
		if i > 0 {
			due = due.Add(s.traffic.stretch(s.config.TokenGap, ticket))
		}
		if s.config.TokenGap > 0 || len(events.pending) > maxUnflushedBytes {
			events.flush()
		}
		sleepUntil(r.Context(), due)
		if len(events.pending) == 0 && r.Context().Err() != nil {
			s.traffic.leave()
			s.slots.release(due)
			return
		}
		if i == 0 {
			result.prefill = time.Since(began)
		}
		events.addToken(answer, i)
	}
	result.decode = time.Since(began) - result.prefill

	// The request is over before the client can know it, or the count in flight would pass the client's own.
	s.counters.add(result, 1)
	s.traffic.leave()
	s.slots.release(due)
	if body.StreamOptions.IncludeUsage {
		events.addUsage(result, min(answer.reasoningTokens, answer.tokens))
	}
	events.finish()
}

func (s *Server) answerAtOnce(w http.ResponseWriter, answer *answer, result outcome) {
	events := newEventStream(w, answer.request.Model, 0, time.Now())
	for i := range answer.tokens {
		events.addToken(answer, i)
	}
	s.counters.add(result, 1)
	events.finish()
}

func (s *Server) prefillTime(o outcome) time.Duration {
	return s.config.TTFT + time.Duration(o.promptTokens-o.cachedTokens)*s.config.PrefillPerToken
}

func sleepUntil(ctx context.Context, due time.Time) {
	wait := time.Until(due)
	if wait <= 0 {
		return
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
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
	const usage = `],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},` +
		`"completion_tokens_details":{"reasoning_tokens":%d}},"metrics":{"time_to_first_token_ms":%f}}` + "\n\n"
	e.pending = append(e.pending, e.chunkStart...)
	e.pending = fmt.Appendf(e.pending, usage,
		o.promptTokens, o.generatedTokens, o.cachedTokens, reasoningTokens, (o.queue+o.prefill).Seconds()*1000)
}

func (e *eventStream) flush() {
	if len(e.pending) == 0 {
		return
	}
	_, _ = e.w.Write(e.pending)
	_ = http.NewResponseController(e.w).Flush()
	e.pending = e.pending[:0]
}

func (e *eventStream) finish() {
	_, _ = e.w.Write(append(e.pending, "data: [DONE]\n\n"...))
}
