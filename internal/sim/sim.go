// Package sim is a server with known timing, for trying plans and for tests whose answer is known. It speaks vLLM's
// dialect, and marks itself so that every result says that it was simulated. A word is a token.
package sim

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const name = "orchestrator-sim"

// Config sets the simulator's behaviour.
type Config struct {
	// TTFT is the time to the first token, besides PrefillPerToken for each prompt token that is not cached.
	TTFT, PrefillPerToken, TokenGap time.Duration
	LoadTime                        time.Duration
	// The noises are standard deviations of the logarithm of a factor on all times.
	LaunchNoise, RequestNoise float64
	// Slowdown is the share by which each further request in flight lengthens all times.
	Slowdown    float64
	PrefixCache bool
	// Answer is sent in place of generated words. With Recall, the answer is the first long number in the prompt.
	Answer string
	Recall bool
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
	Config
	readyAt      time.Time
	launchFactor float64

	mu             sync.Mutex
	random         *rand.Rand
	inFlight, peak int
	requests       int
	prefixes       map[[sha256.Size]byte]bool
	words          []string
	wordIDs        map[string]int32
	counters       map[string]float64
}

// New returns a simulator that has just begun to load.
func New(config Config) *Server {
	s := &Server{
		Config: config, readyAt: time.Now().Add(config.LoadTime), random: rand.New(rand.NewPCG(cmp.Or(config.Seed, rand.Uint64()), 0)),
		prefixes: map[[sha256.Size]byte]bool{}, wordIDs: map[string]int32{}, counters: map[string]float64{},
	}
	s.launchFactor = math.Exp(config.LaunchNoise * s.random.NormFloat64())
	s.count(outcome{}, 0)
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case time.Now().Before(s.readyAt):
		refuse(w, http.StatusServiceUnavailable, "loading")
		return
	case s.APIKey != "" && strings.HasPrefix(r.URL.Path, "/v1/") && r.Header.Get("Authorization") != "Bearer "+s.APIKey:
		refuse(w, http.StatusUnauthorized, "wrong API key")
		return
	}
	var body request
	if r.Method == http.MethodPost {
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<20)).Decode(&body); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/health":
	case "/version":
		fmt.Fprintf(w, `{"version":%q}`, name)
	case "/v1/models":
		fmt.Fprint(w, `{"object":"list","data":[{"id":"sim","object":"model","owned_by":"vllm","simulated":true}]}`)
	case "/metrics":
		s.writeMetrics(w)
	case "/tokenize":
		ids := s.ids(body.tokens())
		fmt.Fprintf(w, `{"count":%d,"tokens":%s}`, len(ids), encode(ids))
	case "/detokenize":
		fmt.Fprintf(w, `{"prompt":%s}`, encode(s.text(body.Tokens)))
	case "/v1/embeddings":
		time.Sleep(s.TTFT)
		fmt.Fprintf(w, `{"data":[{"index":0,"embedding":[0.6,0.8]}],"usage":{"prompt_tokens":%d}}`, len(strings.Fields(string(body.Input))))
	case "/v1/chat/completions", "/v1/completions":
		s.generate(w, r, &body)
	default:
		refuse(w, http.StatusNotFound, "no such route")
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"message":%s,"code":%d}}`, encode(message), status)
}
