package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var longNumber = regexp.MustCompile(`\b\d{6,}\b`)

// answer is what a request will be sent. It depends on the prompt alone, so arms give equal output.
type answer struct {
	reasoning, tokens int
	fixed             []string
	tool              string
	finish            string
	random            *rand.Rand
}

func (s *Server) compose(body *request, prompt []string) *answer {
	joined, digest := strings.Join(prompt, " "), fnv.New64a()
	digest.Write([]byte(joined))
	a := &answer{random: rand.New(rand.NewPCG(digest.Sum64(), 0)), finish: "stop"}
	text := s.Answer
	if s.Recall {
		text = cmp.Or(longNumber.FindString(joined), text)
	}
	if len(body.Tools) > 0 && len(body.Messages) > 0 && body.Messages[len(body.Messages)-1].Role != "tool" {
		a.tool, a.finish, text = body.Tools[0].Function.Name, "tool_calls", "{ }"
	}
	natural := s.AnswerTokens
	if text != "" {
		a.fixed = strings.SplitAfter(text, " ")
		natural = len(a.fixed)
	}
	if len(body.Messages) > 0 {
		a.reasoning = s.ReasoningTokens
	}
	limit := max(1, cmp.Or(body.MaxCompletionTokens, body.MaxTokens, 16))
	if a.tokens = a.reasoning + natural; natural == 0 || body.IgnoreEOS || a.tokens > limit {
		a.tokens, a.finish = limit, "length"
	}
	return a
}

// appendChoice appends the fields that carry token i.
func (a *answer) appendChoice(out []byte, i int, body *request) []byte {
	id := a.random.IntN(1000)
	piece := fmt.Appendf(nil, `" w%d"`, id)
	if at := i - a.reasoning; at >= 0 && at < len(a.fixed) {
		piece = encode(a.fixed[at])
	}
	switch {
	case len(body.Messages) == 0:
		out = fmt.Appendf(out, `"text":%s`, piece)
	case i < a.reasoning:
		out = fmt.Appendf(out, `"delta":{"reasoning":%s}`, piece)
	case a.tool != "" && i == a.reasoning:
		out = fmt.Appendf(out, `"delta":{"tool_calls":[{"index":0,"id":"call-1","function":{"name":%s,"arguments":%s}}]}`, encode(a.tool), piece)
	case a.tool != "":
		out = fmt.Appendf(out, `"delta":{"tool_calls":[{"index":0,"function":{"arguments":%s}}]}`, piece)
	default:
		out = fmt.Appendf(out, `"delta":{"content":%s}`, piece)
	}
	if body.ReturnTokenIDs {
		out = fmt.Appendf(out, `,"token_ids":[%d]`, id)
	}
	if i == a.tokens-1 {
		return fmt.Appendf(out, `,"logprobs":null,"finish_reason":%q`, a.finish)
	}
	return append(out, `,"logprobs":null,"finish_reason":null`...)
}

func (s *Server) generate(w http.ResponseWriter, r *http.Request, body *request) {
	began, prompt := time.Now(), body.tokens()
	if !body.Stream || len(prompt) == 0 {
		refuse(w, http.StatusBadRequest, "the simulator needs a prompt, and only streams")
		return
	}
	a, done := s.compose(body, prompt), outcome{prompt: len(prompt), cached: s.cached(body.CacheSalt, prompt)}
	number, factor := s.enter()
	scaled := func(d time.Duration) time.Duration { return time.Duration(float64(d) * factor * s.crowding()) }

	w.Header().Set("Content-Type", "text/event-stream")
	head := fmt.Sprintf(`data: {"id":"chatcmpl-%032d","object":"chat.completion.chunk","created":%d,"model":"sim",`+
		`"system_fingerprint":%q,"choices":[`, number, began.Unix(), name)
	// Times are offsets from the start, so that late wake-ups do not add up.
	due := began.Add(scaled(s.TTFT + time.Duration(done.prompt-done.cached)*s.PrefillPerToken))
	var out []byte
	for i := range a.tokens {
		if i > 0 {
			due = due.Add(scaled(s.TokenGap))
		}
		if len(out) > 0 && (s.TokenGap > 0 || len(out) > 32<<10) {
			_, _ = w.Write(out)
			_ = http.NewResponseController(w).Flush()
			out = out[:0]
		}
		if wait := time.Until(due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-r.Context().Done():
			}
		}
		if len(out) == 0 && r.Context().Err() != nil {
			s.leave(nil)
			return
		}
		if i == 0 {
			done.prefill = time.Since(began)
		}
		out = append(a.appendChoice(append(append(out, head...), `{"index":0,`...), i, body), "}]}\n\n"...)
	}
	done.generated, done.decode = a.tokens, time.Since(began)-done.prefill
	// The request is over before the client can know it, or the count in flight would pass the client's own.
	s.leave(&done)
	if body.StreamOptions.IncludeUsage {
		out = fmt.Appendf(out, `%s],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},`+
			`"completion_tokens_details":{"reasoning_tokens":%d}},"metrics":{"time_to_first_token_ms":%f}}`+"\n\n",
			head, done.prompt, a.tokens, done.cached, min(a.reasoning, a.tokens), done.prefill.Seconds()*1000)
	}
	_, _ = w.Write(append(out, "data: [DONE]\n\n"...))
}

func (s *Server) enter() (number int, factor float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.inFlight++; s.inFlight > s.peak {
		if s.peak = s.inFlight; s.Log != nil {
			fmt.Fprintf(s.Log, "peak in flight: %d\n", s.peak)
		}
	}
	return s.requests, s.launchFactor * math.Exp(s.RequestNoise*s.random.NormFloat64())
}

func (s *Server) crowding() float64 {
	if s.Slowdown == 0 {
		return 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return 1 + s.Slowdown*float64(s.inFlight-1)
}

func (s *Server) leave(done *outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight--; done != nil {
		s.count(*done, 1)
	}
}
