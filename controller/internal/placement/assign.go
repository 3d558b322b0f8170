package placement

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// queue is an experiment's claim on the fleet.
type queue struct {
	*Experiment
	pending []*pb.Block
	// matching holds the agents that its placement asks for, and serving those of them that are in service.
	matching, serving []*Agent
	// mismatched holds the connected agents that it does not ask for.
	mismatched []*Agent

	*share
	// obstacle is what last kept a block from an agent that was free.
	obstacle string
}

// usage is what is taken.
type usage struct {
	agents, hosts map[string]bool
	// closedHosts run an exclusive block, or are being emptied for one.
	closedHosts map[string]bool
	// servers holds the addresses that arms attach to.
	servers map[string]bool
}

// assign hands out one block at a time, each to the experiment or study that has least.
func (r *round) assign() {
	used := r.usage()
	r.countShares()
	defer r.keepShares()
	var queues []*queue
	for _, e := range r.experiments {
		if pending := e.blocksToStart(); len(pending) > 0 {
			queues = append(queues, r.newQueue(e, pending))
		}
	}
	for len(queues) > 0 {
		q := slices.MinFunc(queues, byClaim)
		assigned := r.assignOne(q, used)
		if !assigned {
			r.decisions.Waiting[q.Id] = q.explain()
		}
		if !assigned || len(q.pending) == 0 {
			queues = slices.DeleteFunc(queues, func(other *queue) bool { return other == q })
		}
	}
}

func byClaim(a, b *queue) int {
	return cmp.Or(
		cmp.Compare(a.speculation(), b.speculation()),
		cmp.Compare(a.running, b.running),
		cmp.Compare(a.lastServedUs, b.lastServedUs),
		cmp.Compare(a.SubmittedUnixUs, b.SubmittedUnixUs),
	)
}

// speculation is 1 when the next block may turn out to be surplus, which puts it behind all that are surely needed.
func (q *queue) speculation() int {
	if q.pending[0].Repeat > q.repeatsAtNextAnalysis() {
		return 1
	}
	return 0
}

func (r *round) usage() usage {
	used := usage{
		agents:      map[string]bool{},
		hosts:       map[string]bool{},
		closedHosts: map[string]bool{},
		servers:     map[string]bool{},
	}
	for _, agent := range r.Agents {
		if agent.Present && agent.Heartbeat.GetBusy() {
			used.agents[agent.Id] = true
			used.hosts[agent.host()] = true
		}
	}
	for _, e := range r.experiments {
		for _, attempt := range e.attempts {
			if experiment.IsOpen(attempt) {
				used.take(e.schedule, attempt)
			}
		}
	}
	return used
}

func (u usage) take(schedule *pb.Schedule, attempt *pb.Attempt) {
	host := attempt.AgentLabels[experiment.HostLabel]
	u.agents[attempt.AgentId] = true
	u.hosts[host] = true
	if schedule.Placement.GetExclusiveHost() {
		u.closedHosts[host] = true
	}
	for _, arm := range schedule.Arms {
		if experiment.IsAttached(arm) {
			u.servers[arm.Url] = true
		}
	}
}

func (e *Experiment) blocksToStart() []*pb.Block {
	// An interim analysis that is due may end the experiment, and save the launches.
	if !e.wantsEvidence() || e.InterimAnalysisIsDue() {
		return nil
	}
	var blocks []*pb.Block
	for _, block := range e.schedule.Blocks {
		if e.isPending(block) && !e.isOutOfTries(block) {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

func (r *round) newQueue(e *Experiment, pending []*pb.Block) *queue {
	q := &queue{
		Experiment: e,
		share:      r.shares[experiment.JobOf(e.Experiment)],
		pending:    pending,
	}
	for _, agent := range r.Agents {
		if !agent.serves(e.Experiment) {
			continue
		}
		if q.mismatchOf(agent) != "" {
			if agent.Present {
				q.mismatched = append(q.mismatched, agent)
			}
			continue
		}
		q.matching = append(q.matching, agent)
		if agent.InService() {
			q.serving = append(q.serving, agent)
		}
	}
	return q
}

func (q *queue) mismatchOf(agent *Agent) string {
	return agent.mismatch(q.schedule.Placement, q.GpuModel)
}

// assignOne starts a block on the first agent that can take one, and reports whether there was one.
func (r *round) assignOne(q *queue, used usage) bool {
	if slices.ContainsFunc(q.schedule.Arms, func(arm *pb.Arm) bool { return used.servers[arm.Url] }) {
		q.obstacle = "another block is measuring the same running server"
		return false
	}
	hostToEmpty := ""
	for _, agent := range q.serving {
		if used.agents[agent.Id] {
			continue
		}
		at := slices.IndexFunc(q.pending, func(block *pb.Block) bool { return q.suits(block, agent) })
		switch {
		case at < 0:
		case used.closedHosts[agent.host()]:
			q.obstacle = "a block has host " + agent.host() + " to itself, or is about to"
		case q.schedule.Placement.GetExclusiveHost() && used.hosts[agent.host()]:
			hostToEmpty = cmp.Or(hostToEmpty, agent.host())
		default:
			attempt := r.start(q, q.pending[at], agent)
			used.take(q.schedule, attempt)
			q.pending = slices.Delete(q.pending, at, at+1)
			return true
		}
	}
	if hostToEmpty != "" {
		used.closedHosts[hostToEmpty] = true
		q.obstacle = "the other agents of host " + hostToEmpty + " must finish their blocks first"
	}
	return false
}

// suits keeps a block from an agent that lost it, if another has not, so that one bad host cannot use up its tries.
func (q *queue) suits(block *pb.Block, agent *Agent) bool {
	if block.AgentId != "" {
		return block.AgentId == agent.Id
	}
	tries := q.triesOf(block)
	neverLostIt := func(a *Agent) bool {
		return !slices.ContainsFunc(tries, func(try *pb.Attempt) bool {
			return try.AgentId == a.Id && try.State == experiment.AttemptLost
		})
	}
	return neverLostIt(agent) || !slices.ContainsFunc(q.serving, neverLostIt)
}

func (r *round) start(q *queue, block *pb.Block, agent *Agent) *pb.Attempt {
	attempt := &pb.Attempt{
		Key: &pb.AttemptKey{
			Experiment: q.Id,
			Block:      block.Number,
			Attempt:    uint32(len(q.triesOf(block)) + 1),
		},
		State:              experiment.AttemptAssigned,
		AssignedUnixUs:     r.Now.UnixMicro(),
		Resumes:            q.Resumes,
		AgentId:            agent.Id,
		AgentName:          agent.Hello.Name,
		AgentLabels:        agent.Hello.Labels,
		AgentBootId:        agent.Hello.BootId,
		DiscardFirstLaunch: q.schedule.DiscardFirstLaunch && !q.hasWarmed(agent),
	}
	q.add(attempt)
	q.running++
	q.lastServedUs = attempt.AssignedUnixUs
	r.decisions.Attempts = append(r.decisions.Attempts, attempt)
	return attempt
}

// hasWarmed reports whether the agent's caches have been filled by a whole block of this experiment.
func (e *Experiment) hasWarmed(agent *Agent) bool {
	return slices.ContainsFunc(e.attempts, func(attempt *pb.Attempt) bool {
		return attempt.AgentId == agent.Id && attempt.State == experiment.AttemptComplete
	})
}
