package plugins

import (
	"context"
	"os"
	"sync"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake is what a host and a plugin must agree on before they speak gRPC.
var Handshake = plugin.HandshakeConfig{
	ProtocolVersion:  1,
	MagicCookieKey:   "ORCHESTRATOR_PLUGIN",
	MagicCookieValue: "workload",
}

// MaxMessageBytes is the limit on one case, or on one request with its answer.
const MaxMessageBytes = 64 << 20

// Serve runs the workload as a plugin. Call it from main. Standard output belongs to the protocol; log to standard
// error.
func Serve(workload Workload) {
	restoreOutput := outputRestorer()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: Handshake,
		Plugins:         plugin.PluginSet{"workload": &served{workload: workload}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			options = append(options, grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.ChainUnaryInterceptor(restoreOutput))
			return grpc.NewServer(options...)
		},
	})
}

// outputRestorer points all output at the real standard error when the first call comes. go-plugin has rerouted it
// through gRPC by then, which loses the last words of a plugin that exits.
func outputRestorer() grpc.UnaryServerInterceptor {
	stderr := os.Stderr
	restore := sync.OnceFunc(func() {
		os.Stdout = stderr
		os.Stderr = stderr
	})
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		restore()
		return next(ctx, request)
	}
}

type served struct {
	plugin.NetRPCUnsupportedPlugin
	workload Workload
}

func (s *served) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	Register(server, s.workload)
	return nil
}

func (*served) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
