package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/auth"
	"github.com/orchestrator/orchestrator/controller/internal/scheduler"
	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	"github.com/orchestrator/orchestrator/internal/system/version"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const maxHelloBytes = 32 << 10

type agentService struct {
	pb.UnimplementedAgentServiceServer
	Parts
}

// agentID follows from a key that only the agent has, so knowing an id is not enough to speak as its agent.
func agentID(ctx context.Context) (string, error) {
	key := strings.Join(metadata.ValueFromIncomingContext(ctx, connect.AgentKeyHeader), "")
	if len(key) < 20 {
		return "", status.Error(codes.PermissionDenied, "an agent's call needs its key, of at least 20 characters")
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:12]), nil
}

func checkHello(ctx context.Context, hello *pb.Hello) error {
	switch {
	case hello.GetProtocolVersion() != version.Protocol:
		return refuseProtocol(hello.GetProtocolVersion())
	case hello.BootId == "" || hello.Name == "" || proto.Size(hello) > maxHelloBytes:
		return status.Errorf(codes.FailedPrecondition,
			"an agent needs a name and a boot id, and with its labels at most %d KiB", maxHelloBytes>>10)
	case hello.OnlyExperiment != "" && auth.Caller(ctx) != auth.Local:
		return status.Error(codes.PermissionDenied, "a local experiment runs only on local agents")
	}
	return nil
}

func refuseProtocol(ofAgent uint32) error {
	step := "install the controller's release on the agent's host, and start the agent again with the same --data; " +
		"it then delivers the records that it holds"
	if ofAgent > version.Protocol {
		step = "upgrade the controller first"
	}
	return status.Errorf(codes.FailedPrecondition,
		"the agent speaks protocol version %d, and the controller version %d of release %s; %s",
		ofAgent, version.Protocol, version.String(), step)
}

func (s agentService) Connect(stream pb.AgentService_ConnectServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	id, err := agentID(ctx)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := checkHello(ctx, first.Hello); err != nil {
		return err
	}
	session, err := s.Scheduler.Join(ctx, id, first, end)
	if err != nil {
		return err
	}
	defer session.Leave()
	go func() { end(hearUntilBroken(stream, session)) }()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.Stopping:
			return errStopping
		case <-session.Due():
			if err := stream.Send(session.Orders()); err != nil {
				return err
			}
		}
	}
}

func hearUntilBroken(stream pb.AgentService_ConnectServer, session *scheduler.Session) error {
	for {
		heartbeat, err := stream.Recv()
		if err != nil {
			return err
		}
		session.Hear(heartbeat)
	}
}

func (s agentService) Download(request *pb.DownloadRequest, stream pb.AgentService_DownloadServer) error {
	id, err := agentID(stream.Context())
	if err != nil {
		return err
	}
	files, err := s.Experiments.FilesFor(id, request.Key)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(files, func(f *pb.File) bool { return f.Sha256 == request.Sha256 }) {
		return status.Error(codes.PermissionDenied, "the file is not one of the experiment's")
	}
	file, err := s.Store.Files.Open(request.Sha256)
	if err != nil {
		return err
	}
	defer file.Close()
	send := func(piece []byte) error { return stream.Send(&pb.DownloadResponse{Data: piece}) }
	_, err = io.Copy(blob.Sender(send), file)
	return err
}
