package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const firstToken = 50 * time.Millisecond

// chunkFormat has the size and shape that vLLM sends.
const chunkFormat = `data: {"id":"chatcmpl-6f1c2d0e8b7a4c3d9e5f0a1b2c3d4e5f","object":"chat.completion.chunk","created":%d,"model":"fixed",` +
	`"choices":[{"index":0,"delta":{"content":%q},"logprobs":null,"finish_reason":%s}]%s}` + "\n\n"

// sentence has a token in twenty that JSON must escape.
var sentence = strings.Split("Each| launch| has| luck| of| its| own|,| which| no| number| of| requests| will| aver|age| away| at| all|.\n", "|")

// chunks are made ahead, so that the server spends little. If varied is set, no two in a row have the same envelope.
func chunks(varied bool) (all [][]byte) {
	for i, token := range sentence {
		created := 1767225600
		if varied {
			created += i
		}
		all = append(all, fmt.Appendf(nil, chunkFormat, created, token, "null", ""))
	}
	return all
}

// pacing is the part of a request that the server reads.
type pacing struct {
	Tokens int `json:"max_tokens"`
	// GapMs of zero sends all tokens at once, in writes as large as the buffer.
	GapMs  int  `json:"gap_ms"`
	Varied bool `json:"varied"`
}

func (l *lab) fixedServer() string {
	_, address := l.listen(must(os.Executable()), "serve")
	return "http://" + address
}

func serveFixedTimes() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	log.Println(listener.Addr())
	tokens, routes := map[bool][][]byte{false: chunks(false), true: chunks(true)}, http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		var p pacing
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &p)
		due, control := time.Now().Add(firstToken), http.NewResponseController(w)
		w.Header().Set("Content-Type", "text/event-stream")
		buffered := bufio.NewWriterSize(w, 512)
		if p.GapMs == 0 {
			due, buffered = time.Time{}, bufio.NewWriterSize(w, 64<<10)
		}
		for i := range p.Tokens - 1 {
			time.Sleep(time.Until(due))
			_, _ = buffered.Write(tokens[p.Varied][i%len(sentence)])
			if p.GapMs > 0 {
				_, _ = buffered.Flush(), control.Flush()
				due = due.Add(time.Duration(p.GapMs) * time.Millisecond)
			}
		}
		time.Sleep(time.Until(due))
		usage := fmt.Sprintf(`,"usage":{"prompt_tokens":32,"completion_tokens":%d}`, p.Tokens)
		fmt.Fprintf(buffered, chunkFormat+"data: [DONE]\n\n", 1767225600, ".", `"length"`, usage)
		_ = buffered.Flush()
	})
	check((&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener))
}
