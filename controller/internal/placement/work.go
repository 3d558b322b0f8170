package placement

import (
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// reconnectTime is how long an agent has to find a controller that has just started, before it is called disconnected.
const reconnectTime = 5 * time.Second

// noteWork says what an experiment's blocks are doing, and names the disconnected agents that hold any.
func (r *round) noteWork(e *Experiment) {
	waiting := r.decisions.Waiting[e.Id]
	work := experiment.AwaitingAgent
	if !e.wantsEvidence() || e.InterimAnalysisIsDue() {
		work = experiment.UnderWay
	}
	for _, attempt := range e.attempts {
		wasLost := attempt.State == experiment.AttemptLost && attempt.Resumes == e.Resumes
		switch {
		case wasLost && waiting.Stranded && r.disconnectedMember(attempt) != nil:
			work = max(work, experiment.AgentDisconnected)
		case !experiment.IsOpen(attempt):
		case r.disconnectedMember(attempt) == nil:
			work = experiment.UnderWay
		default:
			work = max(work, experiment.AgentDisconnected)
			waiting.Indefinite = true
			waiting.Reasons = append(waiting.Reasons, fmt.Sprintf(
				"block %d: agent %s is disconnected; the block runs again if the agent stays silent for %s",
				attempt.Key.Block, r.disconnectedMember(attempt).Name, r.Lease))
			r.decisions.Waiting[e.Id] = waiting
		}
	}
	job := experiment.JobOf(e.Experiment)
	r.decisions.Work[job] = max(r.decisions.Work[job], work)
	r.decisions.Work[e.Id] = work
}

// disconnectedMember returns nil if the attempt has all the agents that it still needs.
func (r *round) disconnectedMember(attempt *pb.Attempt) *pb.Member {
	members := membersOf(attempt)
	at := slices.IndexFunc(members, func(member *pb.Member) bool {
		agent := r.agent(member.AgentId)
		if agent == nil {
			return true
		}
		mayBeReconnecting := agent.Heartbeat == nil && agent.Silence < min(reconnectTime, r.Lease)
		hasDoneItsPart := member.AgentId != attempt.AgentId && agent.hasEnded(attempt.Key)
		return !agent.Present && !mayBeReconnecting && !hasDoneItsPart
	})
	if at < 0 {
		return nil
	}
	return members[at]
}
