package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/internal/stats"
)

// reader takes a response's body to its end, and calls onFirstToken once.
type reader func(body io.Reader, onFirstToken func())

func drain(body io.Reader, onFirstToken func()) {
	must(body.Read(make([]byte, 1)))
	onFirstToken()
	must(io.Copy(io.Discard, body))
}

func decode(body io.Reader, onFirstToken func()) {
	onToken := sync.OnceFunc(onFirstToken)
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		var chunk struct {
			Choices []struct {
				Delta        struct{ Content string }
				FinishReason string `json:"finish_reason"`
			}
			Usage map[string]int
		}
		data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if isEvent && json.Unmarshal(data, &chunk) == nil {
			onToken()
		}
	}
	check(lines.Err())
}

// plainClient is net/http with connections kept for reuse.
type plainClient struct {
	*http.Transport
	url  string
	body string
	read reader
}

func newPlainClient(url string, p pacing, promptTokens int, read reader) *plainClient {
	const body = `{"max_tokens":%d,"gap_ms":%d,"stream":true,"messages":[{"role":"user","content":%q}]}`
	return &plainClient{
		Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 14, DisableCompression: true},
		url:       url + "/v1/chat/completions",
		body:      fmt.Sprintf(body, p.Tokens, p.GapMs, strings.Repeat("word ", promptTokens)),
		read:      read,
	}
}

// request starts its clock once it has a connection, as an agent does. connected is called just before.
func (c *plainClient) request(connected func()) (ttft float64) {
	var sent time.Time
	ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		connected()
		sent = time.Now()
	}})
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, c.url, strings.NewReader(c.body)))
	response, err := c.RoundTrip(request)
	check(err)
	defer response.Body.Close()
	c.read(response.Body, func() { ttft = time.Since(sent).Seconds() })
	return ttft
}

// byPlainClient connects every stream and then releases them together, as an agent does.
func (s streams) byPlainClient(url string, read reader) cost {
	client := newPlainClient(url, s.Pacing, s.promptTokens(), read)
	defer client.CloseIdleConnections()
	times := make([]float64, s.requests())
	before := cpuSeconds(os.Getpid())
	var connecting, running sync.WaitGroup
	connecting.Add(s.Count)
	release := make(chan struct{})
	for stream := range s.Count {
		awaitOthers := sync.OnceFunc(func() {
			connecting.Done()
			<-release
		})
		running.Go(func() {
			for i := range s.RequestsEach {
				times[stream*s.RequestsEach+i] = client.request(awaitOthers)
			}
		})
	}
	connecting.Wait()
	began := time.Now()
	close(release)
	running.Wait()
	rate := float64(len(times)) / time.Since(began).Seconds()
	spent := cpuSeconds(os.Getpid()) - before
	ttft := stats.Describe(times)
	return s.cost(ttft.Median, ttft.P99, spent, rate)
}

// plainOpenLoop returns the p99 of how late a client that only sleeps and drains starts its requests.
func plainOpenLoop(url string, p pacing, rate, count int) float64 {
	client := newPlainClient(url, p, shortPrompt, drain)
	defer client.CloseIdleConnections()
	lateness := make([]float64, count)
	origin := time.Now()
	var running sync.WaitGroup
	for i := range count {
		due := origin.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		running.Go(func() {
			lateness[i] = time.Since(due).Seconds()
			client.request(func() {})
		})
	}
	running.Wait()
	return stats.Describe(lateness).P99
}
