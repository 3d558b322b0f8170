package connect

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

const (
	// SocketPrefix starts the address of a controller's private socket, which takes no token.
	SocketPrefix = "unix:"
	// MaxMessageBytes is the limit on one message, and so on one row.
	MaxMessageBytes = 16 << 20
	// PingInterval is how often a quiet connection is tested.
	PingInterval = 10 * time.Second

	// TokenHeader names the metadata that holds a call's token.
	TokenHeader = "authorization"
	// AgentKeyHeader names the metadata from which an agent's id is derived.
	AgentKeyHeader = "agent-key"
)

// ProtocolService names the health check that a controller passes if it understands the commands of a protocol version.
func ProtocolService(protocol int) string { return fmt.Sprintf("orchestrator.protocol.%d", protocol) }

// Target says where a controller is and who is calling.
type Target struct {
	// Address is host:port, or SocketPrefix and a path.
	Address string
	Token   Token
	// AgentKey is set by agents.
	AgentKey string
}

// Dial returns a connection that comes back by itself after a break.
func (t Target) Dial() (*grpc.ClientConn, error) {
	if path, isSocket := strings.CutPrefix(t.Address, SocketPrefix); isSocket {
		return t.dial("unix", path, "localhost", insecure.NewCredentials())
	}
	address := strings.TrimSuffix(strings.TrimPrefix(t.Address, "https://"), "/")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("a controller's address is host:port, not %q", t.Address)
	}
	return t.dial("tcp", address, address, credentials.NewTLS(t.Token.TLS(host)))
}

func (t Target) dial(
	network, address, authority string, transport credentials.TransportCredentials,
) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+authority,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		}),
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(headers(t)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: PingInterval, Timeout: PingInterval}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay:  100 * time.Millisecond,
				Multiplier: 1.6,
				Jitter:     0.2,
				MaxDelay:   2 * time.Second,
			},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4*MaxMessageBytes)),
	)
}

type headers Target

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	entries := map[string]string{}
	if h.Token.Secret != "" {
		entries[TokenHeader] = "Bearer " + h.Token.String()
	}
	if h.AgentKey != "" {
		entries[AgentKeyHeader] = h.AgentKey
	}
	return entries, nil
}

func (h headers) RequireTransportSecurity() bool { return !strings.HasPrefix(h.Address, SocketPrefix) }
