package stream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/netutil"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

// gathering sends its headers at once, and holds the rest until the client has seen so many at once.
type gathering struct {
	obeying
	expected int
	client   *Client
}

func (g *gathering) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	_ = control.Flush()
	for g.client.answeredAtMost() < g.expected && r.Context().Err() == nil {
		time.Sleep(time.Millisecond)
	}
	g.obeying.ServeHTTP(w, r)
}

func (c *Client) answeredAtMost() int {
	c.census.mu.Lock()
	defer c.census.mu.Unlock()
	return c.census.mostAnswered
}

func TestACautiousClientKeepsNoConnectionThatAnotherWaitsFor(t *testing.T) {
	for _, c := range []struct{ threads, streams, kept int }{
		{threads: 8, streams: 4, kept: 4},
		{threads: 2, streams: 6, kept: 2},
		{threads: 1, streams: 3, kept: 0},
		{threads: 8, streams: 1, kept: 0},
	} {
		handler := &gathering{expected: min(c.threads, c.streams)}
		server := httptest.NewUnstartedServer(handler)
		server.Listener = netutil.LimitListener(server.Listener, c.threads)
		server.Start()
		client := reusingClient(t, server)
		client.Cautious = true
		handler.client = client
		var conns []*Conn
		for range c.streams {
			conns = append(conns, client.Connect(t.Context()))
		}
		var streams sync.WaitGroup
		for _, conn := range conns {
			streams.Go(func() { Equal(t, "error", sendOrder(client, conn, "answer").Error, "") })
		}
		streams.Wait()
		Equal(t, fmt.Sprintf("kept of %+v", c), len(client.idle.waiting) <= c.kept, true)
		Equal(t, fmt.Sprintf("all kept of %+v", c), len(client.idle.waiting) == c.streams, c.kept == c.streams)
	}
}
