package placement

import (
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxPassedOver is how long jobs of high priority may take all the agents that a normal job waits for.
const maxPassedOver = time.Hour

// rank orders the claims on an agent, before fair shares do. A spare block is one that the next interim analysis may
// make needless.
type rank int

const (
	overdue rank = iota
	high
	normal
	spareOfHigh
	spareOfNormal
	low
	spareOfLow
)

// rankOf is that of a queue's next block.
func (r *round) rankOf(q *queue) rank {
	isSpare := q.nextIsSpare()
	switch {
	case q.Priority == experiment.HighPriority && isSpare:
		return spareOfHigh
	case q.Priority == experiment.HighPriority:
		return high
	case q.Priority == experiment.LowPriority && isSpare:
		return spareOfLow
	case q.Priority == experiment.LowPriority:
		return low
	case isSpare:
		return spareOfNormal
	case q.passedOverSinceUs > 0 && r.Now.Sub(time.UnixMicro(q.passedOverSinceUs)) > maxPassedOver:
		return overdue
	}
	return normal
}

func (q *queue) nextIsSpare() bool { return q.pending[0].Repeat > q.repeatsAtNextAnalysis() }

// notePassedOver keeps the clock of each normal job that holds no agents, and could have used one that an attempt just
// took. A block of high priority starts the clock, and a normal one ahead of it stops it. So where high priority would
// take everything, one normal block starts each hour, however many jobs wait, and they take turns at it.
func (r *round) notePassedOver(taken rank, attempt *pb.Attempt, behind []*queue) {
	if taken > normal {
		return
	}
	for _, q := range behind {
		hasClock := q.passedOverSinceUs > 0
		isNormal := q.rank == normal || q.rank == overdue
		if !isNormal || q.agents > 0 || hasClock == (taken == high) || !r.couldUse(q, attempt) {
			continue
		}
		q.passedOverSinceUs = 0
		if taken == high {
			q.passedOverSinceUs = r.Now.UnixMicro()
		}
	}
}

func (r *round) couldUse(q *queue, attempt *pb.Attempt) bool {
	for _, member := range membersOf(attempt) {
		if agent := r.agent(member.AgentId); agent.serves(q.Experiment.Experiment) && q.mismatch(agent) == "" {
			return true
		}
	}
	return false
}
