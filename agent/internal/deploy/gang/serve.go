package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/node"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	// reachTimeout outlasts one lost packet, which is sent again after a second.
	reachTimeout = 1500 * time.Millisecond
	// lastCallsTime is how long a node that must leave waits for its leader to hear why, and to collect the end of the
	// launch.
	lastCallsTime = 5 * time.Second
)

// ErrWithdrawn ends the context of a member whose order is gone. No leader will call it any more.
var ErrWithdrawn = errors.New("the controller withdrew the block")

var errLeaderGone = errors.New("the gang's leader has ended the attempt, or is gone")

// Serve runs a node's processes for the gang's leader, until that or ctx ends the attempt. publish gets the endpoint
// for the leader. An error means that the agent is unfit for more work.
func Serve(ctx context.Context, assignment *pb.Assignment, agent node.Agent, publish func(*pb.NodeEndpoint)) error {
	own, running := node.New(ctx, assignment, agent)
	defer own.Close()
	s, endpoint := newService(running, own)
	publish(endpoint)
	if endpoint.Error != "" {
		return nil
	}
	if err := cmp.Or(own.CheckSecrets(), own.Open(running)); err != nil {
		own.Abort(err)
	}
	s.run()
	agent.Log.Info("left the gang", "cause", own.Shown(context.Cause(s.alive).Error()))
	return own.Unfitness()
}

// service is a node as its leader sees it. This file has its life, and launch.go its work.
type service struct {
	pb.UnimplementedNodeServiceServer
	node   *node.Node
	server *grpc.Server
	events events
	// alive ends when the node must stop its processes.
	alive context.Context
	end   context.CancelCauseFunc
	// left is closed when the leader's Join has ended.
	left chan struct{}
	// peers is nil until the leader has joined. checks counts its heartbeats.
	peers  atomic.Pointer[map[string]string]
	checks atomic.Uint64
	// watch is that of the phase under way, or nil.
	watch atomic.Pointer[node.Watch]

	// mu is held by whatever changes the launch, and for reading by what runs within it.
	mu     sync.RWMutex
	launch *hostedLaunch
}

// newService returns an endpoint with an error if the node cannot listen. Otherwise the caller must call run.
func newService(ctx context.Context, own *node.Node) (*service, *pb.NodeEndpoint) {
	s := &service{node: own, events: events{due: make(chan struct{}, 1)}, left: make(chan struct{})}
	address := s.place().Address
	if own.Assignment.Node == 0 && !hasProcesses(own.Assignment.Gang, 0) {
		// Nobody calls a client's host but its own agent.
		address = deploy.Loopback
	}
	server, endpoint, err := listen(s, address)
	if err != nil {
		return nil, &pb.NodeEndpoint{Key: own.Assignment.Key, Error: err.Error()}
	}
	s.server = server
	s.alive, s.end = context.WithCancelCause(ctx)
	endpoint.Key = own.Assignment.Key
	return s, endpoint
}

func (s *service) place() *pb.Node { return s.node.Assignment.Gang.Nodes[s.node.Assignment.Node] }

// run returns once the node has left the gang, and nothing of its launch is left.
func (s *service) run() {
	defer s.server.Stop()
	if s.alive.Err() == nil {
		s.events.add(&pb.JoinResponse{Event: &pb.JoinResponse_Joined{Joined: true}})
	}
	s.end(s.awaitSilence())
	if cause := s.node.Interruption.Cause(); cause != nil {
		s.events.add(&pb.JoinResponse{Event: &pb.JoinResponse_Leaving{Leaving: cause.Error()}})
	} else {
		fault := s.node.Shown(context.Cause(s.alive).Error())
		s.events.add(&pb.JoinResponse{Event: &pb.JoinResponse_Fault{Fault: fault}})
	}
	s.stopLaunch(s.alive, nil)
	if errors.Is(s.node.Interruption.Cause(), ErrWithdrawn) && s.peers.Load() == nil {
		return
	}
	select {
	case <-s.left:
	case <-time.After(lastCallsTime):
	}
}

// awaitSilence returns when a leader that has joined has been silent for the lease, or the node is no longer alive. It
// counts intervals and not the clock, so that its own pause is not taken for the leader's.
func (s *service) awaitSilence() error {
	lease := leaseOf(s.node.Assignment)
	var heard uint64
	for silence := time.Duration(0); silence <= lease; {
		select {
		case <-s.alive.Done():
			return nil
		case <-time.After(checkInterval):
		}
		silence += checkInterval
		if checks := s.checks.Load(); checks != heard || s.peers.Load() == nil {
			heard = checks
			silence = 0
		}
	}
	return fmt.Errorf("the gang's leader was silent for the whole lease of %s", lease)
}

func (s *service) Join(request *pb.JoinRequest, stream pb.NodeService_JoinServer) error {
	if !s.peers.CompareAndSwap(nil, &request.Peers) {
		return errors.New("the node has had a leader")
	}
	defer close(s.left)
	defer s.end(errLeaderGone)
	for {
		select {
		case <-stream.Context().Done():
			return nil
		case <-s.events.due:
		}
		for _, event := range s.events.take() {
			if err := stream.Send(event); err != nil {
				return err
			}
		}
	}
}

// Check fails from the moment that the node must leave, and so before any of its processes is stopped.
func (s *service) Check(ctx context.Context, _ *pb.CheckRequest) (*pb.CheckResponse, error) {
	s.checks.Add(1)
	peers := *cmp.Or(s.peers.Load(), new(map[string]string))
	names := slices.Sorted(maps.Keys(peers))
	err := inParallel(names, func(name string) error { return reach(ctx, name, peers[name]) })
	return &pb.CheckResponse{}, cmp.Or(s.whyLeaving(), err)
}

func (s *service) whyLeaving() error { return s.masked(context.Cause(s.alive)) }

func reach(ctx context.Context, agent, address string) error {
	conn, err := (&net.Dialer{Timeout: reachTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return unreachable(agent, err)
	}
	// With a reset, the connection leaves no port waiting.
	_ = conn.(*net.TCPConn).SetLinger(0)
	return conn.Close()
}

func unreachable(agent string, err error) error {
	return fmt.Errorf("it cannot reach agent %s, whose --address must be open to the gang's hosts: %w", agent, err)
}

// whileAlive returns a context for a call, which also ends when the node must leave.
func (s *service) whileAlive(ctx context.Context) (context.Context, func()) {
	call, cancel := context.WithCancel(s.alive)
	stop := context.AfterFunc(ctx, cancel)
	return call, func() {
		stop()
		cancel()
	}
}
