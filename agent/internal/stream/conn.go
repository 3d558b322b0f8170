package stream

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxHeaderBytes = 1 << 20

// Client sends requests to one server. Each has a connection of its own, opened before its clock starts: a reused one
// may have been closed by the server, and net/http's transport would put two goroutines between socket and clock.
type Client struct {
	URL        *url.URL
	APIKey     string
	Timeout    time.Duration
	ServerTTFT *pb.ResponseTime
	// OnHostFault is told at once when the host has no means to connect. It may be nil.
	OnHostFault func(error)
}

// Outgoing is a request to be encoded.
type Outgoing struct {
	Path string
	Body []byte
	// Headers are the case's. They have been checked, and yield to the client's own.
	Headers map[string]string
	// Whole, Tokens and Vectors are as in Options.
	Whole   bool
	Tokens  bool
	Vectors int
}

// Request is ready to be written to a socket.
type Request struct {
	wire    []byte
	whole   bool
	tokens  bool
	vectors int
}

// SetsHeader reports whether the arm gives a header, which a case then cannot.
func (c *Client) SetsHeader(name string) bool {
	return c.APIKey != "" && strings.EqualFold(name, "Authorization")
}

// Post encodes a request.
func (c *Client) Post(out Outgoing) Request {
	wire := fmt.Appendf(make([]byte, 0, len(out.Body)+256),
		"POST %s%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"+
			"Content-Length: %d\r\nConnection: close\r\n", c.URL.EscapedPath(), out.Path, c.URL.Host, len(out.Body))
	headers := map[string]string{"User-Agent": "orchestrator"}
	for _, name := range slices.Sorted(maps.Keys(out.Headers)) {
		headers[http.CanonicalHeaderKey(name)] = out.Headers[name]
	}
	if c.APIKey != "" {
		headers["Authorization"] = "Bearer " + strings.TrimSpace(c.APIKey)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		wire = fmt.Appendf(wire, "%s: %s\r\n", name, headers[name])
	}
	wire = append(wire, "\r\n"...)
	return Request{wire: append(wire, out.Body...), whole: out.Whole, tokens: out.Tokens, vectors: out.Vectors}
}

// Conn is a connection for one request. If opening it failed, Send gives a failed row.
type Conn struct {
	opened time.Time
	// took is how long the opening took.
	took time.Duration

	client  *Client
	socket  net.Conn
	err     error
	release func() bool

	lastRead     time.Time
	headerBudget int
}

// Connect opens a connection, which ends with ctx. The caller must call Send or Close.
func (c *Client) Connect(ctx context.Context) *Conn {
	port := c.URL.Port()
	if port == "" {
		port = c.URL.Scheme
	}
	dialer := &net.Dialer{Timeout: min(c.Timeout, time.Minute), KeepAlive: -1}
	dial := dialer.DialContext
	if c.URL.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer}).DialContext
	}
	began := time.Now()
	socket, err := dial(ctx, "tcp", net.JoinHostPort(c.URL.Hostname(), port))
	conn := &Conn{client: c, socket: socket, err: err, opened: time.Now(), took: time.Since(began)}
	if err != nil {
		c.NoteHostFault(err)
		return conn
	}
	conn.release = context.AfterFunc(ctx, func() { socket.Close() })
	return conn
}

// NoteHostFault passes on an error of a call to the server, if that is the host's fault.
func (c *Client) NoteHostFault(err error) {
	if fault := host.Shortage(err); fault != nil && c.OnHostFault != nil {
		c.OnHostFault(fault)
	}
}

// Close closes a connection that was not used.
func (c *Conn) Close() {
	if c.err == nil {
		c.release()
		c.socket.Close()
	}
}

// Read notes when bytes arrive, so that the time spent on parsing one chunk is never put down to the next.
func (c *Conn) Read(buffer []byte) (int, error) {
	n, err := c.socket.Read(buffer)
	c.lastRead = time.Now()
	if c.headerBudget > 0 {
		c.headerBudget -= n
		if c.headerBudget <= 0 {
			return 0, badStream("the response's headers are past the limit of %d MiB", maxHeaderBytes>>20)
		}
	}
	return n, err
}

var spareReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// Send sends the request, reads the response into row and closes the connection. It returns the time of the send.
func (c *Conn) Send(request Request, row *pb.Row) (time.Time, Reply) {
	defer c.Close()
	row.ConnectUs = c.took.Microseconds()
	if c.err != nil {
		Fail(row, c.err)
		return c.opened, Reply{Answer: &plugins.Answer{}}
	}
	buffered := spareReaders.Get().(*bufio.Reader)
	defer spareReaders.Put(buffered)
	buffered.Reset(c)
	c.headerBudget = maxHeaderBytes
	_ = c.socket.SetDeadline(time.Now().Add(c.client.Timeout))

	sent := time.Now()
	// A server may refuse before it has read the body, so a failed write leaves the reading to find the cause.
	_, _ = c.socket.Write(request.wire)
	//nolint:bodyclose // That would read on to the end; the socket is closed instead.
	response, err := finalResponse(buffered)
	if err != nil {
		row.EndUs = time.Since(sent).Microseconds()
		Fail(row, err)
		return sent, Reply{Answer: &plugins.Answer{}}
	}
	c.headerBudget = 0
	clock := func() int64 { return c.lastRead.Sub(sent).Microseconds() }
	options := Options{Clock: clock, Whole: request.whole, Vectors: request.vectors, ServerTTFT: c.client.ServerTTFT}
	options.Tokens = request.tokens
	return sent, Read(response, row, options)
}

// finalResponse passes over informational ones.
func finalResponse(from *bufio.Reader) (*http.Response, error) {
	for {
		response, err := http.ReadResponse(from, nil)
		if err != nil || response.StatusCode/100 != 1 {
			return response, err
		}
	}
}
