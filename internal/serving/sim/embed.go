package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// embed answers after the time of a prefill, with one vector for each input.
func (s *Server) embed(w http.ResponseWriter, r *http.Request, body *request) {
	arrived := time.Now()
	var result outcome
	var vectors []string
	for i, input := range body.inputs() {
		tokens := tokensOf(input)
		result.promptTokens += len(tokens)
		if s.config.PrefixCache {
			result.cachedTokens += s.cache.admit(body.CacheSalt, tokens)
		}
		vectors = append(vectors, fmt.Sprintf(`{"index":%d,"embedding":[0.6,0.8]}`, i))
	}
	began, served := s.takeSlot(r.Context(), arrived)
	if !served {
		return
	}
	result.queue = began.Sub(arrived)
	ticket := s.traffic.enter()
	due := began.Add(s.traffic.stretch(s.prefillTime(result), ticket))
	sleepUntil(r.Context(), due)
	result.prefill = time.Since(began)
	s.counters.add(result, 1)
	s.traffic.leave()
	s.slots.release(due)
	fmt.Fprintf(w, `{"data":[%s],"usage":{"prompt_tokens":%d}}`, strings.Join(vectors, ","), result.promptTokens)
}

// inputs takes a list of numbers for the token ids of one input.
func (r *request) inputs() []json.RawMessage {
	var listed []json.RawMessage
	if json.Unmarshal(r.Input, new([]int)) == nil || json.Unmarshal(r.Input, &listed) != nil {
		return []json.RawMessage{r.Input}
	}
	return listed
}
