package client

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/version"
)

// checkedConn sends no call to a controller of an earlier protocol version, which would ignore the fields that it does
// not know, and so do something else than was asked. It asks before every call, since another program may answer after
// a break: a controller that was rolled back, or the next command to hold a data folder.
type checkedConn struct {
	conn    grpc.ClientConnInterface
	address string
}

func (c checkedConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if err := c.checkProtocol(ctx); err != nil {
		return err
	}
	return c.conn.Invoke(ctx, method, request, reply, options...)
}

func (c checkedConn) NewStream(
	ctx context.Context, stream *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	if err := c.checkProtocol(ctx); err != nil {
		return nil, err
	}
	return c.conn.NewStream(ctx, stream, method, options...)
}

func (c checkedConn) checkProtocol(ctx context.Context) error {
	question := &grpc_health_v1.HealthCheckRequest{Service: connect.ProtocolService(version.Protocol)}
	_, err := grpc_health_v1.NewHealthClient(c.conn).Check(ctx, question)
	switch {
	case status.Code(err) != codes.NotFound:
		return err
	case strings.HasPrefix(c.address, connect.SocketPrefix):
		return status.Error(codes.Unimplemented, "an earlier release of orchestrator holds the data folder; "+
			"let that command end or upgrade that controller, or else use another --data")
	}
	return status.Errorf(codes.Unimplemented, "the controller at %s is of an earlier release than this command, %s; "+
		"upgrade the controller and then its agents, or use the command of its release", c.address, version.String())
}
