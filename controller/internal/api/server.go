// Package api is the controller's gRPC services. It checks callers and moves bytes; it decides nothing.
//
// server.go puts every call behind the gate and gives errors their codes. experiments.go, studies.go, fleet.go and
// agent.go have a service each. jobs.go has what the first two share: who may steer, and the watch loop. shown.go masks
// a study's credentials.
package api

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/studies"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

var errStopping = status.Error(codes.Unavailable, "the controller is stopping")

// Parts is what the services work on.
type Parts struct {
	Store       *store.Store
	Scheduler   *scheduler.Scheduler
	Experiments *experiments.Service
	Studies     *studies.Service
	Tokens      *auth.Tokens
	// Stopping is closed to end the calls that have no end of their own.
	Stopping <-chan struct{}
}

// NewServer returns a server whose every call passes the gate.
func NewServer(parts Parts, gate auth.Gate) *grpc.Server {
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(connect.MaxMessageBytes),
		grpc.MaxConcurrentStreams(256),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: connect.PingInterval, Timeout: connect.PingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime:             connect.PingInterval / 2,
			PermitWithoutStream: true,
		}),
		grpc.UnaryInterceptor(gateCalls(gate)),
		grpc.StreamInterceptor(gateStreams(gate)),
	)
	registerAgents(server, agentService{Parts: parts})
	pb.RegisterExperimentServiceServer(server, experimentService{Parts: parts})
	pb.RegisterFleetServiceServer(server, fleetService{Parts: parts})
	pb.RegisterStudyServiceServer(server, studyService{Parts: parts})
	grpc_health_v1.RegisterHealthServer(server, newHealthServer())
	return server
}

// newHealthServer tells commands that they will be understood. The API only grows, so earlier ones are too.
func newHealthServer() *health.Server {
	server := health.NewServer()
	for protocol := 1; protocol <= version.Protocol; protocol++ {
		server.SetServingStatus(connect.ProtocolService(protocol), grpc_health_v1.HealthCheckResponse_SERVING)
	}
	return server
}

func gateCalls(gate auth.Gate) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		ctx, done, err := gate(ctx, info.FullMethod)
		if err != nil {
			return nil, err
		}
		defer done()
		response, err := handle(ctx, request)
		return response, withCode(err)
	}
}

func gateStreams(gate auth.Gate) grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		ctx, done, err := gate(stream.Context(), info.FullMethod)
		if err != nil {
			return err
		}
		defer done()
		return withCode(handle(service, admittedStream{ServerStream: stream, ctx: ctx}))
	}
}

// admittedStream carries nothing once its token has been revoked.
type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }

func (s admittedStream) SendMsg(message any) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return s.ServerStream.SendMsg(message)
}

func (s admittedStream) RecvMsg(message any) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return s.ServerStream.RecvMsg(message)
}

func withCode(err error) error {
	switch {
	case store.AsDamage(err) != nil:
		return status.Error(codes.DataLoss, err.Error())
	case errors.Is(err, store.ErrStorage):
		return status.Error(codes.ResourceExhausted, err.Error())
	case errors.Is(err, store.ErrDeleted):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, store.ErrLive):
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return err
}
