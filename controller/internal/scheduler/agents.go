package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// absenceLimit is how long an agent stays listed after its last word.
const absenceLimit = 24 * time.Hour

// presence is what is known of an agent. Its messages are replaced, never changed, so a copy of it is a snapshot.
type presence struct {
	*pb.Agent
	// state is nil until the agent has spoken to this run of the controller.
	state   *pb.ConnectRequest
	session *Session
	silence time.Duration
}

// Session is one connection of an agent.
type Session struct {
	scheduler *Scheduler
	agentID   string
	due       chan struct{}
	end       context.CancelCauseFunc
}

// Join admits an agent, in place of any earlier connection of its own. end is called when it is replaced in turn.
// The caller must call Leave.
func (s *Scheduler) Join(id string, first *pb.ConnectRequest, end context.CancelCauseFunc) (*Session, error) {
	session := &Session{scheduler: s, agentID: id, due: make(chan struct{}, 1), end: end}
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
	signal(session.due)
	s.wake()
	return session, nil
}

func (s *Scheduler) putAgent(record *pb.Agent) error {
	return s.store.Update(func(tx *store.Tx) error {
		tx.PutAgent(record)
		return nil
	})
}

func (s *Scheduler) admit(session *Session, first *pb.ConnectRequest) (record *pb.Agent, changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id, hello := session.agentID, first.Hello
	known := cmp.Or(s.agents[id], &presence{})
	// Results are grouped by the agent's name, so two must not share one.
	unique := hello.Name + "-" + id[:4]
	clash := known.GetHello().GetName() == unique
	for _, other := range s.agents {
		if other.Id == id || other.session == nil || other.silence > s.lease {
			continue
		}
		clash = clash || other.Hello.Name == hello.Name && other.Hello.OnlyExperiment == hello.OnlyExperiment
		for _, gpu := range hello.Host.GetGpus() {
			if slices.ContainsFunc(other.Hello.Host.GetGpus(), func(g *pb.Gpu) bool { return g.Uuid == gpu.Uuid }) {
				return nil, false, status.Errorf(codes.AlreadyExists, "agent %s owns %s", other.Hello.Name, gpu.Uuid)
			}
		}
	}
	if clash {
		if hello.Labels["agent"] == hello.Name {
			hello.Labels["agent"] = unique
		}
		hello.Name = unique
	}
	if known.session != nil {
		known.session.end(status.Error(codes.Aborted, "the agent has connected again"))
	}
	record = &pb.Agent{Id: id, Hello: hello, Drained: known.GetDrained(), Restores: known.GetRestores()}
	s.agents[id] = &presence{Agent: record, state: first, session: session}
	return record, !proto.Equal(record, known.Agent), nil
}

// Hear takes a heartbeat, which renews the agent's lease.
func (session *Session) Hear(state *pb.ConnectRequest) {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := s.agents[session.agentID]
	if agent == nil || agent.session != session {
		return
	}
	if !proto.Equal(agent.state, state) {
		s.wake()
	}
	agent.state, agent.silence = state, 0
	// An agent that was still stopping its last block has not taken the order.
	if key := s.orders[agent.Id].GetKey(); key != nil && !state.Busy && !sameKey(key, state.Taken) {
		signal(session.due)
	}
}

// Due signals when Orders should be sent.
func (session *Session) Due() <-chan struct{} { return session.due }

// Orders says what the agent should be running.
func (session *Session) Orders() *pb.ConnectResponse {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := cmp.Or(s.agents[session.agentID], &presence{})
	orders := &pb.ConnectResponse{HeartbeatUs: s.heartbeat().Microseconds(), Restores: agent.GetRestores()}
	if order := s.orders[session.agentID]; order.boot == agent.GetHello().GetBootId() {
		orders.Assignment = order.Assignment
	}
	return orders
}

// Leave ends the session. The agent's lease runs on.
func (session *Session) Leave() {
	s := session.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if agent := s.agents[session.agentID]; agent != nil && agent.session == session {
		agent.session = nil
		s.log.Info("agent disconnected", "agent", agent.Hello.Name)
		s.wake()
	}
}

