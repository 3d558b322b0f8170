package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/internal/rpc/connect"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	checkInterval = 500 * time.Millisecond
	// maxSilence is how long a node may take over a heartbeat before it counts as out of reach.
	maxSilence = 2 * time.Second
	// codeLeaving marks the error of a node whose agent has been told to stop.
	codeLeaving = codes.Aborted
)

// nodeError is a failure of a node's host, its agent or the line to it, and so never an arm's.
type nodeError struct {
	agent string
	cause error
}

func (e *nodeError) Error() string { return fmt.Sprintf("agent %s of the gang: %v", e.agent, e.cause) }
func (e *nodeError) Unwrap() error { return e.cause }

// member is the leader's line to one node.
type member struct {
	gang   *Gang
	index  uint32
	name   string
	client pb.NodeServiceClient
	// linked ends when the node is lost or dismissed.
	linked context.Context
	unlink context.CancelCauseFunc

	mu sync.Mutex
	// heard is the last event that has been handled, and heardMore is closed and replaced after each.
	heard     uint64
	heardMore chan struct{}
	// left is set once the node has said that it leaves.
	left error
}

func (g *Gang) dial(calls context.Context, index uint32, endpoint *pb.NodeEndpoint) (*member, error) {
	name := g.own.Assignment.Gang.Nodes[index].Members[0].Name
	m := &member{gang: g, index: index, name: name, heardMore: make(chan struct{})}
	if endpoint.Error != "" {
		return nil, m.failed(errors.New(endpoint.Error))
	}
	token, err := connect.ParseToken(endpoint.Token)
	if err != nil {
		return nil, m.failed(err)
	}
	conn, err := connect.Target{Address: endpoint.Address, Token: token}.Dial()
	if err != nil {
		return nil, m.failed(err)
	}
	m.client = pb.NewNodeServiceClient(conn)
	m.linked, m.unlink = context.WithCancelCause(calls)
	context.AfterFunc(m.linked, func() { conn.Close() })
	return m, nil
}

// failed names the node in an error. What it has said of its leaving explains every later one.
func (m *member) failed(err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.left != nil {
		return m.left
	}
	switch answer := status.Convert(err); answer.Code() {
	case codeLeaving:
		err = leaving(answer.Message())
	case codes.Unavailable:
		err = fmt.Errorf("the leader has lost its connection to it: %s", answer.Message())
	default:
		err = errors.New(answer.Message())
	}
	return &nodeError{agent: m.name, cause: err}
}

func leaving(reason string) error { return fmt.Errorf("it %w: %s", ErrMemberLeft, reason) }

// join returns once the node has the plan's files. It then follows the node's events and heartbeats.
func (m *member) join(ctx context.Context, peers map[string]string) error {
	stream, err := m.client.Join(m.linked, &pb.JoinRequest{Peers: peers})
	if err != nil {
		cause := unreachable(m.name, errors.New(status.Convert(err).Message()))
		return &nodeError{agent: m.gang.members[0].name, cause: cause}
	}
	m.gang.running.Go(func() { m.lose(m.follow(stream)) })
	m.gang.running.Go(func() { m.lose(m.keepChecking()) })
	joined := make(chan error, 1)
	go func() { joined <- m.awaitEvent(1) }()
	select {
	case err := <-joined:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// lose ends the attempt, unless the node has been dismissed.
func (m *member) lose(cause error) {
	if m.linked.Err() == nil {
		m.gang.noteLapse(cause)
		m.gang.own.Abort(cause)
		m.unlink(cause)
	}
}

func (m *member) follow(stream grpc.ServerStreamingClient[pb.JoinResponse]) error {
	for {
		event, err := stream.Recv()
		if err != nil {
			return m.failed(err)
		}
		m.handle(event)
		m.mu.Lock()
		m.heard = event.Sequence
		close(m.heardMore)
		m.heardMore = make(chan struct{})
		m.mu.Unlock()
	}
}

func (m *member) handle(event *pb.JoinResponse) {
	g := m.gang
	g.mu.Lock()
	launch := g.launch
	g.mu.Unlock()
	switch body := event.Event.(type) {
	case *pb.JoinResponse_Log:
		g.emitLog(body.Log.Incarnation, body.Log.GetLog())
		launch.noteLog(body.Log.Incarnation, body.Log.GetLog().GetData())
	case *pb.JoinResponse_Exit:
		launch.noteExit(m.locate(body.Exit))
	case *pb.JoinResponse_Leaving:
		m.leave(leaving(body.Leaving))
	case *pb.JoinResponse_Fault:
		m.leave(errors.New(body.Fault))
	}
}

// leave keeps the line open, for the end of the node's launch.
func (m *member) leave(cause error) {
	left := &nodeError{agent: m.name, cause: cause}
	m.mu.Lock()
	m.left = left
	m.mu.Unlock()
	m.gang.noteLapse(left)
	m.gang.own.Abort(left)
}

// awaitEvent returns once an event has been handled, or the node is lost.
func (m *member) awaitEvent(sequence uint64) error {
	for {
		m.mu.Lock()
		heard, heardMore := m.heard, m.heardMore
		m.mu.Unlock()
		if heard >= sequence {
			return nil
		}
		select {
		case <-heardMore:
		case <-m.linked.Done():
			return context.Cause(m.linked)
		}
	}
}

// keepChecking returns when the node has been out of reach for the lease. It adds up the checks that failed and not
// the clock, so that the leader's own pause is not taken for the node's.
func (m *member) keepChecking() error {
	lease := leaseOf(m.gang.own.Assignment)
	var silence time.Duration
	for {
		select {
		case <-m.linked.Done():
			return nil
		case <-time.After(checkInterval):
		}
		began := time.Now()
		err := m.check(maxSilence)
		if err == nil {
			silence = 0
			continue
		}
		m.gang.noteLapse(err)
		silence += checkInterval + min(maxSilence, time.Since(began))
		if silence > lease {
			return err
		}
	}
}

func (m *member) check(timeout time.Duration) error {
	silent := m.failed(fmt.Errorf("it did not answer for %s", timeout))
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, silent)
	defer cancel()
	_, err := call(ctx, m, m.client.Check, &pb.CheckRequest{})
	return err
}

// whileLinked returns a context for a call, which also ends when the node is lost.
func (m *member) whileLinked(ctx context.Context) (context.Context, func()) {
	linked, cancel := context.WithCancelCause(m.linked)
	stop := context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
	return linked, func() {
		stop()
		cancel(nil)
	}
}

// call makes one to a node. Its error is the cause of a context's end, or else a nodeError.
func call[Request, Response any](
	ctx context.Context, m *member,
	method func(context.Context, *Request, ...grpc.CallOption) (*Response, error), request *Request,
) (*Response, error) {
	ctx, cancel := m.whileLinked(ctx)
	defer cancel()
	response, err := method(ctx, request)
	return response, m.errorOf(ctx, err)
}

func (m *member) errorOf(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), m.failed(err))
}

// locate adds the host to a failure, where the gang has several.
func (m *member) locate(failure *pb.ArmFailure) *pb.ArmFailure {
	if failure != nil && len(m.gang.members) > 1 {
		failure.Message = fmt.Sprintf("on host %s, %s", m.host(), failure.Message)
	}
	return failure
}

func (m *member) host() string { return labelOf(m.gang.own.Assignment.Gang, m.index) }
