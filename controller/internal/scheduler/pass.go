package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// How often one block may be lost, and tried at all, between resumes. A block that is handed back is not lost.
const (
	maxLost  = 3
	maxTries = 10
)

// pass is one look at the live experiments and the agents.
type pass struct {
	*Scheduler
	tx          *store.Tx
	experiments []*experiment
	present     []*presence
	byID        map[string]*presence
	// events are run after the commit.
	events []func()
}

// experiment is a live experiment within a pass.
type experiment struct {
	*pb.Experiment
	schedule *pb.Schedule
	attempts []*pb.Attempt
	// tries holds each block's attempts.
	tries   [][]*pb.Attempt
	waiting []string
	// outline and omitted are what its assignments share.
	outline *pb.Schedule
	omitted []string
}

func (s *Scheduler) newPass(tx *store.Tx) *pass {
	p := &pass{Scheduler: s, tx: tx, present: s.fleet(), byID: map[string]*presence{}}
	for _, agent := range p.present {
		p.byID[agent.Id] = agent
	}
	for _, stored := range tx.Live() {
		p.experiments = append(p.experiments, loadExperiment(tx, stored))
	}
	return p
}

func loadExperiment(tx *store.Tx, stored *pb.Experiment) *experiment {
	e := &experiment{Experiment: stored, schedule: tx.Schedule(stored.Id)}
	e.tries = make([][]*pb.Attempt, len(e.schedule.GetBlocks()))
	for _, attempt := range tx.Attempts(stored.Id) {
		e.add(attempt)
	}
	return e
}

func (e *experiment) add(attempt *pb.Attempt) {
	e.attempts, e.tries[attempt.Key.Block-1] = append(e.attempts, attempt), append(e.tries[attempt.Key.Block-1], attempt)
	for _, feature := range attempt.RejectedFeatures {
		if !slices.Contains(e.omitted, feature) {
			e.omitted = append(e.omitted, feature)
		}
	}
}

// latest returns the block's last attempt, or nil.
func (e *experiment) latest(block *pb.Block) *pb.Attempt {
	if tries := e.tries[block.Number-1]; len(tries) > 0 {
		return tries[len(tries)-1]
	}
	return nil
}

func isOpen(attempt *pb.Attempt) bool {
	return attempt.GetState() == pb.AttemptState_ATTEMPT_STATE_ASSIGNED || attempt.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING
}

func closeAttempt(attempt *pb.Attempt, state pb.AttemptState, reason string) {
	attempt.State, attempt.Reason, attempt.ClosedAt, attempt.ClosedUnixUs = state, reason, attempt.Cursor, time.Now().UnixMicro()
}

// stop takes the experiment to another state, and withdraws its open attempts.
func (e *experiment) stop(tx *store.Tx, state pb.ExperimentState, reason string) {
	e.State, e.Reason, e.EndedUnixUs = state, reason, time.Now().UnixMicro()
	tx.PutExperiment(e.Experiment)
	for _, attempt := range e.attempts {
		if isOpen(attempt) {
			closeAttempt(attempt, pb.AttemptState_ATTEMPT_STATE_CANCELLED, cmp.Or(reason, "the experiment had its answer"))
			tx.PutAttempt(attempt)
		}
	}
}

// completeRepeats counts the repeats that are complete with all before them. A slow block finishes late, so taking
// blocks as they finish would favour the fast ones.
func (e *experiment) completeRepeats() uint32 {
	for _, block := range e.schedule.Blocks {
		if e.latest(block).GetState() != pb.AttemptState_ATTEMPT_STATE_COMPLETE {
			return block.Repeat - 1
		}
	}
	return e.schedule.MaxRepeats
}

// nextLook is how many repeats the next look at the gates covers.
func (e *experiment) nextLook() uint32 { return max(e.schedule.MinRepeats, e.RepeatsJudged+1) }

func (e *experiment) lookIsDue() bool { return !e.hasFailure() && e.completeRepeats() >= e.nextLook() }

func (e *experiment) hasFailure() bool { return endedByFailure(e.schedule, e.attempts) }

// endedByFailure reports whether the attempts hold a failure of the whole experiment, or have dropped every candidate.
func endedByFailure(schedule *pb.Schedule, attempts []*pb.Attempt) bool {
	if slices.ContainsFunc(attempts, func(a *pb.Attempt) bool { return a.Failure != "" }) {
		return true
	}
	dropped := len(droppedArms(attempts))
	return dropped > 0 && dropped == len(schedule.Arms)-1
}

