package sim

import (
	"context"
	"net/http"
	"time"
)

func (s *Server) generate(w http.ResponseWriter, r *http.Request, body *request) {
	arrived := time.Now()
	prompt := body.tokens()
	if len(prompt) == 0 {
		refuse(w, http.StatusBadRequest, "the simulator needs a prompt")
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
	began, served := s.takeSlot(r.Context(), arrived)
	if !served {
		return
	}
	result.queue = began.Sub(arrived)
	ticket := s.traffic.enter()
	out := newResponse(w, body, ticket.number, began)

	// Times are offsets from the start, so that late wake-ups do not add up.
	due := began.Add(s.traffic.stretch(s.prefillTime(result), ticket))
	for i := range answer.tokens {
		if i > 0 {
			due = due.Add(s.traffic.stretch(s.config.TokenGap, ticket))
		}
		waits := out.pause(s.config.TokenGap)
		sleepUntil(r.Context(), due)
		if waits && r.Context().Err() != nil {
			s.traffic.leave()
			s.slots.release(due)
			return
		}
		if i == 0 {
			result.prefill = time.Since(began)
		}
		out.addToken(answer, i)
	}
	result.decode = time.Since(began) - result.prefill

	// The request is over before the client can know it, or the count in flight would pass the client's own.
	s.counters.add(result, 1)
	s.traffic.leave()
	s.slots.release(due)
	if body.StreamOptions.IncludeUsage || !body.Stream {
		out.addUsage(result, min(answer.reasoningTokens, answer.tokens))
	}
	out.finish()
}

func (s *Server) answerAtOnce(w http.ResponseWriter, answer *answer, result outcome) {
	out := newResponse(w, answer.request, 0, time.Now())
	for i := range answer.tokens {
		out.addToken(answer, i)
	}
	s.counters.add(result, 1)
	out.finish()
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
