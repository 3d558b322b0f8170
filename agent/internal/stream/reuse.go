package stream

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"sync"
	"syscall"
	"time"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// maxIdle is under the two to five seconds after which servers close an idle connection. A request that crossed
	// such a close would fail.
	maxIdle = 1500 * time.Millisecond
	// cautiousIdle is well under one second too, which is the least that most servers can be set to.
	cautiousIdle = 250 * time.Millisecond
	// A response must end within these of its end marker, for its connection to be kept.
	maxTrailingTime  = time.Second
	maxTrailingBytes = 64 << 10
)

// socket is an open connection.
type socket struct {
	*countedConn
	// idleSince is when its last response ended, or zero before its first.
	idleSince time.Time
}

func (s socket) reused() bool { return !s.idleSince.IsZero() }

func (c *Client) mayReuse(s socket) bool {
	longest := maxIdle
	if c.Cautious {
		longest = cautiousIdle
	}
	return time.Since(s.idleSince) < longest && s.silent()
}

func (c *Client) keepsConnections() bool { return c.Reuse && (!c.Cautious || c.census.servesAll()) }

// silent reports, without waiting, whether the server has neither closed the connection nor said anything unasked.
func (s socket) silent() bool {
	conn := s.Conn
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var peekErr error
	err = raw.Control(func(fd uintptr) {
		_, _, peekErr = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	})
	return err == nil && errors.Is(peekErr, syscall.EAGAIN)
}

// idleSockets is a queue. Taking the oldest keeps all in use, where taking the newest would let the spare ones of each
// burst expire, and each close holds a port for a minute.
type idleSockets struct {
	mu      sync.Mutex
	waiting []socket
}

func (q *idleSockets) put(s socket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, s)
}

func (q *idleSockets) oldest() (socket, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return socket{}, false
	}
	s := q.waiting[0]
	q.waiting = q.waiting[1:]
	return s, true
}

// takeIdle closes those that it passes over.
func (c *Client) takeIdle() (socket, bool) {
	for {
		s, ok := c.idle.oldest()
		if !ok || c.mayReuse(s) {
			return s, ok
		}
		s.Close()
	}
}

// CloseIdle closes the connections that were kept.
func (c *Client) CloseIdle() {
	for s, ok := c.idle.oldest(); ok; s, ok = c.idle.oldest() {
		s.Close()
	}
}

// mayServeAgain holds after an answer or a refusal. After any other failure, the rest of the response may yet come.
func mayServeAgain(response *http.Response, row *pb.Row) bool {
	return !response.Close && (row.Ok || response.StatusCode/100 != 2)
}

// readToEnd takes what follows the end marker, outside the request's clock, and reports whether nothing is left.
func (c *Conn) readToEnd(response *http.Response, buffered *bufio.Reader) bool {
	_ = c.socket.SetDeadline(time.Now().Add(maxTrailingTime))
	_, err := io.CopyN(io.Discard, response.Body, maxTrailingBytes)
	return errors.Is(err, io.EOF) && buffered.Buffered() == 0
}
