package experiments

import (
	"cmp"
	"time"

	"github.com/orchestrator/orchestrator/controller/internal/lifecycle"
	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/controller/internal/webhook"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func (s *Service) kind() lifecycle.Kind[*pb.Experiment] {
	return lifecycle.Kind[*pb.Experiment]{
		Noun:    "experiment",
		Find:    lifecycle.FindExperiment,
		StudyOf: (*pb.Experiment).GetStudy,
		Show:    s.show,
		Stop:    stop,
		Reopen:  resume,
		Delete:  (*store.Store).Delete,
	}
}

func (s *Service) show(e *pb.Experiment, state pb.ExperimentState) {
	e.State = state
	e.PlainState = experiment.PlainState(state, e.Verdict, s.scheduler.Decided().Work[e.Id])
	e.Priority = cmp.Or(e.Priority, experiment.NormalPriority)
	experiment.SpellTimes(e)
}

func stop(tx *store.Tx, e *pb.Experiment, state pb.ExperimentState, reason string) *pb.Experiment {
	e.FailedConcluding = e.State == experiment.Concluding
	stopped := placement.NewExperiment(tx.Snapshot(e))
	changes := stopped.Stop(state, reason, time.Now())
	tx.PutAll(changes.Experiments, changes.Attempts)
	tx.Announce(webhook.OfExperiment(stopped.Experiment, "")...)
	return stopped.Experiment
}

func resume(tx *store.Tx, e *pb.Experiment) {
	reopen(e)
	tx.PutExperiment(e)
}

// reopen takes an experiment back to where it stopped. More blocks after a decision would void the stopping rule.
func reopen(e *pb.Experiment) {
	e.Reason = ""
	e.Resumes++
	if e.FailedConcluding {
		e.State = experiment.Concluding
		e.FailedConcluding = false
		return
	}
	e.State = experiment.Running
	e.EndedUnixUs = 0
}

func (s *Service) giveUp(id, reason string) {
	if err := s.MarkFailed(id, reason); err != nil {
		s.log.Error("cannot record that an experiment failed", "experiment", id, "cause", err)
		return
	}
	s.log.Error("experiment failed", "experiment", id, "reason", reason)
}
