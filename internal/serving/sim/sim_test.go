package sim

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

const (
	ms          = time.Millisecond
	completions = "/v1/completions"
	threeTokens = `{"prompt": "a b", "max_tokens": 3, "stream": true}`
)

// reply notes when each write came.
type reply struct {
	*httptest.ResponseRecorder
	began  time.Time
	writes []time.Duration
}

func (r *reply) Write(data []byte) (int, error) {
	r.writes = append(r.writes, time.Since(r.began))
	return r.ResponseRecorder.Write(data)
}

func post(ctx context.Context, s *Server, path, body string) *reply {
	r := &reply{ResponseRecorder: httptest.NewRecorder(), began: time.Now()}
	s.ServeHTTP(r, httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body)))
	return r
}

func metricsPage(t *testing.T, s *Server) string {
	return post(t.Context(), s, "/metrics", "{}").Body.String()
}

func TestTokensComeOnTime(t *testing.T) {
	for want, config := range map[string]Config{
		"[20ms 25ms 30ms]": {TTFT: 20 * ms, TokenGap: 5 * ms},
		"[26ms 27ms 28ms]": {TTFT: 20 * ms, TokenGap: ms, PrefillPerToken: 3 * ms},
		"[20ms]":           {TTFT: 20 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			Equal(t, "writes", fmt.Sprint(post(t.Context(), New(config), completions, threeTokens).writes), want)
		})
	}
}

func TestOnlyUncachedBlocksArePrefilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{PrefillPerToken: ms, PrefixCache: true})
		for _, c := range []struct {
			salt string
			want time.Duration
		}{{"a", 40 * ms}, {"a", 8 * ms}, {"b", 40 * ms}} {
			body := fmt.Sprintf(`{"prompt": %q, "cache_salt": %q, "stream": true}`, strings.Repeat("w ", 40), c.salt)
			Equal(t, "prefill with salt "+c.salt, post(t.Context(), s, completions, body).writes[0], c.want)
		}
		Says(t, metricsPage(t, s), `prefix_cache_hits_total{model_name="sim"} 32`)
	})
}

func TestCrowdingSlowsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{TTFT: 100 * ms, Slowdown: 0.5})
		var first sync.WaitGroup
		first.Go(func() { post(t.Context(), s, completions, threeTokens) })
		synctest.Wait()
		Equal(t, "the second's time", post(t.Context(), s, completions, threeTokens).writes[0], 150*ms)
		first.Wait()
		Says(t, metricsPage(t, s), "sim_peak_in_flight 2", `request_success_total{model_name="sim"} 2`)
	})
}

func TestASeedFixesTheNoise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ttft := func(seed uint64) time.Duration {
			s := New(Config{TTFT: 100 * ms, LaunchNoise: 0.1, RequestNoise: 0.1, Seed: seed})
			return post(t.Context(), s, completions, threeTokens).writes[0]
		}
		Equal(t, "one seed", ttft(1), ttft(1))
		Equal(t, "two seeds are alike", ttft(1) == ttft(2), false)
	})
}

func TestLoadingEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{LoadTime: time.Minute})
		Equal(t, "while loading", post(t.Context(), s, "/health", "{}").Code, http.StatusServiceUnavailable)
		time.Sleep(time.Minute)
		Equal(t, "once loaded", post(t.Context(), s, "/health", "{}").Code, http.StatusOK)
	})
}

func TestAnAbandonedRequestIsNotCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{TTFT: 10 * ms, TokenGap: time.Hour})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		Equal(t, "writes", fmt.Sprint(post(ctx, s, completions, threeTokens).writes), "[10ms]")
		Equal(t, "in flight", s.traffic.inFlight, 0)
		Says(t, metricsPage(t, s), `request_success_total{model_name="sim"} 0`)
	})
}

func TestReplies(t *testing.T) {
	const chat = `{"messages": [{"role": "user", "content": "code 1234567"}], "stream": true,
		"stream_options": {"include_usage": true}`
	for _, c := range []struct {
		config     Config
		path, body string
		want       []string
	}{
		{Config{}, completions, chat + "}", []string{`"prompt_tokens":4,"completion_tokens":16`, `"length"`, "[DONE]"}},
		{Config{AnswerTokens: 2}, completions, chat + "}", []string{`"completion_tokens":2,`, `"stop"`}},
		{Config{AnswerTokens: 2}, completions, chat + `, "ignore_eos": true}`, []string{`"completion_tokens":16`}},
		{Config{Recall: true}, completions, chat + "}", []string{`"content":"1234567"`}},
		{Config{ReasoningTokens: 3}, completions, chat + "}", []string{`"reasoning":`, `"reasoning_tokens":3`}},
		{Config{}, completions, chat + `, "tools": [{"function": {"name": "f"}}]}`, []string{`"name":"f"`}},
		{Config{}, completions, `{"stream": true}`, []string{"needs a prompt", "400"}},
		{
			Config{Answer: "b c"}, completions, `{"prompt": "a"}`,
			[]string{`"text":"b c","finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":2,`},
		},
		{
			Config{Answer: "b c"}, "/v1/chat/completions", `{"messages": [{"content": "a"}], "max_tokens": 1}`,
			[]string{`"object":"chat.completion"`, `"content":"b "},"finish_reason":"length"`},
		},
		{Config{APIKey: "k"}, completions, threeTokens, []string{"wrong API key", "401"}},
		{Config{}, "/tokenize", `{"prompt": "a b a"}`, []string{`{"count":3,"tokens":[0,1,0]}`}},
		{Config{}, "/detokenize", `{"tokens": [5]}`, []string{`{"prompt":"?"}`}},
		{Config{}, "/v1/embeddings", `{"input": "a b"}`, []string{`"prompt_tokens":2`}},
		{Config{}, "/v1/embeddings", `{"input": ["a", "b c"]}`, []string{`"index":1`, `"prompt_tokens":3`}},
		{Config{}, "/v2", `{}`, []string{"404"}},
	} {
		Says(t, post(t.Context(), New(c.config), c.path, c.body).Body.String(), c.want...)
	}
}
