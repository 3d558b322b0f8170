package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// stub is a server that lists models, and lets a test answer its requests by their number. The probe is the
// first, and those before it are all number 0.
type stub struct {
	models  string
	metrics func(requests int) (page string, status int)
	// fail may answer a request in place of the stub.
	fail func(request int, w http.ResponseWriter, r *http.Request) bool

	mu    sync.Mutex
	asked []string
}

func (s *stub) serve(t *testing.T) string {
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data": [{"id": "%s"}]}`, strings.ReplaceAll(s.models, " ", `"}, {"id": "`))
	})
	mux.HandleFunc("/v1/chat/completions", s.answer)
	if s.metrics != nil {
		mux.HandleFunc("/second", func(w http.ResponseWriter, _ *http.Request) {
			page, status := s.metrics(len(s.modelsAsked()))
			http.Error(w, page, status)
		})
		mux.HandleFunc("/first", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "up_total 1") })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (s *stub) answer(w http.ResponseWriter, r *http.Request) {
	var body chatRequest
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return
	}
	number := 0
	if !body.precedesProbe() {
		s.mu.Lock()
		s.asked = append(s.asked, body.Model)
		number = len(s.asked)
		s.mu.Unlock()
	}
	if s.fail == nil || !s.fail(number, w, r) {
		sendEvents(w, `{"choices": [{"delta": {"content": "x"}, "finish_reason": "stop"}]}`)
	}
}

type chatRequest struct {
	Model         string
	Messages      []struct{ Content json.RawMessage }
	StreamOptions *struct{} `json:"stream_options"`
}

var calibration = regexp.MustCompile(`^([a-z] ){0,8}a($| about air| a b c)`)

// precedesProbe holds for the requests that show a server to be ready, and that calibrate the lengths of prompts.
func (c chatRequest) precedesProbe() bool {
	content := strings.Trim(string(c.Messages[0].Content), `"`)
	return strings.HasSuffix(content, "Hello.") && c.StreamOptions == nil || calibration.MatchString(content)
}

func (s *stub) modelsAsked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked
}

// unwarmed holds the keys of a lane whose first request follows the probe.
const unwarmed = "name: l, workload: {use: synthetic, with: {prompt_tokens: 8, output_tokens: 1}}, warmup: 0"
