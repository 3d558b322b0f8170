package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/internal/text/jsonobject"
)

// recorder stands before a real vLLM, whose tokenizer counts each prompt. It answers in the model's place.
type recorder struct {
	engine *url.URL

	mu       sync.Mutex
	requests []recorded
}

// recorded is a request, apart from how its prompt and its limit are spelled.
type recorded struct {
	path, fields string
	ids          []int
}

func (s *recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !strings.HasPrefix(r.URL.Path, "/v1/") {
		httputil.NewSingleHostReverseProxy(s.engine).ServeHTTP(w, r)
		return
	}
	request, limit, err := s.record(r)
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	case strings.HasSuffix(request.path, "embeddings"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"data": [{"embedding": [1]}], "usage": {"prompt_tokens": %d}}`, len(request.ids))
	default:
		choice := `"text": " x"`
		if strings.Contains(request.path, "chat") {
			choice = `"delta": {"content": " x"}`
		}
		const usage = `{"choices": [], "usage": {"prompt_tokens": %d, "completion_tokens": %d}}`
		sendEvents(w, slices.Repeat([]string{`{"choices": [{` + choice + `}]}`}, limit)...)
		sendEvents(w, `{"choices": [{"finish_reason": "length"}]}`)
		sendEvents(w, fmt.Sprintf(usage, len(request.ids), limit), "[DONE]")
	}
}

func (s *recorder) record(r *http.Request) (request recorded, limit int, err error) {
	var body map[string]any
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return request, 0, err
	}
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	question := map[string]any{"prompt": cmp.Or(body["prompt"], body["input"])}
	if body["messages"] != nil {
		question = map[string]any{"messages": body["messages"], "chat_template_kwargs": body["chat_template_kwargs"]}
	}
	ids, err := s.tokenize(question)
	if tokens, given := cmp.Or(body["max_completion_tokens"], body["max_tokens"]).(float64); given {
		limit = int(tokens)
	}
	for _, key := range []string{"prompt", "input", "messages", "max_tokens", "max_completion_tokens"} {
		delete(body, key)
	}
	request = recorded{
		path: r.URL.Path, ids: ids,
		fields: fmt.Sprintf("%d tokens, %s, tenant %q", limit, jsonobject.Encode(body), r.Header.Get("X-Tenant")),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	return request, limit, err
}

func (s *recorder) tokenize(question map[string]any) ([]int, error) {
	asked := bytes.NewReader(jsonobject.Encode(question))
	response, err := http.Post(s.engine.JoinPath("tokenize").String(), "application/json", asked)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	var reply struct{ Tokens []int }
	if err != nil || json.Unmarshal(content, &reply) != nil || len(reply.Tokens) == 0 {
		return nil, fmt.Errorf("no tokens in %s: %w", content, err)
	}
	return reply.Tokens, nil
}

// take returns the requests so far, and forgets them.
func (s *recorder) take() []recorded {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return taken
}

// clientCase is a command that both clients run.
type clientCase struct {
	flags    string
	requests int
	// slack is how many tokens vLLM's random prompts miss their length by, once they are text.
	slack int

	server *recorder
	words  []string
}

func clientCases() []*clientCase {
	const (
		chat     = "--backend openai-chat --endpoint /v1/chat/completions "
		custom   = "--dataset-name custom --dataset-path custom.jsonl "
		sharegpt = "--dataset-name sharegpt --dataset-path sharegpt.json "
	)
	return []*clientCase{
		{flags: "--num-prompts 2", requests: 2},
		{flags: chat + "--num-prompts 3 --random-input-len 48 --random-output-len 4", requests: 3},
		{flags: "--num-prompts 2 --input-len 4 --output-len 2 --max-concurrency 1 --save-detailed", requests: 2},
		{flags: "--num-prompts 2 --random-input-len 20 --random-prefix-len 30 --random-output-len 3 --logprobs 2 " +
			"--temperature 0.5 --top-k 4 --extra_body.seed 7 --header X-Tenant=a --request-rate 50 " +
			"--max-concurrency 2 --percentile-metrics e2el,client_queue_time,e2el_including_client_queue",
			requests: 2},
		{flags: "--dataset-name prefix_repetition --num-prompts 7 --prefix-repetition-num-prefixes 3 " +
			"--prefix-repetition-prefix-len 16 --prefix-repetition-suffix-len 16 --output-len 2",
			requests: 6, slack: 2},
		{flags: "--backend openai-embeddings --endpoint /v1/embeddings --num-prompts 2 --input-len 20 --top-k 4",
			requests: 2},
		{flags: custom + chat + "--num-prompts -1 --custom-output-len 40 --ignore-eos", requests: 3},
		{flags: custom + "--num-prompts 9 --no-oversample --custom-output-len -1 --skip-chat-template", requests: 3},
		{flags: custom + "--num-prompts 2 --disable-shuffle", requests: 2},
		{flags: sharegpt + "--num-prompts 2", requests: 2},
		{flags: sharegpt + chat + "--num-prompts 3 --sharegpt-output-len 5", requests: 3},
	}
}

func (r *rig) writeClientFiles() {
	r.write("custom.jsonl", `{"prompt": "Why is the sky blue?", "output_tokens": 3}
{"prompt": "Name a river.", "output_tokens": 5, "model": "other"}
{"prompt": "What is 2 + 2?", "output_tokens": 7}
`)
	const exchange = `{"conversations": [{"from": "human", "value": %q}, {"from": "gpt", "value": %q}]}`
	r.write("sharegpt.json", "["+strings.Join([]string{
		fmt.Sprintf(exchange, "Hi", "Hello, how can I help?"),
		fmt.Sprintf(exchange, "Why is the sky blue?", "Air scatters short waves the most."),
		fmt.Sprintf(exchange, strings.Repeat("long ", 1100), "That is too long for me."),
		fmt.Sprintf(exchange, "Name a river in Egypt.", "Nile"),
		fmt.Sprintf(exchange, "What is 2 + 2, and why?", "It is 4, as counting on two hands will show you."),
	}, ",")+"]")
}

// checkBenchBesideVLLMsClient gives vLLM's client and ours the same commands, and compares what they send and save.
func checkBenchBesideVLLMsClient(r *rig, engine string) {
	address, err := url.Parse(engine)
	Must(r, err)
	r.writeClientFiles()
	cases := clientCases()
	var commands [][]string
	for i, c := range cases {
		c.server = &recorder{engine: address}
		server := httptest.NewServer(c.server)
		r.Cleanup(server.Close)
		c.words = append(strings.Fields(c.flags), "--base-url", server.URL, "--model", smolFolder(r),
			"--served-model-name", "smol", "--save-result", "--result-filename", fmt.Sprint(i, ".json"))
		commands = append(commands, append(slices.Clone(c.words), "--result-dir", "theirs"))
	}
	r.write("commands.json", string(jsonobject.Encode(commands)))
	r.startProgram("env", "HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1", installed(r, "vllm/env/bin/python"),
		filepath.Join(repository, "tests/e2e/testdata/vllm_client.py")).exits(0)

	for i, c := range cases {
		theirs := c.server.take()
		r.ok(slices.Concat([]string{"bench", "serve", "--result-dir", "ours"}, c.words)...)
		c.compareRequests(r, theirs, c.server.take())
		c.compareResults(r, fmt.Sprint(i, ".json"))
	}
	// These are of the 7 prompts over 3 prefixes.
	comparison := r.ok("compare", "--baseline", "theirs/4.json", "--candidate", "ours/4.json")
	Says(r, comparison, "the clients differ")
	Omits(r, comparison, "lost", "tokenizer")
	r.checkEachFlagIsKnown()
}

func (c *clientCase) compareRequests(r *rig, theirs, ours []recorded) {
	if len(theirs) != c.requests || len(ours) < c.requests {
		r.Fatalf("%s: vLLM's client sent %d requests and ours %d", c.flags, len(theirs), len(ours))
	}
	// Probes come first.
	ours = ours[len(ours)-c.requests:]
	byPrompt := func(a, b recorded) int { return cmp.Or(len(a.ids)-len(b.ids), slices.Compare(a.ids, b.ids)) }
	slices.SortFunc(theirs, byPrompt)
	slices.SortFunc(ours, byPrompt)
	if strings.Contains(c.flags, "--random-prefix-len") {
		Equal(r, c.flags+": shared tokens", sharedTokens(ours[0], ours[1]), sharedTokens(theirs[0], theirs[1]))
	}
	// vLLM's client puts such prompts in the template itself, where ours asks the chat endpoint to.
	isTemplated := strings.HasSuffix(c.flags, "--disable-shuffle")
	for i, want := range theirs {
		Equal(r, c.flags+": fields", ours[i].fields, want.fields)
		Equal(r, c.flags+": the same path", ours[i].path == want.path, !isTemplated)
		Near(r, c.flags+": prompt tokens", float64(len(ours[i].ids)), float64(len(want.ids)), float64(c.slack))
		if strings.Contains(c.flags, "--dataset-path") {
			Equal(r, c.flags+": prompt", fmt.Sprint(ours[i].ids), fmt.Sprint(want.ids))
		}
	}
}

func sharedTokens(a, b recorded) (count int) {
	for count < min(len(a.ids), len(b.ids)) && a.ids[count] == b.ids[count] {
		count++
	}
	return count
}

func (c *clientCase) compareResults(r *rig, file string) {
	theirs := r.resultLines("theirs/" + file)[0]
	ours := r.resultLines("ours/" + file)[0]
	for key := range theirs {
		Equal(r, c.flags+": has "+key, ours[key] != nil, key != "generated_texts" && key != "rtfx")
	}
	for _, key := range []string{"model_id", "tokenizer_id", "completed", "max_concurrency"} {
		Equal(r, c.flags+": "+key, string(ours[key]), string(theirs[key]))
	}
}

// checkEachFlagIsKnown gives bench all the flags of vLLM's parser, which it must read before it refuses any.
func (r *rig) checkEachFlagIsKnown() {
	var takesValue map[string]bool
	Must(r, json.Unmarshal([]byte(r.read("flags.json")), &takesValue))
	AtLeast(r, "flags", len(takesValue), 100)
	command := []string{"bench", "serve", "--print-plan"}
	for _, flag := range slices.Sorted(maps.Keys(takesValue)) {
		command = append(command, flag)
		if takesValue[flag] {
			command = append(command, "1")
		}
	}
	refusal := r.fails(2, command...)
	Says(r, refusal, "bench lacks vLLM's")
	help := r.ok("bench", "--help")
	for flag := range takesValue {
		isNamed := func(text string) bool { return slices.Contains(strings.FieldsFunc(text, endsAFlag), flag) }
		Equal(r, flag+" is refused or in the help", isNamed(refusal) || isNamed(help), true)
	}
}

func endsAFlag(c rune) bool { return strings.ContainsRune(" \n,;:", c) }
