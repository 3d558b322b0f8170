package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// mock is a running server of the test's own, which answers with two tokens.
type mock struct {
	// owner is what /v1/models gives as owned_by.
	owner string
	// pages are served by path. In them, N stands for the number of requests answered.
	pages map[string]string
	// rejects is a request field that it refuses.
	rejects string
	// last holds the fields of the final chunk, in place of usage.
	last string
	// answer may take over a request, and says whether it did.
	answer func(w http.ResponseWriter, body string) bool

	mu     sync.Mutex
	bodies []string
}

const usage = `"usage": {"prompt_tokens": 112, "completion_tokens": 2}`

// serve returns the mock's URL.
func (m *mock) serve(t *testing.T) string {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return server.URL
}

// answered returns the bodies of the requests that got the two tokens.
func (m *mock) answered() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.bodies)
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case r.URL.Path == "/v1/models":
		fmt.Fprintf(w, `{"data": [{"id": "m", "owned_by": %q}]}`, m.owner)
	case m.pages[r.URL.Path] != "":
		fmt.Fprint(w, strings.ReplaceAll(m.pages[r.URL.Path], " N", fmt.Sprint(" ", len(m.bodies))))
	case r.URL.Path == "/v1/chat/completions":
		m.chat(w, string(body))
	default:
		http.NotFound(w, r)
	}
}

func (m *mock) chat(w http.ResponseWriter, body string) {
	if m.rejects != "" && strings.Contains(body, m.rejects) {
		http.Error(w, "unknown field "+m.rejects, http.StatusBadRequest)
		return
	}
	if m.answer != nil && m.answer(w, body) {
		return
	}
	m.bodies = append(m.bodies, body)
	const token = `{"choices": [{"delta": {"content": "x"}}]}`
	finish := `{"choices": [{"finish_reason": "length"}], ` + cmp.Or(m.last, usage) + `}`
	sendEvents(w, token, token, finish, "[DONE]")
}

func sendEvents(w io.Writer, events ...string) {
	for _, event := range events {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// counter is a part of a mock's page. It grows with each request, by one times an exponent such as e-3.
func counter(name, exponent string) string {
	return fmt.Sprintf(`# TYPE %[1]s counter
%[1]s{model_name="m"} N%[2]s
`, name, exponent)
}

// histogram has a sum that grows as a counter does.
func histogram(name, exponent string) string {
	return fmt.Sprintf(`# TYPE %[1]s histogram
%[1]s_bucket{le="+Inf"} N
%[1]s_sum N%[2]s
%[1]s_count N
`, name, exponent)
}
