package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fastjson"
)

const (
	firstToken = 50 * time.Millisecond
	created    = 1767225600
	// usualGapMs is for a request that gives no gap_ms.
	usualGapMs = 10
	// withTokenizer is the argument under which the server has one, for which a word is a token.
	withTokenizer = "tokenizer"
)

// chunkFormat has the size and shape that vLLM sends.
const chunkFormat = `data: {"id":"chatcmpl-6f1c2d0e8b7a4c3d9e5f0a1b2c3d4e5f","object":"chat.completion.chunk",` +
	`"created":%d,"model":"fixed",` +
	`"choices":[{"index":0,"delta":{"content":%q},"logprobs":null,"finish_reason":%s}]%s}` + "\n\n"

// sentence has a token in twenty that JSON must escape.
const sentence = "Each| launch| has| luck| of| its| own|,| which| no| number| of| requests| will| aver|age| away|" +
	" at| all|.\n"

// pacing is the part of a request that the server reads.
type pacing struct {
	Tokens int
	// GapMs of zero sends all tokens at once, in writes as large as the buffer.
	GapMs int
}

// fixedServer starts a server with known times, and returns its URL.
func (l *lab) fixedServer() string {
	_, url := l.startFixedServer()
	return url
}

func (l *lab) startFixedServer() (server *child, url string) {
	server, address := l.listen(must(os.Executable()), "serve")
	return server, "http://" + address
}

// chunks are made ahead, so that the server spends little.
type chunks [][]byte

func serveFixedTimes(hasTokenizer bool) {
	var all chunks
	for i, token := range strings.Split(sentence, "|") {
		all = append(all, fmt.Appendf(nil, chunkFormat, created+i, token, "null", ""))
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "vllm:num_preemptions_total 0")
	})
	routes.HandleFunc("POST /v1/chat/completions", all.answer)
	if hasTokenizer {
		routes.HandleFunc("POST /tokenize", tokenize)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	log.Println(listener.Addr())
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	check(server.Serve(listener))
}

var (
	spareBodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	parsers     fastjson.ParserPool
)

// readRequest makes little garbage and checks no text, since its time counts as the client's error. Any client's body
// has about a space for each word.
func readRequest(r *http.Request) (p pacing, promptTokens int) {
	body := spareBodies.Get().(*bytes.Buffer)
	defer spareBodies.Put(body)
	body.Reset()
	must(body.ReadFrom(r.Body))
	parser := parsers.Get()
	defer parsers.Put(parser)
	fields := must(parser.ParseBytes(body.Bytes()))
	p = pacing{Tokens: cmp.Or(fields.GetInt("max_tokens"), fields.GetInt("max_completion_tokens")), GapMs: usualGapMs}
	if fields.Exists("gap_ms") {
		p.GapMs = fields.GetInt("gap_ms")
	}
	return p, bytes.Count(body.Bytes(), []byte(" ")) + 1
}

func tokenize(w http.ResponseWriter, r *http.Request) {
	_, tokens := readRequest(r)
	must(fmt.Fprintf(w, `{"tokens":[%s1234]}`, strings.Repeat("1234,", tokens-1)))
}

// answer panics if its client leaves, which net/http takes as the end of that request.
func (c chunks) answer(w http.ResponseWriter, r *http.Request) {
	p, promptTokens := readRequest(r)
	w.Header().Set("Content-Type", "text/event-stream")
	if p.GapMs == 0 {
		c.sendCoalesced(w, p.Tokens, promptTokens)
	} else {
		c.sendPaced(w, p, promptTokens)
	}
}

func (c chunks) sendCoalesced(w io.Writer, tokens, promptTokens int) {
	buffered := bufio.NewWriterSize(w, 64<<10)
	for i := range tokens - 1 {
		must(buffered.Write(c[i%len(c)]))
	}
	sendLastToken(buffered, tokens, promptTokens)
	check(buffered.Flush())
}

func (c chunks) sendPaced(w http.ResponseWriter, p pacing, promptTokens int) {
	due := time.Now().Add(firstToken)
	control := http.NewResponseController(w)
	for i := range p.Tokens - 1 {
		time.Sleep(time.Until(due))
		must(w.Write(c[i%len(c)]))
		check(control.Flush())
		due = due.Add(time.Duration(p.GapMs) * time.Millisecond)
	}
	time.Sleep(time.Until(due))
	sendLastToken(w, p.Tokens, promptTokens)
}

func sendLastToken(w io.Writer, tokens, promptTokens int) {
	usage := fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d}`, promptTokens, tokens)
	must(fmt.Fprintf(w, chunkFormat+"data: [DONE]\n\n", created, ".", `"length"`, usage))
}
