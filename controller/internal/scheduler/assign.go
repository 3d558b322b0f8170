package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// queue is an experiment's claim on the fleet.
type queue struct {
	*experiment
	pending []*pb.Block
	// matching holds the agents that its placement asks for, and serving those of them that are in service.
	matching, serving []*presence
	running           int
	lastServed        int64
	obstacle          string
}

// usage is what is taken.
type usage struct {
	agents, hosts map[string]bool
	// closedHosts run an exclusive block, or are being emptied for one. servers are those that arms attach to.
	closedHosts, servers map[string]bool
}

// assign hands out one block at a time, each to the experiment that has least.
func (p *pass) assign() {
	u := usage{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, agent := range p.present {
		if agent.session != nil && agent.state.Busy {
			u.agents[agent.Id], u.hosts[agent.host()] = true, true
		}
	}
	var queues []*queue
	for _, e := range p.experiments {
		if q := p.newQueue(e, u); len(q.pending) > 0 {
			queues = append(queues, q)
		}
	}
	for len(queues) > 0 {
		q := slices.MinFunc(queues, func(a, b *queue) int {
			return cmp.Or(a.speculation()-b.speculation(), a.running-b.running, cmp.Compare(a.lastServed, b.lastServed),
				cmp.Compare(a.SubmittedUnixUs, b.SubmittedUnixUs))
		})
		if !p.assignOne(q, u) || len(q.pending) == 0 {
			q.explain()
			queues = slices.DeleteFunc(queues, func(other *queue) bool { return other == q })
		}
	}
}

func (p *pass) newQueue(e *experiment, u usage) *queue {
	q := &queue{experiment: e}
	for _, attempt := range e.attempts {
		if q.lastServed = max(q.lastServed, attempt.AssignedUnixUs); isOpen(attempt) {
			q.running++
			u.take(e, attempt)
		}
	}
	// A look that is due may end the experiment, and save the launches.
	if e.State != pb.ExperimentState_EXPERIMENT_STATE_RUNNING || e.hasFailure() || e.lookIsDue() {
		return q
	}
	for _, block := range e.schedule.Blocks {
		if e.isPending(block) && !e.outOfTries(block) {
			q.pending = append(q.pending, block)
		}
	}
	for _, agent := range p.present {
		if e.admits(agent) {
			if q.matching = append(q.matching, agent); agent.inService() {
				q.serving = append(q.serving, agent)
			}
		}
	}
	return q
}

func (e *experiment) admits(agent *presence) bool {
	only := agent.Hello.OnlyExperiment
	return (only == e.Id || only == "" && !e.Local) && agent.fits(e.schedule.Placement)
}

// speculation is 1 when the next block may turn out to be surplus, which puts it behind all that are surely needed.
func (q *queue) speculation() int {
	if q.pending[0].Repeat > q.nextLook() {
		return 1
	}
	return 0
}

func (u usage) take(e *experiment, attempt *pb.Attempt) {
	host := attempt.AgentLabels["host"]
	u.agents[attempt.AgentId], u.hosts[host] = true, true
	u.closedHosts[host] = u.closedHosts[host] || e.schedule.Placement.GetExclusiveHost()
	for _, arm := range e.schedule.Arms {
		u.servers[arm.Url] = arm.Url != ""
	}
}

func (p *pass) assignOne(q *queue, u usage) bool {
	if slices.ContainsFunc(q.schedule.Arms, func(arm *pb.Arm) bool { return u.servers[arm.Url] }) {
		q.obstacle = "another block is measuring the same running server"
		return false
	}
	toEmpty := ""
	for _, agent := range q.serving {
		if u.agents[agent.Id] {
			continue
		}
		at := slices.IndexFunc(q.pending, func(block *pb.Block) bool { return q.suits(block, agent) })
		switch {
		case at < 0:
		case u.closedHosts[agent.host()]:
			q.obstacle = "a block has host " + agent.host() + " to itself, or is about to"
		case q.schedule.Placement.GetExclusiveHost() && u.hosts[agent.host()]:
			toEmpty = cmp.Or(toEmpty, agent.host())
		default:
			u.take(q.experiment, p.start(q, q.pending[at], agent))
			q.pending = slices.Delete(q.pending, at, at+1)
			return true
		}
	}
	if toEmpty != "" {
		u.closedHosts[toEmpty], q.obstacle = true, "the other agents of host "+toEmpty+" must finish their blocks first"
	}
	return false
}

// suits keeps a block from an agent that lost it, if another has not, so that one bad host cannot use up its tries.
func (q *queue) suits(block *pb.Block, agent *presence) bool {
	if block.AgentId != "" {
		return block.AgentId == agent.Id
	}
	unspoiled := func(a *presence) bool {
		return !slices.ContainsFunc(q.tries[block.Number-1], func(try *pb.Attempt) bool {
			return try.AgentId == a.Id && try.State == pb.AttemptState_ATTEMPT_STATE_LOST
		})
	}
	return unspoiled(agent) || !slices.ContainsFunc(q.serving, unspoiled)
}

func (p *pass) start(q *queue, block *pb.Block, agent *presence) *pb.Attempt {
	attempt := &pb.Attempt{
		Key:   &pb.AttemptKey{Experiment: q.Id, Block: block.Number, Attempt: uint32(len(q.tries[block.Number-1]) + 1)},
		State: pb.AttemptState_ATTEMPT_STATE_ASSIGNED, AssignedUnixUs: time.Now().UnixMicro(), Resumes: q.Resumes,
		AgentId: agent.Id, AgentName: agent.Hello.Name, AgentLabels: agent.Hello.Labels, AgentBootId: agent.Hello.BootId,
		DiscardFirstLaunch: q.schedule.DiscardFirstLaunch && !slices.ContainsFunc(q.attempts, func(a *pb.Attempt) bool {
			return a.AgentId == agent.Id && a.State == pb.AttemptState_ATTEMPT_STATE_COMPLETE
		}),
	}
	p.tx.PutAttempt(attempt)
	q.add(attempt)
	q.running, q.lastServed = q.running+1, attempt.AssignedUnixUs
	p.events = append(p.events, func() {
		p.log.Info("block assigned", "experiment", q.Id, "block", block.Number, "attempt", attempt.Key.Attempt, "agent", attempt.AgentName)
	})
	return attempt
}

// explain says why the blocks that are left are not running.
func (q *queue) explain() {
	counts := map[string]int{}
	general := q.generalObstacle()
	for _, block := range q.pending {
		reason := general
		if block.AgentId != "" && !slices.ContainsFunc(q.serving, func(a *presence) bool { return a.Id == block.AgentId }) {
			name := block.AgentId
			if at := slices.IndexFunc(q.matching, func(a *presence) bool { return a.Id == block.AgentId }); at >= 0 {
				name = q.matching[at].Hello.Name
			}
			reason = "only agent " + name + " may run it, and that agent is not in service"
		}
		counts[reason]++
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		q.waiting = append(q.waiting, fmt.Sprintf("%s waiting: %s", text.Count(counts[reason], "block"), reason))
	}
}

func (q *queue) generalObstacle() string {
	var wanted []string
	if gpus := q.schedule.Placement.GetGpus(); gpus > 0 {
		wanted = append(wanted, text.Count(gpus, "GPU"))
	}
	labels := q.schedule.Placement.GetLabels()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		wanted = append(wanted, name+"="+labels[name])
	}
	switch {
	case len(q.matching) == 0 && len(wanted) > 0:
		return "no agent matches the placement (" + strings.Join(wanted, ", ") + ")"
	case len(q.matching) == 0:
		return "no agent is connected"
	case len(q.serving) == 0:
		return "every matching agent is disconnected, drained or out of service"
	}
	return cmp.Or(q.obstacle, "every agent that could take one is busy")
}
