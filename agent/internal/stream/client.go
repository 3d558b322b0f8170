package stream

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/host"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Client sends requests to one server, each on a connection that is open before its clock starts, and never twice.
// net/http's transport would put two goroutines between socket and clock.
type Client struct {
	URL *url.URL
	// Headers are the arm's, under their canonical names. They have been checked.
	Headers map[string]string
	// TLS is nil to trust the system's authorities alone.
	TLS        *tls.Config
	Timeout    time.Duration
	ServerTTFT *pb.ResponseTime
	// EarlyEndAdvice and Recording are as in Options.
	EarlyEndAdvice string
	Recording      *Recording
	// Reuse keeps connections for later requests. It must not change between a request's Post and its Send.
	Reuse bool
	// Cautious narrows Reuse to what is safe with a server of which little is known.
	Cautious bool
	// OnHostFault is told at once when the host has no means to connect. It may be nil.
	OnHostFault func(error)

	idle   idleSockets
	census census
}

// At returns a client like c, with connections of its own, for another replica of the server.
func (c *Client) At(address *url.URL) *Client {
	return &Client{
		URL: address, Headers: c.Headers, TLS: c.TLS, Timeout: c.Timeout, ServerTTFT: c.ServerTTFT,
		EarlyEndAdvice: c.EarlyEndAdvice, Recording: c.Recording, Reuse: c.Reuse, Cautious: c.Cautious,
		OnHostFault: c.OnHostFault,
	}
}

// Outgoing is a request to be encoded.
type Outgoing struct {
	Path string
	// Body may come in pieces, which are joined only once, behind the headers.
	Body [][]byte
	// Once is set where the request is not replayed, and so need not be kept after it is written.
	Once bool
	// Headers are the case's. They have been checked, and yield to the client's own.
	Headers map[string]string
	// Endpoint, MaxTokens, Model, Whole, Tokens and Vectors are as in Options.
	Endpoint  pb.Endpoint
	MaxTokens uint32
	Model     string
	Whole     bool
	Tokens    bool
	Vectors   int
}

// Request is ready to be written to a socket.
type Request struct {
	// wire is shared by the copies of a request, so that all of them let it go.
	wire      *[]byte
	once      bool
	endpoint  pb.Endpoint
	maxTokens uint32
	model     string
	whole     bool
	tokens    bool
	vectors   int
}

// SetsHeader reports whether the arm gives a header, which a case then cannot.
func (c *Client) SetsHeader(name string) bool {
	_, set := c.Headers[http.CanonicalHeaderKey(name)]
	return set
}

// Target puts a path between the path and the query of the server's URL.
func (c *Client) Target(path string) string {
	target := c.URL.EscapedPath() + path
	switch {
	case c.URL.RawQuery == "":
		return target
	case strings.Contains(path, "?"):
		return target + "&" + c.URL.RawQuery
	}
	return target + "?" + c.URL.RawQuery
}

// Address is the whole URL of a path on the server.
func (c *Client) Address(path string) string {
	return c.URL.Scheme + "://" + c.URL.Host + c.Target(path)
}

// Post encodes a request.
func (c *Client) Post(out Outgoing) Request {
	length := 0
	for _, piece := range out.Body {
		length += len(piece)
	}
	// A gateway that compresses holds tokens back to do so.
	head := fmt.Appendf(make([]byte, 0, 256),
		"POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
			"Accept-Encoding: identity\r\n", c.Target(out.Path), cmp.Or(c.Headers["Host"], c.URL.Host), length)
	if !c.Reuse {
		head = append(head, "Connection: close\r\n"...)
	}
	headers := map[string]string{"User-Agent": "orchestrator"}
	for _, name := range slices.Sorted(maps.Keys(out.Headers)) {
		headers[http.CanonicalHeaderKey(name)] = out.Headers[name]
	}
	maps.Copy(headers, c.Headers)
	delete(headers, "Host")
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		head = fmt.Appendf(head, "%s: %s\r\n", name, headers[name])
	}
	head = append(head, "\r\n"...)
	return Request{
		wire: new(bytes.Join(append([][]byte{head}, out.Body...), nil)), once: out.Once,
		model: out.Model, whole: out.Whole, tokens: out.Tokens, vectors: out.Vectors,
		endpoint: out.Endpoint, maxTokens: out.MaxTokens,
	}
}

// NoteHostFault passes on an error of a call to the server, if that is the host's fault.
func (c *Client) NoteHostFault(err error) {
	if fault := host.Shortage(err); fault != nil && c.OnHostFault != nil {
		c.OnHostFault(fault)
	}
}
