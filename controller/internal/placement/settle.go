package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// settle closes the attempts that nothing more will come of, and ends an experiment that cannot go on.
func (r *round) settle(e *Experiment) {
	if e.State != experiment.Running {
		return
	}
	for i, attempt := range e.attempts {
		if !experiment.IsOpen(attempt) {
			continue
		}
		state, reason := closeReason(attempt, r.agent(attempt.AgentId), r.Lease)
		if reason == "" {
			state, reason = r.gangCloseReason(attempt)
		}
		if reason != "" {
			e.attempts[i] = Closed(attempt, state, reason, r.Now)
			r.decisions.Attempts = append(r.decisions.Attempts, e.attempts[i])
		}
	}
	// An attempt with a failure is given time to clean up and deliver the rest of its log.
	closed := slices.DeleteFunc(slices.Clone(e.attempts), experiment.IsOpen)
	if experiment.EndedByFailure(e.schedule, closed) {
		r.stop(e, experiment.Concluding, "")
		return
	}
	switch block := e.hopelessBlock(); {
	case block == nil:
	case e.latest(block).NoRoom:
		r.stop(e, experiment.Failed, fmt.Sprintf("block %d on %s: %s",
			block.Number, e.latest(block).AgentName, e.latest(block).Reason))
	default:
		r.stop(e, experiment.Failed, fmt.Sprintf("block %d was tried %s without finishing; the last time, %s",
			block.Number, text.Count(len(e.triesOf(block)), "time"), e.latest(block).Reason))
	}
}

func (r *round) stop(e *Experiment, state pb.ExperimentState, reason string) {
	changes := e.Stop(state, reason, r.Now)
	r.decisions.Experiments = append(r.decisions.Experiments, changes.Experiments...)
	r.decisions.Attempts = append(r.decisions.Attempts, changes.Attempts...)
}

// hopelessBlock returns a block that the next analysis needs and that may not be tried again, or nil.
func (e *Experiment) hopelessBlock() *pb.Block {
	if !e.wantsEvidence() {
		return nil
	}
	for _, block := range e.schedule.Blocks {
		if block.Repeat <= e.repeatsAtNextAnalysis() && e.isPending(block) && e.isOutOfTries(block) {
			return block
		}
	}
	return nil
}

// closeReason says how and why an open attempt must be closed. The reason is empty while more may come of it.
func closeReason(attempt *pb.Attempt, agent *Agent, lease time.Duration) (pb.AttemptState, string) {
	isThis := func(key *pb.AttemptKey) bool { return experiment.SameKey(key, attempt.Key) }
	who := "the agent"
	if agentCount(attempt) > 1 {
		who = "agent " + attempt.AgentName
	}
	switch {
	case agent == nil || agent.Silence > lease:
		return experiment.AttemptLost, fmt.Sprintf("%s was silent for its whole lease of %s", who, lease)
	case agent.Heartbeat == nil || slices.ContainsFunc(agent.Heartbeat.Held, isThis):
		return attempt.State, ""
	case agent.Hello.BootId != attempt.AgentBootId:
		return experiment.AttemptLost, who + " restarted"
	case isThis(agent.Heartbeat.Taken):
		cause := cmp.Or(agent.Heartbeat.OutOfService, "see its log")
		return experiment.AttemptLost, who + " could not record it: " + cause
	case agent.isWithdrawing():
		return experiment.AttemptCancelled, who + " left service before it began"
	}
	return attempt.State, ""
}

// gangCloseReason is closeReason for the members that do not lead. Once the leader has only records left to deliver,
// they no longer matter.
func (r *round) gangCloseReason(attempt *pb.Attempt) (pb.AttemptState, string) {
	leader := r.agent(attempt.AgentId)
	if leader.Hello.BootId != attempt.AgentBootId || leader.hasEnded(attempt.Key) {
		return attempt.State, ""
	}
	for _, node := range attempt.Gang.GetNodes() {
		for at, member := range node.Members {
			if member.AgentId == attempt.AgentId {
				continue
			}
			if state, reason := r.memberCloseReason(attempt, member, at > 0); reason != "" {
				return state, "agent " + member.Name + " " + reason
			}
		}
	}
	return attempt.State, ""
}

// memberCloseReason leaves a node that has ended to the leader, which knows whether the block still needed it. The
// leader never hears from a member that only lends its GPUs.
func (r *round) memberCloseReason(attempt *pb.Attempt, member *pb.Member, lends bool) (pb.AttemptState, string) {
	switch agent := r.agent(member.AgentId); {
	case agent != nil && agent.Hello.BootId != member.BootId:
		return experiment.AttemptLost, "restarted"
	case agent != nil && agent.isWithdrawing() && !agent.hasTaken(attempt.Key):
		return experiment.AttemptCancelled, "left service before it began"
	case agent != nil && agent.isWithdrawing() && lends:
		return experiment.AttemptCancelled, "left service while it lent its GPUs"
	case agent != nil && agent.hasEnded(attempt.Key):
	case agent == nil || agent.Silence > r.Lease:
		return experiment.AttemptLost, fmt.Sprintf("was silent for its whole lease of %s", r.Lease)
	}
	return attempt.State, ""
}
