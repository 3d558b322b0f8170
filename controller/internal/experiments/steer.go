package experiments

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/placement"
	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Own says that a command is running a local experiment's agents, until release is called.
func (s *Service) Own(id string) (release func()) {
	s.countOwners(id, +1)
	return func() { s.countOwners(id, -1) }
}

func (s *Service) countOwners(id string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owners[id] += change
	if s.owners[id] == 0 {
		delete(s.owners, id)
	}
}

func (s *Service) isInterrupted(e *pb.Experiment) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.Local && e.State == experiment.Running && s.owners[experiment.JobOf(e)] == 0
}

// shown sets the state that is reported and never stored.
func (s *Service) shown(e *pb.Experiment) *pb.Experiment {
	if s.isInterrupted(e) {
		e.State = experiment.Interrupted
	}
	return e
}

// Cancel stops an experiment and keeps its rows. One that has ended stays as it is.
func (s *Service) Cancel(id, by string) (*pb.Experiment, error) {
	return s.steer(id, func(tx *store.Tx, e *pb.Experiment) (*pb.Experiment, error) {
		if e.State != experiment.Running {
			return e, nil
		}
		return stop(tx, e, experiment.Cancelled, "cancelled by "+by), nil
	})
}

func stop(tx *store.Tx, e *pb.Experiment, state pb.ExperimentState, reason string) *pb.Experiment {
	stopped := placement.NewExperiment(tx.Snapshot(e))
	changes := stopped.Stop(state, reason, time.Now())
	tx.PutAll(changes.Experiments, changes.Attempts)
	return stopped.Experiment
}

// Resume lets a stopped experiment go on. It never reopens a verdict.
func (s *Service) Resume(id string) (*pb.Experiment, error) {
	return s.steer(id, func(tx *store.Tx, e *pb.Experiment) (*pb.Experiment, error) {
		running := e.State == experiment.Running
		switch {
		case experiment.IsConcluded(e), running && !e.Local:
			return e, nil
		case running && !s.isInterrupted(e):
			return nil, status.Errorf(codes.FailedPrecondition, "experiment %s is running in another command", e.Id)
		}
		reopen(e)
		tx.PutExperiment(e)
		return e, nil
	})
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

// giveUp fails a live experiment, which can then be resumed or deleted.
func (s *Service) giveUp(id, reason string) {
	_, err := s.steer(id, func(tx *store.Tx, e *pb.Experiment) (*pb.Experiment, error) {
		if !experiment.IsLive(e) {
			return e, nil
		}
		e.FailedConcluding = e.State == experiment.Concluding
		return stop(tx, e, experiment.Failed, text.Clip(reason, maxReasonLength)), nil
	})
	if err != nil {
		s.log.Error("cannot record that an experiment failed", "experiment", id, "cause", err)
		return
	}
	s.log.Error("experiment failed", "experiment", id, "reason", reason)
}

// Delete removes an experiment that nobody is running, and returns its whole id.
func (s *Service) Delete(id string) (string, error) {
	e, err := s.Find(id)
	if err != nil {
		return "", err
	}
	if err := s.RefuseStep(e); err != nil {
		return "", err
	}
	if e.State == experiment.Interrupted {
		if _, err := s.Cancel(e.Id, "deletion"); err != nil {
			return "", err
		}
	}
	return e.Id, s.store.Delete(e.Id)
}

// stateChange writes an experiment's next state, and returns it.
type stateChange func(*store.Tx, *pb.Experiment) (*pb.Experiment, error)

func (s *Service) steer(id string, change stateChange) (changed *pb.Experiment, err error) {
	defer s.scheduler.Wake()
	err = s.store.Update(func(tx *store.Tx) error {
		e, err := find(tx, id)
		if err != nil {
			return err
		}
		changed, err = change(tx, e)
		return err
	})
	return changed, err
}
