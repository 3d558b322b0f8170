package placement

import (
	"cmp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// assign hands out one block at a time, each to the experiment or study of the best rank that has least.
func (r *round) assign() {
	r.countUsage()
	r.countShares()
	defer r.keepShares()
	var queues []*queue
	for _, e := range r.experiments {
		if pending := e.blocksToStart(); len(pending) > 0 {
			queues = append(queues, r.newQueue(e, pending))
		}
	}
	for len(queues) > 0 {
		for _, q := range queues {
			q.rank = r.rankOf(q)
		}
		q := slices.MinFunc(queues, byClaim)
		assigned := r.assignOne(q)
		if assigned {
			r.notePassedOver(q.rank, q.attempts[len(q.attempts)-1], queues)
		} else {
			r.decisions.Waiting[q.Id] = q.explain()
		}
		if !assigned || len(q.pending) == 0 {
			queues = slices.DeleteFunc(queues, func(other *queue) bool { return other == q })
		}
	}
}

func byClaim(a, b *queue) int {
	return cmp.Or(
		cmp.Compare(a.rank, b.rank),
		cmp.Compare(a.agents, b.agents),
		cmp.Compare(a.lastServedUs, b.lastServedUs),
		cmp.Compare(a.SubmittedUnixUs, b.SubmittedUnixUs),
	)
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

// assignOne starts one of a queue's blocks, and reports whether it could.
func (r *round) assignOne(q *queue) bool {
	switch {
	case slices.ContainsFunc(q.schedule.Arms, func(arm *pb.Arm) bool { return r.servers[arm.Url] }):
		q.obstacle = "another block is measuring the same running server"
		return false
	case q.demand != nil:
		return r.assignGang(q)
	}
	return r.assignAgent(q)
}

// assignAgent starts a block on the first agent that can take one, and reports whether there was one.
func (r *round) assignAgent(q *queue) bool {
	var toEmpty *host
	for _, s := range q.serving {
		if s.busy {
			continue
		}
		at := slices.IndexFunc(q.pending, func(block *pb.Block) bool { return q.suits(block, s) })
		switch {
		case at < 0:
		case q.isFree(s):
			r.start(q, at, s.Agent, s.Hello.Labels, nil)
			return true
		case s.reservedFor != "":
			q.obstacle = "the free agents are reserved for a gang of " + s.reservedFor + ", whose turn it is"
		case s.host.closed:
			q.obstacle = "a block has host " + s.host.label + " to itself, or is about to"
		default:
			toEmpty = cmp.Or(toEmpty, s.host)
		}
	}
	if toEmpty != nil {
		toEmpty.closed = true
		q.obstacle = "the other agents of host " + toEmpty.label + " must finish their blocks first"
	}
	return false
}

// suits keeps a block from an agent that lost it, if another has not, so that one bad host cannot use up its tries.
func (q *queue) suits(block *pb.Block, agent *slot) bool {
	if block.AgentId != "" {
		return block.AgentId == agent.Id
	}
	tries := q.triesOf(block)
	neverLostIt := func(a *slot) bool {
		return !slices.ContainsFunc(tries, func(try *pb.Attempt) bool {
			return try.AgentId == a.Id && try.State == experiment.AttemptLost
		})
	}
	return neverLostIt(agent) || !slices.ContainsFunc(q.serving, neverLostIt)
}

// start opens an attempt at one of the pending blocks. gang is nil where the leader runs it alone.
func (r *round) start(q *queue, pending int, leader *Agent, labels map[string]string, gang *pb.Gang) {
	block := q.pending[pending]
	attempt := &pb.Attempt{
		Key: &pb.AttemptKey{
			Experiment: q.Id,
			Block:      block.Number,
			Attempt:    uint32(len(q.triesOf(block)) + 1),
		},
		State:          experiment.AttemptAssigned,
		AssignedUnixUs: r.Now.UnixMicro(),
		Resumes:        q.Resumes,
		AgentId:        leader.Id,
		AgentName:      leader.Hello.Name,
		AgentLabels:    labels,
		AgentBootId:    leader.Hello.BootId,
		Gang:           gang,
	}
	attempt.DiscardFirstLaunch = q.schedule.DiscardFirstLaunch && !q.isWarm(attempt)
	q.add(attempt)
	q.pending = slices.Delete(q.pending, pending, pending+1)
	q.agents += agentCount(attempt)
	q.lastServedUs = attempt.AssignedUnixUs
	q.passedOverSinceUs = 0
	r.take(q.schedule, attempt)
	for _, member := range membersOf(attempt) {
		r.slotsByID[member.AgentId].justStarted = true
	}
	r.decisions.Attempts = append(r.decisions.Attempts, attempt)
}

// cache is what an agent's launches of one role leave for the next. A plain block has one, with no role.
type cache struct {
	agentID string
	arm     int
	role    string
}

func cachesOf(attempt *pb.Attempt) []cache {
	if len(attempt.Gang.GetLayouts()) == 0 {
		return []cache{{agentID: attempt.AgentId}}
	}
	var caches []cache
	for arm, layout := range attempt.Gang.Layouts {
		for _, placed := range layout.Processes {
			caches = append(caches, cache{attempt.Gang.Nodes[placed.Node].Members[0].AgentId, arm, placed.Role})
		}
	}
	return caches
}

// isWarm reports whether whole blocks of this experiment have filled every cache that an attempt will use.
func (e *Experiment) isWarm(attempt *pb.Attempt) bool {
	cold := cachesOf(attempt)
	for _, earlier := range e.attempts {
		if earlier.State == experiment.AttemptComplete {
			filled := cachesOf(earlier)
			cold = slices.DeleteFunc(cold, func(c cache) bool { return slices.Contains(filled, c) })
		}
	}
	return len(cold) == 0
}
