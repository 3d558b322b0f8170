package stream

import (
	"net"
	"sync"
)

// census shows how many connections a server can serve at once. One with a thread for each takes no further connection
// while those that it has are kept, so the streams past its threads would wait for the whole phase.
type census struct {
	mu sync.Mutex
	// answered counts the open connections that have had a response, and mostAnswered is its peak.
	open, answered, mostAnswered int
}

// countedConn is in its client's census until it is closed.
type countedConn struct {
	net.Conn
	census           *census
	answered, closed bool
}

func (c *census) add(conn net.Conn) *countedConn {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open++
	return &countedConn{Conn: conn, census: c}
}

// servesAll holds if no connection can be waiting for another's thread. A lone one proves nothing: it may hold the
// only thread, which a scrape or another arm needs between its requests.
func (c *census) servesAll() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mostAnswered >= max(2, c.open)
}

func (c *countedConn) noteAnswer() {
	c.census.mu.Lock()
	defer c.census.mu.Unlock()
	if !c.answered && !c.closed {
		c.answered = true
		c.census.answered++
		c.census.mostAnswered = max(c.census.mostAnswered, c.census.answered)
	}
}

// Close leaves the census first, since the server may answer another connection as soon as this one is closed.
func (c *countedConn) Close() error {
	c.census.mu.Lock()
	if !c.closed {
		c.closed = true
		c.census.open--
		if c.answered {
			c.census.answered--
		}
	}
	c.census.mu.Unlock()
	return c.Conn.Close()
}