// droppedArms lists the candidates that have left the experiment, in order.
func droppedArms(attempts []*pb.Attempt) (arms []uint32) {
	for _, attempt := range attempts {
		arms = append(arms, attempt.DroppedArms...)
	}
	slices.Sort(arms)
	return slices.Compact(arms)
}

// settle closes the attempts that nothing more will come of, and ends an experiment that cannot go on.
func (p *pass) settle(e *experiment) {
	if e.State != pb.ExperimentState_EXPERIMENT_STATE_RUNNING {
		return
	}
	for _, attempt := range e.attempts {
		if state, reason := p.fate(attempt); reason != "" {
			closeAttempt(attempt, state, reason)
			p.tx.PutAttempt(attempt)
			p.events = append(p.events, func() { p.noteEnd(attempt) })
		}
	}
	// A failed attempt is given time to clean up and deliver the rest of its log.
	if endedByFailure(e.schedule, slices.DeleteFunc(slices.Clone(e.attempts), isOpen)) {
		e.stop(p.tx, pb.ExperimentState_EXPERIMENT_STATE_CONCLUDING, "")
		return
	}
	for _, block := range e.schedule.Blocks {
		if block.Repeat <= e.nextLook() && !e.hasFailure() && e.isPending(block) && e.outOfTries(block) {
			reason := fmt.Sprintf("block %d was tried %s without finishing; the last time, %s",
				block.Number, text.Count(len(e.tries[block.Number-1]), "time"), e.latest(block).Reason)
			e.stop(p.tx, pb.ExperimentState_EXPERIMENT_STATE_FAILED, reason)
			p.events = append(p.events, func() { p.log.Error("experiment failed", "experiment", e.Id, "reason", reason) })
			return
		}
	}
}

// fate gives the reason for closing an open attempt, if there is one.
func (p *pass) fate(attempt *pb.Attempt) (pb.AttemptState, string) {
	const lost = pb.AttemptState_ATTEMPT_STATE_LOST
	switch agent := p.byID[attempt.AgentId]; {
	case !isOpen(attempt):
	case agent == nil || agent.silence > p.lease:
		return lost, fmt.Sprintf("the agent was silent for its whole lease of %s", p.lease)
	case agent.state == nil || slices.ContainsFunc(agent.state.Held, func(held *pb.AttemptKey) bool { return sameKey(held, attempt.Key) }):
	case agent.Hello.BootId != attempt.AgentBootId:
		return lost, "the agent restarted"
	case sameKey(agent.state.Taken, attempt.Key):
		return lost, "the agent could not record it: " + cmp.Or(agent.state.OutOfService, "see its log")
	case agent.state.Leaving || agent.state.OutOfService != "":
		return pb.AttemptState_ATTEMPT_STATE_CANCELLED, "the agent left service before it began"
	}
	return attempt.State, ""
}

func (s *Scheduler) noteEnd(attempt *pb.Attempt) {
	if attempt.State == pb.AttemptState_ATTEMPT_STATE_LOST {
		s.AttemptsLost.Add(1)
	}
	s.log.Info("attempt ended", "experiment", attempt.Key.Experiment, "block", attempt.Key.Block, "attempt", attempt.Key.Attempt,
		"agent", attempt.AgentName, "state", attempt.State, "reason", attempt.Reason)
}

// isPending reports whether the block has still to be started, or started again.
func (e *experiment) isPending(block *pb.Block) bool {
	latest := e.latest(block)
	return latest == nil || latest.State == pb.AttemptState_ATTEMPT_STATE_LOST || latest.State == pb.AttemptState_ATTEMPT_STATE_CANCELLED
}

func (e *experiment) outOfTries(block *pb.Block) bool {
	lost, tries := 0, 0
	for _, attempt := range e.tries[block.Number-1] {
		if attempt.Resumes == e.Resumes {
			if tries++; attempt.State == pb.AttemptState_ATTEMPT_STATE_LOST {
				lost++
			}
		}
	}
	return lost >= maxLost || tries >= maxTries
}

func (e *experiment) assignment(attempt *pb.Attempt) *pb.Assignment {
	if s := e.schedule; e.outline == nil {
		e.outline = &pb.Schedule{
			Name: s.Name, Seed: s.Seed, Arms: s.Arms, Lanes: s.Lanes, Placement: s.Placement, Files: s.Files,
			DropFailedArms: s.DropFailedArms,
		}
	}
	return &pb.Assignment{
		Key: attempt.Key, Schedule: e.outline, Block: e.schedule.Blocks[attempt.Key.Block-1],
		DiscardFirstLaunch: attempt.DiscardFirstLaunch, OmitFeatures: e.omitted, LocalDir: e.LocalDir,
		DroppedArms: droppedArms(e.attempts),
	}
}
