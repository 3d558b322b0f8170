package client

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// countingService takes whatever it is sent.
type countingService struct {
	pb.UnimplementedExperimentServiceServer
	calls atomic.Int32
}

func (s *countingService) Submit(context.Context, *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	s.calls.Add(1)
	return &pb.SubmitResponse{}, nil
}

func (s *countingService) List(*pb.ListRequest, pb.ExperimentService_ListServer) error {
	s.calls.Add(1)
	return nil
}

// serveProtocol plays a controller of one protocol version on a socket.
func serveProtocol(t *testing.T, socket string, protocol int) (*grpc.Server, *countingService) {
	t.Helper()
	listener, err := net.Listen("unix", socket)
	Must(t, err)
	server, service, checks := grpc.NewServer(), &countingService{}, health.NewServer()
	checks.SetServingStatus(connect.ProtocolService(protocol), grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	pb.RegisterExperimentServiceServer(server, service)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server, service
}

func TestNoCallReachesAnEarlierControllerEvenAfterABreak(t *testing.T) {
	socket, err := connect.Socket(filepath.Join(t.TempDir(), "data"))
	Must(t, err)
	c, err := Dial(connect.Target{Address: connect.SocketPrefix + socket})
	Must(t, err)
	defer c.Close()

	server, current := serveProtocol(t, socket, version.Protocol)
	_, err = Call(t.Context(), c, c.Experiments.Submit, &pb.SubmitRequest{})
	Must(t, err)
	_, err = c.List(t.Context())
	Must(t, err)
	Equal(t, "calls to this version", current.calls.Load(), 2)

	server.Stop()
	_, earlier := serveProtocol(t, socket, version.Protocol-1)
	_, err = Call(t.Context(), c, c.Experiments.Submit, &pb.SubmitRequest{})
	Says(t, fmt.Sprint(err), "earlier release", "upgrade")
	_, err = c.List(t.Context())
	Says(t, fmt.Sprint(err), "earlier release", "upgrade")
	Equal(t, "calls to the earlier one", earlier.calls.Load(), 0)
}
