package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/analysis"
)

// streams is a closed loop of equal requests.
type streams struct {
	count, each int
	pacing
}

// cost is what a client made of some streams.
type cost struct {
	ttft analysis.Summary
	// cpu is in seconds for a million chunks.
	cpu float64
}

func (s streams) perMillionChunks(seconds float64) float64 {
	return seconds * 1e6 / float64(s.count*s.each*s.Tokens)
}

// reader takes a response's body to its end, and calls first at its first token.
type reader func(body io.Reader, first func())

func drain(body io.Reader, first func()) {
	must(body.Read(make([]byte, 1)))
	first()
	must(io.Copy(io.Discard, body))
}

func decode(body io.Reader, first func()) {
	first = sync.OnceFunc(first)
	for lines := bufio.NewScanner(body); lines.Scan(); {
		var chunk struct {
			Choices []struct {
				Delta        struct{ Content string }
				FinishReason string `json:"finish_reason"`
			}
			Usage map[string]int
		}
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && json.Unmarshal(data, &chunk) == nil {
			first()
		}
	}
}

// plainClient is net/http with connections kept for reuse.
func plainClient(url string, p pacing, read reader) (request func() (ttft float64), closeAll func()) {
	transport := &http.Transport{MaxIdleConnsPerHost: 1 << 14, DisableCompression: true}
	body := fmt.Sprintf(`{"max_tokens":%d,"gap_ms":%d,"varied":%t,"stream":true,"messages":[{"role":"user","content":%q}]}`,
		p.Tokens, p.GapMs, p.Varied, strings.Repeat("word ", 32))
	return func() (ttft float64) {
		sent := time.Now()
		response, err := transport.RoundTrip(must(http.NewRequest(http.MethodPost, url+"/v1/chat/completions", strings.NewReader(body))))
		check(err)
		defer response.Body.Close()
		read(response.Body, func() { ttft = time.Since(sent).Seconds() })
		return ttft
	}, transport.CloseIdleConnections
}

func (s streams) byPlainClient(url string, read reader) cost {
	request, closeAll := plainClient(url, s.pacing, read)
	defer closeAll()
	times, before := make([]float64, s.count*s.each), cpuSeconds(os.Getpid())
	var running sync.WaitGroup
	for stream := range s.count {
		running.Go(func() {
			for i := range s.each {
				times[stream*s.each+i] = request()
			}
		})
	}
	running.Wait()
	return cost{analysis.Summarize(times), s.perMillionChunks(cpuSeconds(os.Getpid()) - before)}
}

// plainOpenLoop returns how late a client that only sleeps and drains starts its requests.
func plainOpenLoop(url string, p pacing, rate, count int) analysis.Summary {
	request, closeAll := plainClient(url, p, drain)
	defer closeAll()
	late, origin := make([]float64, count), time.Now()
	var running sync.WaitGroup
	for i := range count {
		due := origin.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		running.Go(func() {
			late[i] = time.Since(due).Seconds()
			request()
		})
	}
	running.Wait()
	return analysis.Summarize(late)
}
