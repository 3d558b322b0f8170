package api

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// encodedDelivery is a DeliverRequest on the wire, whose one field, the batch, is left as bytes. gRPC would decode
// every batch as soon as it came, ahead of all other calls.
type encodedDelivery = wrapperspb.BytesValue

func registerAgents(server *grpc.Server, agents agentService) {
	service := pb.AgentService_ServiceDesc
	service.Methods = slices.Clone(service.Methods)
	at := slices.IndexFunc(service.Methods, func(method grpc.MethodDesc) bool { return method.MethodName == "Deliver" })
	service.Methods[at].Handler = agents.handleDelivery
	server.RegisterService(&service, agents)
}

func (s agentService) handleDelivery(
	_ any, ctx context.Context, //nolint:revive // The order is gRPC's.
	receive func(any) error, gate grpc.UnaryServerInterceptor,
) (any, error) {
	request := &encodedDelivery{}
	if err := receive(request); err != nil {
		return nil, err
	}
	method := &grpc.UnaryServerInfo{Server: s, FullMethod: pb.AgentService_Deliver_FullMethodName}
	return gate(ctx, request, method, func(ctx context.Context, _ any) (any, error) {
		id, err := agentID(ctx)
		if err != nil {
			return nil, err
		}
		cursor, err := s.Experiments.DeliverEncoded(id, request.Value)
		return &pb.DeliverResponse{Cursor: cursor}, err
	})
}
