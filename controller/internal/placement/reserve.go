package placement

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// idleShare is the part of a gang's possible agents that may stand idle for other gangs when it reserves its own.
const idleShare = 0.05

// assignGang starts a block on a gang of free agents, and reports whether there was one.
func (r *round) assignGang(q *queue) bool {
	for at, block := range q.pending {
		avoided := q.avoidedBy(block)
		if p := q.demand.form(among(func(s *slot) bool { return q.isFree(s) && !avoided[s] })); p != nil {
			r.start(q, at, p.members()[0].Agent, p.labels(), p.gang())
			return true
		}
		if len(avoided) == 0 {
			// The blocks after it can do no better.
			break
		}
	}
	r.reserve(q)
	return false
}

// reserve keeps the agents of the gang that is nearest to being free from every experiment whose turn is later. Else
// small blocks would take each agent as it came free, and a large gang would never form.
//
// Each round reserves afresh. An experiment that holds no agents comes first once it has waited longest, and from then
// on its gang only gets nearer.
func (r *round) reserve(q *queue) {
	if q.nextIsSpare() || !q.mayReserve() {
		return
	}
	avoided := q.avoidedBy(q.pending[0])
	p := q.demand.form(func(s *slot) (int, bool) { return q.waitFor(s), s.reservedFor == "" && !avoided[s] })
	// A gang that must wait for a whole block anyway loses little if others start beside that block.
	if p == nil || slices.ContainsFunc(p.members(), func(s *seat) bool { return s.justStarted }) {
		return
	}
	for _, s := range p.members() {
		s.reservedFor = q.Id
		s.host.closed = s.host.closed || q.schedule.Placement.GetExclusiveHost()
	}
	q.reserved = p.members()
}

// mayReserve is false when there is nothing to keep, or too much is idle already.
func (q *queue) mayReserve() bool {
	var idle, free int
	candidates := q.demand.candidates()
	for _, s := range candidates {
		switch {
		case s.busy:
		case s.reservedFor != "":
			idle++
		default:
			free++
		}
	}
	return (free > 0 || q.schedule.Placement.GetExclusiveHost()) && float64(idle) < idleShare*float64(len(candidates))
}

func (q *queue) waitFor(s *slot) int {
	switch {
	case q.isFree(s):
		return 0
	case q.schedule.Placement.GetExclusiveHost():
		return max(1, s.host.busy)
	}
	return 1
}

// avoidedBy holds the agents that a block is kept from, so that one bad host cannot use up its tries. Nothing says
// which member of a lost gang was to blame, so it avoids all that the fleet can spare: first hosts, by how often they
// lost it, and then single agents.
func (q *queue) avoidedBy(block *pb.Block) map[*slot]bool {
	losses := map[string]int{}
	var losers []string
	for _, try := range q.triesOf(block) {
		if try.State != experiment.AttemptLost {
			continue
		}
		for _, node := range nodesOf(try) {
			losses[node.Host]++
			for _, member := range node.Members {
				losers = append(losers, member.AgentId)
			}
		}
	}
	avoided := map[*slot]bool{}
	for _, label := range slices.SortedFunc(maps.Keys(losses), func(a, b string) int {
		return cmp.Or(losses[b]-losses[a], cmp.Compare(a, b))
	}) {
		q.avoidIfSpare(avoided, func(s *slot) bool { return s.host.label == label })
	}
	for _, id := range losers {
		q.avoidIfSpare(avoided, func(s *slot) bool { return s.Id == id })
	}
	return avoided
}

func (q *queue) avoidIfSpare(avoided map[*slot]bool, isSuspect func(*slot) bool) {
	var suspects []*slot
	for _, s := range q.demand.candidates() {
		if isSuspect(s) && !avoided[s] {
			suspects = append(suspects, s)
		}
	}
	if len(suspects) > 0 && q.demand.canForm(among(func(s *slot) bool { return !isSuspect(s) && !avoided[s] })) {
		for _, s := range suspects {
			avoided[s] = true
		}
	}
}
