package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

const firstToken = 50 * time.Millisecond

// A chunk of the size and shape that vLLM sends.
const chunkStart = `data: {"id":"chatcmpl-6f1c2d0e8b7a4c3d9e5f0a1b2c3d4e5f","object":"chat.completion.chunk","created":1767225600,"model":"fixed","choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":`

// pacing is the part of a request that the server reads.
type pacing struct {
	Tokens int `json:"max_tokens"`
	// GapMs of zero sends all tokens at once, in writes as large as the buffer.
	GapMs int `json:"gap_ms"`
}

func (l *lab) fixedServer() string {
	_, address := l.listen(must(os.Executable()), "serve")
	return "http://" + address
}

func serveFixedTimes() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	log.Println(listener.Addr())
	token, routes := []byte(chunkStart+"null}]}\n\n"), http.NewServeMux()
	routes.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, r *http.Request) {
		var p pacing
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &p)
		due, control := time.Now().Add(firstToken), http.NewResponseController(w)
		w.Header().Set("Content-Type", "text/event-stream")
		if p.GapMs == 0 {
			_, _ = w.Write(bytes.Repeat(token, max(0, p.Tokens-1)))
		}
		for i := 1; p.GapMs > 0 && i < p.Tokens; i++ {
			time.Sleep(time.Until(due))
			_, _ = w.Write(token)
			_ = control.Flush()
			due = due.Add(time.Duration(p.GapMs) * time.Millisecond)
		}
		if p.GapMs > 0 {
			time.Sleep(time.Until(due))
		}
		fmt.Fprintf(w, `%s"length"}],"usage":{"prompt_tokens":32,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", chunkStart, p.Tokens)
	})
	check((&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener))
}
