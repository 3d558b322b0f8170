package scheduler

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// member is an agent of the fleet. Its messages are replaced, never changed, so they may be handed out.
type member struct {
	record *pb.Agent
	// heartbeat is nil until the agent has spoken to this run of the controller.
	heartbeat *pb.ConnectRequest
	session   *Session
	silence   time.Duration
	// lastContactUs is only for people. Leases go by silence.
	lastContactUs int64
}

func (m *member) isPresent(lease time.Duration) bool { return m.session != nil && m.silence <= lease }

func (m *member) resendOrders() {
	if m.session != nil {
		signal(m.session.ordersDue)
	}
}

// fleet returns the agents as they are now, by name.
func (s *Scheduler) fleet() []*placement.Agent {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]*placement.Agent, 0, len(s.agents))
	for _, agent := range s.agents {
		all = append(all, &placement.Agent{
			Agent:         agent.record,
			Heartbeat:     agent.heartbeat,
			Present:       agent.isPresent(s.lease),
			Silence:       agent.silence,
			LastContactUs: agent.lastContactUs,
		})
	}
	slices.SortFunc(all, func(a, b *placement.Agent) int {
		return cmp.Or(cmp.Compare(a.Hello.Name, b.Hello.Name), cmp.Compare(a.Id, b.Id))
	})
	return all
}

// Agents lists the agents with what they are doing.
func (s *Scheduler) Agents() []*pb.Agent {
	orders := s.Decided().Orders
	var listed []*pb.Agent
	for _, agent := range s.fleet() {
		if !agent.Present && agent.Hello.OnlyExperiment != "" {
			continue
		}
		shown := proto.CloneOf(agent.Agent)
		shown.Connected = agent.Present
		shown.OutOfService = agent.Heartbeat.GetOutOfService()
		shown.LastContactUnixUs = agent.LastContactUs
		shown.Running = orders[agent.Id].GetKey()
		if order := orders[agent.Id]; order.GetGang() != nil {
			shown.Duty = experiment.Duty(order.Gang, order.Node, order.Member)
			shown.Leader = order.Gang.Nodes[0].Members[0].Name
		}
		listed = append(listed, shown)
	}
	return listed
}

// AgentsFor returns the ids of the fleet's agents that are in service and fit a placement.
func (s *Scheduler) AgentsFor(wanted *pb.Placement) []string {
	var ids []string
	for _, agent := range s.fleet() {
		if agent.Fits(wanted) && agent.Hello.OnlyExperiment == "" && agent.InService() {
			ids = append(ids, agent.Id)
		}
	}
	return ids
}

// Offer says how many blocks of an experiment that has yet to be submitted could run at once, by GPU model, or why none
// could.
func (s *Scheduler) Offer(e *pb.Experiment, schedule *pb.Schedule) (blocksByModel map[string]int, why string) {
	return placement.Offer(s.fleet(), e, schedule)
}

// SetDrained keeps new blocks from an agent, or puts it back in service, even if it took itself out.
func (s *Scheduler) SetDrained(nameOrID string, drained bool) error {
	s.roster.Lock()
	defer s.roster.Unlock()
	found, err := findAgent(s.fleet(), nameOrID)
	if err != nil {
		return err
	}
	record := proto.CloneOf(found)
	record.Drained = drained
	if !drained {
		record.Restores++
	}
	if err := s.putAgent(record); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	agent := s.agents[record.Id]
	agent.record = record
	agent.resendOrders()
	s.Wake()
	return nil
}

// Forget removes the disconnected agents that have a name or an id. Pods and batch jobs often leave several of a name.
func (s *Scheduler) Forget(nameOrID string) error {
	s.roster.Lock()
	defer s.roster.Unlock()
	matches, err := agentsNamed(s.fleet(), nameOrID)
	if err != nil {
		return err
	}
	var gone []string
	for _, agent := range matches {
		if err = s.checkGone(agent); err == nil {
			gone = append(gone, agent.Id)
		}
	}
	if len(gone) == 0 {
		return err
	}
	if err := s.forgetStored(gone); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range gone {
		// A session that has outlasted its lease may still be open. The agent must then join anew.
		if session := s.agents[id].session; session != nil {
			session.end(status.Error(codes.Aborted, "the agent was silent, and has been forgotten"))
		}
		delete(s.agents, id)
	}
	s.Wake()
	return nil
}

func (s *Scheduler) checkGone(agent *placement.Agent) error {
	if agent.Present {
		return status.Errorf(codes.InvalidArgument,
			"agent %s is connected; stop it first, or drain it to give it no more blocks", agent.Hello.Name)
	}
	if key := s.Decided().Orders[agent.Id].GetKey(); key != nil {
		return status.Errorf(codes.InvalidArgument, "agent %s may still be running block %d of %s; "+
			"it can be forgotten once it has been silent for %s", agent.Hello.Name, key.Block, key.Experiment, s.lease)
	}
	return nil
}

// agentsNamed finds at least one, or fails.
func agentsNamed(fleet []*placement.Agent, nameOrID string) (matches []*placement.Agent, err error) {
	var names []string
	for _, agent := range fleet {
		names = append(names, agent.Hello.Name)
		if agent.Id == nameOrID || agent.Hello.Name == nameOrID {
			matches = append(matches, agent)
		}
	}
	if len(matches) == 0 {
		suggestion := text.Suggest(nameOrID, names)
		return nil, status.Errorf(codes.NotFound, "no agent is named %q%s", text.Clip(nameOrID, 100), suggestion)
	}
	return matches, nil
}

// findAgent takes a name that several agents have had to mean the one that is present.
func findAgent(fleet []*placement.Agent, nameOrID string) (*pb.Agent, error) {
	matches, err := agentsNamed(fleet, nameOrID)
	if err != nil {
		return nil, err
	}
	if len(matches) > 1 {
		matches = slices.DeleteFunc(matches, func(agent *placement.Agent) bool { return !agent.Present })
	}
	if len(matches) != 1 {
		return nil, status.Errorf(codes.InvalidArgument, "several agents are named %q; give an id", nameOrID)
	}
	return matches[0].Agent, nil
}

func (s *Scheduler) putAgent(record *pb.Agent) error {
	return s.store.Update(func(tx *store.Tx) error {
		tx.PutAgent(record)
		return nil
	})
}
