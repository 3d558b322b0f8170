// Package sim is a server with known timing, for trying plans and for tests whose answer is known. It speaks vLLM's
// dialect, and marks itself so that every result says that it was simulated. A word is a token.
package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

const (
	fingerprint  = "orchestrator-sim"
	maxBodyBytes = 64 << 20
)

// Config sets the simulator's behaviour.
type Config struct {
	// TTFT is the time to the first token, besides PrefillPerToken for each prompt token that is not cached.
	TTFT, PrefillPerToken, TokenGap time.Duration
	LoadTime                        time.Duration
	// The noises are standard deviations of the logarithm of a factor on all times.
	LaunchNoise, RequestNoise, HostNoise float64
	// Slowdown is the share by which each further request in flight lengthens all times.
	Slowdown    float64
	PrefixCache bool
	// Slots, if set, is how many requests are served at once. The others queue.
	Slots int
	// Answer is sent in place of generated words. With Recall, the answer is the first long number in the prompt.
	Answer string
	Recall bool
	// Confidence, if set, is the probability that logprobs give each token.
	Confidence float64
	// AnswerTokens is where generation stops by itself, if it is set.
	AnswerTokens    int
	ReasoningTokens int
	// DraftAcceptance, if set, is the share of draft tokens that the counters report as accepted.
	DraftAcceptance float64
	APIKey          string
	// Seed fixes the noise, if it is set.
	Seed uint64
	Log  io.Writer
}

// Server is a simulator.
type Server struct {
	config     Config
	readyAt    time.Time
	traffic    *traffic
	slots      slots
	vocabulary vocabulary
	cache      prefixCache
	counters   *counters
}

// New returns a simulator that has just begun to load.
func New(config Config) *Server {
	return &Server{
		config:   config,
		readyAt:  time.Now().Add(config.LoadTime),
		traffic:  newTraffic(config),
		slots:    newSlots(config.Slots),
		counters: newCounters(config.DraftAcceptance),
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if time.Now().Before(s.readyAt) {
		refuse(w, http.StatusServiceUnavailable, "loading")
		return
	}
	if !s.authorized(r) {
		refuse(w, http.StatusUnauthorized, "wrong API key")
		return
	}
	var body request
	if r.Method == http.MethodPost {
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&body); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	s.route(w, r, &body)
}

func (s *Server) authorized(r *http.Request) bool {
	needsKey := s.config.APIKey != "" && strings.HasPrefix(r.URL.Path, "/v1/")
	return !needsKey || r.Header.Get("Authorization") == "Bearer "+s.config.APIKey
}

func (s *Server) route(w http.ResponseWriter, r *http.Request, body *request) {
	switch r.URL.Path {
	case "/health":
	case "/version":
		fmt.Fprintf(w, `{"version":%q}`, fingerprint)
	case "/v1/models":
		fmt.Fprint(w, `{"object":"list","data":[{"id":"sim","object":"model","owned_by":"vllm","simulated":true}]}`)
	case "/metrics":
		w.Header().Set("Content-Type", "text/plain")
		s.counters.write(w)
		s.writeGauges(w)
		fmt.Fprintf(w, "sim_peak_in_flight %d\n", s.traffic.peakInFlight())
	case "/tokenize":
		ids := s.vocabulary.ids(body.tokens())
		fmt.Fprintf(w, `{"count":%d,"tokens":%s}`, len(ids), jsonobject.Encode(ids))
	case "/detokenize":
		fmt.Fprintf(w, `{"prompt":%s}`, jsonobject.Encode(s.vocabulary.text(body.Tokens)))
	case "/v1/embeddings":
		s.embed(w, r, body)
	case "/v1/chat/completions", "/v1/completions":
		s.generate(w, r, body)
	case messagesRoute, responsesRoute:
		s.generateTyped(w, r, body)
	default:
		refuse(w, http.StatusNotFound, "no such route")
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%s,"code":%d}}`, jsonobject.Encode(message), status)
}