// fleet returns a snapshot of the agents, by name.
func (s *Scheduler) fleet() []*presence {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]*presence, 0, len(s.agents))
	for _, agent := range s.agents {
		copied := *agent
		if agent.silence > s.lease {
			copied.session = nil
		}
		all = append(all, &copied)
	}
	slices.SortFunc(all, func(a, b *presence) int {
		return cmp.Or(cmp.Compare(a.Hello.Name, b.Hello.Name), cmp.Compare(a.Id, b.Id))
	})
	return all
}

// Agents lists the agents with what they are doing.
func (s *Scheduler) Agents() (agents []*pb.Agent) {
	s.mu.Lock()
	orders := s.orders
	s.mu.Unlock()
	for _, agent := range s.fleet() {
		if agent.session != nil || agent.Hello.OnlyExperiment == "" {
			agents = append(agents, &pb.Agent{
				Id: agent.Id, Hello: agent.Hello, Drained: agent.Drained, Restores: agent.Restores,
				Connected: agent.session != nil, OutOfService: agent.state.GetOutOfService(), Running: orders[agent.Id].GetKey(),
			})
		}
	}
	return agents
}

// SetDrained keeps new blocks from an agent, or puts it back in service, even if it took itself out.
func (s *Scheduler) SetDrained(nameOrID string, drained bool) error {
	s.roster.Lock()
	defer s.roster.Unlock()
	var names []string
	matches := slices.DeleteFunc(s.fleet(), func(a *presence) bool {
		names = append(names, a.Hello.Name)
		return a.Id != nameOrID && a.Hello.Name != nameOrID
	})
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, func(a *presence) bool { return a.session == nil })
	}
	if len(matches) != 1 {
		if slices.Contains(names, nameOrID) {
			return status.Errorf(codes.InvalidArgument, "several agents are named %q; give an id", nameOrID)
		}
		return status.Errorf(codes.NotFound, "no agent is named %q%s", text.Clip(nameOrID, 100), text.Suggest(nameOrID, names))
	}
	record := proto.CloneOf(matches[0].Agent)
	if record.Drained = drained; !drained {
		record.Restores++
	}
	if err := s.putAgent(record); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := s.agents[record.Id]
	if agent.Agent = record; agent.session != nil {
		signal(agent.session.due)
	}
	s.wake()
	return nil
}

// forgetAbsent keeps the list from growing with every batch job and local run.
func (s *Scheduler) forgetAbsent() error {
	if !s.roster.TryLock() {
		return nil
	}
	defer s.roster.Unlock()
	var gone []string
	s.mu.Lock()
	maps.DeleteFunc(s.agents, func(id string, a *presence) bool {
		over := a.silence > absenceLimit && !a.Drained || a.Hello.OnlyExperiment != ""
		if over = over && a.session == nil && s.orders[id].Assignment == nil; over {
			gone = append(gone, id)
		}
		return over
	})
	s.mu.Unlock()
	if len(gone) == 0 {
		return nil
	}
	return s.store.Update(func(tx *store.Tx) error {
		for _, id := range gone {
			tx.ForgetAgent(id)
		}
		return nil
	})
}

// inService reports whether the agent would take a block when it is free.
func (a *presence) inService() bool {
	return a.session != nil && !a.Drained && !a.state.Leaving && a.state.OutOfService == ""
}

func (a *presence) host() string { return a.Hello.Labels["host"] }

// fits reports whether the agent is one that a placement asks for.
func (a *presence) fits(placement *pb.Placement) bool {
	if gpus := int(placement.GetGpus()); gpus > 0 && gpus != len(a.Hello.Host.GetGpus()) {
		return false
	}
	for name, wanted := range placement.GetLabels() {
		// H100 stands for NVIDIA H100 80GB HBM3, and A10 not for A100.
		if has := a.Hello.Labels[name]; has != wanted && (name != "gpu_model" || !strings.Contains(words(has), words(wanted))) {
			return false
		}
	}
	return true
}

func words(model string) string {
	return " " + strings.ReplaceAll(strings.ToLower(model), "-", " ") + " "
}
