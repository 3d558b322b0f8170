// Package link is an agent's side of the protocol. Heartbeats and records use separate connections, so that neither
// waits for the other.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	retryPause   = 200 * time.Millisecond
	minHeartbeat = 10 * time.Millisecond
	// goodbyeTime bounds the wait for the controller to take the last heartbeat.
	goodbyeTime = time.Second
)

// Link reaches one controller.
type Link struct {
	log           *slog.Logger
	control, data *grpc.ClientConn
	everConnected atomic.Bool
}

// Dial returns a link that connects when it is used. The caller must call Close.
func Dial(target connect.Target, log *slog.Logger) (*Link, error) {
	control, err := target.Dial()
	if err != nil {
		return nil, err
	}
	data, err := target.Dial()
	if err != nil {
		control.Close()
		return nil, err
	}
	return &Link{log: log, control: control, data: data}, nil
}

// Close ends both connections.
func (l *Link) Close() {
	l.control.Close()
	l.data.Close()
}

// Session is the agent's end of the exchange of heartbeats and orders.
type Session struct {
	Hello *pb.Hello
	// State is sent on every heartbeat, and whenever Changed signals.
	State   func() *pb.ConnectRequest
	Changed <-chan struct{}
	Orders  func(*pb.ConnectResponse)
}

// Converse stays connected until ctx ends, or until the controller refuses the agent for good.
func (l *Link) Converse(ctx context.Context, session Session) error {
	var reported string
	for {
		err := l.converseOnce(ctx, session, func() { reported = "" })
		message := status.Convert(err).Message()
		switch {
		case ctx.Err() != nil:
			return nil
		case isRefusal(err, l.everConnected.Load()):
			return fmt.Errorf("cannot join the controller: %s", message)
		case message != reported:
			l.log.Warn("not connected to the controller; trying again", "cause", message)
			reported = message
		}
		pause(ctx, retryPause)
	}
}

// isRefusal reports whether the controller will never have the agent. Another controller at the address of one that
// the agent has known may be gone again soon.
func isRefusal(err error, everConnected bool) bool {
	switch status.Code(err) {
	case codes.Unauthenticated, codes.PermissionDenied, codes.FailedPrecondition:
		return true
	default:
		return !everConnected && strings.Contains(status.Convert(err).Message(), connect.WrongController)
	}
}

func (l *Link) converseOnce(ctx context.Context, session Session, connected func()) error {
	call, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	stayOn := context.AfterFunc(ctx, hangUp)
	defer stayOn()
	stream, err := pb.NewAgentServiceClient(l.control).Connect(call)
	if err != nil {
		return err
	}
	first := session.State()
	first.Hello = proto.CloneOf(session.Hello)
	first.Hello.Address = cmp.Or(session.Hello.Address, ownAddress(stream))
	// A failed send shows as the error of the next receive.
	_ = stream.Send(first)
	orders, err := stream.Recv()
	if err != nil {
		return err
	}
	l.log.Info("connected")
	l.everConnected.Store(true)
	connected()
	stayOn()
	interval := time.Duration(orders.HeartbeatUs) * time.Microsecond
	go func() {
		defer hangUp()
		sendHeartbeats(ctx, stream, session, interval)
		pause(call, goodbyeTime)
	}()
	for err == nil {
		session.Orders(orders)
		orders, err = stream.Recv()
	}
	return err
}

// ownAddress is the one from which the agent has reached the controller.
func ownAddress(stream grpc.ClientStream) string {
	if controller, known := peer.FromContext(stream.Context()); known {
		if own, isTCP := controller.LocalAddr.(*net.TCPAddr); isTCP {
			return own.IP.String()
		}
	}
	return "127.0.0.1"
}

// sendHeartbeats sends a last one when ctx ends. Without it, an order that crossed the agent's leaving would wait out
// the lease, and count as lost.
func sendHeartbeats(ctx context.Context, stream pb.AgentService_ConnectClient, session Session, every time.Duration) {
	for {
		select {
		case <-stream.Context().Done():
			return
		case <-ctx.Done():
			// The controller answers by ending the stream.
			_ = stream.Send(session.State())
			_ = stream.CloseSend()
			return
		case <-session.Changed:
		case <-time.After(max(minHeartbeat, every)):
		}
		// A failed send shows as the error of the next receive.
		_ = stream.Send(session.State())
	}
}

// Download fetches a file into the cache. It waits out a controller that is away.
func (l *Link) Download(ctx context.Context, key *pb.AttemptKey, hash string, cache blob.Dir) error {
	for {
		stream, err := pb.NewAgentServiceClient(l.data).Download(ctx, &pb.DownloadRequest{Key: key, Sha256: hash})
		if err == nil {
			err = cache.Put(hash, blob.Receive(stream.Recv))
		}
		controllerIsAway := status.Code(err) == codes.Unavailable || errors.Is(err, io.EOF)
		if !controllerIsAway || !pause(ctx, retryPause) {
			return err
		}
	}
}

// pause reports whether ctx outlasted the wait.
func pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
