package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Session is one connection of an agent.
type Session struct {
	scheduler *Scheduler
	agentID   string
	ordersDue chan struct{}
	end       context.CancelCauseFunc
	// heartbeats counts those that were heard. The scheduler's mu guards it.
	heartbeats int
}

// Join admits an agent, in place of any earlier connection of its own. end is called when it is replaced in turn.
// The caller must call Leave.
func (s *Scheduler) Join(
	ctx context.Context, id string, first *pb.ConnectRequest, end context.CancelCauseFunc,
) (*Session, error) {
	if err := s.refuseCopy(ctx, id, first.Hello); err != nil {
		return nil, err
	}
	session := &Session{scheduler: s, agentID: id, ordersDue: make(chan struct{}, 1), end: end}
	s.roster.RLock()
	defer s.roster.RUnlock()
	record, changed, err := s.admit(session, first)
	if err != nil {
		return nil, err
	}
	if changed {
		if err := s.putAgent(record); err != nil {
			session.Leave()
			return nil, err
		}
	}
	s.log.Info("agent connected", "agent", record.Hello.Name)
	signal(session.ordersDue)
	s.Wake()
	return session, nil
}

func (s *Scheduler) admit(session *Session, first *pb.ConnectRequest) (record *pb.Agent, changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var others []*pb.Hello
	for id, other := range s.agents {
		if id != session.agentID && other.isPresent(s.lease) {
			others = append(others, other.record.Hello)
		}
	}
	if err := checkGPUsAreFree(first.Hello, others); err != nil {
		return nil, false, err
	}
	var earlier *pb.Agent
	if known := s.agents[session.agentID]; known != nil {
		earlier = known.record
		if known.session != nil {
			known.session.end(status.Error(codes.Aborted, "the agent has connected again"))
		}
	}
	record = &pb.Agent{
		Id:          session.agentID,
		Hello:       withOwnName(session.agentID, first.Hello, earlier.GetHello(), others),
		Drained:     earlier.GetDrained(),
		Restores:    earlier.GetRestores(),
		LeftService: earlier.GetLeftService(),
	}
	s.agents[record.Id] = &member{
		record: record, heartbeat: first, session: session, lastContactUs: time.Now().UnixMicro(),
	}
	s.noteEndpoint(record.Id)
	return record, !proto.Equal(record, earlier), nil
}

func checkGPUsAreFree(hello *pb.Hello, others []*pb.Hello) error {
	for _, gpu := range hello.Host.GetGpus() {
		for _, other := range others {
			if slices.ContainsFunc(other.Host.GetGpus(), func(owned *pb.Gpu) bool { return owned.Uuid == gpu.Uuid }) {
				return status.Errorf(codes.AlreadyExists, "agent %s owns %s", other.Name, gpu.Uuid)
			}
		}
	}
	return nil
}

// withOwnName adds the start of the id to a name that another agent has, since results are grouped by name. An agent
// that was renamed once stays so.
func withOwnName(id string, hello, earlier *pb.Hello, others []*pb.Hello) *pb.Hello {
	unique := fmt.Sprintf("%s-%.4s", hello.Name, id)
	taken := slices.ContainsFunc(others, func(other *pb.Hello) bool {
		return other.Name == hello.Name && other.OnlyExperiment == hello.OnlyExperiment
	})
	if !taken && earlier.GetName() != unique {
		return hello
	}
	renamed := proto.CloneOf(hello)
	renamed.Name = unique
	if hello.Labels[experiment.AgentLabel] == hello.Name {
		renamed.Labels[experiment.AgentLabel] = unique
	}
	return renamed
}

// member returns the session's agent, or nil if the session has been replaced. The scheduler's mu must be held.
func (session *Session) member() *member {
	agent := session.scheduler.agents[session.agentID]
	if agent == nil || agent.session != session {
		return nil
	}
	return agent
}

// Hear takes a heartbeat, which renews the agent's lease.
func (session *Session) Hear(heartbeat *pb.ConnectRequest) {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := session.member()
	if agent == nil {
		return
	}
	if !proto.Equal(agent.heartbeat, heartbeat) {
		s.Wake()
	}
	if !proto.Equal(agent.heartbeat.GetNodeEndpoint(), heartbeat.NodeEndpoint) {
		s.noteEndpoint(session.agentID)
	}
	agent.heartbeat = heartbeat
	agent.silence = 0
	agent.lastContactUs = time.Now().UnixMicro()
	session.heartbeats++
	// An agent that was still stopping its last block has not taken the order.
	ordered := s.decided.Orders[session.agentID].GetKey()
	if ordered != nil && !heartbeat.Busy && !experiment.SameKey(ordered, heartbeat.Taken) {
		agent.resendOrders()
	}
}

// Due signals when Orders should be sent.
func (session *Session) Due() <-chan struct{} { return session.ordersDue }

// Orders says what the agent should be running.
func (session *Session) Orders() *pb.ConnectResponse {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	orders := &pb.ConnectResponse{HeartbeatUs: s.heartbeatInterval().Microseconds()}
	agent := s.agents[session.agentID]
	if agent == nil {
		return orders
	}
	orders.Restores = agent.record.Restores
	if order := s.decided.Orders[session.agentID]; order.BootID == agent.record.Hello.BootId {
		orders.Assignment = order.Assignment
		orders.NodeEndpoints = s.endpointsFor(order.Assignment)
	}
	return orders
}

// Leave ends the session. The agent's lease runs on.
func (session *Session) Leave() {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent := session.member(); agent != nil {
		agent.session = nil
		s.log.Info("agent disconnected", "agent", agent.record.Hello.Name)
		s.Wake()
	}
}
