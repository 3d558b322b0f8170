package stream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxHeaderBytes = 1 << 20

// Conn is a connection for one request. If opening it failed, Send gives a failed row.
type Conn struct {
	opened time.Time
	// took is how long the opening took.
	took time.Duration

	client *Client
	// open replaces the socket by a new one.
	open    func()
	socket  socket
	err     error
	release func() bool

	lastRead     time.Time
	headerBudget int
}

// Connect returns a connection, which ends with ctx. The caller must call Send or Close.
func (c *Client) Connect(ctx context.Context) *Conn {
	conn := &Conn{client: c}
	conn.open = func() { conn.dial(ctx) }
	if kept, ok := c.takeIdle(); ok {
		conn.hold(ctx, kept)
	} else {
		conn.open()
	}
	return conn
}

func (c *Conn) dial(ctx context.Context) {
	address := c.client.URL
	dialer := &net.Dialer{Timeout: min(c.client.Timeout, time.Minute), KeepAlive: -1, Control: useEveryPort}
	dial := dialer.DialContext
	if address.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer, Config: c.client.TLS}).DialContext
	}
	began := time.Now()
	opened, err := dial(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme)))
	c.opened = time.Now()
	c.took = c.opened.Sub(began)
	c.err = err
	if err != nil {
		c.client.NoteHostFault(err)
		return
	}
	if plain, ok := opened.(*net.TCPConn); ok {
		opened = withCheapReads(plain)
	}
	c.hold(ctx, socket{countedConn: c.client.census.add(opened)})
}

func (c *Conn) hold(ctx context.Context, s socket) {
	c.socket = s
	c.release = context.AfterFunc(ctx, func() { s.Close() })
}

// Close gives up a connection that was not used.
func (c *Conn) Close() { c.giveUp(c.socket.reused()) }

func (c *Conn) giveUp(keep bool) {
	if c.err != nil {
		return
	}
	stillOpen := c.release()
	if keep && stillOpen {
		c.client.idle.put(c.socket)
	} else {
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

// Send sends the request once, reads the response into row and gives up the connection. It returns the time of the
// send.
func (c *Conn) Send(request Request, row *pb.Row) (time.Time, Reply) {
	if c.socket.reused() && !c.client.mayReuse(c.socket) {
		// Nothing has been written yet.
		c.giveUp(false)
		c.open()
	}
	row.ConnectUs = c.took.Microseconds()
	if c.err != nil {
		Fail(row, c.err)
		return c.opened, Reply{Answer: &plugins.Answer{}}
	}
	row.ReusedConnection = c.socket.reused()
	buffered := spareReaders.Get().(*bufio.Reader)
	defer spareReaders.Put(buffered)
	buffered.Reset(c)
	c.headerBudget = maxHeaderBytes
	_ = c.socket.SetDeadline(time.Now().Add(c.client.Timeout))

	sent := time.Now()
	// A server may refuse before it has read the body, so a failed write leaves the reading to find the cause.
	_, writeErr := c.socket.Write(*request.wire)
	if request.once {
		*request.wire = nil
	}
	//nolint:bodyclose // That would read on to the end, however long it takes.
	response, err := finalResponse(buffered)
	if err != nil {
		row.EndUs = time.Since(sent).Microseconds()
		c.failUnanswered(row, err)
		c.giveUp(false)
		return sent, Reply{Answer: &plugins.Answer{}}
	}
	c.headerBudget = 0
	c.socket.noteAnswer()
	reply := Read(response, row, Options{
		Clock:    func() int64 { return c.lastRead.Sub(sent).Microseconds() },
		Endpoint: request.endpoint, MaxTokens: request.maxTokens,
		Model: request.model, Whole: request.whole, Tokens: request.tokens, Vectors: request.vectors,
		ServerTTFT: c.client.ServerTTFT, EarlyEndAdvice: c.client.EarlyEndAdvice, Recording: c.client.Recording,
	})
	keep := writeErr == nil && c.client.keepsConnections() && mayServeAgain(response, row) &&
		c.readToEnd(response, buffered)
	c.socket.idleSince = time.Now()
	c.giveUp(keep)
	return sent, reply
}

func (c *Conn) failUnanswered(row *pb.Row, err error) {
	Fail(row, err)
	if row.ReusedConnection && row.Cause == pb.Cause_CAUSE_CONNECTION {
		row.Error = fmt.Sprintf("a reused connection gave no response (%s); a request is never sent twice, "+
			"so set connections: fresh if the server closes them unannounced", row.Error)
	}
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
