package gang

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// listen offers a node's service on a free port of an address, under a certificate and a token that are made for this
// attempt alone. The caller must stop the server.
func listen(service pb.NodeServiceServer, address string) (*grpc.Server, *pb.NodeEndpoint, error) {
	certificate, err := newCertificate()
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return nil, nil, fmt.Errorf("it cannot listen on its address; give it one of its own with --address: %w", err)
	}
	token := connect.Token{Pin: connect.Pin(certificate.Leaf), Secret: rand.Text()}
	server := grpc.NewServer(append(admitOnly(token),
		grpc.Creds(credentials.NewTLS(&tls.Config{
			MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate},
		})),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: connect.PingInterval / 2}),
		grpc.WaitForHandlers(true),
	)...)
	pb.RegisterNodeServiceServer(server, service)
	// A listener that fails shows to the leader as a node that does not answer.
	go func() { _ = server.Serve(listener) }()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return server, &pb.NodeEndpoint{Address: net.JoinHostPort(address, port), Token: token.String()}, err
}

// newCertificate holds at any time, since the hosts' clocks may differ.
func newCertificate() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{connect.ServerName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private, Leaf: leaf}, err
}

func admitOnly(token connect.Token) []grpc.ServerOption {
	check := func(ctx context.Context) error {
		given := strings.Join(metadata.ValueFromIncomingContext(ctx, connect.TokenHeader), "")
		if subtle.ConstantTimeCompare([]byte(given), []byte("Bearer "+token.String())) == 0 {
			return status.Error(codes.Unauthenticated, "only the gang's leader may call a node")
		}
		return nil
	}
	unary := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if err := check(ctx); err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
	streaming := func(node any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		if err := check(stream.Context()); err != nil {
			return err
		}
		return handle(node, stream)
	}
	return []grpc.ServerOption{grpc.UnaryInterceptor(unary), grpc.StreamInterceptor(streaming)}
}
