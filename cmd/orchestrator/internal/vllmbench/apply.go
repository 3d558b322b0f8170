package vllmbench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/cmd/orchestrator/internal/starter"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// KeyVariable is where vLLM's client finds its API key.
const KeyVariable = "OPENAI_API_KEY"

// Context is what Apply must know besides vLLM's flags.
type Context struct {
	// Given reports whether a flag of the command was given.
	Given func(name string) bool
	// HasKey is set where the agent will find KeyVariable.
	HasKey bool
	// Inspect reads a workload's file, to count its cases.
	Inspect func(*pb.Workload) *plugins.Shape
}

// translation fills in a bench. A flag of bench's own holds over vLLM's default.
type translation struct {
	*Flags
	Context
	bench *starter.Bench
	notes []string
	// serverTemplates is set where prompts go to the chat endpoint, which vLLM's client would put in a template itself.
	serverTemplates bool
	// fileLength is asked of every answer to a file, whatever its records say. Zero leaves it to them.
	fileLength int
	// A random prompt has a shared prefix, and at least shortest tokens besides.
	prefix, shortest int
}

// rivals pairs a flag with those that say the same.
var rivals = [][]string{
	{"url", "base-url", "host", "port"},
	{"requests", "num-prompts"},
	{"duration", "num-prompts"},
	{"concurrency", "max-concurrency"},
	{"rate", "request-rate"},
	{"warmup", "num-warmups"},
	{"prompt-tokens", "input-len", "random-input-len", "dataset-path"},
	{"output-tokens", "output-len", "random-output-len", "sharegpt-output-len", "custom-output-len"},
	{"dataset", "dataset-path"},
	{"requests", "no-oversample"},
	{"duration", "no-oversample"},
	{"detach", "save-result", "append-result"},
}

// Apply gives a bench what the flags say and vLLM's defaults for the rest, and returns what its user should know.
// It changes nothing where none of them was given.
func (f *Flags) Apply(bench *starter.Bench, c Context) (notes []string, err error) {
	if !f.Selected() {
		if f.label != "" {
			return nil, fmt.Errorf("--label takes NAME=VALUE, not %q", f.label)
		}
		return nil, nil
	}
	t := &translation{Flags: f, Context: c, bench: bench}
	passedOver, err := f.checkForeign()
	err = errors.Join(err, t.checkRivals(),
		t.server(), t.workload(), t.load(), t.objectives(), t.request(), t.results())
	if err != nil {
		return nil, err
	}
	t.cache()
	t.noteUnused("on the requests, since the server counts their tokens", "tokenizer")
	if len(passedOver) > 0 {
		t.note("%s: no effect here", strings.Join(passedOver, ", "))
	}
	return t.notes, nil
}

func (t *translation) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// noteUnused names those of the flags that were given, and that vLLM's client would pass over in silence.
func (t *translation) noteUnused(where string, names ...string) {
	if given := t.given(names...); len(given) > 0 {
		t.note("%s: no effect %s", strings.Join(given, ", "), where)
	}
}

func (t *translation) checkRivals() (err error) {
	for _, names := range rivals {
		if given := t.given(names[1:]...); len(given) > 0 && t.Given(names[0]) {
			err = errors.Join(err, fmt.Errorf("give --%s or %s, not both", names[0], given[0]))
		}
	}
	return err
}

var endpointOfBackend = map[string]string{
	"vllm": "completions", "openai": "completions", "openai-chat": "chat", "openai-embeddings": "embeddings",
	"openai-responses": "responses",
}

