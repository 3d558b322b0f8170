package placement

import (
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// slot is an agent as one round sees it.
type slot struct {
	*Agent
	// index is its place in the fleet.
	index int
	gpus  []*pb.Gpu
	model string
	host  *host
	// pool is equal for agents that can be one node of a gang.
	pool int

	busy bool
	// justStarted is set if this round made it busy.
	justStarted bool
	// reservedFor is the experiment whose next gang it is to join.
	reservedFor string
}

// host is the agents with one host label.
type host struct {
	label string
	// busy counts its agents that are.
	busy int
	// closed is set while it runs an exclusive block, or is being emptied for one.
	closed bool
}

// usage is the fleet, and what is taken of it.
type usage struct {
	slots     []*slot
	slotsByID map[string]*slot
	hosts     map[string]*host
	// servers holds the addresses that arms attach to.
	servers map[string]bool
}

func newUsage(agents []*Agent) usage {
	type poolKey struct{ host, machine, gpuPool string }
	u := usage{slotsByID: make(map[string]*slot, len(agents)), hosts: map[string]*host{}, servers: map[string]bool{}}
	pools := map[poolKey]int{}
	for index, agent := range agents {
		s := &slot{
			Agent: agent,
			index: index,
			gpus:  agent.Hello.Host.GetGpus(),
			model: agent.Hello.Labels[experiment.GPUModelLabel],
			host:  u.host(agent.Hello.Labels[experiment.HostLabel]),
			pool:  index,
		}
		if len(s.gpus) > 0 && agent.Hello.GpuPool != "" {
			key := poolKey{s.host.label, agent.Hello.Host.Name, agent.Hello.GpuPool}
			if first, known := pools[key]; known {
				s.pool = first
			}
			pools[key] = s.pool
		}
		u.slots = append(u.slots, s)
		u.slotsByID[agent.Id] = s
	}
	return u
}

func (u *usage) host(label string) *host {
	if u.hosts[label] == nil {
		u.hosts[label] = &host{label: label}
	}
	return u.hosts[label]
}

// agent returns nil for one that has been forgotten.
func (u *usage) agent(id string) *Agent {
	if s := u.slotsByID[id]; s != nil {
		return s.Agent
	}
	return nil
}

// countUsage marks the agents of open attempts, and those that are still stopping a closed one.
func (r *round) countUsage() {
	byID := map[string]*Experiment{}
	for _, e := range r.experiments {
		byID[e.Id] = e
		for _, attempt := range e.attempts {
			if experiment.IsOpen(attempt) {
				r.take(e.schedule, attempt)
			}
		}
	}
	for _, s := range r.slots {
		if s.busy || !s.Present || !s.Heartbeat.GetBusy() {
			continue
		}
		r.occupy(s.Id, s.host)
		// A node is released whole: until its processes are gone, they may be on the GPUs of any of its members.
		if e := byID[s.Heartbeat.Taken.GetExperiment()]; e != nil {
			for _, member := range NodeOf(e.attempt(s.Heartbeat.Taken).GetGang(), s.Id).GetMembers() {
				r.occupy(member.AgentId, s.host)
			}
		}
	}
}

// NodeOf returns the node of a gang that an agent is in, or nil.
func NodeOf(gang *pb.Gang, agentID string) *pb.Node {
	for _, node := range gang.GetNodes() {
		if slices.ContainsFunc(node.Members, func(member *pb.Member) bool { return member.AgentId == agentID }) {
			return node
		}
	}
	return nil
}

func (u *usage) take(schedule *pb.Schedule, attempt *pb.Attempt) {
	for _, node := range nodesOf(attempt) {
		on := u.host(node.Host)
		on.closed = on.closed || schedule.Placement.GetExclusiveHost()
		for _, member := range node.Members {
			u.occupy(member.AgentId, on)
		}
	}
	for _, arm := range schedule.Arms {
		if experiment.IsAttached(arm) {
			u.servers[arm.Url] = true
		}
	}
}

func (u *usage) occupy(agentID string, on *host) {
	if s := u.slotsByID[agentID]; s != nil && !s.busy {
		s.busy = true
		on.busy++
	}
}

// nodesOf takes an attempt on one agent as a gang of one.
func nodesOf(attempt *pb.Attempt) []*pb.Node {
	if attempt.Gang != nil {
		return attempt.Gang.Nodes
	}
	only := &pb.Member{AgentId: attempt.AgentId, Name: attempt.AgentName, BootId: attempt.AgentBootId}
	return []*pb.Node{{Host: attempt.AgentLabels[experiment.HostLabel], Members: []*pb.Member{only}}}
}

func membersOf(attempt *pb.Attempt) []*pb.Member {
	var members []*pb.Member
	for _, node := range nodesOf(attempt) {
		members = append(members, node.Members...)
	}
	return members
}

func agentCount(attempt *pb.Attempt) int {
	count := 0
	for _, node := range attempt.Gang.GetNodes() {
		count += len(node.Members)
	}
	return max(1, count)
}
