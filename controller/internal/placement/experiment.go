package placement

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// How often one block may be lost, and tried at all, between resumes. A block that is handed back is not lost.
const (
	maxLost  = 3
	maxTries = 10
)

// Experiment says where an experiment's blocks stand. Its messages are replaced, never changed.
type Experiment struct {
	*pb.Experiment
	schedule *pb.Schedule
	attempts []*pb.Attempt
	// tries holds, for each block, the places of its attempts in attempts.
	tries [][]int
}

// NewExperiment indexes a snapshot.
func NewExperiment(snapshot *pb.Snapshot) *Experiment {
	e := &Experiment{
		Experiment: snapshot.Experiment,
		schedule:   snapshot.Schedule,
		tries:      make([][]int, len(snapshot.Schedule.Blocks)),
	}
	for _, attempt := range snapshot.Attempts {
		e.add(attempt)
	}
	return e
}

func (e *Experiment) add(attempt *pb.Attempt) {
	block := attempt.Key.Block - 1
	e.tries[block] = append(e.tries[block], len(e.attempts))
	e.attempts = append(e.attempts, attempt)
}

func (e *Experiment) triesOf(block *pb.Block) []*pb.Attempt {
	var tries []*pb.Attempt
	for _, at := range e.tries[block.Number-1] {
		tries = append(tries, e.attempts[at])
	}
	return tries
}

// attempt returns nil for a key that the experiment does not have.
func (e *Experiment) attempt(key *pb.AttemptKey) *pb.Attempt {
	at := slices.IndexFunc(e.attempts, func(attempt *pb.Attempt) bool { return experiment.SameKey(attempt.Key, key) })
	if at < 0 {
		return nil
	}
	return e.attempts[at]
}

// latest returns the block's last attempt, or nil.
func (e *Experiment) latest(block *pb.Block) *pb.Attempt {
	tries := e.tries[block.Number-1]
	if len(tries) == 0 {
		return nil
	}
	return e.attempts[tries[len(tries)-1]]
}

// isPending reports whether the block has still to be started, or started again.
func (e *Experiment) isPending(block *pb.Block) bool {
	latest := e.latest(block)
	return latest == nil || latest.State == experiment.AttemptLost || latest.State == experiment.AttemptCancelled
}

func (e *Experiment) isOutOfTries(block *pb.Block) bool {
	var tries, lost int
	for _, attempt := range e.triesOf(block) {
		if attempt.Resumes != e.Resumes {
			continue
		}
		if attempt.NoRoom {
			// Trying again costs launches, and could hide a crash that comes and goes.
			return true
		}
		tries++
		if attempt.State == experiment.AttemptLost {
			lost++
		}
	}
	return lost >= maxLost || tries >= maxTries
}

// completeRepeats counts the repeats that are complete with all before them. A slow block finishes late, so taking
// blocks as they finish would favour the fast ones.
func (e *Experiment) completeRepeats() uint32 {
	for _, block := range e.schedule.Blocks {
		if e.latest(block).GetState() != experiment.AttemptComplete {
			return block.Repeat - 1
		}
	}
	return e.schedule.MaxRepeats
}

func (e *Experiment) repeatsAtNextAnalysis() uint32 {
	return experiment.RepeatsAtNextAnalysis(e.Experiment, e.schedule)
}

// wantsEvidence reports whether more blocks could change the outcome.
func (e *Experiment) wantsEvidence() bool {
	return e.State == experiment.Running && !experiment.EndedByFailure(e.schedule, e.attempts)
}

// InterimAnalysisIsDue reports whether every block of the next interim analysis is complete.
func (e *Experiment) InterimAnalysisIsDue() bool {
	return e.wantsEvidence() && e.completeRepeats() >= e.repeatsAtNextAnalysis()
}

// Stop takes the experiment to another state, and withdraws its open attempts.
func (e *Experiment) Stop(state pb.ExperimentState, reason string, now time.Time) Changes {
	e.Experiment = proto.CloneOf(e.Experiment)
	e.State = state
	e.Reason = reason
	e.EndedUnixUs = now.UnixMicro()
	changes := Changes{Experiments: []*pb.Experiment{e.Experiment}}
	reason = cmp.Or(reason, "the experiment had its answer")
	for i, attempt := range e.attempts {
		if experiment.IsOpen(attempt) {
			e.attempts[i] = Closed(attempt, experiment.AttemptCancelled, reason, now)
			changes.Attempts = append(changes.Attempts, e.attempts[i])
		}
	}
	return changes
}

// Closed returns a copy of an attempt that ends at its present cursor.
func Closed(attempt *pb.Attempt, state pb.AttemptState, reason string, now time.Time) *pb.Attempt {
	closed := proto.CloneOf(attempt)
	closed.State = state
	closed.Reason = reason
	closed.ClosedAt = attempt.Cursor
	closed.ClosedUnixUs = now.UnixMicro()
	return closed
}