func (t *translation) server() (err error) {
	b := t.bench
	if t.Given("base-url") && t.baseURL == "" {
		return errors.New("--base-url is empty; is a variable of the shell unset?")
	}
	if len(b.URLs) == 0 {
		address := net.JoinHostPort(strings.Trim(t.host, "[]"), strconv.Itoa(t.port))
		b.URLs = []string{cmp.Or(t.baseURL, "http://"+address)}
	}
	if t.servedModel != "" {
		if len(b.Models) == 1 {
			t.hubModel = b.Models[0]
		}
		b.Models = []string{t.servedModel}
	}
	backend := cmp.Or(t.endpointType, t.backend)
	if endpointOfBackend[backend] == "" {
		return fmt.Errorf("bench lacks the backend %q; it has openai, openai-chat, openai-responses, "+
			"openai-embeddings and vllm", backend)
	}
	b.Endpoint = cmp.Or(b.Endpoint, endpointOfBackend[backend])
	b.ReuseConnections = true
	b.RequestTimeout = 6 * time.Hour
	b.ReadyTimeout = time.Duration(t.readySeconds) * time.Second
	b.Headers, err = pairs("--header", t.headers, "=")
	isAuthorization := func(header string) bool { return strings.HasPrefix(strings.ToLower(header), "authorization=") }
	if t.HasKey && len(b.APIKeySecrets) == 0 && !slices.ContainsFunc(t.headers, isAuthorization) {
		b.APIKeySecrets = []string{KeyVariable}
		t.note("%s is sent to the server, as vLLM's client does", KeyVariable)
	}
	return err
}

func pairs(flag string, words []string, separator string) (map[string]string, error) {
	found := map[string]string{}
	for i, word := range words {
		key, value, ok := strings.Cut(word, separator)
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			// The word is not repeated, since a header may hold a credential.
			return nil, fmt.Errorf("%s takes KEY%sVALUE, and its word %d is not that", flag, separator, i+1)
		}
		found[key] = strings.TrimSpace(value)
	}
	return found, nil
}

func (t *translation) load() error {
	b := t.bench
	switch {
	case t.prompts < 1:
		return errors.New("--num-prompts must be at least 1; only with --dataset-name custom is less the whole file")
	case t.Given("max-concurrency") && t.maxConcurrency < 1:
		return errors.New("--max-concurrency must be at least 1")
	case !(t.rate > 0):
		return errors.New("--request-rate takes a number above 0, or inf")
	case !(t.burstiness > 0):
		return errors.New("--burstiness takes a number above 0, or inf for even gaps")
	}
	t.hasLimit = t.maxConcurrency > 0 || len(b.Concurrency) > 0
	b.Seed = &t.seed
	if !t.Given("warmup") {
		b.Warmup = t.warmups
	}
	if b.Requests == 0 && b.Duration == 0 {
		b.Requests = t.prompts
	}
	if !math.IsInf(t.rate, 1) {
		b.Rate = []float64{t.rate}
	}
	if len(b.FiniteRates()) > 0 {
		t.openLoop()
	}
	if len(b.Concurrency) == 0 && (len(b.Rate) == 0 || b.HasInfiniteRate()) {
		return t.closedLoop()
	}
	return nil
}

func (t *translation) openLoop() {
	b := t.bench
	b.Burstiness = t.burstiness
	b.ExactRate = b.Duration == 0
	b.MaxInFlight = t.maxConcurrency
	if b.MaxInFlight > 0 {
		t.note("the report counts a wait for --max-concurrency in ttft and e2e; under vLLM's names it is apart, as %s",
			clientQueue)
	}
}

func (t *translation) closedLoop() error {
	b := t.bench
	streams := cmp.Or(t.maxConcurrency, b.Requests)
	if streams == 0 {
		return errors.New("--duration needs --max-concurrency or --request-rate")
	}
	if b.Requests > 0 {
		streams = min(streams, b.Requests)
	}
	b.Concurrency = []int{streams}
	if t.maxConcurrency == 0 && streams > 1 {
		t.note("all %d requests are sent at once, as vLLM's client does; --max-concurrency limits that", streams)
	}
	return nil
}

var objectiveKeys = map[string]string{"ttft": "ttft", "tpot": "tpot", "e2el": "e2e"}

func (t *translation) objectives() error {
	limits, err := pairs("--goodput", t.goodput, ":")
	t.bench.SLO = map[string]string{}
	for name, written := range limits {
		limit, err := time.ParseDuration(written + "ms")
		if objectiveKeys[name] == "" || err != nil || limit <= 0 {
			return fmt.Errorf("--goodput takes ttft, tpot or e2el with milliseconds above 0, not %s:%s", name, written)
		}
		t.bench.SLO[objectiveKeys[name]] = limit.String()
	}
	return err
}
