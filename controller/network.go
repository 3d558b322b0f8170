package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/orchestrator/orchestrator/controller/internal/api"
	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/dashboard"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const handshakeTimeout = 20 * time.Second

// network serves gRPC and pages on one TLS port. A gRPC client offers only HTTP/2, and everything else also HTTP/1.1,
// so the handshake tells them apart and gRPC keeps its own transport.
type network struct {
	listener net.Listener
	calls    *grpc.Server
	pages    *http.Server
}

func serveNetwork(config Config, parts api.Parts, identity func() (auth.Identity, error)) (*network, error) {
	own, err := identity()
	if err != nil {
		return nil, err
	}
	n := &network{calls: api.NewServer(parts, parts.Tokens.Admit)}
	if n.listener, err = net.Listen("tcp", config.Listen); err != nil {
		return nil, err
	}
	if err := writeFirstTokens(config.DataDir, parts); err != nil {
		n.listener.Close()
		return nil, err
	}
	routes := http.NewServeMux()
	routes.Handle("/", dashboard.New(parts, own))
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	n.pages = &http.Server{
		Handler:           routes,
		ReadHeaderTimeout: handshakeTimeout,
		IdleTimeout:       time.Minute,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	calls := newHandoff(n.listener.Addr())
	pages := newHandoff(n.listener.Addr())
	go func() { _ = n.calls.Serve(calls) }()
	go func() { _ = n.pages.Serve(pages) }()
	go n.accept(tlsSettings(own.Certificate), calls, pages)
	return n, nil
}

func writeFirstTokens(dir string, parts api.Parts) error {
	if parts.Store.Damaged() != nil {
		// A token that is lost could not be replaced, and its file may suit a backup.
		return nil
	}
	return errors.Join(
		parts.Tokens.WriteFirst(dir, "admin", pb.Role_ROLE_ADMIN),
		parts.Tokens.WriteFirst(dir, "agent", pb.Role_ROLE_AGENT),
	)
}

func tlsSettings(certificate tls.Certificate) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		protocol := "h2"
		if slices.Contains(hello.SupportedProtos, "http/1.1") {
			protocol = "http/1.1"
		}
		return &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{certificate},
			NextProtos:   []string{protocol},
		}, nil
	}}
}

func (n *network) accept(settings *tls.Config, calls, pages *handoff) {
	for {
		plain, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Out of descriptors, most likely.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go route(tls.Server(plain, settings), calls, pages)
	}
}

func route(conn *tls.Conn, calls, pages *handoff) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	switch err := conn.HandshakeContext(ctx); {
	case err != nil:
		conn.Close()
	case conn.ConnectionState().NegotiatedProtocol == "h2":
		calls.give(conn)
	default:
		pages.give(conn)
	}
}

func (n *network) stop() {
	n.listener.Close()
	n.pages.Close()
	drain(n.calls)
}

// handoff is a listener for connections that were accepted elsewhere.
type handoff struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func newHandoff(address net.Addr) *handoff {
	return &handoff{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *handoff) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *handoff) Addr() net.Addr { return h.address }
